//! One record's text: which format it is in, and what it says.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    Entry, Fault, Format,
    autotvm::{self, Outcome},
    lenient,
};
use crate::model::{Context, Measurement};

/// The members of every format whose lines are JSON objects, so that one pass both tells which it is and reads it.
#[derive(Deserialize)]
pub(super) struct Object<'a> {
    #[serde(borrow)]
    pub input: Option<&'a RawValue>,
    #[serde(borrow)]
    pub config: Option<&'a RawValue>,
    pub result: Option<Outcome>,
    #[serde(borrow)]
    pub tvm_version: Option<&'a RawValue>,
    #[serde(borrow)]
    pub i: Option<&'a RawValue>,
    pub r: Option<Outcome>,
}

/// Reads records that come one at a time, each with its own context.
pub struct LineReader {
    format: Option<Format>,
    variant: String,
}

impl LineReader {
    /// With no `format`, each line's is detected. `variant` is MetaSchedule's equality mode.
    pub fn new(format: Option<Format>, variant: &str) -> Self {
        Self { format, variant: variant.into() }
    }

    pub fn read(&mut self, line: &str, _context: Option<&Context>) -> Result<Entry, String> {
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.contains(['\n', '\r']) {
            return Err("holds more than one line".into());
        }
        read_object(line).map(|measurement| Entry::new(0, measurement)).map_err(|fault| fault.0)
    }
}

pub(super) fn read_object(line: &str) -> Result<Measurement, Fault> {
    lenient::retrying(line, |json| match lenient::parse("record", json)? {
        Object { i: Some(input), r: Some(outcome), .. } => autotvm::read_old(input, outcome, line),
        object => autotvm::read(object, line),
    })
}
