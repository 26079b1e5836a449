//! Writes a dataset as NumPy's `.npz`. A sparse one is also SciPy's file for a CSR matrix.
//!
//! The archive holds one array after another, while each batch of rows adds to all of them. So the
//! arrays wait in temporary files until the end, and not in memory.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read, Seek, Write},
    iter, mem,
};

use anyhow::{Context, Result};
use zip::{
    ZipWriter,
    write::{SimpleFileOptions, StreamWriter},
};

use super::{BufferedFile, DatasetWriter, rows};
use crate::wire::pb;

// NumPy's names for types.
const INT32: &str = "<i4";
const INT64: &str = "<i8";
const FLOAT32: &str = "<f4";
const FLOAT64: &str = "<f8";
const THREE_BYTES: &str = "|S3";

/// The start of every `.npy` file, with the format's version, 1.0.
const NPY_MAGIC: &[u8] = b"\x93NUMPY\x01\x00";
/// An array's bytes start at a multiple of this.
const NPY_ALIGNMENT: usize = 64;

pub struct NpzWriter<'a> {
    archive: ZipWriter<StreamWriter<BufferedFile<'a>>>,
    header: &'a pb::DatasetHeader,
    /// The bytes so far of each array that grows with the rows, by the array's name.
    arrays: BTreeMap<&'static str, File>,
    /// How many values a sparse matrix has so far.
    sparse_values: i32,
}

impl<'a> NpzWriter<'a> {
    pub fn new(file: BufferedFile<'a>, header: &'a pb::DatasetHeader) -> Result<Self> {
        let mut names = vec!["y", "sample_weight", "group", "index"];
        if header.sparse {
            names.extend(["data", "indices", "indptr"]);
        } else {
            names.push("X");
        }
        let mut arrays = BTreeMap::new();
        for name in names {
            arrays.insert(name, tempfile::tempfile()?);
        }
        let mut writer = Self {
            archive: ZipWriter::new_stream(file),
            header,
            arrays,
            sparse_values: 0,
        };
        if header.sparse {
            // `indptr` holds where the first row starts, and then where each row ends.
            writer.append("indptr", &0_i32.to_le_bytes())?;
        }
        Ok(writer)
    }

    fn append(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        let array = self.arrays.get_mut(name);
        let array = array.with_context(|| format!("there is no array {name}"))?;
        Ok(array.write_all(bytes)?)
    }

    /// What the batch adds to `indptr`.
    fn row_ends(&mut self, batch: &pb::DatasetRows) -> Result<Vec<u8>> {
        let mut ends = Vec::new();
        for length in rows::integers(&batch.lengths) {
            self.sparse_values = self
                .sparse_values
                .checked_add(length)
                .context("too many values for CSR's 32-bit indices; lower --rows")?;
            ends.extend(self.sparse_values.to_le_bytes());
        }
        Ok(ends)
    }

    /// The type and the shape of one of `arrays`, once it is complete.
    fn type_and_shape(&self, name: &str) -> (&'static str, Vec<u64>) {
        let rows = self.header.rows;
        let values = self.sparse_values as u64;
        let float = match self.header.dtype() {
            pb::DataType::Double => FLOAT64,
            _ => FLOAT32,
        };
        match name {
            "X" => (float, vec![rows, self.columns()]),
            "data" => (float, vec![values]),
            "indices" => (INT32, vec![values]),
            "indptr" => (INT32, vec![rows + 1]),
            "y" | "sample_weight" => (float, vec![rows]),
            _ => (INT32, vec![rows]),
        }
    }

    fn columns(&self) -> u64 {
        self.header.feature_names.len() as u64
    }

    fn add_array(
        &mut self,
        name: &str,
        dtype: &str,
        shape: &[u64],
        mut bytes: impl Read,
    ) -> Result<()> {
        let options = SimpleFileOptions::default().large_file(true);
        self.archive.start_file(format!("{name}.npy"), options)?;
        self.archive.write_all(&npy_header(dtype, shape))?;
        io::copy(&mut bytes, &mut self.archive)?;
        Ok(())
    }

    /// NumPy's strings are UTF-32, and all of an array's are padded to one width.
    fn add_strings<'s>(
        &mut self,
        name: &str,
        texts: impl IntoIterator<Item = &'s String>,
    ) -> Result<()> {
        let texts = Vec::from_iter(texts);
        let lengths = texts.iter().map(|text| text.chars().count());
        let width = lengths.max().unwrap_or(0).max(1);
        let mut bytes = Vec::new();
        for text in &texts {
            for character in text.chars().chain(iter::repeat('\0')).take(width) {
                bytes.extend(u32::from(character).to_le_bytes());
            }
        }
        let shape = [texts.len() as u64];
        self.add_array(name, &format!("<U{width}"), &shape, bytes.as_slice())
    }
}

impl DatasetWriter for NpzWriter<'_> {
    fn write(&mut self, batch: &pb::DatasetRows) -> Result<()> {
        if self.header.sparse {
            let row_ends = self.row_ends(batch)?;
            self.append("data", &batch.values)?;
            self.append("indices", &batch.columns)?;
            self.append("indptr", &row_ends)?;
        } else {
            self.append("X", &batch.values)?;
        }
        self.append("y", &batch.labels)?;
        self.append("sample_weight", &batch.weights)?;
        self.append("group", &batch.groups)?;
        self.append("index", &batch.indices)
    }

    fn finish(mut self: Box<Self>, groups: &[pb::DatasetGroup]) -> Result<()> {
        let header = self.header;
        for (name, mut file) in mem::take(&mut self.arrays) {
            let (dtype, shape) = self.type_and_shape(name);
            file.rewind()?;
            self.add_array(name, dtype, &shape, file)?;
        }
        if header.sparse {
            let matrix_shape = [header.rows, self.columns()].map(u64::to_le_bytes);
            self.add_array("shape", INT64, &[2], matrix_shape.as_flattened())?;
            self.add_array("format", THREE_BYTES, &[], b"csr".as_slice())?;
        }
        let revision = header.revision().to_le_bytes();
        self.add_array("revision", INT64, &[], revision.as_slice())?;
        self.add_strings("feature_names", &header.feature_names)?;
        self.add_strings(
            "group_workload_id",
            groups.iter().map(|group| &group.workload_id),
        )?;
        self.add_strings("group_device", groups.iter().map(|group| &group.device))?;
        Ok(self.archive.finish()?.flush()?)
    }
}

/// What precedes an array's bytes: the magic, a length, and a Python dict padded with spaces.
fn npy_header(dtype: &str, shape: &[u64]) -> Vec<u8> {
    let shape: String = shape.iter().map(|extent| format!("{extent}, ")).collect();
    let dict = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape}), }}");
    let prefix_bytes = NPY_MAGIC.len() + size_of::<u16>();
    let unpadded_bytes = prefix_bytes + dict.len() + "\n".len();
    let padding = " ".repeat(unpadded_bytes.next_multiple_of(NPY_ALIGNMENT) - unpadded_bytes);
    let text = format!("{dict}{padding}\n");
    let length = (text.len() as u16).to_le_bytes();
    [NPY_MAGIC, &length, text.as_bytes()].concat()
}
