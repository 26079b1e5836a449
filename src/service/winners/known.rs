//! Assesses series whose best records are at hand, as they are for a best-config query.

use std::sync::Arc;

use super::{
    Assessment, Rank, Ruling, Winner, contest::Contest, margin, shortlist::Shortlist,
    standing::FAILURES_IN_A_ROW,
};
use crate::{
    model::{SeriesBest, Status, last_untimed},
    service::Result,
    store::{Selection, Series, Store, WorkloadBests},
    tuners,
};

/// Some series of a workload that are to give one winner, even if they are of several places.
pub struct KnownSeries<'a> {
    pub workload: &'a WorkloadBests,
    /// At least one.
    pub group: &'a [&'a SeriesBest],
    /// A config that is failing in one of these does not win.
    pub witnesses: &'a [&'a SeriesBest],
    pub rank: Rank,
}

impl KnownSeries<'_> {
    /// The assessment, if it takes nothing from the database. That is the usual case.
    pub fn plain_assessment(&self, ruling: &Ruling) -> Option<Assessment> {
        if !self.witnesses.is_empty() {
            return None;
        }
        let best = match self.group {
            [best] if best.reference.status == Status::Timed => {
                (self.rank == Rank::Lowest && is_clearly_fastest(best, ruling)).then_some(*best)?
            }
            group => last_of_untimed(group, ruling)?,
        };
        let lead = best.lead?;
        let record = best.reference;

        let timed_rival = lead
            .rival
            .filter(|rival| rival.rank.status == Status::Timed);
        Some(Assessment {
            winner: Winner {
                record,
                series: self.workload.series(record.series)?.clone(),
                median_cost: None,
            },
            repeats: lead.repeats,
            margin: timed_rival.map(|rival| margin(record.cost, rival.rank.cost)),
            also_timed_under: Vec::new(),
        })
    }

    /// `None` if no config can win.
    pub async fn assess(&self, store: &Store, ruling: &Ruling) -> Result<Option<Assessment>> {
        if let Some(assessment) = self.plain_assessment(ruling) {
            return Ok(Some(assessment));
        }
        let series = self.series_of(self.group);
        let witnesses = self.series_of(self.witnesses);
        let size = |best: &&SeriesBest| Some((best.reference.series, best.lead?.records));
        let sizes = self.group.iter().chain(self.witnesses).filter_map(size);
        let everything = Selection::everything(self.workload.revision).with_sizes(sizes.collect());
        let contest = Contest::new(store, ruling, &series, &witnesses, &everything);
        let shortlist = Shortlist::of_known(self.group);
        contest.assess(self.rank, shortlist).await
    }

    pub(super) fn series_of(&self, bests: &[&SeriesBest]) -> Vec<Arc<Series>> {
        let series_of = |best: &&SeriesBest| self.workload.series(best.reference.series);
        bests.iter().filter_map(series_of).cloned().collect()
    }
}

/// Whether no rule stands in the way of a series' fastest record, or of its runner-up.
fn is_clearly_fastest(best: &SeriesBest, ruling: &Ruling) -> bool {
    let Some(lead) = best.lead else {
        return false;
    };
    let workload = &best.record.setup.workload;
    if tuners::named(&workload.tuner).replaces_winners(workload) {
        return false;
    }
    let stands =
        |config, failures| failures < FAILURES_IN_A_ROW && !ruling.is_banned(workload, config);
    let has_clear_rival = lead.rival.is_none_or(|rival| {
        let is_open_tie = rival.rank.cost == best.reference.cost
            && tuners::named(&workload.tuner).breaks_ties_by_costs();
        stands(rival.config, rival.failures) && !is_open_tie
    });
    stands(best.reference.config, lead.repeats.failed) && has_clear_rival
}

/// The winner of series that have only untimed records, unless the last of any of them is banned.
fn last_of_untimed<'a>(group: &[&'a SeriesBest], ruling: &Ruling) -> Option<&'a SeriesBest> {
    let is_plain = |best: &&SeriesBest| {
        best.reference.status == Status::Untimed
            && best.lead.is_some_and(|lead| lead.failures == 0)
            && !ruling.is_banned(&best.record.setup.workload, best.reference.config)
    };
    if !(ruling.follows_evidence && group.iter().all(is_plain)) {
        return None;
    }
    let arrival =
        |best: &&'a SeriesBest| (best.record.setup.toolchain.as_str(), best.reference.turn);
    Some(group[last_untimed(group.iter().map(arrival))?])
}
