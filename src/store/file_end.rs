//! Stores what only a whole file shows: the order of its entries, and which of them came last.

use std::sync::Arc;

use super::{Commit, Result, StoreWriter, listings::FileEntries, renewals::Arrival};
use crate::model::Source;

/// What an import has found, once its records are stored.
#[derive(Debug)]
pub struct FileEnd {
    pub source: Arc<Source>,
    /// `None` if there is nothing to remember.
    pub entries: Option<FileEntries>,
    /// The numbers of the untimed records, in the order in which they came.
    pub untimed: Vec<i64>,
    /// Whether their renewals wait for the files that follow, which may undo them.
    pub holds_renewals: bool,
}

impl StoreWriter {
    /// Gives the records whose renewals were held, in order.
    pub async fn end_file(&mut self, end: &FileEnd) -> Result<(Vec<i64>, Commit)> {
        // The first number is for the source, in case it is new. The others are turns.
        let (mut write, mut pending) = self.begin_revision(1 + end.untimed.len()).await?;
        let source_seq = pending.first_seq;
        if let Some(entries) = &end.entries {
            write
                .list_entries(&mut pending, &end.source, source_seq, entries)
                .await?;
        }

        let arrivals: Vec<Arrival> = (source_seq + 1..)
            .zip(&end.untimed)
            .map(|(turn, &record)| Arrival { record, turn })
            .collect();
        let renewals = write.plan_renewals(&pending, &arrivals).await?;
        let mut held = Vec::new();
        if end.holds_renewals {
            held.extend(renewals.iter().map(|renewal| renewal.arrival.record));
        } else {
            write.renew(&mut pending, &renewals).await?;
        }
        Ok((held, write.commit_revision(pending).await?))
    }
}
