//! The winner of each place, among any selection of records.

use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;

use super::{
    Rank, Ruling, Wanted, Winner,
    codes::{CodedSeries, keep_competing_code},
    contest::Contest,
    place_of,
    set_aside::{could_set_aside, set_aside_among},
    standing::{FAILURES_IN_A_ROW, replaces_winners},
    tally::{Tally, tally_outlined},
    together::{Group, GroupReader},
};
use crate::{
    model::{Place, RecordRef, Revision, SetAsideRecords, Status, WorkloadId},
    service::Result,
    store::{Selection, Series, Store},
    tuners,
};

/// A place whose series have more records, on average, is judged by its leading configs alone.
const SMALL_SERIES_RECORDS: u64 = 100;

/// The winner of each place that has one, in no promised order.
pub async fn winners(store: &Store, contenders: &Contenders, rank: Rank) -> Result<Vec<Winner>> {
    let Contenders {
        ruling, selection, ..
    } = contenders;
    let mut winners = Vec::new();
    let mut small_places = Vec::new();
    for rivals in contenders.rivals() {
        if rivals.iter().all(|rival| rival.has_only_failures()) {
            continue;
        }
        if rank == Rank::Lowest
            && let Some(winner) = contenders.outright_winner(&rivals)
        {
            winners.push(winner);
        } else if is_small(&rivals) {
            small_places.push(group_of(&rivals));
        } else {
            let series = series_of(&rivals);
            let contest = Contest::new(store, ruling, &series, &[], selection);
            let assessment = contest.assess(rank, None).await?;
            winners.extend(assessment.map(|assessment| assessment.winner));
        }
    }

    let mut reader = GroupReader::new(store, selection, small_places, rank);
    while let Some(place) = reader.next().await? {
        let assessment = place.assess(store, ruling, rank).await?;
        winners.extend(assessment.map(|assessment| assessment.winner));
    }
    Ok(winners)
}

/// Whether the fastest record of a series' place wins it, as long as it is not set aside.
pub fn leads_outright(record: &RecordRef, series: &Series) -> bool {
    record.status == Status::Timed
        && !replaces_winners(series)
        && !tuners::named(&series.setup.workload.tuner).breaks_ties_by_costs()
}

/// A selection of records that is ready to be ranked.
pub struct Contenders {
    entrants: Vec<Entrant>,
    /// Only these records of the entrants compete.
    pub(super) selection: Selection,
    pub(super) ruling: Ruling,
    is_pooled: bool,
}

pub(super) struct Entrant {
    pub series: Arc<Series>,
    /// The latest turn of its records. It is needed only where there are several codes.
    last_turn: i64,
    /// `None` if its records have not been read.
    pub tally: Option<Tally>,
}

impl Contenders {
    /// The part of a selection that is of a few workloads. [`super::ContenderPages`] is for more.
    pub async fn of_workloads(
        store: &Store,
        selection: &Selection,
        ids: &[WorkloadId],
    ) -> Result<Self> {
        let series = store.series_of_workloads(selection, ids).await?;
        let tallies = tally_outlined(store, selection, &series).await?;
        Self::of_tallies(store, tallies.with_series(store).await?, selection).await
    }

    /// The tallied series of a selection. Their tallies settle most places.
    pub(super) async fn of_tallies(
        store: &Store,
        tallies: Vec<(Arc<Series>, Tally)>,
        selection: &Selection,
    ) -> Result<Self> {
        let entrant = |(series, tally): (Arc<Series>, Tally)| Entrant {
            series,
            last_turn: tally.last_turn,
            tally: Some(tally),
        };
        let entrants = tallies.into_iter().map(entrant).collect();
        Self::new(store, entrants, selection.clone()).await
    }

    /// All records of a few series. Only the best of them will be read.
    pub async fn of_series(
        store: &Store,
        series: &[Arc<Series>],
        revision: Revision,
    ) -> Result<Self> {
        let entrant = |series: &Arc<Series>| Entrant {
            series: series.clone(),
            last_turn: 0,
            tally: None,
        };
        let mut entrants = series.iter().map(entrant).collect_vec();
        if !series.iter().map(|series| &series.setup.code).all_equal() {
            let recency = store.recency(series, revision).await?;
            // A series that has no records must not decide which code came last.
            entrants.retain(|entrant| recency.contains_key(&entrant.series.seq));
            for entrant in &mut entrants {
                entrant.last_turn = recency[&entrant.series.seq].turn;
            }
        }
        let selection = store.select_series(series, revision).await?;
        Self::new(store, entrants, selection).await
    }

    async fn new(store: &Store, entrants: Vec<Entrant>, selection: Selection) -> Result<Self> {
        Ok(Self {
            entrants,
            ruling: Ruling::of(store.rules(selection.revision).await?),
            selection,
            is_pooled: false,
        })
    }

    /// Makes all the records compete with each other, whatever their places, for one winner.
    ///
    /// It is for a caller that has chosen to treat several places of a workload as one.
    pub fn pooled(self) -> Self {
        Self {
            is_pooled: true,
            ..self
        }
    }

    /// Keeps, of each workload on each machine, only the code that was stored last.
    pub fn latest_code_only(mut self) -> Self {
        let entrants = self.entrants.drain(..);
        let by_workload =
            entrants.into_group_map_by(|entrant| entrant.series.setup.workload.joined_id());
        for entrants in by_workload.into_values() {
            let chosen = keep_competing_code(entrants, Entrant::coded, Wanted::default());
            self.entrants.extend(chosen);
        }
        self
    }

    /// Lets every record compete, however old, as TVM does.
    pub fn like_tvm(self) -> Self {
        Self {
            ruling: self.ruling.like_tvm(),
            ..self
        }
    }

    /// How many places have a record that did not fail.
    pub fn working_places(&self) -> usize {
        let has_worked =
            |rivals: &Vec<&Entrant>| !rivals.iter().all(|rival| rival.has_only_failures());
        self.rivals().into_iter().filter(has_worked).count()
    }

    /// The records that the rules keep from winning.
    pub async fn set_aside(&self, store: &Store) -> Result<SetAsideRecords> {
        let rules = &self.ruling.rules;
        let places = self.entrants.iter();
        let places = places.into_group_map_by(|entrant| place_of(&entrant.series));
        let mut doubtful = Vec::new();
        for rivals in places.into_values() {
            let tallies = || rivals.iter().flat_map(|rival| &rival.tally);
            let failed = tallies().flat_map(|tally| tally.failures.values()).sum();
            let untimed = tallies().map(|tally| tally.untimed).sum();
            if could_set_aside(&series_of(&rivals), failed, untimed, rules) {
                doubtful.push(group_of(&rivals));
            }
        }

        let mut set_aside = SetAsideRecords::new();
        let mut reader = GroupReader::new(store, &self.selection, doubtful, Rank::Lowest);
        while let Some(place) = reader.next().await? {
            set_aside.extend(set_aside_among(&place.series, place.records(), rules));
        }
        Ok(set_aside)
    }

    /// How many records they have, as far as those were tallied.
    pub fn records(&self) -> u64 {
        self.entrants.iter().map(Entrant::records).sum()
    }

    /// The series of each place, and how many records they have.
    pub(super) fn places(&self) -> Vec<(Vec<Arc<Series>>, u64)> {
        let outline = |rivals: Vec<&Entrant>| {
            let series = rivals.iter().map(|rival| rival.series.clone());
            let records = rivals.iter().map(|rival| rival.records());
            (series.collect(), records.sum())
        };
        self.rivals().into_iter().map(outline).collect()
    }

    /// The entrants, in groups that each give one winner.
    pub(super) fn rivals(&self) -> Vec<Vec<&Entrant>> {
        let mut by_place: IndexMap<Option<Place>, Vec<&Entrant>> = IndexMap::new();
        for entrant in &self.entrants {
            let mut place = (!self.is_pooled).then(|| place_of(&entrant.series));
            if !self.ruling.follows_evidence {
                place = place.map(Place::across_codes);
            }
            by_place.entry(place).or_default().push(entrant);
        }
        by_place.into_values().collect()
    }

    /// The lowest record, if the tallies show that no rule can stand in its way.
    pub(super) fn outright_winner(&self, rivals: &[&Entrant]) -> Option<Winner> {
        let tallies: Option<Vec<&Tally>> =
            rivals.iter().map(|rival| rival.tally.as_ref()).collect();
        let tallies = tallies?;
        let lowest = tallies
            .iter()
            .position_min_by_key(|tally| tally.best.rank_key())?;
        let record = tallies[lowest].best;
        let series = &rivals[lowest].series;

        let workload = &series.setup.workload;
        let failures = tallies
            .iter()
            .filter_map(|tally| tally.failures.get(&record.config));
        let has_one_toolchain = rivals
            .iter()
            .map(|rival| &rival.series.setup.toolchain)
            .all_equal();
        let is_alone = tallies.iter().map(|tally| tally.records).sum::<u64>() == 1;
        let is_clear = match record.status {
            Status::Timed if replaces_winners(series) => is_alone,
            Status::Timed => leads_outright(&record, series),
            Status::Untimed => is_alone,
            Status::Failed => return None,
        };
        let stands = is_clear
            && has_one_toolchain
            && failures.sum::<u64>() < FAILURES_IN_A_ROW
            && !self.ruling.is_banned(workload, record.config);
        (stands || !self.ruling.follows_evidence).then(|| Winner {
            record,
            series: series.clone(),
            median_cost: None,
        })
    }
}

impl Entrant {
    fn records(&self) -> u64 {
        self.tally.as_ref().map_or(0, |tally| tally.records)
    }

    fn has_only_failures(&self) -> bool {
        let tally = self.tally.as_ref();
        tally.is_some_and(|tally| tally.best.status == Status::Failed)
    }

    fn coded(&self) -> CodedSeries<'_> {
        CodedSeries {
            setup: &self.series.setup,
            machine: self.series.machine(),
            last_turn: self.last_turn,
        }
    }
}

/// Whether it is quicker to read all their records with others, than a shortlist for each series.
pub(super) fn is_small(rivals: &[&Entrant]) -> bool {
    let records: u64 = rivals.iter().map(|rival| rival.records()).sum();
    let are_counted = rivals.iter().all(|rival| rival.tally.is_some());
    are_counted && records <= SMALL_SERIES_RECORDS * rivals.len() as u64
}

pub(super) fn series_of(rivals: &[&Entrant]) -> Vec<Arc<Series>> {
    rivals.iter().map(|rival| rival.series.clone()).collect()
}

pub(super) fn group_of(rivals: &[&Entrant]) -> Group {
    let kept = rivals
        .iter()
        .map(|rival| rival.tally.as_ref()?.all.as_deref());
    let kept: Option<Vec<&[RecordRef]>> = kept.collect();
    Group {
        series: series_of(rivals),
        count: rivals.iter().map(|rival| rival.records()).sum(),
        records: kept.map(|kept| kept.concat()),
    }
}
