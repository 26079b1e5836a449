//! Adds up a workload's series by place, and finds each place's winner.

use std::{collections::HashSet, sync::Arc};

use indexmap::IndexMap;
use itertools::Itertools;

use super::{
    Result,
    winners::{Caveat, KnownSeries, Rank, Ruling, Wanted, of_competing_code},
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
    /// `None` if no config can win.
    pub winner: Option<RecordRef>,
    /// By what share the runner-up is slower than the winner.
    pub margin: Option<f64>,
    pub caveats: Vec<Caveat>,
    /// Whether its machine has stored another code since, which answers in its stead.
    pub has_old_code: bool,
}

impl PlaceSummary {
    /// The winner's time. `None` if there is no timed winner.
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
    let ruling = Ruling::of(workload.rules.clone());
    let all_bests = bests_of(workload, counts.iter().map(|count| &count.series));
    // No code or caveat depends on another device, so no place has to search them all.
    let by_device = all_bests.into_iter();
    let by_device = by_device.into_group_map_by(|&best| best.record.device.as_ref());
    let latest = by_device.values().flat_map(|bests| of_latest_code(bests));
    let latest: HashSet<i64> = latest.collect();
    for summary in &mut summaries {
        summary.has_old_code = !summary
            .series
            .iter()
            .any(|series| latest.contains(&series.seq));
        let group = bests_of(workload, &summary.series);
        let known = KnownSeries {
            workload,
            group: &group,
            witnesses: &[],
            rank: Rank::Lowest,
        };
        let has_winner = group.iter().any(|best| best.has_worked());
        if has_winner && let Some(assessment) = known.assess(store, &ruling).await? {
            summary.winner = Some(assessment.winner.record);
            summary.margin = assessment.margin;
            let beside = &by_device[&group[0].record.device.as_ref()];
            summary.caveats = assessment.caveats(beside, Wanted::default(), &ruling);
        }
    }
    Ok(summaries)
}

/// The numbers of the series that have their machine's latest code.
fn of_latest_code(bests: &[&SeriesBest]) -> Vec<i64> {
    let chosen = of_competing_code(bests, Wanted::default());
    chosen.iter().map(|best| best.reference.series).collect()
}

fn bests_of<'a, 'b>(
    workload: &'a WorkloadBests,
    series: impl IntoIterator<Item = &'b Arc<Series>>,
) -> Vec<&'a SeriesBest> {
    let best_of = |series: &Arc<Series>| workload.best_of(series.seq);
    series.into_iter().filter_map(best_of).collect()
}
