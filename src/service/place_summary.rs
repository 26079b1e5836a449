//! Adds up a workload's series by place, and finds each place's winner.

use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;

use super::{
    Result,
    winners::{Contenders, Rank, winners},
};
use crate::{
    model::{Device, Place, RecordRef, SeriesBest},
    store::{Series, SeriesCounts, Store, WorkloadBests},
};

/// The records of one place.
#[derive(Debug, Default)]
pub struct PlaceSummary {
    /// At least one.
    pub series: Vec<Arc<Series>>,
    pub records: u64,
    pub failures: u64,
    /// `None` if every record failed.
    pub winner: Option<RecordRef>,
}

impl PlaceSummary {
    /// The winner's time. `None` if no record is timed.
    pub fn best_cost(&self) -> Option<f64> {
        self.winner?.timed_cost()
    }

    pub fn device(&self) -> Option<&Device> {
        self.series[0].device.as_ref()
    }
}

/// Groups series of one workload by `place_of`. The places keep the order of their first series.
pub async fn summarize_places(
    store: &Store,
    workload: &WorkloadBests,
    counts: &[SeriesCounts],
    place_of: fn(&Series) -> Place,
) -> Result<Vec<PlaceSummary>> {
    let mut by_place: IndexMap<Place, PlaceSummary> = IndexMap::new();
    for count in counts {
        let summary = by_place.entry(place_of(&count.series)).or_default();
        summary.series.push(count.series.clone());
        summary.records += count.records;
        summary.failures += count.failures;
    }

    let mut summaries: Vec<PlaceSummary> = by_place.into_values().collect();
    for summary in &mut summaries {
        let bests = summary
            .series
            .iter()
            .filter_map(|series| best_of(workload, series));
        let contenders = Contenders::of_known(workload, bests.collect_vec());
        let winner = winners(store, &contenders, Rank::Lowest).await?.pop();
        summary.winner = winner.map(|winner| winner.record);
    }
    Ok(summaries)
}

fn best_of<'a>(workload: &'a WorkloadBests, series: &Series) -> Option<&'a SeriesBest> {
    let bests = &workload.series_bests;
    let position = bests.binary_search_by_key(&series.seq, |best| best.reference.series);
    bests.get(position.ok()?)
}
