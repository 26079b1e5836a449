//! A data set as NumPy's `.npz`, which for CSR is also SciPy's. Arrays wait in temporary files, not in memory.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Seek, Write},
};

use anyhow::{Context, Result};
use zip::{
    ZipWriter,
    write::{SimpleFileOptions, StreamWriter},
};

use super::{Out, Sink, rows};
use crate::wire::pb;

const INT: &str = "<i4";

pub struct Npz<'a> {
    archive: ZipWriter<StreamWriter<Out<'a>>>,
    header: &'a pb::DatasetHeader,
    arrays: BTreeMap<&'static str, File>,
    values: i32,
}

/// What precedes an array's bytes, padded so that they start at a multiple of 64.
fn npy_header(dtype: &str, shape: &[u64]) -> Vec<u8> {
    let shape: String = shape.iter().map(|extent| format!("{extent}, ")).collect();
    let text = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape}), }}");
    let length = (10 + text.len() + 1).next_multiple_of(64) - 10;
    [
        b"\x93NUMPY\x01\x00",
        &(length as u16).to_le_bytes()[..],
        format!("{text:0$}\n", length - 1).as_bytes(),
    ]
    .concat()
}

impl<'a> Npz<'a> {
    pub fn new(out: Out<'a>, header: &'a pb::DatasetHeader) -> Result<Self> {
        let features: &[&str] = if header.sparse {
            &["data", "indices", "indptr"]
        } else {
            &["X"]
        };
        let names = features
            .iter()
            .chain(&["y", "sample_weight", "group", "index"]);
        let arrays = names
            .map(|name| Ok((*name, tempfile::tempfile()?)))
            .collect::<io::Result<_>>()?;
        let npz = Self {
            archive: ZipWriter::new_stream(out),
            header,
            arrays,
            values: 0,
        };
        npz.append("indptr", &0_i32.to_le_bytes())?;
        Ok(npz)
    }

    /// Does nothing for an array that this layout lacks.
    fn append(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.arrays
            .get(name)
            .map_or(Ok(()), |mut file| file.write_all(bytes))
    }

    fn member(
        &mut self,
        name: &str,
        dtype: &str,
        shape: &[u64],
        mut bytes: impl io::Read,
    ) -> Result<()> {
        self.archive.start_file(
            format!("{name}.npy"),
            SimpleFileOptions::default().large_file(true),
        )?;
        self.archive.write_all(&npy_header(dtype, shape))?;
        io::copy(&mut bytes, &mut self.archive)?;
        Ok(())
    }

    /// NumPy's strings are UTF-32, padded to one length.
    fn strings(&mut self, name: &str, texts: &[&str]) -> Result<()> {
        let width = texts
            .iter()
            .map(|text| text.chars().count())
            .max()
            .unwrap_or(0)
            .max(1);
        let padded = texts
            .iter()
            .flat_map(|text| text.chars().chain(std::iter::repeat('\0')).take(width));
        let bytes: Vec<u8> = padded.flat_map(|c| u32::from(c).to_le_bytes()).collect();
        self.member(name, &format!("<U{width}"), &[texts.len() as u64], &*bytes)
    }
}

impl Sink for Npz<'_> {
    fn write(&mut self, batch: &pb::DatasetRows) -> Result<()> {
        let mut ends = Vec::new();
        for length in rows::integers(&batch.lengths) {
            let values = self.values.checked_add(length);
            self.values =
                values.context("too many values for CSR's 32-bit indices; lower --rows")?;
            ends.extend(self.values.to_le_bytes());
        }
        for (name, bytes) in [
            ("X", &batch.values),
            ("data", &batch.values),
            ("indices", &batch.columns),
            ("indptr", &ends),
            ("y", &batch.labels),
            ("sample_weight", &batch.weights),
            ("group", &batch.groups),
            ("index", &batch.indices),
        ] {
            self.append(name, bytes)?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, groups: &[pb::DatasetGroup]) -> Result<()> {
        let header = self.header;
        let (rows, columns, values) = (
            header.rows,
            header.feature_names.len() as u64,
            self.values as u64,
        );
        let float = if header.dtype() == pb::DataType::Double {
            "<f8"
        } else {
            "<f4"
        };
        for (name, mut file) in std::mem::take(&mut self.arrays) {
            let (dtype, shape) = match name {
                "X" => (float, vec![rows, columns]),
                "data" => (float, vec![values]),
                "indices" => (INT, vec![values]),
                "indptr" => (INT, vec![rows + 1]),
                "y" | "sample_weight" => (float, vec![rows]),
                _ => (INT, vec![rows]),
            };
            file.rewind()?;
            self.member(name, dtype, &shape, file)?;
        }
        if header.sparse {
            self.member(
                "shape",
                "<i8",
                &[2],
                [rows, columns].map(u64::to_le_bytes).as_flattened(),
            )?;
            self.member("format", "|S3", &[], &b"csr"[..])?;
        }
        self.member("revision", "<i8", &[], &header.revision().to_le_bytes()[..])?;
        self.strings(
            "feature_names",
            &header
                .feature_names
                .iter()
                .map(String::as_str)
                .collect::<Vec<_>>(),
        )?;
        self.strings(
            "group_workload_id",
            &groups
                .iter()
                .map(|group| &*group.workload_id)
                .collect::<Vec<_>>(),
        )?;
        self.strings(
            "group_device",
            &groups
                .iter()
                .map(|group| &*group.device)
                .collect::<Vec<_>>(),
        )?;
        Ok(self.archive.finish()?.flush()?)
    }
}
