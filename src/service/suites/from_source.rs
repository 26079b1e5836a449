//! Makes a suite's entries from the records of a file, a folder or a run.
//!
//! It reads the same entries as `export --source` does, and `RecordedWorkloads` counts them.

use itertools::Itertools;

use super::Suites;
use crate::{
    model::{
        Appearance, Counting, Filter, RecordedWorkloads, RunList, Status, SuiteEntry, excerpt,
        memory::KEPT,
    },
    service::{At, Error, RecordQuery, Result, naming, scan::PAGE, transfer::entries_of},
    store::ScanOrder,
};

impl Suites {
    /// It also gives the source's whole name, if `source` is only the end of one path.
    pub(super) async fn read_source(
        &self,
        source: String,
        counting: Counting,
    ) -> Result<(String, Vec<SuiteEntry>)> {
        let revision = self.revisions.resolve(&At::Latest).await?;
        let query = RecordQuery {
            filter: Filter {
                source: source.clone(),
                ..Filter::default()
            },
            ..RecordQuery::default()
        };
        let selection = naming::select(&self.store, query, revision).await?;
        let whole_name = selection.partly_named_sources().iter().exactly_one();
        let whole_name = whole_name.unwrap_or(&source).clone();
        let chosen = entries_of(&self.store, selection).await?;
        let repeats = chosen.order.as_ref().map(Repeats::of);

        let mut recorded = RecordedWorkloads::default();
        let mut memory = KEPT.share();
        let mut rest = Some(ScanOrder::STORED);
        while let Some(order) = rest {
            let page = self
                .store
                .record_refs(&chosen.selection, order, PAGE)
                .await?;
            rest = order.after_page(&page, PAGE);
            let series = self.store.series_for(&page).await?;
            for record in &page {
                let entries = repeats.as_ref().map(|repeats| repeats.count(record.seq));
                recorded.add(Appearance {
                    workload: &series[&record.series].setup.workload,
                    machine: record.series.cast_unsigned(),
                    has_failed: record.status == Status::Failed,
                    entries: entries.unwrap_or(1),
                })?;
            }
            memory.resize(2 * recorded.text_bytes())?;
        }
        if recorded.is_empty() {
            return Err(Error::NotFound(format!(
                "source: no record is from {}; import it first, or see `tunedb sources`",
                excerpt(&source)
            )));
        }
        Ok((whole_name, recorded.into_entries(counting)))
    }
}

/// How often each number is in a list, without a count in memory for each.
struct Repeats {
    /// Of the list's runs, both in order.
    starts: Vec<i64>,
    ends: Vec<i64>,
}

impl Repeats {
    fn of(list: &RunList) -> Self {
        let runs = list.runs();
        Self {
            starts: runs.iter().map(|run| run.start).sorted().collect(),
            ends: runs.iter().map(|run| run.end).sorted().collect(),
        }
    }

    fn count(&self, number: i64) -> u64 {
        let begun = self.starts.partition_point(|&start| start <= number);
        let ended = self.ends.partition_point(|&end| end <= number);
        (begun - ended) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_counts_once_for_each_run_that_holds_it() {
        let repeats = Repeats::of(&[3, 4, 5, 4, 4, 1, 5].into_iter().collect());
        let counts = (0..7).map(|number| repeats.count(number));
        itertools::assert_equal(counts, [0, 1, 0, 1, 3, 2, 0]);
    }
}
