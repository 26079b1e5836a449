//! Relabelling, retracting and restoring.

use super::Records;
use std::time::Duration;

use crate::service::{RecordQuery, Result};
use crate::{
    model::{Invalid, Revision, shorten},
    store::Amendment,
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
        // Tuners give every machine's log one name, so a name without its folder must not reach them all.
        let sources = self
            .store
            .select(filter.clone(), 0)
            .await?
            .partly_named_sources;
        if sources.len() > 1 {
            let names: Vec<_> = sources
                .iter()
                .take(5)
                .map(|name| shorten(name, 300))
                .collect();
            let cause = format!(
                "fits {} sources; give more of the path: {}",
                sources.len(),
                names.join(", ")
            );
            return Err(Invalid::new("filter.source", cause).into());
        }
        let input = (filter, amendment);
        // It may change any number of records.
        self.writes
            .run_within(Duration::MAX, input, move |writer, (filter, amendment)| {
                Box::pin(writer.amend(filter, amendment, dry_run))
            })
            .await
    }
}
