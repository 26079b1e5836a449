//! The names of MetaSchedule's two files, and the JSON on their lines.

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::{
    text::{
        FormatError,
        lenient_json::{Number, or_null, parse},
    },
    tuners::format::FilePair,
};

pub const TUNER: &str = "meta_schedule";
pub const FORMAT: &str = TUNER;
pub const RECORD_FILE: &str = "database_tuning_record.json";
pub const WORKLOAD_FILE: &str = "database_workload.json";
pub const FILES: FilePair = FilePair {
    usual_start: "database_",
    data_ending: "tuning_record.json",
    companion_ending: "workload.json",
    role_words: &["workloads", "workload", "tuning", "records", "record"],
    is_companion_line: |line| LineKind::of(line) == Some(LineKind::Module),
};

/// Which of the two files a line is from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    /// `["hash","module in base64"]`, where the hash is a decimal number.
    Module,
    /// `[module's index,[[...`
    Record,
}

impl LineKind {
    /// Judges by the line's first characters.
    pub fn of(line: &str) -> Option<Self> {
        let inside = line.strip_prefix('[')?.trim_start();
        match inside.strip_prefix('"') {
            Some(hash) => is_number_then(hash, "\",\"").then_some(Self::Module),
            None => is_number_then(inside, ",[[").then_some(Self::Record),
        }
    }
}

/// Whether `text` starts with digits and then `next`, apart from white space.
fn is_number_then(text: &str, next: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let visible = rest.bytes().filter(|byte| !byte.is_ascii_whitespace());
    rest.len() < text.len() && visible.take(next.len()).eq(next.bytes())
}

/// A record's `[trace, run_secs, target, args_info]`.
type BodyJson<'a> = (
    &'a RawValue,
    Option<Vec<Number>>,
    Option<&'a RawValue>,
    Option<&'a RawValue>,
);

/// A line of the record file. Each text is JSON, and is `null` if the line has none.
pub struct ScheduleLine<'a> {
    pub trace: &'a str,
    pub costs: Vec<f64>,
    pub target: &'a str,
    /// The tensors of the function after scheduling.
    pub arguments: &'a str,
}

impl<'a> ScheduleLine<'a> {
    pub fn parse(line: &'a str) -> Result<Self, FormatError> {
        let (_module_index, body): (u64, BodyJson) = parse("record", line)?;
        let (trace, costs, target, arguments) = body;
        Ok(Self {
            trace: trace.get(),
            costs: Number::all(costs.unwrap_or_default()),
            target: or_null(target),
            arguments: or_null(arguments),
        })
    }
}

/// A trace's `[name, inputs, attrs, outputs]`.
type InstructionJson = (String, IgnoredAny, IgnoredAny, IgnoredAny);

/// Checks a trace, `[instructions, decisions]`, and gives the name of its first instruction.
pub fn check_trace(trace: &str) -> Result<Option<String>, FormatError> {
    let (instructions, _decisions): (Vec<InstructionJson>, IgnoredAny) = parse("trace", trace)?;
    Ok(instructions.into_iter().next().map(|(name, ..)| name))
}
