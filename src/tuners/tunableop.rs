//! PyTorch's TunableOp results: `Validator` rows, which are the context, then `op,params,solution[,ms]`.

use std::collections::{BTreeMap, HashSet};

use super::{
    Format,
    export::{Output, Summary, Writer},
    line::{Records, Shape},
    one_file,
    setups::{self, ReadDefaults},
};
use crate::{
    model::{
        Context, ContextId, Invalid, Measurement, Record, SetupParts, Status, Tensor, Trial,
        Verdict, Workload, WorkloadId, excerpt,
        limits::{RECORD_BYTES, TOOLCHAIN_BYTES},
    },
    text::{
        FormatError,
        csv_row::{CsvRow, SEPARATORS},
        lenient_json::{parse, quoted},
        millis, python_json,
    },
};

const VALIDATOR: &str = "Validator";
const DEVICE: &str = "GCN_ARCH_NAME";
/// PyTorch's names for types, and the spelling that other tuners' tensors have. A longer name comes before its start.
const DTYPES: [(&str, &str); 8] = [
    ("Half", "float16"),
    ("BFloat16", "bfloat16"),
    ("float", "float32"),
    ("double", "float64"),
    ("Float8_e4m3fnuz", "float8_e4m3fnuz"),
    ("Float8_e4m3fn", "float8_e4m3fn"),
    ("Float8_e5m2fnuz", "float8_e5m2fnuz"),
    ("Float8_e5m2", "float8_e5m2"),
];

pub fn shape(line: &str) -> Option<Shape> {
    let is_filler = |c: char| SEPARATORS.contains(&c) || matches!(c, '"' | ' ');
    let (first, rest) = line
        .trim_start_matches(['"', ' '])
        .split_once(SEPARATORS)
        .unwrap_or((line, ""));
    let first = first.trim_end_matches(['"', ' ']);
    if line.chars().all(is_filler) || (first == "sep=" && rest.is_empty()) {
        Some(Shape::EmptyRow)
    } else if first.eq_ignore_ascii_case(VALIDATOR) && !rest.is_empty() {
        Some(Shape::Validator)
    } else {
        let is_name = first
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_:<>".contains(c));
        (is_name && first.contains("TunableOp_")).then_some(Shape::Row)
    }
}

/// A GEMM's operands, as the BLAS call has them: A is m by k and B is k by n, after any transposing.
pub fn described(workload: Workload) -> Result<Workload, Invalid> {
    let (op, params): (String, String) =
        serde_json::from_str(workload.key.json()).unwrap_or_default();
    let params: Vec<&str> = params.split('_').collect();
    let ([_, m, n, k, rest @ ..], Some((_, mut names))) =
        (&params[..], op.split_once("TunableOp_"))
    else {
        return Ok(workload);
    };
    let batch = rest.get(1).filter(|_| rest[0] == "B");
    let mut dtypes = Vec::new();
    while let Some((name, dtype)) = DTYPES.iter().find(|(name, _)| names.starts_with(name)) {
        names = names[name.len()..].trim_start_matches('_');
        dtypes.push(*dtype);
    }
    let tensor = |(place, (name, sizes)): (usize, (&str, [&&str; 2]))| {
        let shape = batch.into_iter().chain(sizes).map(|size| {
            if *size == "*" {
                Some(-1)
            } else {
                size.parse().ok()
            }
        });
        let dtype = dtypes
            .get(if dtypes.len() == 1 { 0 } else { place })
            .copied()
            .unwrap_or_default();
        Some(Tensor {
            name: name.into(),
            shape: shape.collect::<Option<_>>()?,
            dtype: dtype.into(),
            layout: String::new(),
        })
    };
    let tensors: Option<_> = [("A", [m, k]), ("B", [k, n]), ("C", [m, n])]
        .into_iter()
        .enumerate()
        .map(tensor)
        .collect();
    workload.with_tensors(tensors.unwrap_or_default())
}

/// Reads rows under the validators that came last.
pub struct Rows {
    given: ReadDefaults,
    validators: BTreeMap<String, String>,
    /// The validators' rows, in their order.
    header: String,
    /// Whether a result has come since. If so, the next validator starts another file.
    has_results: bool,
}

/// PyTorch splits at commas and knows no quotes, so a cell cannot have either.
fn joined(cells: &[impl AsRef<str>]) -> Result<String, FormatError> {
    let cells: Vec<&str> = cells.iter().map(AsRef::as_ref).collect();
    match cells.iter().find(|cell| {
        cell.is_empty() || cell.contains(|c: char| ",\"".contains(c) || c.is_control())
    }) {
        Some(cell) => Err(format!(
            "the field {} is empty or has a comma, quote or control character",
            excerpt(cell)
        )
        .into()),
        None => Ok(cells.join(",")),
    }
}

fn split(text: &str) -> Result<CsvRow, FormatError> {
    Invalid::check_limit("line", text.len(), RECORD_BYTES, "bytes")?;
    CsvRow::split(text)
}

impl Rows {
    pub fn new(given: &ReadDefaults) -> Self {
        Self {
            given: given.clone(),
            validators: BTreeMap::new(),
            header: String::new(),
            has_results: false,
        }
    }

    pub fn under(context: Option<&Context>, given: &ReadDefaults) -> Result<Self, FormatError> {
        let mut rows = Self::new(given);
        let text = context
            .map(setups::text_of)
            .transpose()?
            .unwrap_or_default();
        text.lines()
            .filter(|line| !line.trim().is_empty())
            .try_for_each(|line| rows.validator(line))?;
        Ok(rows)
    }

    pub fn validator(&mut self, text: &str) -> Result<(), FormatError> {
        let row = split(text)?;
        let [_, name, value] = &row.cells[..] else {
            return Err(format!("a validator must be {VALIDATOR},name,value").into());
        };
        if self.has_results {
            *self = Self::new(&self.given);
        }
        let name = name.to_ascii_uppercase();
        let line = joined(&[VALIDATOR, &name, value])?;
        Invalid::check_limit(
            "validators",
            self.header.len() + line.len(),
            2 * TOOLCHAIN_BYTES,
            "bytes",
        )?;
        self.header.extend([&line, "\n"]);
        self.validators.insert(name, value.clone());
        Ok(())
    }
}

impl Records for Rows {
    fn read(&mut self, text: &str) -> Result<Measurement, FormatError> {
        self.has_results = true;
        let row = split(text)?;
        let (op, params, solution, time) = match &row.cells[..] {
            [op, params, solution] => (op, params, solution, None),
            [op, params, solution, time] => (op, params, solution, Some(row.number(time)?)),
            [] | [_] | [_, _] => {
                return Err(
                    "incomplete: the row has no solution, so it is cut short or awaits tuning"
                        .into(),
                );
            }
            cells => {
                let count = cells.len();
                return Err(format!(
                    "the row has {count} fields, not op,params,solution,time; is there a decimal comma?"
                )
                .into());
            }
        };
        let libraries = self.validators.iter().filter(|(name, _)| *name != DEVICE);
        let parts = SetupParts {
            toolchain: libraries
                .map(|(name, value)| format!("{name}={value}"))
                .collect::<Vec<_>>()
                .join(" "),
            ..setups::parts(
                Format::Tunableop,
                &python_json::list([quoted(op), quoted(params)]),
            )?
        };
        let context = (!self.header.is_empty())
            .then(|| Context::new(&self.header))
            .transpose()?;
        let device = self.validators.get(DEVICE).map(String::as_str);
        let cells: Vec<_> = [op, params, solution]
            .into_iter()
            .chain(time.as_ref().map(|time| &time.1))
            .collect();
        let trial = Trial {
            config: quoted(solution),
            costs: time.iter().map(|time| millis::to_seconds(time.0)).collect(),
            verdict: if time.is_some() {
                Verdict::Mean
            } else {
                Verdict::Untimed
            },
            original: joined(&cells)?,
            ..Trial::default()
        };
        Ok(Measurement::new(
            setups::under_header(parts, device, context.as_ref(), &self.given)?,
            trial,
        )?)
    }
}

#[derive(Default)]
pub struct CsvWriter {
    first: Option<Record>,
    has_validators: bool,
    shapes: HashSet<WorkloadId>,
    has_repeats: bool,
}

/// The validators that a record sent as fields implies, if its toolchain is spelt as ours are.
fn implied_validators(record: &Record) -> Result<String, FormatError> {
    let libraries = record
        .setup
        .toolchain
        .split(' ')
        .filter_map(|library| library.split_once('='));
    let device = record
        .device
        .iter()
        .map(|device| (DEVICE, device.name()))
        .filter(|(_, name)| name.starts_with("gfx"));
    libraries
        .chain(device)
        .map(|(name, value)| Ok(joined(&[VALIDATOR, name, value])? + "\n"))
        .collect()
}

fn row(record: &Record) -> Result<String, FormatError> {
    let (op, params) = parse(
        "key, which must be [op, params]",
        record.setup.workload.key.json(),
    )?;
    let solution = parse(
        "config, which must be the solution's name",
        &record.trial.config,
    )?;
    let failed = || (record.trial.status() == Status::Failed).then(|| "inf".into());
    let time = record
        .trial
        .mean_cost()
        .map(millis::of_seconds)
        .or_else(failed);
    joined(
        &[op, params, solution]
            .into_iter()
            .chain(time)
            .collect::<Vec<String>>(),
    )
}

impl Writer for CsvWriter {
    fn needs_context(&self, _: ContextId) -> bool {
        self.first.is_none()
    }

    fn push(
        &mut self,
        record: &Record,
        context: Option<&str>,
        out: &mut Output,
    ) -> Result<(), FormatError> {
        let is_own = Format::Tunableop.wrote(record);
        if let Some(first) = &self.first {
            one_file::same_device(first, record)?;
            let [arch, other] = [first, record]
                .map(|record| one_file::device_name(record.setup.file_device.as_ref()));
            one_file::same("architecture", "--source", arch, other)?;
            one_file::same(
                "set of library versions",
                "--toolchain or --source",
                &first.setup.toolchain,
                &record.setup.toolchain,
            )?;
        } else {
            let validators = if is_own {
                context.unwrap_or_default().into()
            } else {
                implied_validators(record)?
            };
            validators.lines().for_each(|line| out.line(line));
            (self.first, self.has_validators) = (Some(record.clone()), !validators.is_empty());
        }
        self.has_repeats |= !self.shapes.insert(record.setup.workload.id);
        out.line(&if is_own {
            record.trial.original.clone()
        } else {
            row(record)?
        });
        Ok(())
    }

    fn finish(self: Box<Self>, _: &mut Output, summary: &mut Summary) -> Result<(), FormatError> {
        if self.first.is_some() && !self.has_validators {
            summary.warnings.push(
                "the records have no validators, without which PyTorch ignores the file".into(),
            );
        }
        if self.has_repeats {
            summary.warnings.push(
                "some shapes have several rows, and PyTorch does not compare their times; --best keeps the fastest"
                    .into(),
            );
        }
        Ok(())
    }
}

pub struct Tunableop;

impl super::Tuner for Tunableop {
    fn name(&self) -> &'static str {
        "tunableop"
    }

    fn needs(&self) -> super::tuner::Needs {
        super::tuner::Needs {
            same_toolchain: true,
            ..Default::default()
        }
    }

    fn describe(&self, workload: Workload) -> Result<Workload, Invalid> {
        described(workload)
    }
}
