//! Unpacks a message's little-endian arrays into rows, for the formats that are text.

use std::fmt;

use anyhow::{Result, ensure};
use itertools::izip;

use crate::wire::pb;

/// Prints the shortest text that reads back as the same value of its own type.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Float {
    Single(f32),
    Double(f64),
}

impl Float {
    fn is_zero(self) -> bool {
        self == Self::Single(0.0) || self == Self::Double(0.0)
    }
}

impl fmt::Display for Float {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Single(value) => value.fmt(formatter),
            Self::Double(value) => value.fmt(formatter),
        }
    }
}

pub struct DatasetRow {
    /// The features that are not 0, in the order of their columns.
    pub features: Vec<Feature>,
    pub label: Float,
    pub weight: Float,
    pub group: i32,
    pub index: i32,
}

pub struct Feature {
    pub column: usize,
    pub value: Float,
}

pub fn integers(bytes: &[u8]) -> impl Iterator<Item = i32> {
    let (chunks, _) = bytes.as_chunks();
    chunks.iter().copied().map(i32::from_le_bytes)
}

fn floats(bytes: &[u8], dtype: pb::DataType) -> Vec<Float> {
    if dtype == pb::DataType::Double {
        let (chunks, _) = bytes.as_chunks();
        let numbers = chunks.iter().copied().map(f64::from_le_bytes);
        numbers.map(Float::Double).collect()
    } else {
        let (chunks, _) = bytes.as_chunks();
        let numbers = chunks.iter().copied().map(f32::from_le_bytes);
        numbers.map(Float::Single).collect()
    }
}

/// Refuses rows of another float type than the dataset's, since nothing is cast.
pub fn check_float_type(header: &pb::DatasetHeader, batch: &pb::DatasetRows) -> Result<()> {
    let expected = header.dtype().as_str_name();
    let found = batch.dtype().as_str_name();
    ensure!(
        found == expected,
        "the data set is of {expected}, but some of its rows are of {found}"
    );
    Ok(())
}

pub fn unpack(header: &pb::DatasetHeader, batch: &pb::DatasetRows) -> Vec<DatasetRow> {
    let labels = floats(&batch.labels, batch.dtype());
    let weights = floats(&batch.weights, batch.dtype());
    let groups = integers(&batch.groups);
    let indices = integers(&batch.indices);
    // The features of all rows are in one array, and each row takes its share from the front.
    let mut values = floats(&batch.values, batch.dtype()).into_iter();
    let mut sparse_lengths = integers(&batch.lengths);
    let mut sparse_columns = integers(&batch.columns).map(|column| column as usize);

    let mut rows = Vec::new();
    for (label, weight, group, index) in izip!(labels, weights, groups, indices) {
        let features = match sparse_lengths.next() {
            Some(length) => {
                let columns = sparse_columns.by_ref().take(length as usize);
                take_features(columns, &mut values)
            }
            None => take_features(0..header.feature_names.len(), &mut values),
        };
        rows.push(DatasetRow {
            features,
            label,
            weight,
            group,
            index,
        });
    }
    rows
}

/// Takes a value for each column, and keeps those that are not 0.
fn take_features(
    columns: impl Iterator<Item = usize>,
    values: &mut impl Iterator<Item = Float>,
) -> Vec<Feature> {
    columns
        .zip(values)
        .filter(|(_, value)| !value.is_zero())
        .map(|(column, value)| Feature { column, value })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mixed_float_types_are_refused() {
        let header = pb::DatasetHeader {
            dtype: pb::DataType::Float.into(),
            ..Default::default()
        };
        let batch = |dtype: pb::DataType| pb::DatasetRows {
            dtype: dtype.into(),
            ..Default::default()
        };
        assert!(check_float_type(&header, &batch(pb::DataType::Float)).is_ok());
        let error = check_float_type(&header, &batch(pb::DataType::Double)).unwrap_err();
        assert!(error.to_string().contains("DOUBLE"));
    }
}
