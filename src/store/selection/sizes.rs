//! What a selection knows of its series' sizes. It chooses how records are found, never which.

use std::{collections::HashMap, sync::Arc};

use super::{Selection, scope::ListedSeries};

/// Some configs' records are picked out of a series up to this size. For a larger one they are
/// found by config, which passes over those of all the workload's other series.
const SEARCHED_RECORDS: u64 = 256;

impl Selection {
    /// `sizes` says about how many records some of its series have, by their numbers.
    pub fn with_sizes(self, sizes: HashMap<i64, u64>) -> Self {
        Self {
            sizes: Some(Arc::new(sizes)),
            ..self
        }
    }

    /// Whether the series with this number is known to have no more than `records`.
    pub fn has_at_most(&self, series: i64, records: u64) -> bool {
        let size = self.sizes.as_ref().and_then(|sizes| sizes.get(&series));
        size.is_some_and(|&size| size <= records)
    }

    /// Whether some configs' records are found quickest among all those of the series.
    pub fn is_quick_to_search(&self, series: i64) -> bool {
        self.has_at_most(series, SEARCHED_RECORDS)
    }

    pub(super) fn are_quick_to_search(&self, listed: &ListedSeries) -> bool {
        let is_small_in_all = (1..=SEARCHED_RECORDS).contains(&listed.records.cast_unsigned());
        is_small_in_all || listed.seqs.iter().all(|&seq| self.is_quick_to_search(seq))
    }
}
