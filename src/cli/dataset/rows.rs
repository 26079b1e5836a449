//! Unpacks a message's arrays into rows, for the text formats.

use std::fmt;

use anyhow::{Result, ensure};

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

pub struct Row {
    /// The features that are not 0, by column.
    pub features: Vec<(usize, Float)>,
    pub label: Float,
    pub weight: Float,
    pub group: i32,
    pub index: i32,
}

pub fn integers(bytes: &[u8]) -> impl Iterator<Item = i32> {
    bytes.as_chunks().0.iter().copied().map(i32::from_le_bytes)
}

fn floats(bytes: &[u8], dtype: pb::DataType) -> Vec<Float> {
    match dtype {
        pb::DataType::Double => bytes
            .as_chunks()
            .0
            .iter()
            .map(|one| Float::Double(f64::from_le_bytes(*one)))
            .collect(),
        _ => bytes
            .as_chunks()
            .0
            .iter()
            .map(|one| Float::Single(f32::from_le_bytes(*one)))
            .collect(),
    }
}

/// A data set has one float type, and nothing is cast.
pub fn check_type(header: &pb::DatasetHeader, batch: &pb::DatasetRows) -> Result<()> {
    let (ours, theirs) = (header.dtype().as_str_name(), batch.dtype().as_str_name());
    ensure!(
        ours == theirs,
        "the data set is of {ours}, but some of its rows are of {theirs}"
    );
    Ok(())
}

pub fn unpack(header: &pb::DatasetHeader, batch: &pb::DatasetRows) -> Vec<Row> {
    let mut values = floats(&batch.values, batch.dtype()).into_iter();
    let (mut lengths, mut columns) = (
        integers(&batch.lengths),
        integers(&batch.columns).map(|column| column as usize),
    );
    let targets = floats(&batch.labels, batch.dtype())
        .into_iter()
        .zip(floats(&batch.weights, batch.dtype()));
    let row = |((label, weight), (group, index))| {
        let mut features: Vec<(usize, Float)> = match lengths.next() {
            Some(length) => columns
                .by_ref()
                .take(length as usize)
                .zip(&mut values)
                .collect(),
            None => (0..header.feature_names.len()).zip(&mut values).collect(),
        };
        features.retain(|(_, value)| !value.is_zero());
        Row {
            features,
            label,
            weight,
            group,
            index,
        }
    };
    targets
        .zip(integers(&batch.groups).zip(integers(&batch.indices)))
        .map(row)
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
        assert!(check_type(&header, &batch(pb::DataType::Float)).is_ok());
        assert!(
            check_type(&header, &batch(pb::DataType::Double))
                .unwrap_err()
                .to_string()
                .contains("DOUBLE")
        );
    }
}
