//! How tuning has gone in one place. However many records it has, a bounded number is read.

use std::sync::Arc;

use itertools::Itertools;

use super::Survey;
use crate::{
    learning::{causes::Causes, curve::Curve, profile::OperatorProfile},
    model::{Record, RecordRef, Revision, SetAsideRecords, Status},
    service::{
        PlaceSummary, Result,
        learning::near_best_profile,
        scan,
        winners::{histories, set_aside_among},
    },
    store::{ScanOrder, Selection},
    tuners,
};

/// The curve is drawn from this many of the best records.
const CURVE_RECORDS: usize = 30_000;
/// How many of those are read at a time.
const PAGE: usize = 10_000;
/// How many of the best records are profiled.
const PROFILED_RECORDS: usize = 1000;
/// How many failures are grouped by cause.
const GROUPED_FAILURES: usize = 1000;
const TOP_CONFIGS: usize = 5;

pub struct Progress {
    /// The timed and the failed records, in the order in which they were stored.
    pub curve: Curve,
    /// Whether the slower records are missing from the curve.
    pub is_incomplete: bool,
    /// The best record of each of the best configs, and how often that config was timed.
    pub top: Vec<(Record, usize)>,
    /// The records that do not count. The curve, the top configs and the profile leave them out.
    pub set_aside: SetAsideRecords,
    pub causes: Causes,
    /// Empty unless at least two records are timed.
    pub profile: OperatorProfile,
}

impl Survey {
    pub async fn progress(&self, place: &PlaceSummary, revision: Revision) -> Result<Progress> {
        let selection = Selection::of_series(place.series.iter().map(Arc::as_ref), revision);
        let mut ranked = self.ranked_records(&selection).await?;
        let is_incomplete = (ranked.len() as u64) < place.records;

        let rules = self.store.rules(revision).await?;
        let set_aside = if is_incomplete {
            // A slower trial or a failure can set a fast record aside.
            let records = histories(&self.store, &selection, &ranked).await?;
            set_aside_among(&place.series, &records, &rules)
        } else {
            set_aside_among(&place.series, &ranked, &rules)
        };
        ranked.retain(|record| !set_aside.contains_key(&record.seq));
        Ok(Progress {
            is_incomplete,
            set_aside,
            top: self.top_configs(place, &ranked).await?,
            causes: self.failure_causes(place, &selection).await?,
            profile: self.profile_near_best(place, &ranked).await?,
            curve: curve(ranked),
        })
    }

    /// Up to `CURVE_RECORDS` records, the best first.
    async fn ranked_records(&self, selection: &Selection) -> Result<Vec<RecordRef>> {
        let mut ranked = Vec::new();
        let mut order = ScanOrder::RANKED;
        while ranked.len() < CURVE_RECORDS {
            let page = self.store.record_refs(selection, order, PAGE).await?;
            ranked.extend(&page);
            let Some(rest) = order.after_page(&page, PAGE) else {
                break;
            };
            order = rest;
        }
        Ok(ranked)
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

fn curve(mut records: Vec<RecordRef>) -> Curve {
    records.sort_by_key(|record| record.seq);
    let mut trials = Vec::with_capacity(records.len());
    for record in records {
        match record.status {
            Status::Timed => trials.push(Some(record.cost)),
            Status::Failed => trials.push(None),
            // It is a winner that some file kept, not a step of a search.
            Status::Untimed => {}
        }
    }
    Curve { trials }
}
