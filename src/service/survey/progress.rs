//! How tuning has gone in one place. It reads a bounded number of records, however many there are.

use super::Survey;
use std::collections::HashSet;

use super::PlaceSummary;
use crate::{
    learning::{causes::Causes, curve::Curve, profile::OperatorProfile},
    model::{Record, RecordRef, Revision, Status},
    service::{Result, learning::near_best_profile},
    store::{ScanOrder, Selection},
};

/// The fastest this many records make the curve.
const CURVE_RECORDS: usize = 30_000;
const PAGE: usize = 10_000;
/// This many of the fastest are profiled, and this many failures are grouped by cause.
const READ_RECORDS: usize = 1000;
const TOP_CONFIGS: usize = 5;

pub struct Progress {
    /// In stored order. Untimed records are no trials.
    pub curve: Curve,
    /// Whether the slower trials are missing from it.
    pub is_cut: bool,
    /// The best record of each of the best configs, and how often that config was timed.
    pub top: Vec<(Record, usize)>,
    pub causes: Causes,
    pub profile: OperatorProfile,
}

impl Survey {
    pub async fn progress(&self, place: &PlaceSummary, revision: Revision) -> Result<Progress> {
        let selection = Selection::of_series(place.series.iter().map(|series| &**series), revision);
        let mut ranked: Vec<RecordRef> = Vec::new();
        while ranked.len() < CURVE_RECORDS {
            let order = ranked
                .last()
                .map_or(ScanOrder::RANKED, |last| ScanOrder::RANKED.after(last));
            let page = self.store.record_refs(&selection, order, PAGE).await?;
            ranked.extend(&page);
            if page.len() < PAGE {
                break;
            }
        }
        let top = self.top_configs(&ranked).await?;
        let fastest = &ranked[..ranked.len().min(READ_RECORDS)];
        let profile = near_best_profile(&self.store, fastest).await?;
        let is_cut = (ranked.len() as u64) < place.records;
        ranked.retain(|placed| placed.status != Status::Untimed);
        ranked.sort_by_key(|placed| placed.seq);
        let trials = ranked
            .iter()
            .map(|placed| (placed.status == Status::Timed).then_some(placed.cost))
            .collect();

        let causes = crate::service::scan::fold_selection(
            &self.store,
            &selection,
            ScanOrder::FAILED,
            READ_RECORDS,
            Causes::default(),
            |causes, record| {
                let tuner = crate::tuners::named(&record.setup.workload.tuner);
                causes.add(&record.trial, tuner.error_name(record.trial.error_no));
                Ok(())
            },
        );
        let causes = causes.await?;
        Ok(Progress {
            curve: Curve { trials },
            is_cut,
            top,
            causes,
            profile,
        })
    }

    async fn top_configs(&self, ranked: &[RecordRef]) -> Result<Vec<(Record, usize)>> {
        let (mut seen, mut top) = (HashSet::new(), Vec::new());
        let distinct = ranked
            .iter()
            .filter(|placed| placed.status != Status::Failed && seen.insert(placed.config));
        for best in distinct.take(TOP_CONFIGS).copied().collect::<Vec<_>>() {
            let timings = ranked
                .iter()
                .filter(|one| one.config == best.config && one.status == Status::Timed)
                .count();
            top.extend(
                self.store
                    .records(&[best])
                    .await?
                    .pop()
                    .map(|record| (record, timings)),
            );
        }
        Ok(top)
    }
}
