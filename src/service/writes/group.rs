//! Decides which of the waiting batches share a transaction. It does no I/O.
//!
//! Most of a commit's cost is the wait for the disk, so sharing one is what makes many small
//! submissions fast. The order of the queue is never changed.

use super::{IngestBatch, QueuedWrite};

/// Batches for one transaction. A dry run is always alone, since its transaction is rolled back.
pub struct IngestGroup {
    pub batches: Vec<IngestBatch>,
    /// The write that was taken from the queue and could not join. It must run next.
    pub held_back: Option<QueuedWrite>,
}

/// Adds waiting batches to `first` until there are `enough_records`, or another kind of write.
pub fn gather(
    first: IngestBatch,
    mut waiting: impl Iterator<Item = QueuedWrite>,
    enough_records: usize,
) -> IngestGroup {
    let is_dry_run = first.dry_run;
    let mut records = first.records.len();
    let mut group = IngestGroup {
        batches: vec![first],
        held_back: None,
    };
    if is_dry_run {
        return group;
    }

    while records < enough_records {
        match waiting.next() {
            Some(QueuedWrite::Ingest(batch)) if !batch.dry_run => {
                records += batch.records.len();
                group.batches.push(batch);
            }
            other => {
                group.held_back = other;
                break;
            }
        }
    }
    group
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use tokio::sync::oneshot;

    use super::*;
    use crate::{service::metrics::Metrics, store::tests::trial};

    /// A write is spelt `other`, `dry`, or as the number of records in a batch.
    fn parse(spelling: &str) -> QueuedWrite {
        if spelling == "other" {
            return QueuedWrite::Other(Box::new(|_| Box::pin(async {})));
        }
        let size = spelling.parse().unwrap_or(1);
        QueuedWrite::Ingest(IngestBatch {
            records: (0..size).map(|_| trial(1.0).build()).collect(),
            author: Default::default(),
            dry_run: spelling == "dry",
            reply: oneshot::channel().0,
            permit: None,
            _depth: Metrics::default().count_queued_write(),
        })
    }

    fn spell(write: QueuedWrite) -> String {
        match write {
            QueuedWrite::Other(_) => "other".into(),
            QueuedWrite::Ingest(batch) if batch.dry_run => "dry".into(),
            QueuedWrite::Ingest(batch) => batch.records.len().to_string(),
        }
    }

    #[test]
    fn batches_share_a_transaction_until_it_is_full_or_another_write_is_next() {
        const ENOUGH_RECORDS: usize = 5;
        // The queue, and then what is grouped, what is held back and what is left in the queue.
        let cases = [
            ("1", "1 |  | "),
            ("1 2 1", "1 2 1 |  | "),
            ("2 3 1", "2 3 |  | 1"),
            ("4 9 1", "4 9 |  | 1"),
            ("9 1", "9 |  | 1"),
            ("1 2 other 1", "1 2 | other | 1"),
            ("1 dry 1", "1 | dry | 1"),
            ("dry 1", "dry |  | 1"),
            ("dry dry", "dry |  | dry"),
        ];
        for (queue, wanted) in cases {
            let mut waiting = queue.split(' ').map(parse);
            let Some(QueuedWrite::Ingest(first)) = waiting.next() else {
                panic!("{queue} does not start with a batch");
            };

            let group = gather(first, &mut waiting, ENOUGH_RECORDS);

            let batches = group.batches.into_iter().map(QueuedWrite::Ingest);
            let grouped = batches.map(spell).join(" ");
            let held_back = group.held_back.map(spell).unwrap_or_default();
            let left = waiting.map(spell).join(" ");
            assert_eq!(format!("{grouped} | {held_back} | {left}"), wanted);
        }
    }
}
