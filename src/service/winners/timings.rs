//! Gives each place's winner with the times of its config, for a reader that judges their noise.
//!
//! Most places are small, so their records are read many places at a time and judged in memory.

use std::{collections::HashSet, slice, sync::Arc};

use super::{
    Contenders, GroupReader, Rank, Winner,
    contenders::{Entrant, group_of, is_small, series_of},
    contest::Contest,
    histories,
};
use crate::{
    model::RecordRef,
    service::Result,
    store::{Series, Store},
};

pub struct WinnerTimings {
    pub winner: Winner,
    /// The cost of each timed trial of its config in its place, under its toolchain.
    pub costs: Vec<f64>,
}

impl WinnerTimings {
    fn new(winner: Winner, series: &[Arc<Series>], records: &[RecordRef]) -> Self {
        let toolchain = &winner.series.setup.toolchain;
        let alike_series = series.iter();
        let alike_series = alike_series.filter(|series| series.setup.toolchain == *toolchain);
        let seqs: HashSet<i64> = alike_series.map(|series| series.seq).collect();
        let is_alike = |record: &&RecordRef| {
            record.config == winner.record.config && seqs.contains(&record.series)
        };
        let alike = records.iter().filter(is_alike);
        let costs = alike.filter_map(RecordRef::timed_cost).collect();
        Self { winner, costs }
    }
}

impl Contenders {
    /// The same winners as [`super::winners`] gives, in no promised order.
    pub async fn winner_timings(&self, store: &Store, rank: Rank) -> Result<Vec<WinnerTimings>> {
        let mut found = Vec::new();
        let mut small_places = Vec::new();
        for rivals in self.rivals() {
            if rank == Rank::Lowest
                && best_has_one_trial(&rivals)
                && let Some(winner) = self.outright_winner(&rivals)
            {
                let costs = Vec::from_iter(winner.cost());
                found.push(WinnerTimings { winner, costs });
            } else if is_small(&rivals) {
                small_places.push(group_of(&rivals));
            } else {
                found.extend(self.judge_alone(store, &series_of(&rivals), rank).await?);
            }
        }

        let mut reader = GroupReader::new(store, &self.selection, small_places, rank);
        while let Some(place) = reader.next().await? {
            if let Some(assessment) = place.assess(store, &self.ruling, rank).await? {
                let winner = assessment.winner;
                found.push(WinnerTimings::new(winner, &place.series, place.records()));
            }
        }
        Ok(found)
    }

    async fn judge_alone(
        &self,
        store: &Store,
        series: &[Arc<Series>],
        rank: Rank,
    ) -> Result<Option<WinnerTimings>> {
        let contest = Contest::new(store, &self.ruling, series, &[], &self.selection);
        let Some(assessment) = contest.assess(rank, None).await? else {
            return Ok(None);
        };
        let winner = assessment.winner;
        let place = self.selection.within_series(series.iter().map(Arc::as_ref));
        let records = histories(store, &place, slice::from_ref(&winner.record)).await?;
        Ok(Some(WinnerTimings::new(winner, series, &records)))
    }
}

/// Whether the tally alone shows that the lowest record is its config's only one in the place.
fn best_has_one_trial(rivals: &[&Entrant]) -> bool {
    let [only] = rivals else { return false };
    let tally = only.tally.as_ref();
    tally.is_some_and(|tally| !tally.best_may_repeat)
}
