//! Reads TunableOp's rows, also as a spreadsheet saves them. What is stored is the clean row.

use std::{collections::BTreeMap, mem, sync::Arc};

use itertools::Itertools;

use super::{
    row::{AMD_VALIDATOR, FORMAT, NOTES_START, NVIDIA_VALIDATOR, RowKind, VALIDATOR, join_cells},
    torn,
    workload::{self, TUNER},
};
use crate::{
    model::{
        Context, Invalid, Measurement, Setup, SetupParts, Trial, Verdict,
        limits::{RECORD_BYTES, TOOLCHAIN_BYTES},
    },
    text::{FormatError, csv_row::CsvRow, lenient_json::quoted, millis, python_json},
    tuners::{
        reader::{Parsed, ReadDefaults, Reader},
        setups,
    },
};

/// The validators' rows are longer than the toolchain that they make.
const VALIDATORS_BYTES: usize = 2 * TOOLCHAIN_BYTES;
const NO_SOLUTION: &str =
    "incomplete: the row has no solution, so it is cut short or awaits tuning";

/// Reads a file, or several that were joined. Each result is under the validators that came last.
pub struct ResultsFileReader {
    results: ResultsReader,
    /// Whether a result has come since the last validator. If so, the next starts another file.
    has_results: bool,
    /// Whether a validator or a record has come. PyTorch's list of untuned shapes has neither.
    is_results_file: bool,
}

impl ResultsFileReader {
    pub fn new(defaults: &ReadDefaults) -> Self {
        Self {
            results: ResultsReader::new(defaults),
            has_results: false,
            is_results_file: false,
        }
    }

    fn read_validator(&mut self, text: &str) -> Result<Parsed, FormatError> {
        let validator = Validator::parse(text)?;
        self.is_results_file = true;
        if mem::take(&mut self.has_results) {
            self.results = ResultsReader::new(&self.results.defaults);
        }
        self.results.add_validator(validator)?;
        Ok(Parsed::Context)
    }

    fn read_result(&mut self, text: &str) -> Result<Parsed, FormatError> {
        self.has_results = true;
        let row = split_result(text)?;
        // Among results, a row with no solution is one that was cut short.
        if !self.is_results_file
            && awaits_tuning(&row)
            && let [op, params, ..] = &row.cells[..]
        {
            // A cell that PyTorch could not read back is as bad here as in a result.
            join_cells(&[op, params])?;
            return Ok(Parsed::Untuned(self.results.setup(op, params)?));
        }
        let measurement = self.results.read_result(text, &row)?;
        self.is_results_file = true;
        Ok(measurement.into())
    }
}

impl Reader for ResultsFileReader {
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError> {
        match RowKind::of(text) {
            Some(RowKind::Validator) => self.read_validator(text),
            Some(RowKind::Result) => self.read_result(text),
            Some(RowKind::Empty) => Ok(Parsed::Blank),
            None => Ok(Parsed::OtherFormat),
        }
    }
}

struct Validator {
    /// In upper case.
    name: String,
    value: String,
}

impl Validator {
    fn parse(text: &str) -> Result<Self, FormatError> {
        match &split(text)?.cells[..] {
            [_, name, value] => Ok(Self {
                name: name.to_ascii_uppercase(),
                value: value.clone(),
            }),
            _ => Err(format!("a validator must be {VALIDATOR},name,value").into()),
        }
    }
}

/// Reads results that are all under the same validators.
pub struct ResultsReader {
    defaults: ReadDefaults,
    validators: BTreeMap<String, String>,
    /// The validators' rows, in their order. This is the results' context.
    header: String,
}

impl ResultsReader {
    fn new(defaults: &ReadDefaults) -> Self {
        Self {
            defaults: defaults.clone(),
            validators: BTreeMap::new(),
            header: String::new(),
        }
    }

    pub fn under(context: Option<&Context>, defaults: &ReadDefaults) -> Result<Self, FormatError> {
        let mut reader = Self::new(defaults);
        if let Some(context) = context {
            let lines = setups::text_of(context)?.lines();
            for line in lines.filter(|line| !line.trim().is_empty()) {
                reader.add_validator(Validator::parse(line)?)?;
            }
        }
        Ok(reader)
    }

    fn add_validator(&mut self, Validator { name, value }: Validator) -> Result<(), FormatError> {
        let row = join_cells(&[VALIDATOR, &name, &value])?;
        let bytes = self.header.len() + row.len();
        Invalid::check_limit("validators", bytes, VALIDATORS_BYTES, "bytes")?;
        self.header.extend([&row, "\n"]);
        self.validators.insert(name, value);
        Ok(())
    }

    fn read_result(&self, text: &str, row: &CsvRow) -> Result<Measurement, FormatError> {
        match &row.cells[..] {
            [op, params, solution, rest @ ..] if !awaits_tuning(row) => {
                let start = join_cells(&[op, params, solution])?;
                let trial = Trial {
                    config: quoted(solution),
                    ..outcome(text, row, start, rest)?
                };
                Ok(Measurement::new(self.setup(op, params)?, trial)?)
            }
            _ => Err(NO_SOLUTION.into()),
        }
    }

    fn setup(&self, op: &str, params: &str) -> Result<Arc<Setup>, FormatError> {
        let key = python_json::list([quoted(op), quoted(params)]);
        let workload = workload::describe(setups::workload(TUNER, &key)?)?;
        let (device_validator, device) = self.device().unzip();
        let libraries = self
            .validators
            .iter()
            .filter(|(name, _)| Some(name.as_str()) != device_validator);
        let parts = SetupParts {
            toolchain: libraries
                .map(|(name, value)| format!("{name}={value}"))
                .join(" "),
            ..setups::parts(FORMAT, workload)
        };
        let context = match self.header.as_str() {
            "" => None,
            header => Some(Context::new(header)?),
        };
        setups::under_header(parts, device, context.as_ref(), &self.defaults)
    }

    /// The validator that names the device, and the device. All other validators name libraries.
    fn device(&self) -> Option<(&'static str, &str)> {
        if let Some(architecture) = self.validators.get(AMD_VALIDATOR) {
            return Some((AMD_VALIDATOR, architecture));
        }
        let card = self.validators.get(NVIDIA_VALIDATOR)?;
        Some((NVIDIA_VALIDATOR, without_capability(card)))
    }
}

impl Reader for ResultsReader {
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError> {
        match RowKind::of(text) {
            Some(RowKind::Result) => Ok(self.read_result(text, &split_result(text)?)?.into()),
            _ => Ok(Parsed::OtherFormat),
        }
    }
}

fn split(text: &str) -> Result<CsvRow, FormatError> {
    Invalid::check_limit("line", text.len(), RECORD_BYTES, "bytes")?;
    CsvRow::split(text)
}

fn split_result(text: &str) -> Result<CsvRow, FormatError> {
    let row = split(text)?;
    torn::check(&row.cells)?;
    Ok(row)
}

/// Whether the row has a shape and no solution, as in PyTorch's list of untuned shapes.
fn awaits_tuning(row: &CsvRow) -> bool {
    match &row.cells[..] {
        [_op, _params] => true,
        [_op, _params, third, ..] => third.starts_with(NOTES_START),
        _ => false,
    }
}

/// A trial without its config. `start` is the clean row up to its solution, and `rest` follows it.
fn outcome(text: &str, row: &CsvRow, start: String, rest: &[String]) -> Result<Trial, FormatError> {
    let untimed = |original| Trial {
        verdict: Verdict::Untimed,
        original,
        ..Trial::default()
    };
    let [time, notes @ ..] = rest else {
        return Ok(untimed(start));
    };
    if let Some(next) = notes.first()
        && may_be_one_number(time, next)
    {
        return Err(FormatError(format!(
            "the row has {} fields, not op,params,solution,time; is there a decimal comma?",
            row.cells.len()
        )));
    }

    let (time, time_text) = row.number(time)?;
    let mut original = format!("{start},{time_text}");
    // PyTorch reads nothing after the time. It is kept, unless a spreadsheet has changed the row.
    if !notes.is_empty() && text.starts_with(&format!("{original},")) {
        original = text.trim_end_matches([',', ' ']).into();
    }
    // PyTorch holds 0 for a row that it read without a time, and writes that back.
    if time == 0.0 {
        return Ok(untimed(original));
    }
    Ok(Trial {
        costs: vec![millis::to_seconds(time)],
        original,
        ..Trial::default()
    })
}

/// Whether two cells may be the parts of a number with a decimal comma.
fn may_be_one_number(cell: &str, next: &str) -> bool {
    cell.parse::<i64>().is_ok() && next.starts_with(|c: char| c.is_ascii_digit())
}

/// `NVIDIA H200` of `9.0:NVIDIA H200`, which is the name that the driver and other tuners give.
fn without_capability(card: &str) -> &str {
    match card.split_once(':') {
        Some((capability, name)) if capability.parse::<f64>().is_ok() && !name.is_empty() => name,
        _ => card,
    }
}
