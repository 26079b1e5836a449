//! Operators against devices.

use super::Survey;
use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
};

use crate::{
    model::{Device, Search},
    service::Result,
    store::MissFilter,
};

const CELLS: usize = 50_000;
/// Each is looked up again, to see that it still misses.
const MISSES: usize = 1000;
const CHOICES: usize = 1000;

/// How many of an operator's workloads are in each state on one device. One that failed may be missed too.
#[derive(Debug, Default)]
pub struct Cell {
    pub tuned: u64,
    pub failed: u64,
    pub missed: u64,
}

/// The workloads of one tuner that share a name.
#[derive(Debug)]
pub struct Operator {
    /// Empty for lookups that named none.
    pub tuner: String,
    pub name: String,
    pub cells: HashMap<Option<Device>, Cell>,
}

impl Operator {
    /// The sum over all devices.
    pub fn total(&self) -> Cell {
        let sum = |count: fn(&Cell) -> u64| self.cells.values().map(count).sum();
        Cell {
            tuned: sum(|cell| cell.tuned),
            failed: sum(|cell| cell.failed),
            missed: sum(|cell| cell.missed),
        }
    }
}

#[derive(Debug)]
pub struct Matrix {
    /// By tuner; then the most missed first, and then the most tried.
    pub operators: Vec<Operator>,
    /// Whether some operators, or the rarer misses, were left out.
    pub is_cut: bool,
    /// All that are stored, whatever the search.
    pub records: u64,
}

impl Survey {
    pub async fn matrix(&self, search: &Search, now: f64) -> Result<Matrix> {
        let tallies = self.store.operator_counts(search, CELLS).await?;
        let filter = MissFilter {
            search: search.clone(),
            ..MissFilter::default()
        };
        let misses = if self.fleet.is_on() {
            self.fleet.misses(&filter, MISSES, now).await?
        } else {
            Vec::new()
        };
        let is_cut = tallies.len() == CELLS || misses.len() == MISSES;

        let mut rows: BTreeMap<(String, String), HashMap<Option<Device>, Cell>> = BTreeMap::new();
        for tally in tallies {
            let cell = Cell {
                tuned: tally.tuned,
                failed: tally.failed,
                missed: 0,
            };
            rows.entry((tally.tuner, tally.name))
                .or_default()
                .insert(tally.device, cell);
        }
        // A lookup that named no tuner goes with the only one that has its operator.
        let mut only_tuner: HashMap<String, String> = HashMap::new();
        for (tuner, name) in rows.keys() {
            only_tuner
                .entry(name.clone())
                .and_modify(String::clear)
                .or_insert_with(|| tuner.clone());
        }
        let mut counted = HashSet::new();
        for need in misses.into_iter().map(|miss| miss.count.need) {
            let (tuner, name) = (&need.workload.tuner, &need.workload.name);
            let tuner = only_tuner
                .get(name)
                .filter(|_| tuner.is_empty())
                .unwrap_or(tuner);
            if counted.insert((
                tuner.clone(),
                need.workload.key.lookup_hash(),
                need.device.clone(),
            )) {
                rows.entry((tuner.clone(), name.clone()))
                    .or_default()
                    .entry(need.device)
                    .or_default()
                    .missed += 1;
            }
        }
        let mut operators: Vec<_> = rows
            .into_iter()
            .map(|((tuner, name), cells)| Operator { tuner, name, cells })
            .collect();
        operators.sort_by_cached_key(|operator| {
            let Cell {
                tuned,
                failed,
                missed,
            } = operator.total();
            (
                operator.tuner.is_empty(),
                operator.tuner.clone(),
                Reverse((missed, tuned + failed)),
            )
        });
        Ok(Matrix {
            operators,
            is_cut,
            records: self.store.record_count().await?,
        })
    }

    /// The tuners and the devices to choose from.
    pub async fn tuners_and_devices(&self) -> Result<(Vec<String>, Vec<Option<Device>>)> {
        Ok((
            self.store.tuners(CHOICES).await?,
            self.store.device_names(CHOICES).await?,
        ))
    }
}
