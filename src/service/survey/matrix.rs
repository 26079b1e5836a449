//! A table of operators against devices: how many workloads are tuned, failed and missed in each.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use itertools::Itertools;

use super::Survey;
use crate::{
    model::{Device, Search, fleet::Need},
    service::{Result, recent::Question},
    store::{MissFilter, OperatorCounts},
};

/// The most cells that are read.
const CELLS: usize = 50_000;
/// The most misses that are read. Each is looked up again, to see that it still misses.
const MISSES: usize = 1000;
/// The most tuners, and the most devices, that a menu offers.
const CHOICES: usize = 1000;

/// How many of an operator's workloads are in each state on one device.
///
/// A workload that only failed may also count as missed.
#[derive(Debug, Default)]
pub struct Cell {
    pub tuned: u64,
    pub failed: u64,
    pub missed: u64,
}

type CellsByDevice = HashMap<Option<Device>, Cell>;

/// The workloads of one tuner that share a name.
#[derive(Debug)]
pub struct Operator {
    /// Empty for lookups that named none.
    pub tuner: String,
    pub name: String,
    pub cells: CellsByDevice,
}

impl Operator {
    /// The sum over all devices.
    pub fn total(&self) -> Cell {
        let mut total = Cell::default();
        for cell in self.cells.values() {
            total.tuned += cell.tuned;
            total.failed += cell.failed;
            total.missed += cell.missed;
        }
        total
    }
}

#[derive(Debug)]
pub struct Matrix {
    /// By tuner; then the most missed first, and then the most tried.
    pub operators: Vec<Operator>,
    /// Whether some operators, or the rarer misses, were left out.
    pub is_incomplete: bool,
    /// All that are stored, whatever the search.
    pub records: u64,
}

impl Survey {
    pub async fn matrix(&self, search: &Search, now: f64) -> Result<Matrix> {
        let counts = self.operator_counts(search).await?;
        let missed = self.missed_needs(search, now).await?;
        let is_incomplete = counts.len() == CELLS || missed.len() == MISSES;

        let mut rows = Rows::of_counts(&counts);
        rows.add_misses(missed);
        Ok(Matrix {
            operators: rows.into_operators(),
            is_incomplete,
            records: self.store.record_count().await?,
        })
    }

    async fn operator_counts(&self, search: &Search) -> Result<Arc<Vec<OperatorCounts>>> {
        let question = Question::of((search, self.store.head().await?));
        if let Some(counts) = self.operator_counts.get(question) {
            return Ok(counts);
        }
        let counts = Arc::new(self.store.operator_counts(search, CELLS).await?);
        self.operator_counts.keep(question, counts.clone());
        Ok(counts)
    }

    async fn missed_needs(&self, search: &Search, now: f64) -> Result<Vec<Need>> {
        if !self.fleet.is_on() {
            return Ok(Vec::new());
        }
        let filter = MissFilter {
            search: search.clone(),
            ..MissFilter::default()
        };
        let misses = self.fleet.misses(&filter, MISSES, now).await?;
        Ok(misses.into_iter().map(|miss| miss.count.need).collect())
    }

    /// The tuners and the devices to choose from.
    pub async fn tuners_and_devices(&self) -> Result<(Vec<String>, Vec<Option<Device>>)> {
        let tuners = self.store.tuners(CHOICES).await?;
        let devices = self.store.device_names(CHOICES).await?;
        Ok((tuners, devices))
    }
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct RowName {
    tuner: String,
    operator: String,
}

/// A matrix that is being filled in.
struct Rows(BTreeMap<RowName, CellsByDevice>);

impl Rows {
    fn of_counts(counts: &[OperatorCounts]) -> Self {
        let mut rows = Self(BTreeMap::new());
        for count in counts {
            let row = RowName {
                tuner: count.tuner.clone(),
                operator: count.name.clone(),
            };
            let cell = rows.cell(row, count.device.clone());
            cell.tuned = count.tuned;
            cell.failed = count.failed;
        }
        rows
    }

    fn cell(&mut self, row: RowName, device: Option<Device>) -> &mut Cell {
        self.0.entry(row).or_default().entry(device).or_default()
    }

    fn add_misses(&mut self, missed: Vec<Need>) {
        let tuners_by_operator = self
            .0
            .keys()
            .map(|row| (row.operator.clone(), row.tuner.clone()))
            .into_group_map();

        // A workload counts once on a device, under however many targets it was missed.
        let mut counted = HashSet::new();
        for need in missed {
            let mut row = RowName {
                tuner: need.workload.tuner.clone(),
                operator: need.workload.name.clone(),
            };
            // A lookup that named no tuner goes with the only one that has its operator.
            if row.tuner.is_empty()
                && let Some(tuners) = tuners_by_operator.get(&row.operator)
                && let [only_tuner] = tuners.as_slice()
            {
                row.tuner = only_tuner.clone();
            }
            let lookup = need.workload.key.lookup_hash();
            if counted.insert((row.tuner.clone(), lookup, need.device.clone())) {
                let device = need.device.as_ref().map(Device::under_main_name);
                self.cell(row, device).missed += 1;
            }
        }
    }

    fn into_operators(self) -> Vec<Operator> {
        let mut operators = Vec::with_capacity(self.0.len());
        for (row, cells) in self.0 {
            operators.push(Operator {
                tuner: row.tuner,
                name: row.operator,
                cells,
            });
        }
        operators.sort_by_cached_key(RowOrder::of);
        operators
    }
}

/// Where an operator is listed. An earlier field counts for more.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RowOrder {
    has_no_tuner: bool,
    tuner: String,
    missed: Reverse<u64>,
    tried: Reverse<u64>,
}

impl RowOrder {
    fn of(operator: &Operator) -> Self {
        let total = operator.total();
        Self {
            has_no_tuner: operator.tuner.is_empty(),
            tuner: operator.tuner.clone(),
            missed: Reverse(total.missed),
            tried: Reverse(total.tuned + total.failed),
        }
    }
}
