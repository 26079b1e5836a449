//! The winners that were found most recently.

use super::Survey;
use crate::service::{
    Rank, RecordQuery, Result,
    best_changes::{BestChange, best_changes},
};

/// How many of the series that changed last are looked at.
const RECENT_SERIES: usize = 2000;
/// A series' best record need not win its place, so more are tried than are wanted.
const TRIED_FOR_EACH: usize = 10;

impl Survey {
    /// Up to `limit` changes that gave a place its first winner or a better one.
    ///
    /// The newest comes first, and each series has at most one.
    pub async fn latest_improvements(&self, limit: usize) -> Result<Vec<BestChange>> {
        let store = &self.store;
        let everything = RecordQuery::default();
        let positions = store
            .latest_bests(RECENT_SERIES, TRIED_FOR_EACH * limit)
            .await?;

        let mut improvements = Vec::new();
        for position in positions {
            for change in best_changes(store, &everything, Rank::Lowest, position).await? {
                if change.is_improvement() {
                    improvements.push(change.with_records(store).await?);
                }
                if improvements.len() == limit {
                    return Ok(improvements);
                }
            }
        }
        Ok(improvements)
    }
}
