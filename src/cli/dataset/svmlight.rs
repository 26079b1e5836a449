//! Writes a dataset as svmlight: a line for each row, with only the features that are not 0.

use std::io::{self, Write};

use anyhow::Result;

use super::{
    BufferedFile, DatasetWriter,
    rows::{self, DatasetRow, Feature, Float},
};
use crate::wire::pb;

pub struct SvmlightWriter<'a> {
    file: BufferedFile<'a>,
    header: &'a pb::DatasetHeader,
    is_first_row: bool,
}

impl<'a> SvmlightWriter<'a> {
    pub fn new(file: BufferedFile<'a>, header: &'a pb::DatasetHeader) -> Self {
        Self {
            file,
            header,
            is_first_row: true,
        }
    }

    fn write_row(&mut self, row: DatasetRow) -> io::Result<()> {
        let DatasetRow {
            mut features,
            label,
            weight,
            group,
            index,
        } = row;
        if self.is_first_row {
            self.is_first_row = false;
            add_outer_columns(&mut features, self.header.feature_names.len());
        }
        write!(self.file, "{label} qid:{group}")?;
        for Feature { column, value } in features {
            write!(self.file, " {column}:{value}")?;
        }
        writeln!(self.file, " # index {index} weight {weight}")
    }
}

impl DatasetWriter for SvmlightWriter<'_> {
    fn write(&mut self, batch: &pb::DatasetRows) -> Result<()> {
        for row in rows::unpack(self.header, batch) {
            self.write_row(row)?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, _groups: &[pb::DatasetGroup]) -> Result<()> {
        Ok(self.file.flush()?)
    }
}

/// Adds the first and the last column as zeros, where they are missing.
///
/// Readers guess the width, and whether columns count from 0 or 1, from the columns that they see.
fn add_outer_columns(features: &mut Vec<Feature>, width: usize) {
    let Some(last_column) = width.checked_sub(1) else {
        return;
    };
    for column in [0, last_column] {
        if let Err(position) = features.binary_search_by_key(&column, |feature| feature.column) {
            let value = Float::Single(0.0);
            features.insert(position, Feature { column, value });
        }
    }
}
