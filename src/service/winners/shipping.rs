//! Chooses the records that a folder of a tuner's files holds.
//!
//! The tuner picks from its file and knows none of our rules. So a file gets only the records that
//! compete, and then the tuner picks what `best` answers:
//!
//! - A config that is banned, or failing in its place, is in no file.
//! - One record replaces another only within one file. So a tuner that keeps a file for each
//!   toolchain gets them all, and each has what `best` answers for that toolchain.
//! - Slower trials stay, since a tuner may be unable to use the fastest. A rank keeps only winners.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use indexmap::IndexMap;
use itertools::Itertools;

use super::{
    Contenders, Rank, ReadGroup, Winner,
    contest::Contest,
    set_aside::{all_refs, set_aside_among},
    standing::{Field, is_failing},
};
use crate::{
    model::{ConfigId, RecordRef, RunList, RunSet, Status},
    service::Result,
    store::{Series, Store},
};

/// A batch has about this many records at most, unless one place has more.
const BATCH_RECORDS: u64 = 10_000;

type SeriesBySeq<'a> = HashMap<i64, &'a Arc<Series>>;

/// Places whose records are read together.
#[derive(Default)]
pub struct Batch {
    places: Vec<Vec<Arc<Series>>>,
    records: u64,
}

/// What becomes of the records of a batch.
#[derive(Default)]
pub struct Shipment {
    pub records: Vec<RecordRef>,
    /// Those of them that have worked, and that nothing in another file replaces.
    pub current: Vec<Winner>,
    /// The records that once worked, and whose configs are banned or failing.
    pub barred: Vec<RecordRef>,
}

impl Contenders {
    pub fn batches(&self) -> Vec<Batch> {
        let mut batches: Vec<Batch> = Vec::new();
        for (series, records) in self.places() {
            let has_room = |batch: &Batch| batch.records + records <= BATCH_RECORDS;
            let mut batch = batches.pop_if(|batch| has_room(batch)).unwrap_or_default();
            batch.places.push(series);
            batch.records += records;
            batches.push(batch);
        }
        batches
    }

    pub async fn records_of(&self, store: &Store, batch: &Batch) -> Result<Vec<RecordRef>> {
        let series = batch.places.iter().flatten().map(Arc::as_ref);
        let selection = self.selection.within_series(series);
        all_refs(store, &selection).await
    }

    /// `records` are all of the batch's. `files` has the number of each one's file, by its `seq`.
    pub async fn ship(
        &self,
        store: &Store,
        batch: &Batch,
        records: Vec<RecordRef>,
        files: &HashMap<i64, u32>,
        rank: Option<Rank>,
    ) -> Result<Shipment> {
        let mut by_series = records
            .into_iter()
            .into_group_map_by(|record| record.series);
        let mut shipment = Shipment::default();
        for place in &batch.places {
            let records = place.iter().flat_map(|one| by_series.remove(&one.seq));
            let mut records = records.flatten().collect_vec();
            let barred = self.barred_configs(place, &records);
            let barred = records.extract_if(.., |record| barred.contains(&record.config));
            shipment.barred.extend(barred.filter(has_worked));

            let mut by_file: IndexMap<u32, Vec<RecordRef>> = IndexMap::new();
            for record in &records {
                by_file.entry(files[&record.seq]).or_default().push(*record);
            }
            let is_whole_place = by_file.len() == 1;
            let replaced = set_aside_among(place, &records, &self.ruling.rules);
            let series: SeriesBySeq = place.iter().map(|one| (one.seq, one)).collect();
            for in_file in by_file.into_values() {
                // A place may have a file for each toolchain, and each is judged by its own series.
                let own_series = if is_whole_place {
                    place.clone()
                } else {
                    let seqs = in_file.iter().map(|record| record.series).unique();
                    seqs.map(|seq| series[&seq].clone()).collect()
                };
                let kept = self.kept_in_file(store, &own_series, in_file, is_whole_place, rank);
                shipment.add(kept.await?, &series, |seq| replaced.contains_key(&seq));
            }
        }
        Ok(shipment)
    }

    fn barred_configs(&self, place: &[Arc<Series>], records: &[RecordRef]) -> HashSet<ConfigId> {
        if !self.ruling.follows_evidence {
            return HashSet::new();
        }
        let field = Field::new(place, &[], true);
        let is_barred = |(config, history): (ConfigId, Vec<RecordRef>)| {
            let is_banned = self.ruling.is_banned(&place[0].setup.workload, config);
            (is_banned || is_failing(&field.under_last_toolchain(history))).then_some(config)
        };
        let records = records.iter().copied();
        let by_config = records.into_group_map_by(|record| record.config);
        by_config.into_iter().filter_map(is_barred).collect()
    }

    /// Of the records that a place has for one file, those that the file holds.
    async fn kept_in_file(
        &self,
        store: &Store,
        place: &[Arc<Series>],
        all: Vec<RecordRef>,
        is_whole_place: bool,
        rank: Option<Rank>,
    ) -> Result<Vec<RecordRef>> {
        let set_aside = set_aside_among(place, &all, &self.ruling.rules);
        let mut records = all.clone();
        records.retain(|record| !set_aside.contains_key(&record.seq));
        // Of nothing but failures, a tuner would run the first.
        if !records.iter().any(has_worked) {
            return Ok(Vec::new());
        }
        let Some(rank) = rank.filter(|_| records.len() > 1) else {
            return Ok(records);
        };

        if rank != Rank::Stable {
            let judged = if is_whole_place { all } else { records };
            let in_file = ReadGroup::of_records(place.to_vec(), judged, self.selection.revision);
            let assessment = in_file.assess(store, &self.ruling, rank).await?;
            return Ok(Vec::from_iter(assessment.map(|found| found.winner.record)));
        }
        // Rank `Stable` goes by a place's whole history, so that is narrowed only if it must be.
        let selection = if is_whole_place {
            self.selection.clone()
        } else {
            let numbers: RunList = records.iter().map(|record| record.seq).collect();
            self.selection.among(RunSet::of([&numbers]))
        };
        let contest = Contest::new(store, &self.ruling, place, &[], &selection);
        let assessment = contest.assess(rank, None).await?;
        Ok(Vec::from_iter(assessment.map(|found| found.winner.record)))
    }
}

impl Shipment {
    fn add(
        &mut self,
        records: Vec<RecordRef>,
        series: &SeriesBySeq,
        is_replaced: impl Fn(i64) -> bool,
    ) {
        for record in records {
            self.records.push(record);
            if has_worked(&record) && !is_replaced(record.seq) {
                self.current.push(Winner {
                    record,
                    series: series[&record.series].clone(),
                    median_cost: None,
                });
            }
        }
    }
}

fn has_worked(record: &RecordRef) -> bool {
    record.status != Status::Failed
}
