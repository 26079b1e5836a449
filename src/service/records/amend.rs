//! Relabels, retracts and restores records. Each call changes all that it chooses, or nothing.

use itertools::Itertools;

use super::Records;
use crate::{
    model::{Invalid, Revision, shorten},
    service::{RecordQuery, Result, bulk, naming},
    store::{AmendOutcome, Amending, Amendment},
};

/// How many of the sources that fit are listed in a message.
const LISTED_SOURCES: usize = 5;
/// The most that is shown of each of their names.
const LISTED_BYTES: usize = 300;

impl Records {
    /// Amends the records that `query` chooses, in one revision, and counts those that changed.
    pub async fn amend(
        &self,
        query: RecordQuery,
        amendment: Amendment,
        dry_run: bool,
    ) -> Result<(u64, Revision)> {
        let filter = naming::filter(&self.store, query).await?;
        let amending = Amending::new(filter, amendment);
        let (outcome, revision) = if dry_run {
            let head = self.store.head().await?;
            let store = self.store.clone();
            let rehearsal = bulk::run(async move { amending.rehearse(&store, head).await });
            (rehearsal.await??, head)
        } else {
            self.writes.run_long(amending).await?
        };
        match outcome {
            AmendOutcome::Changed(count) => Ok((count, revision)),
            AmendOutcome::AmbiguousSource(sources) => {
                Err(ambiguous_source("filter.source", &sources).into())
            }
        }
    }
}

pub fn ambiguous_source(field: &str, sources: &[String]) -> Invalid {
    let listed = sources.iter().take(LISTED_SOURCES);
    let names = listed.map(|name| shorten(name, LISTED_BYTES)).join(", ");
    let count = sources.len();
    let cause = format!("fits {count} sources; give more of the path: {names}");
    Invalid::new(field, cause)
}
