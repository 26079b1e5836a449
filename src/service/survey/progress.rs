//! How tuning has gone in one place. However many records it has, a bounded number is read.

use itertools::Itertools;

use super::{Survey, Trials, trials::selection_of};
use crate::{
    learning::{causes::Causes, profile::OperatorProfile},
    model::{Record, RecordRef, Revision, Status},
    service::{PlaceSummary, Result, learning::near_best_profile, scan},
    store::{ScanOrder, Selection},
    tuners,
};

/// How many of the best records are profiled.
const PROFILED_RECORDS: usize = 1000;
/// How many failures are grouped by cause.
const GROUPED_FAILURES: usize = 1000;
const TOP_CONFIGS: usize = 5;

/// The top configs and the profile leave out the records that are set aside.
pub struct Progress {
    pub trials: Trials,
    /// The best record of each of the best configs, and how often that config was timed.
    pub top: Vec<(Record, usize)>,
    pub causes: Causes,
    /// Empty unless at least two records are timed.
    pub profile: OperatorProfile,
}

impl Survey {
    pub async fn progress(&self, place: &PlaceSummary, revision: Revision) -> Result<Progress> {
        let trials = self.trials(place, revision).await?;
        let counting = trials.all.iter().filter(|trial| trial.set_aside.is_none());
        let mut ranked = counting.map(|trial| trial.record).collect_vec();
        ranked.sort_by_key(RecordRef::rank_key);

        let selection = selection_of(place, revision);
        Ok(Progress {
            trials,
            top: self.top_configs(place, &ranked).await?,
            causes: self.failure_causes(place, &selection).await?,
            profile: self.profile_near_best(place, &ranked).await?,
        })
    }

    /// The winner's config comes first.
    async fn top_configs(
        &self,
        place: &PlaceSummary,
        ranked: &[RecordRef],
    ) -> Result<Vec<(Record, usize)>> {
        let working = ranked
            .iter()
            .filter(|record| record.status != Status::Failed);
        let best_of_each_config = place
            .winner
            .iter()
            .chain(working)
            .unique_by(|record| record.config);
        let bests = best_of_each_config.take(TOP_CONFIGS).copied().collect_vec();

        let mut top = Vec::with_capacity(bests.len());
        for best in bests {
            let timings = timed(ranked)
                .filter(|record| record.config == best.config)
                .count();
            let record = scan::whole_record(&self.store, best).await?;
            top.push((record, timings));
        }
        Ok(top)
    }

    /// Failures rank last, so the ranked records may lack them. They get a scan of their own.
    async fn failure_causes(&self, place: &PlaceSummary, selection: &Selection) -> Result<Causes> {
        let causes = Causes::default();
        if place.failures == 0 {
            return Ok(causes);
        }
        let add = |causes: &mut Causes, record: Record| {
            let tuner = tuners::named(&record.setup.workload.tuner);
            causes.add(&record.trial, tuner.error_name(record.trial.error_no));
            Ok(())
        };
        let order = ScanOrder::FAILED;
        scan::fold_selection(&self.store, selection, order, GROUPED_FAILURES, causes, add).await
    }

    async fn profile_near_best(
        &self,
        place: &PlaceSummary,
        ranked: &[RecordRef],
    ) -> Result<OperatorProfile> {
        // With one timing, nothing can be seen to vary or to stay the same.
        if timed(ranked).count() < 2 {
            return Ok(OperatorProfile::default());
        }
        let profiled = &ranked[..ranked.len().min(PROFILED_RECORDS)];
        near_best_profile(&self.store, profiled, place.best_cost()).await
    }
}

fn timed(records: &[RecordRef]) -> impl Iterator<Item = &RecordRef> {
    records
        .iter()
        .filter(|record| record.status == Status::Timed)
}
