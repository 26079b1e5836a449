//! Relabels, retracts and restores records. Each call changes all that it chooses, or nothing.

use std::time::Duration;

use itertools::Itertools;

use super::Records;
use crate::{
    model::{Invalid, Revision, shorten},
    service::{RecordQuery, Result, naming},
    store::{AmendOutcome, Amendment},
};

/// An amendment may change any number of records, so no time is too long for it.
const AMEND_TIMEOUT: Duration = Duration::MAX;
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
        let input = (filter, amendment);
        let (outcome, revision) = self
            .writes
            .run_within(AMEND_TIMEOUT, input, move |writer, (filter, amendment)| {
                Box::pin(writer.amend(filter, amendment, dry_run))
            })
            .await?;
        match outcome {
            AmendOutcome::Changed(count) => Ok((count, revision)),
            AmendOutcome::AmbiguousSource(sources) => Err(ambiguous_source(&sources).into()),
        }
    }
}

fn ambiguous_source(sources: &[String]) -> Invalid {
    let listed = sources.iter().take(LISTED_SOURCES);
    let names = listed.map(|name| shorten(name, LISTED_BYTES)).join(", ");
    let count = sources.len();
    let cause = format!("fits {count} sources; give more of the path: {names}");
    Invalid::new("filter.source", cause)
}
