//! The trials of one place. However many records it has, a bounded number is read.

use std::{collections::HashMap, sync::Arc};

use indexmap::IndexSet;
use itertools::Itertools;

use super::Survey;
use crate::{
    model::{Record, RecordId, RecordRef, Revision, SetAside, Source, Status, last_line, shorten},
    service::{
        PlaceSummary, Result, scan,
        winners::{histories, set_aside_among},
    },
    store::{ScanOrder, Selection},
    tuners,
};

/// How many of a place's best records are read.
const RECORDS: usize = 30_000;
/// How many of those are read at a time.
const PAGE: usize = 10_000;
/// How much of a config, or of an error, is kept.
const TEXT_BYTES: usize = 2000;

pub struct Trials {
    /// In the order in which they were stored.
    pub all: Vec<PlaceTrial>,
    /// Whether the slower records are missing.
    pub is_incomplete: bool,
    /// Those of the place, in the order in which they were first stored.
    pub toolchains: Vec<String>,
}

pub struct PlaceTrial {
    /// Its position in [`Trials::all`], from 1.
    pub number: usize,
    pub record: RecordRef,
    /// The position of its toolchain in [`Trials::toolchains`].
    pub toolchain: usize,
    /// Why it does not count.
    pub set_aside: Option<SetAside>,
}

/// What only a trial's whole record tells.
pub struct TrialDetails {
    pub id: RecordId,
    /// As people read it.
    pub config: String,
    /// Empty unless it failed.
    pub error: String,
    pub source: Arc<Source>,
    pub line: u64,
    /// If it has none, its time is when it was stored.
    pub has_timestamp: bool,
}

impl Survey {
    pub async fn trials(&self, place: &PlaceSummary, revision: Revision) -> Result<Trials> {
        let selection = selection_of(place, revision);
        let mut records = self.ranked_records(&selection).await?;
        let is_incomplete = (records.len() as u64) < place.records;

        let rules = self.store.rules(revision).await?;
        let set_aside = if is_incomplete {
            // A slower trial or a failure can set a fast record aside.
            let whole = histories(&self.store, &selection, &records).await?;
            set_aside_among(&place.series, &whole, &rules)
        } else {
            set_aside_among(&place.series, &records, &rules)
        };

        let mut toolchains = IndexSet::new();
        let mut toolchain_of_series = HashMap::new();
        for series in &place.series {
            let (position, _) = toolchains.insert_full(series.setup.toolchain.clone());
            toolchain_of_series.insert(series.seq, position);
        }

        records.sort_by_key(|record| record.seq);
        let trial = |(number, record): (usize, RecordRef)| PlaceTrial {
            number,
            record,
            toolchain: toolchain_of_series[&record.series],
            set_aside: set_aside.get(&record.seq).copied(),
        };
        Ok(Trials {
            all: (1..).zip(records).map(trial).collect(),
            is_incomplete,
            toolchains: toolchains.into_iter().collect(),
        })
    }

    /// The details of a few trials, in the same order.
    pub async fn trial_details(&self, trials: &[PlaceTrial]) -> Result<Vec<TrialDetails>> {
        let records = trials.iter().map(|trial| trial.record).collect_vec();
        let add = |all: &mut Vec<TrialDetails>, record: Record| {
            all.push(TrialDetails::of(record));
            Ok(())
        };
        scan::fold_records(&self.store, &records, Vec::new(), add).await
    }

    /// Up to `RECORDS` records, the best first.
    async fn ranked_records(&self, selection: &Selection) -> Result<Vec<RecordRef>> {
        let mut ranked = Vec::new();
        let mut order = ScanOrder::RANKED;
        while ranked.len() < RECORDS {
            let page = self.store.record_refs(selection, order, PAGE).await?;
            ranked.extend(&page);
            let Some(rest) = order.after_page(&page, PAGE) else {
                break;
            };
            order = rest;
        }
        Ok(ranked)
    }
}

impl TrialDetails {
    fn of(record: Record) -> Self {
        let tuner = tuners::named(&record.setup.workload.tuner);
        let trial = &record.trial;
        let error = match last_line(&trial.error_text) {
            _ if trial.status() != Status::Failed => "",
            "" => tuner.error_name(trial.error_no).unwrap_or_default(),
            line => line,
        };
        Self {
            id: record.id,
            config: shorten(&tuners::brief_config(tuner, &trial.config), TEXT_BYTES).into(),
            error: shorten(error, TEXT_BYTES).into(),
            has_timestamp: trial.timestamp.is_some(),
            source: record.source,
            line: record.line,
        }
    }
}

pub(super) fn selection_of(place: &PlaceSummary, revision: Revision) -> Selection {
    Selection::of_series(place.series.iter().map(Arc::as_ref), revision)
}
