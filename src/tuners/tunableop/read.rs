//! Reads TunableOp's rows, also as a spreadsheet saves them. What is stored is the clean row.

use std::{collections::BTreeMap, sync::Arc};

use itertools::Itertools;

use super::{
    row::{DEVICE_VALIDATOR, FORMAT, RowKind, VALIDATOR, join_cells},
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

/// Reads a file, or several that were joined. Each result is under the validators that came last.
pub struct ResultsFileReader {
    results: ResultsReader,
    /// Whether a result has come since the last validator. If so, the next starts another file.
    has_results: bool,
}

impl ResultsFileReader {
    pub fn new(defaults: &ReadDefaults) -> Self {
        Self {
            results: ResultsReader::new(defaults),
            has_results: false,
        }
    }
}

impl Reader for ResultsFileReader {
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError> {
        match RowKind::of(text) {
            Some(RowKind::Validator) => {
                let validator = Validator::parse(text)?;
                if self.has_results {
                    *self = Self::new(&self.results.defaults);
                }
                self.results.add_validator(validator)?;
                Ok(Parsed::Context)
            }
            Some(RowKind::Result) => {
                self.has_results = true;
                Ok(self.results.read_result(text)?.into())
            }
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

    fn read_result(&self, text: &str) -> Result<Measurement, FormatError> {
        let row = split(text)?;
        let [op, params, solution, rest @ ..] = &row.cells[..] else {
            let cause = "incomplete: the row has no solution, so it is cut short or awaits tuning";
            return Err(cause.into());
        };
        let mut trial = Trial {
            config: quoted(solution),
            ..Trial::default()
        };
        match rest {
            [] => {
                trial.verdict = Verdict::Untimed;
                trial.original = join_cells(&[op, params, solution])?;
            }
            [time] => {
                let (time, time_text) = row.number(time)?;
                trial.costs = vec![millis::to_seconds(time)];
                trial.original = join_cells(&[op, params, solution, &time_text])?;
            }
            _ => {
                return Err(FormatError(format!(
                    "the row has {} fields, not op,params,solution,time; is there a decimal comma?",
                    row.cells.len()
                )));
            }
        }
        Ok(Measurement::new(self.setup(op, params)?, trial)?)
    }

    fn setup(&self, op: &str, params: &str) -> Result<Arc<Setup>, FormatError> {
        let key = python_json::list([quoted(op), quoted(params)]);
        let workload = workload::describe(setups::workload(TUNER, &key)?)?;
        let libraries = self
            .validators
            .iter()
            .filter(|(name, _)| *name != DEVICE_VALIDATOR);
        let parts = SetupParts {
            toolchain: libraries
                .map(|(name, value)| format!("{name}={value}"))
                .join(" "),
            ..setups::parts(FORMAT, workload)
        };
        let device = self.validators.get(DEVICE_VALIDATOR).map(String::as_str);
        let context = match self.header.as_str() {
            "" => None,
            header => Some(Context::new(header)?),
        };
        setups::under_header(parts, device, context.as_ref(), &self.defaults)
    }
}

impl Reader for ResultsReader {
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError> {
        match RowKind::of(text) {
            Some(RowKind::Result) => Ok(self.read_result(text)?.into()),
            _ => Ok(Parsed::OtherFormat),
        }
    }
}

fn split(text: &str) -> Result<CsvRow, FormatError> {
    Invalid::check_limit("line", text.len(), RECORD_BYTES, "bytes")?;
    CsvRow::split(text)
}
