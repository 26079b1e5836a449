//! What one device measured for one workload: a record for each config.

use std::collections::{HashMap, hash_map::Entry};

use crate::model::{ConfigId, RankKey, Record, Status};

/// Learning from more than this is slow and adds little.
pub const MAX_CONFIGS: usize = 8192;
const MAX_BYTES: usize = 16 << 20;

/// Keeps each config's best record, in the order in which the configs came, until it is full.
#[derive(Debug, Default)]
pub struct Timings {
    records: Vec<(Record, Option<f64>)>,
    positions: HashMap<ConfigId, usize>,
    lowest: Option<f64>,
    bytes: usize,
}

impl Timings {
    pub fn add(&mut self, mut record: Record) {
        let cost = record.trial.mean_cost();
        (record.trial.original, record.trial.error_text) = Default::default();
        let is_full = self.is_full();
        match self.positions.entry(record.config_id) {
            Entry::Occupied(position) => {
                let kept = &mut self.records[*position.get()];
                if RankKey::of(&record) < RankKey::of(&kept.0) {
                    *kept = (record, cost);
                }
            }
            Entry::Vacant(_) if is_full => return,
            Entry::Vacant(position) => {
                position.insert(self.records.len());
                self.bytes += record.trial.config.len() + size_of_val(&*record.trial.costs);
                self.records.push((record, cost));
            }
        }
        self.lowest = cost.into_iter().chain(self.lowest).reduce(f64::min);
    }

    pub fn is_full(&self) -> bool {
        self.records.len() >= MAX_CONFIGS || self.bytes >= MAX_BYTES
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.records.iter().map(|(record, _)| record)
    }

    pub fn has(&self, config: ConfigId) -> bool {
        self.positions.contains_key(&config)
    }

    pub fn cost(&self, config: ConfigId) -> Option<f64> {
        self.records[*self.positions.get(&config)?].1
    }

    pub fn lowest(&self) -> Option<f64> {
        self.lowest
    }

    /// The records that ran, with the log of their cost over the lowest. A winner that has no time counts as 0.
    pub fn slowdowns(&self) -> impl Iterator<Item = (&Record, f64)> {
        self.records
            .iter()
            .filter_map(|(record, cost)| match cost.zip(self.lowest) {
                Some((cost, lowest)) => Some((record, cost.ln() - lowest.ln())),
                None => (record.trial.status() == Status::Untimed).then_some((record, 0.0)),
            })
    }
}
