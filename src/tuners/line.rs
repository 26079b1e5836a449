//! One record's text: which format it is in, and what it says.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    Entry, Format,
    auto_scheduler::log as auto_scheduler,
    autotvm::{log as autotvm, log::Outcome, pickle_log as autotvm_pickle},
    kernel_tuner::{cache as kernel_tuner, t4},
    meta_schedule::read as meta_schedule,
    native as tunedb,
    report::check_wanted,
    setups::ReadDefaults,
    triton, tunableop, vllm_moe,
};
use crate::{
    model::{Context, ContextId, Measurement},
    text::{FormatError, decode::without_mark, lenient_json},
};

pub const NOT_A_RECORD: &str = "not a record of any supported format";

/// What a line's first characters say that it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// AutoTVM, auto_scheduler or `tunedb`.
    Object,
    Pickle,
    /// A line of MetaSchedule's workload file.
    Module,
    /// A line of MetaSchedule's record file.
    Schedule,
    Validator,
    Row,
    /// What a spreadsheet writes for a row with nothing in it.
    EmptyRow,
    Other,
}

impl Shape {
    pub fn of(line: &str) -> Self {
        if line.starts_with('{') {
            return Self::Object;
        }
        if let Some(inside) = line.strip_prefix('[') {
            let inside = start_without_spaces(inside);
            let after_number = |text: &str, next| {
                let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
                rest.len() < text.len() && rest.starts_with(next)
            };
            return match inside.strip_prefix('"') {
                Some(hash) if after_number(hash, "\",\"") => Self::Module,
                None if after_number(&inside, ",[[") => Self::Schedule,
                _ => Self::Other,
            };
        }
        tunableop::shape(line).unwrap_or(if autotvm_pickle::resembles(line) {
            Self::Pickle
        } else {
            Self::Other
        })
    }

    /// Whether a line of this shape that cannot be read is still surely a tuner's.
    pub fn is_tuners(self, line: &str) -> bool {
        const STARTS: [&str; 4] = [
            r#"{"input":[""#,
            r#"{"i":[""#,
            r#"{"i":[[""#,
            r#"{"tunedb":1,"#,
        ];
        match self {
            Self::Object => STARTS
                .iter()
                .any(|start| start_without_spaces(line).starts_with(start)),
            Self::Other | Self::EmptyRow => false,
            _ => true,
        }
    }
}

/// How a file that is still being written can be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Growth {
    /// Each line stands alone, so only the new ones need be read.
    Lines,
    /// From its start each time, and only to its last line ending, since a part of a row looks like a row.
    Rows,
    /// From its start each time.
    Whole,
}

impl Growth {
    /// Judges by the file's first bytes.
    pub fn of(start: &[u8]) -> Self {
        let growth = |line: &str| match Shape::of(line) {
            Shape::Object if line.contains("\"tunedb\"") => Some(Self::Whole),
            Shape::Object if Shape::Object.is_tuners(line) || line.contains("\"entity\"") => {
                Some(Self::Lines)
            }
            Shape::Pickle | Shape::Schedule => Some(Self::Lines),
            Shape::Validator | Shape::Row => Some(Self::Rows),
            Shape::Module => Some(Self::Whole),
            _ => None,
        };
        // The bytes are not decoded: a UTF-16 file can only be read whole, from its mark on.
        let text = String::from_utf8_lossy(start);
        without_mark(&text)
            .lines()
            .map(str::trim)
            .find_map(growth)
            .unwrap_or(Self::Whole)
    }
}

fn start_without_spaces(text: &str) -> String {
    text.chars()
        .take(48)
        .filter(|c| !c.is_whitespace())
        .collect()
}

/// The members of every format whose lines are JSON objects, so that one pass both tells which it is and reads it.
#[derive(Deserialize)]
pub struct Object<'a> {
    #[serde(borrow)]
    pub input: Option<&'a RawValue>,
    #[serde(borrow)]
    pub config: Option<&'a RawValue>,
    pub result: Option<Outcome>,
    #[serde(borrow)]
    pub tvm_version: Option<&'a RawValue>,
    #[serde(borrow)]
    pub i: Option<&'a RawValue>,
    r: Option<Outcome>,
    #[serde(borrow)]
    v: Option<&'a RawValue>,
    tunedb: Option<u64>,
}

/// A line that only adds to `contexts` gives no entry.
pub fn read_object(
    text: &str,
    line: u64,
    contexts: &mut tunedb::Contexts,
) -> Result<Option<Entry>, FormatError> {
    lenient_json::retrying(text, |json| {
        let measurement = match lenient_json::parse("record", json)? {
            Object {
                tunedb: Some(version),
                ..
            } => return tunedb::read(version, json, contexts),
            // AutoTVM 0.1 and auto_scheduler have the same three names, but only the latter nests its task.
            Object {
                i: Some(input),
                r: Some(outcome),
                v,
                ..
            } if nests(input) => auto_scheduler::read(input, outcome, v, text),
            Object {
                i: Some(input),
                r: Some(outcome),
                ..
            } => autotvm::read_old(input, outcome, text),
            Object { i: Some(_), .. } => Err("the record has no \"r\"".into()),
            Object {
                input: None,
                result: None,
                ..
            } => Err(NOT_A_RECORD.into()),
            object => autotvm::read(object, text),
        };
        Ok(Some(Entry::new(line, measurement?)))
    })
}

fn nests(array: &RawValue) -> bool {
    array
        .get()
        .strip_prefix('[')
        .is_some_and(|inside| inside.trim_start().starts_with('['))
}

/// Reads the records that share one context.
pub trait Records: Send + Sync {
    fn read(&mut self, text: &str) -> Result<Measurement, FormatError>;

    /// What to tell the user about the records read so far.
    fn warning(&self) -> Option<String> {
        None
    }
}

/// For the formats whose records mean nothing without a context.
pub fn open(
    format: Format,
    context: Option<&Context>,
    given: &ReadDefaults,
) -> Result<Box<dyn Records>, FormatError> {
    let needed = |what| {
        context.ok_or_else(|| FormatError(format!("a {format} record needs {what} as its context")))
    };
    Ok(match format {
        Format::MetaSchedule => Box::new(meta_schedule::Module::new(
            needed("its workload line")?,
            given,
        )?),
        Format::KernelTuner => Box::new(kernel_tuner::Cache::new(
            needed("the cache's header")?,
            given,
        )?),
        Format::T4 => Box::new(t4::Results::new(
            needed("metadata that name a workload")?,
            given,
        )?),
        Format::Triton => Box::new(triton::Cache::new(needed("the workload")?, given)?),
        Format::VllmMoe => Box::new(vllm_moe::Configs::new(
            needed("the shape and device")?,
            given,
        )?),
        Format::Tunableop => Box::new(tunableop::Rows::under(context, given)?),
        _ => return Err(NOT_A_RECORD.into()),
    })
}

/// Reads records that come one at a time, each with its own context.
pub struct LineReader {
    format: Option<Format>,
    given: ReadDefaults,
    last: Option<(Format, Option<ContextId>, Box<dyn Records>)>,
}

impl LineReader {
    /// With no `format`, each line's is detected. `variant` is MetaSchedule's equality mode.
    pub fn new(format: Option<Format>, variant: &str) -> Self {
        Self {
            format,
            given: ReadDefaults {
                variant: variant.into(),
                ..ReadDefaults::default()
            },
            last: None,
        }
    }

    pub fn read(&mut self, line: &str, context: Option<&Context>) -> Result<Entry, String> {
        self.entry(without_mark(line).trim(), context)
            .map_err(|fault| fault.0)
    }

    fn entry(&mut self, text: &str, context: Option<&Context>) -> Result<Entry, FormatError> {
        let entry = match (self.format, Shape::of(text)) {
            (
                Some(
                    format @ (Format::KernelTuner | Format::T4 | Format::Triton | Format::VllmMoe),
                ),
                _,
            ) => self.under(format, text.trim_end_matches(','), context)?,
            _ if memchr::memchr2(b'\n', b'\r', text.as_bytes()).is_some() => {
                return Err("holds more than one line".into());
            }
            (_, Shape::Object) => {
                read_object(text, 0, &mut tunedb::Contexts::of(context))?.ok_or(NOT_A_RECORD)?
            }
            (_, Shape::Pickle) => Entry::new(0, autotvm_pickle::read(text)?),
            (_, Shape::Row) => self.under(Format::Tunableop, text, context)?,
            (_, Shape::Schedule) | (Some(Format::MetaSchedule), _) => {
                self.under(Format::MetaSchedule, text, context)?
            }
            (None, _) if text.starts_with('"') => {
                self.under(Format::KernelTuner, text.trim_end_matches(','), context)?
            }
            _ => return Err(NOT_A_RECORD.into()),
        };
        check_wanted(
            self.format,
            entry
                .source
                .is_none()
                .then_some(&entry.measurement.setup.workload.tuner),
        )?;
        Ok(entry)
    }

    fn under(
        &mut self,
        format: Format,
        text: &str,
        context: Option<&Context>,
    ) -> Result<Entry, FormatError> {
        let id = context.map(|context| context.id);
        let (.., records) = match self
            .last
            .take()
            .filter(|last| (last.0, last.1) == (format, id))
        {
            Some(last) => self.last.insert(last),
            None => self
                .last
                .insert((format, id, open(format, context, &self.given)?)),
        };
        Ok(Entry::new(0, records.read(text)?))
    }
}
