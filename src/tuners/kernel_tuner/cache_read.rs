//! Reads the entries of Kernel Tuner's cache file, whose times are in milliseconds.

use std::{collections::HashMap, sync::Arc};

use serde_json::value::RawValue;

use super::trial::{self, FAILURES, TUNER};
use crate::{
    model::{Context, Measurement, Setup, Trial, excerpt},
    text::{
        FormatError,
        lenient_json::{self, Members, Number, parse, quoted},
        millis, python_json, timestamp,
    },
    tuners::{
        reader::{Parsed, ReadDefaults, Reader},
        setups,
    },
};

pub const FORMAT: &str = TUNER;
/// The member in which newer versions say why a trial failed.
pub const ERROR_MEMBER: &str = "__error__";

pub struct CacheReader {
    setup: Arc<Setup>,
    /// The members of an entry that make up its config.
    parameters: Vec<String>,
    warning: Option<String>,
}

impl CacheReader {
    pub fn new(context: &Context, defaults: &ReadDefaults) -> Result<Self, FormatError> {
        lenient_json::retrying(setups::text_of(context)?, |json| {
            let header: Members = parse("header", json)?;
            let kernel: String = header.parse("kernel_name")?;
            let size: &RawValue = header.parse("problem_size")?;
            let key = python_json::list([quoted(&kernel), python_json::spaced(size.get())]);
            let parts = setups::parts(FORMAT, setups::workload(TUNER, &key)?);
            let device: Option<String> = header.parse("device_name")?;
            Ok(Self {
                setup: setups::under_header(parts, device.as_deref(), Some(context), defaults)?,
                parameters: header.parse("tune_params_keys")?,
                warning: trial::objective_warning(header.get("objective")),
            })
        })
    }

    fn config(&self, entry: &Members) -> Result<String, FormatError> {
        let values: HashMap<&str, &str> = entry.texts().collect();
        let mut knobs = Vec::with_capacity(self.parameters.len());
        for name in &self.parameters {
            let Some(value) = values.get(name.as_str()) else {
                return Err(format!("the parameter {} is missing", excerpt(name)).into());
            };
            knobs.push((name.as_str(), value));
        }
        Ok(python_json::object(knobs))
    }

    fn trial(&self, entry: &Members) -> Result<Trial, FormatError> {
        let config = self.config(entry)?;
        let outcome = match failure_word(entry) {
            // A failure may have a word in place of its times.
            Some(word) => trial::failed(word, runs(entry).unwrap_or_default()),
            None => {
                let time: Option<Number> = entry.parse("time")?;
                trial::succeeded(time.map(seconds), runs(entry)?)
            }
        };
        let phases = ["compile_time", "verification_time", "benchmark_time"];
        let phase_times = phases.map(|name| entry.get(name).and_then(Number::of));
        Ok(Trial {
            config,
            trial_time: millis::trial_time(phase_times, millis::to_seconds),
            timestamp: entry.parse("timestamp").ok().and_then(timestamp::parse),
            ..outcome
        })
    }
}

impl Reader for CacheReader {
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError> {
        let mut trial = lenient_json::named_object(text, |_key, entry| self.trial(entry))?;
        trial.original = python_json::one_line(text).into();
        Ok(Measurement::new(self.setup.clone(), trial)?.into())
    }

    fn warning(&self) -> Option<String> {
        self.warning.clone()
    }
}

/// Why the trial failed, if it did. Older versions put the word in place of the objective's value.
fn failure_word<'a>(entry: &Members<'a>) -> Option<&'a str> {
    let mut values = entry.texts().map(|(_, value)| value.trim_matches('"'));
    let known = values.find(|value| FAILURES.iter().any(|words| words.cache == *value));
    let marked = entry
        .get(ERROR_MEMBER)
        .map(RawValue::get)
        .filter(|value| *value != "null");
    known.or(marked.map(|value| value.trim_matches('"')))
}

fn runs(entry: &Members) -> Result<Vec<f64>, FormatError> {
    let times: Option<Vec<Number>> = entry.parse("times")?;
    Ok(times.into_iter().flatten().map(seconds).collect())
}

fn seconds(time: Number) -> f64 {
    millis::to_seconds(time.0)
}
