//! Relabelling, retracting and restoring.

use super::Records;
use std::time::Duration;

use crate::service::{RecordQuery, Result};
use crate::{
    model::{Invalid, Revision, shorten},
    store::{AmendOutcome, Amendment},
};

impl Records {
    /// Amends the records that `query` chooses, in one revision, and counts those that changed.
    pub async fn amend(
        &self,
        query: RecordQuery,
        amendment: Amendment,
        dry_run: bool,
    ) -> Result<(u64, Revision)> {
        let filter = crate::service::naming::filter(&self.store, query).await?;
        let input = (filter, amendment);
        // It may change any number of records.
        let (outcome, revision) = self
            .writes
            .run_within(Duration::MAX, input, move |writer, (filter, amendment)| {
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
    let listed = sources.iter().take(5).map(|name| shorten(name, 300));
    let cause = format!(
        "fits {} sources; give more of the path: {}",
        sources.len(),
        itertools::join(listed, ", ")
    );
    Invalid::new("filter.source", cause)
}
