//! Picks winners. Whatever names a best record, or compares with its time, gets it from here.
//!
//! The records of one [`Place`] compete, and a failed record never wins. A timed record beats an
//! untimed one, and a tie goes to the one that was stored first.

use std::{collections::HashMap, sync::Arc};

use indexmap::IndexMap;

use super::{Result, scan::PAGE};
use crate::{
    model::{Place, RecordRef, Revision, SeriesBest, Status, lowest_median},
    store::{ScanOrder, Selection, Series, Store, WorkloadBests},
    tuners,
};

/// How the timed records of a place are compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Rank {
    /// The fastest record wins.
    Lowest,
    /// The config with the lowest median wins, so that one lucky timing does not.
    Median,
}

/// A record that has won: within its series at first, and in the end within its place.
#[derive(Debug, Clone)]
pub struct Winner {
    pub record: RecordRef,
    pub series: Arc<Series>,
    /// The median of its config's times, if the rank is `Median` and it is timed.
    pub median_cost: Option<f64>,
}

impl Winner {
    pub fn place(&self) -> Place {
        place_of(&self.series)
    }

    /// Its time in seconds, if it has one.
    pub fn cost(&self) -> Option<f64> {
        self.record.timed_cost()
    }
}

/// Where the records of a series compete.
pub fn place_of(series: &Series) -> Place {
    tuners::place(&series.setup, series.device.as_ref())
}

/// The winner of each place that has one, in no promised order.
///
/// Rank `Lowest` needs nothing more from the database.
pub async fn winners(store: &Store, contenders: &Contenders, rank: Rank) -> Result<Vec<Winner>> {
    let mut winners = Vec::new();
    for rivals in contenders.rivals() {
        let lowest = rivals.iter().min_by_key(|rival| rival.record.rank_key());
        let Some(&lowest) = lowest else { continue };
        if rank == Rank::Median && lowest.record.status == Status::Timed {
            // Boxed, so that the future of a cached answer stays small.
            winners.extend(Box::pin(median_winner(store, contenders, &rivals)).await?);
        } else {
            winners.push(lowest.clone());
        }
    }
    Ok(winners)
}

/// A selection of records that is ready to be ranked: the best record of each series is known.
///
/// The constructors differ only in how quickly they can find those.
pub struct Contenders {
    /// Without the series in which every record failed.
    series_winners: Vec<Winner>,
    revision: Revision,
    /// `None` if every visible record of those series competes.
    narrowed_to: Option<Box<Selection>>,
    is_pooled: bool,
}

impl Contenders {
    /// Any selection. It reads the rank of every record.
    pub async fn of_selection(store: &Store, selection: &Selection) -> Result<Self> {
        let mut by_series: HashMap<i64, RecordRef> = HashMap::new();
        let keep_better = |record: RecordRef| {
            let best = by_series.entry(record.series).or_insert(record);
            if record.rank_key() < best.rank_key() {
                *best = record;
            }
        };
        store.for_each_ref(selection, keep_better).await?;

        let mut contenders = Self::none(selection.revision);
        contenders.narrowed_to = Some(Box::new(selection.clone()));
        let bests: Vec<RecordRef> = by_series.into_values().collect();
        for page in bests.chunks(PAGE) {
            let series = store.series_for(page).await?;
            for best in page {
                contenders.add(&series[&best.series], *best);
            }
        }
        Ok(contenders)
    }

    /// All records of a few series. It reads one entry of the index for each.
    pub async fn of_series(
        store: &Store,
        series: &[Arc<Series>],
        revision: Revision,
    ) -> Result<Self> {
        let mut contenders = Self::none(revision);
        for series in series {
            let selection = Selection::of_series([series.as_ref()], revision);
            let best = store
                .record_refs(&selection, ScanOrder::RANKED, 1)
                .await?
                .pop();
            if let Some(best) = best {
                contenders.add(series, best);
            }
        }
        Ok(contenders)
    }

    /// All records of the same series one revision earlier. It reads only those that `changed`.
    ///
    /// It is for contenders that were made by [`Self::of_series`].
    pub async fn before(&self, store: &Store, changed: &[Arc<Series>]) -> Result<Self> {
        let mut earlier = Self::of_series(store, changed, self.revision - 1).await?;
        for winner in &self.series_winners {
            if !changed.iter().any(|series| series.seq == winner.series.seq) {
                earlier.series_winners.push(winner.clone());
            }
        }
        Ok(earlier)
    }

    /// All records of the `chosen` series of a workload whose bests are at hand. It reads nothing.
    pub fn of_known<'a>(
        workload: &WorkloadBests,
        chosen: impl IntoIterator<Item = &'a SeriesBest>,
    ) -> Self {
        let mut contenders = Self::none(workload.revision);
        for best in chosen {
            if let Some(series) = workload.series(best.reference.series) {
                contenders.add(series, best.reference);
            }
        }
        contenders
    }

    /// Makes all the records compete with each other, whatever their places, for one winner.
    ///
    /// It is for a caller that has chosen to treat several places as one, as a policy does when it
    /// accepts any target options.
    pub fn pooled(self) -> Self {
        Self {
            is_pooled: true,
            ..self
        }
    }

    fn none(revision: Revision) -> Self {
        Self {
            series_winners: Vec::new(),
            revision,
            narrowed_to: None,
            is_pooled: false,
        }
    }

    fn add(&mut self, series: &Arc<Series>, best: RecordRef) {
        if best.status != Status::Failed {
            let winner = Winner {
                record: best,
                series: series.clone(),
                median_cost: None,
            };
            self.series_winners.push(winner);
        }
    }

    /// The series' winners, in groups that each give one winner.
    fn rivals(&self) -> Vec<Vec<&Winner>> {
        if self.is_pooled {
            return vec![self.series_winners.iter().collect()];
        }
        let mut by_place: IndexMap<Place, Vec<&Winner>> = IndexMap::new();
        for winner in &self.series_winners {
            by_place.entry(winner.place()).or_default().push(winner);
        }
        by_place.into_values().collect()
    }

    /// The records that compete in the series of `rivals`.
    fn records_of(&self, rivals: &[&Winner]) -> Selection {
        let series = rivals.iter().map(|rival| rival.series.as_ref());
        match &self.narrowed_to {
            Some(selection) => selection.within_series(series),
            None => Selection::of_series(series, self.revision),
        }
    }
}

/// The winner by rank `Median` among all records of the series of `rivals`.
async fn median_winner(
    store: &Store,
    contenders: &Contenders,
    rivals: &[&Winner],
) -> Result<Option<Winner>> {
    let mut timed = Vec::new();
    let keep_timed = |record: RecordRef| {
        if record.status == Status::Timed {
            timed.push(record);
        }
    };
    store
        .for_each_ref(&contenders.records_of(rivals), keep_timed)
        .await?;

    let Some((record, median)) = lowest_median(timed) else {
        return Ok(None);
    };
    let own_series = rivals
        .iter()
        .find(|rival| rival.series.seq == record.series);
    Ok(own_series.map(|rival| Winner {
        record,
        series: rival.series.clone(),
        median_cost: Some(median),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::Filter,
        store::tests::{ingest, on_both_engines, trial},
    };

    async fn only_the_selected_records_count_under_either_rank(store: Store) {
        let timing = |tile: u32, cost: f64, source: &'static str| {
            let mut builder = trial(cost).with(|trial| trial.config = format!("[{tile}]"));
            builder.source = source;
            builder
        };
        let timings = [
            timing(1, 0.1, "chosen"),
            timing(1, 0.8, "chosen"),
            timing(1, 0.9, "chosen"),
            timing(2, 0.5, "chosen"),
            // With these, the first config would also have the lower median.
            timing(1, 0.01, "other"),
            timing(1, 0.02, "other"),
        ];
        let (_, revision) = ingest(&store, &timings).await;
        let filter = Filter {
            source: "chosen".into(),
            ..Filter::default()
        };
        let selection = store.select(filter, revision).await.unwrap();
        let contenders = Contenders::of_selection(&store, &selection).await.unwrap();

        for (rank, cost) in [(Rank::Lowest, 0.1), (Rank::Median, 0.5)] {
            let found = winners(&store, &contenders, rank).await.unwrap();
            let costs: Vec<_> = found.iter().map(Winner::cost).collect();
            assert_eq!(costs, [Some(cost)], "{rank:?}");
        }
    }

    on_both_engines!(only_the_selected_records_count_under_either_rank);
}
