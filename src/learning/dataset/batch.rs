//! The second pass over a dataset, which labels its rows and writes them as arrays.
//!
//! The arrays are little-endian bytes, so that a client can use them without parsing.

use std::num::NonZeroU32;

use super::{
    labels::LabelKind,
    row::{ColumnValue, RowGroup, TrainingRow},
};

/// The most that a row takes beside its features: two floats, and its length, group and index.
const ROW_OVERHEAD_BYTES: usize = 2 * size_of::<f64>() + 3 * size_of::<u32>();

#[derive(Debug, Clone, Copy)]
pub struct DatasetOptions {
    /// `None` leaves the choice to the tuners.
    pub label: Option<LabelKind>,
    /// Whether rows are weighted so that every group counts the same.
    pub balance_groups: bool,
    /// Whether features that are 0 are left out, as in a compressed sparse row (CSR) matrix.
    pub sparse: bool,
    pub float: FloatType,
}

/// The type of a dataset's features, labels and weights.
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

/// Some rows of a dataset, as arrays of its float type or of 32-bit integers.
#[derive(Debug, Default)]
pub struct RowBatch {
    pub rows: usize,
    /// The features, row after row.
    pub values: Vec<u8>,
    /// If the dataset is sparse, the column of each value.
    pub columns: Vec<u8>,
    /// If the dataset is sparse, how many values each row has.
    pub lengths: Vec<u8>,
    pub labels: Vec<u8>,
    pub weights: Vec<u8>,
    pub groups: Vec<u8>,
    /// Each row's position in stored order.
    pub indices: Vec<u8>,
}

impl RowBatch {
    /// An upper bound on the bytes that it holds.
    pub fn size(&self) -> usize {
        self.values.len() + self.columns.len() + ROW_OVERHEAD_BYTES * self.rows
    }
}

/// What is known about a dataset once all its records have been seen.
#[derive(Debug)]
pub struct DatasetSchema {
    /// The name of each column.
    pub names: Vec<String>,
    pub groups: Vec<RowGroup>,
    pub rows: NonZeroU32,
    /// How many records gave no row.
    pub skipped: u64,
    pub label: LabelKind,
    /// For each group, the number that is divided by a row's cost to give its label.
    pub(super) scales: Vec<f64>,
    pub options: DatasetOptions,
}

impl DatasetSchema {
    /// Appends one of this dataset's rows. `index` is its position in stored order.
    pub fn append(&self, row: &TrainingRow, index: u32, batch: &mut RowBatch) {
        if self.options.sparse {
            self.append_sparse(&row.values, batch);
        } else {
            self.append_dense(&row.values, batch);
        }
        let float = self.options.float;
        float.write(self.label_of(row), &mut batch.labels);
        float.write(self.weight_of(row), &mut batch.weights);
        batch.groups.extend(row.group.to_le_bytes());
        batch.indices.extend(index.to_le_bytes());
        batch.rows += 1;
    }

    fn append_sparse(&self, values: &[ColumnValue], batch: &mut RowBatch) {
        for &ColumnValue { column, value } in values {
            batch.columns.extend(column.to_le_bytes());
            self.options.float.write(value, &mut batch.values);
        }
        let length = values.len() as u32;
        batch.lengths.extend(length.to_le_bytes());
    }

    fn append_dense(&self, values: &[ColumnValue], batch: &mut RowBatch) {
        let mut unwritten = values.iter().peekable();
        for column in 0..self.names.len() as u32 {
            let present = unwritten.next_if(|next| next.column == column);
            let value = present.map_or(0.0, |present| present.value);
            self.options.float.write(value, &mut batch.values);
        }
    }

    fn label_of(&self, row: &TrainingRow) -> f64 {
        match row.cost {
            Some(cost) => self.scales[row.group as usize] / cost,
            None => 0.0,
        }
    }

    /// Balanced weights add up to the same in every group, and their mean is 1.
    fn weight_of(&self, row: &TrainingRow) -> f64 {
        if !self.options.balance_groups {
            return 1.0;
        }
        let mean_group_size = f64::from(self.rows.get()) / self.groups.len() as f64;
        mean_group_size / self.groups[row.group as usize].rows as f64
    }
}
