//! Counts the records of every source in one pass.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::{LabelRow, PartCounts, SourcePartRow, any_record, source_parts};
use crate::store::{Result, Selection, Store, sql::sql};

/// How many stored records one statement counts.
const RECORDS_AT_ONCE: usize = 20_000;

/// The records of a selection, counted by their source. It serves every page of the list.
///
/// No index finds a source's records, so to count one source costs as much as to count them all.
#[derive(Default)]
pub struct SourceTally {
    /// By the number of the source, and the position in `labels`.
    parts: BTreeMap<(i64, usize), PartCounts>,
    labels: IndexSet<LabelRow>,
}

impl SourceTally {
    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        let bytes_of = |row: &LabelRow| {
            size_of::<LabelRow>() + row.tuner.len() + row.device.len() + row.toolchain.len()
        };
        // The nodes of a tree are about half full.
        let parts = 2 * self.parts.len() * size_of::<((i64, usize), PartCounts)>();
        parts + self.labels.iter().map(bytes_of).sum::<usize>()
    }

    fn add(&mut self, rows: Vec<SourcePartRow>) {
        for row in rows {
            let (labels, _) = self.labels.insert_full(row.labels);
            let entry = self.parts.entry((row.source, labels));
            let counts = entry.or_default();
            counts.records += row.counts.records;
            counts.failures += row.counts.failures;
            counts.last_time = counts.last_time.max(row.counts.last_time);
        }
    }

    pub(super) fn parts_of(&self, source: i64) -> impl Iterator<Item = (&LabelRow, &PartCounts)> {
        let parts = self.parts.range((source, 0)..(source + 1, 0));
        parts.map(|(&(_, labels), counts)| (&self.labels[labels], counts))
    }
}

impl Store {
    pub async fn tally_sources(&self, selection: &Selection) -> Result<SourceTally> {
        let mut tally = SourceTally::default();
        if selection.is_small() {
            tally.add(self.read(source_parts(selection, any_record)).await?);
            return Ok(tally);
        }
        let mut after = 0;
        loop {
            let connection = &mut *self.reader().await?;
            let stretch = selection.stretch_of_records(connection, after, RECORDS_AT_ONCE);
            let Some(stretch) = stretch.await? else {
                return Ok(tally);
            };
            let last = stretch.last;
            let is_in_stretch = |seq| sql!("{seq} > {after} AND {seq} <= {last}", seq, after, last);
            let query = source_parts(&stretch.selection, is_in_stretch);
            tally.add(query.fetch_all(connection).await?);
            after = last;
        }
    }
}
