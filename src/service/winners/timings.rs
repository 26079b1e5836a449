//! Gives each place's winner with the times of its config, for a reader that judges their noise.
//!
//! Most places are small, so their records are read many places at a time and judged in memory.

use std::{collections::HashMap, slice, sync::Arc};

use itertools::Itertools;

use super::{
    Contenders, Rank, Winner,
    contenders::Entrant,
    contest::{Contest, History},
    histories,
};
use crate::{
    model::RecordRef,
    service::Result,
    store::{Selection, Series, Store},
};

/// A place with more records is judged alone, which reads only its leading configs.
const SMALL_PLACE_RECORDS: u64 = 100;
/// How many small places are read together.
const PLACES_AT_ONCE: usize = 256;

pub struct WinnerTimings {
    pub winner: Winner,
    /// The cost of each timed trial of its config in its place, under its toolchain.
    pub costs: Vec<f64>,
}

impl WinnerTimings {
    fn new(winner: Winner, series: &[Arc<Series>], records: &[RecordRef]) -> Self {
        let toolchain = &winner.series.setup.toolchain;
        let is_alike = |record: &&RecordRef| {
            let mut own = series.iter().filter(|series| series.seq == record.series);
            record.config == winner.record.config
                && own.any(|series| series.setup.toolchain == *toolchain)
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
            let records = count_records(&rivals);
            if rank == Rank::Lowest
                && best_has_one_trial(&rivals)
                && let Some(winner) = self.outright_winner(&rivals)
            {
                let costs = Vec::from_iter(winner.cost());
                found.push(WinnerTimings { winner, costs });
            } else if records.is_some_and(|records| records <= SMALL_PLACE_RECORDS) {
                small_places.push(series_of(&rivals));
            } else {
                found.extend(self.judge_alone(store, &series_of(&rivals), rank).await?);
            }
        }
        for places in small_places.chunks(PLACES_AT_ONCE) {
            found.extend(self.judge_together(store, places, rank).await?);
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

    async fn judge_together(
        &self,
        store: &Store,
        places: &[Vec<Arc<Series>>],
        rank: Rank,
    ) -> Result<Vec<WinnerTimings>> {
        let all_series = places.iter().flatten().map(Arc::as_ref);
        let selection = self.selection.within_series(all_series);
        let histories = read_histories(store, &selection, places, rank).await?;

        // A contest copies its selection, which may name many workloads, and these read nothing.
        let unread = Selection::everything(selection.revision);
        let mut found = Vec::with_capacity(places.len());
        for (series, history) in places.iter().zip(&histories) {
            let contest = Contest::new(store, &self.ruling, series, &[], &unread);
            if let Some(assessment) = contest.over(history).assess(rank, None).await? {
                found.push(WinnerTimings::new(
                    assessment.winner,
                    series,
                    &history.records,
                ));
            }
        }
        Ok(found)
    }
}

/// One for each place, given the selection of all their records.
async fn read_histories(
    store: &Store,
    selection: &Selection,
    places: &[Vec<Arc<Series>>],
    rank: Rank,
) -> Result<Vec<History>> {
    let mut place_of_series = HashMap::new();
    let mut histories = Vec::with_capacity(places.len());
    for (place, all_series) in places.iter().enumerate() {
        place_of_series.extend(all_series.iter().map(|series| (series.seq, place)));
        histories.push(History::default());
    }

    let add = |record: RecordRef| {
        let place = place_of_series[&record.series];
        histories[place].records.push(record);
    };
    store.for_each_ref(selection, add).await?;
    if rank == Rank::Stable {
        for stay in store.ended_stays(selection).await? {
            let place = place_of_series[&stay.record.series];
            histories[place].ended_stays.push(stay);
        }
    }
    Ok(histories)
}

/// Whether the tally alone shows that the lowest record is its config's only one in the place.
fn best_has_one_trial(rivals: &[&Entrant]) -> bool {
    let [only] = rivals else { return false };
    let tally = only.tally.as_ref();
    tally.is_some_and(|tally| !tally.best_may_repeat)
}

/// `None` if they have not been counted.
fn count_records(rivals: &[&Entrant]) -> Option<u64> {
    let tallies = rivals.iter().map(|rival| rival.tally.as_ref());
    tallies.map(|tally| Some(tally?.records)).sum()
}

fn series_of(rivals: &[&Entrant]) -> Vec<Arc<Series>> {
    let series = rivals.iter().map(|rival| rival.series.clone());
    series.collect_vec()
}
