//! The winners that were found most recently.

use super::Survey;
use crate::{
    model::{DeviceFilter, Revision, Workload},
    service::{
        Rank, RecordQuery, Result,
        best_changes::{BestChange, best_changes},
    },
};

/// How many of the series that changed last are looked at.
const RECENT_SERIES: usize = 2000;
/// A series' best record need not win its place, so more are tried than are wanted.
const TRIED_FOR_EACH: usize = 10;

impl Survey {
    /// Up to `limit` changes that gave a place its first winner or a better one, which still wins.
    ///
    /// The newest comes first, and each series has at most one.
    pub async fn latest_improvements(&self, limit: usize) -> Result<Vec<BestChange>> {
        let store = &self.store;
        let everything = RecordQuery::default();
        let positions = store
            .latest_bests(RECENT_SERIES, TRIED_FOR_EACH * limit)
            .await?;
        let head = store.head().await?;

        let mut improvements = Vec::new();
        for position in positions {
            for change in best_changes(store, &everything, Rank::Lowest, position).await? {
                let is_better = change.is_improvement();
                let mut change = change.with_records(store).await?;
                // The times of two codes cannot be compared, so new code has a first winner.
                let has_new_code = changes_code(&change);
                if has_new_code {
                    change.previous = None;
                }
                if (is_better || has_new_code) && self.still_wins(&change, head).await? {
                    improvements.push(change);
                }
                if improvements.len() == limit {
                    return Ok(improvements);
                }
            }
        }
        Ok(improvements)
    }

    /// A ban, failures, another toolchain or another code may have undone an improvement.
    async fn still_wins(&self, change: &BestChange, head: Revision) -> Result<bool> {
        let Some(record) = &change.record else {
            return Ok(false);
        };
        let workload = Workload::clone(&record.setup.workload);
        let device = DeviceFilter::only(record.device.clone());
        let tried = self.with_places(vec![workload], &device, head).await?;
        let current = tried[0].places.iter().filter(|place| !place.has_old_code);
        let mut winners = current.filter_map(|place| place.winner);
        Ok(winners.any(|winner| winner.seq == record.seq))
    }
}

fn changes_code(change: &BestChange) -> bool {
    let both = change.record.as_ref().zip(change.previous.as_ref());
    both.is_some_and(|(record, previous)| record.setup.code != previous.setup.code)
}
