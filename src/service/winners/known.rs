//! Assesses series whose best records are at hand, as they are for a best-config query.

use std::sync::Arc;

use super::{
    Assessment, Rank, Ruling, Winner, contest::Contest, margin, shortlist::Shortlist,
    standing::FAILURES_IN_A_ROW,
};
use crate::{
    model::{SeriesBest, Status},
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
        let ([best], [], Rank::Lowest) = (self.group, self.witnesses, self.rank) else {
            return None;
        };
        let lead = best.lead?;
        let record = best.reference;
        let workload = &best.record.setup.workload;
        let stands =
            |config, failures| failures < FAILURES_IN_A_ROW && !ruling.is_banned(workload, config);
        let is_clear = match record.status {
            Status::Timed => lead.rival.is_none_or(|rival| {
                let is_open_tie = rival.rank.cost == record.cost
                    && tuners::named(&workload.tuner).breaks_ties_by_costs();
                stands(rival.config, rival.failures) && !is_open_tie
            }),
            Status::Untimed => lead.records == 1,
            Status::Failed => false,
        };
        if !(is_clear && stands(record.config, lead.repeats.failed)) {
            return None;
        }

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
        let everything = Selection::everything(self.workload.revision);
        let contest = Contest::new(store, ruling, &series, &witnesses, &everything);
        let shortlist = Shortlist::of_known(self.group);
        contest.assess(self.rank, shortlist).await
    }

    fn series_of(&self, bests: &[&SeriesBest]) -> Vec<Arc<Series>> {
        let series_of = |best: &&SeriesBest| self.workload.series(best.reference.series);
        bests.iter().filter_map(series_of).cloned().collect()
    }
}
