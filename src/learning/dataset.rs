//! Records as training rows for a cost model.
//!
//! A row's label and width depend on the whole set, so records go through a [`DatasetBuilder`] first. It hands back each one as
//! a compact [`TrainingRow`], and at the end a [`DatasetSchema`] that turns rows into a [`RowBatch`] of arrays.

use std::{collections::HashMap, num::NonZeroU32, sync::Arc};

use super::{geometry, knobs};
use crate::model::{Device, Invalid, Place, Record, Setup, Status};

const MAX_COLUMNS: usize = 10_000;
/// A shuffle holds four bytes for each.
const MAX_ROWS: usize = 100_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LabelKind {
    /// AutoTVM's: FLOP a second, over the highest in the set.
    Throughput,
    /// The lowest cost of the row's group over its own.
    Relative,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FloatType {
    F32,
    F64,
}

impl FloatType {
    fn write(self, value: f64, bytes: &mut Vec<u8>) {
        match self {
            Self::F32 => bytes.extend((value as f32).to_le_bytes()),
            Self::F64 => bytes.extend(value.to_le_bytes()),
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct DatasetOptions {
    /// `None` is throughput where it can be had.
    pub label: Option<LabelKind>,
    pub balance_groups: bool,
    pub sparse: bool,
    pub float: FloatType,
}

/// Its group, then its cost (0 for a failure), then each feature that is not 0 by column: pairs of a number and a float.
pub struct TrainingRow(pub Vec<u8>);

impl TrainingRow {
    fn of(pairs: impl Iterator<Item = (u32, f64)>) -> Self {
        let mut bytes = Vec::new();
        for (number, value) in pairs {
            bytes.extend(number.to_le_bytes());
            bytes.extend(value.to_le_bytes());
        }
        Self(bytes)
    }

    fn pairs(&self) -> impl Iterator<Item = (u32, f64)> {
        let pair = |&[a, b, c, d, ref value @ ..]: &[u8; 12]| {
            (u32::from_le_bytes([a, b, c, d]), f64::from_le_bytes(*value))
        };
        self.0.as_chunks().0.iter().map(pair)
    }
}

/// Rows whose times can be compared.
#[derive(Debug)]
pub struct RowGroup {
    pub setup: Arc<Setup>,
    pub device: Option<Device>,
    pub rows: u64,
    pub best_cost: Option<f64>,
    /// A row's label is this over its cost.
    scale: f64,
}

/// AutoTVM lays features end to end, whatever their names.
#[derive(Debug, PartialEq, Eq, Hash)]
enum Column {
    Position(usize),
    Name(String),
}

#[derive(Debug, Default)]
pub struct DatasetBuilder {
    columns: HashMap<Column, u32>,
    /// `None` where rows disagree on the name.
    names: Vec<Option<String>>,
    group_numbers: HashMap<Place, usize>,
    groups: Vec<RowGroup>,
    rows: usize,
    skipped: u64,
}

impl DatasetBuilder {
    /// `None` for a record that has no time or no features.
    pub fn add(&mut self, record: &Record, place: Place) -> Result<Option<TrainingRow>, Invalid> {
        let tuner = &*record.setup.workload.tuner;
        let features = knobs::features(tuner, &record.trial.config);
        let Some(features) = features.filter(|_| record.trial.status() != Status::Untimed) else {
            self.skipped += 1;
            return Ok(None);
        };
        let mut entries = Vec::with_capacity(features.len());
        for (position, (name, value)) in features.into_iter().enumerate() {
            let key = if tuner == "autotvm" {
                Column::Position(position)
            } else {
                Column::Name(name.clone())
            };
            let column = *self.columns.entry(key).or_insert(self.names.len() as u32);
            match self.names.get_mut(column as usize) {
                Some(known) => drop(known.take_if(|known| *known != name)),
                None => self.names.push(Some(name)),
            }
            entries.extend((value != 0.0).then_some((column, value)));
        }
        entries.sort_by_key(|(column, _)| *column);
        entries.dedup_by_key(|(column, _)| *column);
        self.rows += 1;
        Invalid::check_limit("filter", self.names.len(), MAX_COLUMNS, "or more features")?;
        Invalid::check_limit("filter", self.rows, MAX_ROWS, "or more rows")?;

        let number = *self.group_numbers.entry(place).or_insert(self.groups.len());
        if number == self.groups.len() {
            let (setup, device) = (record.setup.clone(), record.device.clone());
            self.groups.push(RowGroup {
                setup,
                device,
                rows: 0,
                best_cost: None,
                scale: 0.0,
            });
        }
        let (group, cost) = (&mut self.groups[number], record.trial.mean_cost());
        group.rows += 1;
        group.best_cost = cost.into_iter().chain(group.best_cost).reduce(f64::min);
        Ok(Some(TrainingRow::of(
            [(number as u32, cost.unwrap_or(0.0))]
                .into_iter()
                .chain(entries),
        )))
    }

    pub fn skipped(&self) -> u64 {
        self.skipped
    }

    /// `None` if there are no rows.
    pub fn finish(mut self, options: DatasetOptions) -> Result<Option<DatasetSchema>, Invalid> {
        let Some(rows) = NonZeroU32::new(self.rows as u32) else {
            return Ok(None);
        };
        let workloads = || self.groups.iter().map(|group| &*group.setup.workload);
        // Within one workload the FLOP cancels, so it need not be known.
        let single = workloads().all(|workload| workload.id == self.groups[0].setup.workload.id);
        let flops: Result<Vec<f64>, _> = workloads()
            .map(|one| {
                if single {
                    Ok(1.0)
                } else {
                    geometry::flop(one).ok_or(one)
                }
            })
            .collect();
        let all_autotvm = workloads().all(|workload| workload.tuner == "autotvm");
        let usual = if all_autotvm && flops.is_ok() {
            LabelKind::Throughput
        } else {
            LabelKind::Relative
        };
        let label = options.label.unwrap_or(usual);

        let scales: Vec<f64> = match label {
            LabelKind::Relative => self
                .groups
                .iter()
                .map(|group| group.best_cost.unwrap_or(0.0))
                .collect(),
            LabelKind::Throughput => {
                let flops = flops.map_err(|workload| {
                    let (name, id) = (&workload.name, workload.id);
                    Invalid::new(
                        "label",
                        format!(
                            "the FLOP count of {name} ({id}) is not known; use the relative label"
                        ),
                    )
                })?;
                let peaks = self
                    .groups
                    .iter()
                    .zip(&flops)
                    .filter_map(|(group, flop)| Some(flop / group.best_cost?));
                let highest = peaks.fold(f64::MIN_POSITIVE, f64::max);
                flops.iter().map(|flop| flop / highest).collect()
            }
        };
        self.groups
            .iter_mut()
            .zip(scales)
            .for_each(|(group, scale)| group.scale = scale);
        Ok(Some(DatasetSchema {
            names: distinct_names(self.names),
            groups: self.groups,
            rows,
            skipped: self.skipped,
            label,
            options,
        }))
    }
}

/// Names that XGBoost takes: distinct, and without `[`, `]` or `<`. A column of mixed meanings is named by its number.
fn distinct_names(names: Vec<Option<String>>) -> Vec<String> {
    let mut taken = std::collections::HashSet::new();
    let distinct = |(column, name): (usize, Option<String>)| {
        let unfit = |c: char| c.is_control() || "[]<".contains(c);
        let mut name = name.map_or_else(
            || format!("column_{column}"),
            |name| name.replace(unfit, "_"),
        );
        while !taken.insert(name.clone()) {
            name = format!("{name}_{column}");
        }
        name
    };
    names.into_iter().enumerate().map(distinct).collect()
}

#[derive(Debug)]
pub struct DatasetSchema {
    pub names: Vec<String>,
    pub groups: Vec<RowGroup>,
    pub rows: NonZeroU32,
    pub skipped: u64,
    pub label: LabelKind,
    pub options: DatasetOptions,
}

/// Little-endian arrays: floats of the schema's type, and 32-bit integers.
#[derive(Debug, Default)]
pub struct RowBatch {
    pub rows: usize,
    pub values: Vec<u8>,
    /// For CSR: each value's column, and each row's count of values.
    pub columns: Vec<u8>,
    pub lengths: Vec<u8>,
    pub labels: Vec<u8>,
    pub weights: Vec<u8>,
    pub groups: Vec<u8>,
    pub indices: Vec<u8>,
}

impl RowBatch {
    /// At least the bytes that it holds.
    pub fn size(&self) -> usize {
        self.values.len() + self.columns.len() + 28 * self.rows
    }
}

impl DatasetSchema {
    /// Appends the row whose place in stored order is `index`.
    pub fn append(&self, row: &TrainingRow, index: u32, batch: &mut RowBatch) {
        let DatasetOptions {
            float,
            sparse,
            balance_groups,
            ..
        } = self.options;
        let mut pairs = row.pairs().peekable();
        let (number, cost) = pairs.next().unwrap_or_default();
        if sparse {
            let mut length = 0_u32;
            for (column, value) in pairs {
                batch.columns.extend(column.to_le_bytes());
                float.write(value, &mut batch.values);
                length += 1;
            }
            batch.lengths.extend(length.to_le_bytes());
        } else {
            for column in 0..self.names.len() as u32 {
                float.write(
                    pairs
                        .next_if(|pair| pair.0 == column)
                        .map_or(0.0, |pair| pair.1),
                    &mut batch.values,
                );
            }
        }
        let group = &self.groups[number as usize];
        let share = f64::from(self.rows.get()) / self.groups.len() as f64;
        float.write(
            if cost > 0.0 { group.scale / cost } else { 0.0 },
            &mut batch.labels,
        );
        float.write(
            if balance_groups {
                share / group.rows as f64
            } else {
                1.0
            },
            &mut batch.weights,
        );
        batch.groups.extend(number.to_le_bytes());
        batch.indices.extend(index.to_le_bytes());
        batch.rows += 1;
    }
}
