//! What one machine measured for one workload: the best record of each config.
//!
//! Slowdowns are measured against the machine's winner. The memory that it holds is bounded.

use indexmap::IndexMap;

use crate::model::{ConfigId, RankKey, Record, Status};

/// Learning from more configs than this is slow and adds little.
pub const MAX_CONFIGS: usize = 8192;
const MAX_BYTES: usize = 16 << 20;

/// Configs stay in the order in which they were added. Once it is full, new ones are left out.
#[derive(Debug, Default)]
pub struct Timings {
    by_config: IndexMap<ConfigId, RankedRecord>,
    best_cost: Option<f64>,
    bytes: usize,
}

#[derive(Debug)]
struct RankedRecord {
    record: Record,
    rank: RankKey,
}

/// A record that did not fail, and how far it is from the best of its machine and workload.
#[derive(Debug, Clone, Copy)]
pub struct WorkingRecord<'a> {
    pub record: &'a Record,
    /// The logarithm of its cost over the best cost: 0 for the best, and 0.69 for twice as slow.
    ///
    /// It is 0 for an untimed record too, since tuners leave out the times only of winners.
    pub log_slowdown: f64,
}

impl Timings {
    /// `best_cost` is the time of the machine's winner, if it has one that is timed.
    pub fn new(best_cost: Option<f64>) -> Self {
        Self {
            best_cost,
            ..Self::default()
        }
    }

    pub fn add(&mut self, mut record: Record) {
        // These can be long, and nothing is learnt from them.
        record.trial.original = String::new();
        record.trial.error_text = String::new();

        let rank = RankKey::of(&record);
        match self.by_config.get(&record.config_id) {
            Some(kept) if kept.rank <= rank => return,
            Some(_) => {}
            None if self.is_full() => return,
            None => self.bytes += record.trial.config.len() + size_of_val(&*record.trial.costs),
        }
        let config = record.config_id;
        self.by_config.insert(config, RankedRecord { record, rank });
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.by_config.values().map(|kept| &kept.record)
    }

    /// Whether the config was tried, with any result.
    pub fn has(&self, config: ConfigId) -> bool {
        self.by_config.contains_key(&config)
    }

    /// The seconds of the winner, if it is timed.
    pub fn best_cost(&self) -> Option<f64> {
        self.best_cost
    }

    pub fn working(&self) -> impl Iterator<Item = WorkingRecord<'_>> {
        self.by_config.values().filter_map(|kept| {
            let log_slowdown = match kept.rank.status {
                Status::Timed => kept.rank.cost.ln() - self.best_cost?.ln(),
                Status::Untimed => 0.0,
                Status::Failed => return None,
            };
            Some(WorkingRecord {
                record: &kept.record,
                log_slowdown,
            })
        })
    }

    fn is_full(&self) -> bool {
        self.by_config.len() >= MAX_CONFIGS || self.bytes >= MAX_BYTES
    }
}
