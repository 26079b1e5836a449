//! Writes TunableOp's CSV, which holds one device and one set of library versions.

use std::collections::HashSet;

use super::{
    row::{AMD_VALIDATOR, FORMAT, VALIDATOR, join_cells},
    workload::op_and_params,
};
use crate::{
    model::{ContextId, Record, Status, WorkloadId},
    text::{FormatError, lenient_json::parse, millis},
    tuners::{
        one_file::{self, device_name},
        writer::{Output, Summary, Writer, original_in},
    },
};

#[derive(Default)]
pub struct ResultsWriter {
    first: Option<Record>,
    has_validators: bool,
    workloads: HashSet<WorkloadId>,
    has_repeated_workloads: bool,
}

impl ResultsWriter {
    /// Writes the validators, which are those of the first record.
    fn start(
        &mut self,
        record: &Record,
        context: Option<&str>,
        out: &mut Output,
    ) -> Result<(), FormatError> {
        let validators = match original_in(FORMAT, record) {
            Some(_) => context.unwrap_or_default().into(),
            None => implied_validators(record)?,
        };
        for row in validators.lines() {
            out.line(row);
        }
        self.has_validators = !validators.is_empty();
        self.first = Some(record.clone());
        Ok(())
    }
}

impl Writer for ResultsWriter {
    fn needs_context(&self, _: ContextId) -> bool {
        self.first.is_none()
    }

    fn push(
        &mut self,
        record: &Record,
        context: Option<&str>,
        out: &mut Output,
    ) -> Result<(), FormatError> {
        match &self.first {
            Some(first) => check_same_validators(first, record)?,
            None => self.start(record, context, out)?,
        }
        if !self.workloads.insert(record.setup.workload.id) {
            self.has_repeated_workloads = true;
        }
        match original_in(FORMAT, record) {
            Some(original) => out.line(original),
            None => out.line(&compose_row(record)?),
        }
        Ok(())
    }

    fn finish(self: Box<Self>, _: &mut Output, summary: &mut Summary) -> Result<(), FormatError> {
        if self.first.is_some() && !self.has_validators {
            summary.warn("the records have no validators, without which PyTorch ignores the file");
        }
        if self.has_repeated_workloads {
            summary.warn(
                "some shapes have several rows, and PyTorch does not compare their times; \
                 --best keeps the fastest",
            );
        }
        Ok(())
    }
}

fn check_same_validators(first: &Record, other: &Record) -> Result<(), FormatError> {
    one_file::check_same_device(first, other)?;
    one_file::check_same(
        "architecture",
        "--source",
        device_name(first.setup.file_device.as_ref()),
        device_name(other.setup.file_device.as_ref()),
    )?;
    one_file::check_same(
        "set of library versions",
        "--toolchain or --source",
        &first.setup.toolchain,
        &other.setup.toolchain,
    )
}

/// The validators' rows for a record sent as fields, if its toolchain is `NAME=VERSION ...`.
fn implied_validators(record: &Record) -> Result<String, FormatError> {
    let libraries = record.setup.toolchain.split(' ');
    let mut validators: Vec<_> = libraries.filter_map(|text| text.split_once('=')).collect();
    let device = device_name(record.device.as_ref());
    if device.starts_with("gfx") {
        validators.push((AMD_VALIDATOR, device));
    }

    let mut rows = String::new();
    for (name, value) in validators {
        rows.push_str(&join_cells(&[VALIDATOR, name, value])?);
        rows.push('\n');
    }
    Ok(rows)
}

fn compose_row(record: &Record) -> Result<String, FormatError> {
    let Record { setup, trial, .. } = record;
    let (op, params) = op_and_params(&setup.workload)?;
    let solution: String = parse("config, which must be the solution's name", &trial.config)?;
    match trial.mean_cost() {
        Some(seconds) => join_cells(&[&op, &params, &solution, &millis::of_seconds(seconds)]),
        None if trial.status() == Status::Failed => join_cells(&[&op, &params, &solution, "inf"]),
        None => join_cells(&[&op, &params, &solution]),
    }
}
