//! Keeps a dataset's rows in temporary files, from which they can be read in any order.
//!
//! One file has the rows end to end, and the other has the offset at which each starts and ends.
//! A row is its group and cost, then the column and value of each feature that is not 0.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    os::unix::fs::FileExt,
};

use crate::{
    learning::dataset::{ColumnValue, TrainingRow},
    service::{Error, Result},
    text::spill,
};

/// A row is made of pairs of an integer and a float.
const PAIR_BYTES: usize = size_of::<u32>() + size_of::<f64>();
const OFFSET_BYTES: usize = size_of::<u64>();
/// The cost that stands for a failure. A real cost is above it.
const NO_COST: f64 = 0.0;

pub struct RowSpool {
    rows: BufWriter<File>,
    offsets: BufWriter<File>,
    /// Of the file of rows.
    length: u64,
}

impl RowSpool {
    pub fn new() -> Result<Self> {
        Self::create().map_err(spool_error)
    }

    pub fn push(&mut self, row: &TrainingRow) -> Result<()> {
        self.write_row(row).map_err(spool_error)
    }

    /// The row that was pushed after `index` others.
    pub fn get(&mut self, index: u32) -> Result<TrainingRow> {
        self.read_row(index).map_err(spool_error)
    }

    fn create() -> io::Result<Self> {
        let mut spool = Self {
            rows: BufWriter::new(tempfile::tempfile()?),
            offsets: BufWriter::new(tempfile::tempfile()?),
            length: 0,
        };
        spool.write_offset()?;
        Ok(spool)
    }

    fn write_row(&mut self, row: &TrainingRow) -> io::Result<()> {
        self.write_pair(row.group, row.cost.unwrap_or(NO_COST))?;
        for &ColumnValue { column, value } in &row.values {
            self.write_pair(column, value)?;
        }
        self.write_offset()
    }

    fn write_pair(&mut self, integer: u32, float: f64) -> io::Result<()> {
        self.length += PAIR_BYTES as u64;
        self.rows.write_all(&integer.to_le_bytes())?;
        self.rows.write_all(&float.to_le_bytes())
    }

    fn write_offset(&mut self) -> io::Result<()> {
        self.offsets.write_all(&self.length.to_le_bytes())
    }

    fn read_row(&mut self, index: u32) -> io::Result<TrainingRow> {
        let bytes = self.read_bytes(index)?;
        let (pairs, _) = bytes.as_chunks();
        let mut pairs = pairs.iter().map(decode_pair);
        let (group, cost) = pairs.next().ok_or(io::ErrorKind::UnexpectedEof)?;
        let values = pairs.map(|(column, value)| ColumnValue { column, value });
        Ok(TrainingRow {
            group,
            cost: (cost > NO_COST).then_some(cost),
            values: values.collect(),
        })
    }

    fn read_bytes(&mut self, index: u32) -> io::Result<Vec<u8>> {
        self.rows.flush()?;
        self.offsets.flush()?;

        let mut offsets = [[0; OFFSET_BYTES]; 2];
        let position = u64::from(index) * OFFSET_BYTES as u64;
        let offsets_file = self.offsets.get_ref();
        offsets_file.read_exact_at(offsets.as_flattened_mut(), position)?;
        let [start, end] = offsets.map(u64::from_le_bytes);

        let mut bytes = vec![0; (end - start) as usize];
        self.rows.get_ref().read_exact_at(&mut bytes, start)?;
        Ok(bytes)
    }
}

fn decode_pair(bytes: &[u8; PAIR_BYTES]) -> (u32, f64) {
    let [a, b, c, d, float @ ..] = *bytes;
    let integer = [a, b, c, d];
    (u32::from_le_bytes(integer), f64::from_le_bytes(float))
}

fn spool_error(error: io::Error) -> Error {
    spill::explain(error).into()
}
