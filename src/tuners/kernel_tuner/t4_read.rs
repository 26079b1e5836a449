//! Reads the results of a T4 file, in whatever unit of time it states.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::trial::{self, TUNER};
use crate::{
    model::{Context, Measurement, Setup, SetupParts, Trial, excerpt},
    text::{
        FormatError,
        lenient_json::{self, Members, Number, parse},
        millis, python_json, timestamp,
    },
    tuners::{
        format::Hints,
        reader::{Parsed, ReadDefaults, Reader},
        setups,
    },
};

pub const FORMAT: &str = "t4";
pub const MILLISECONDS: &str = "milliseconds";
/// The `invalidity` of a result that did not fail.
pub const CORRECT: &str = "correct";
const INVALIDITIES: [&str; 6] = [
    CORRECT,
    "compile",
    "runtime",
    "timeout",
    "correctness",
    "constraints",
];

#[derive(Clone, Copy)]
struct TimeUnit {
    name: &'static str,
    per_second: f64,
}

impl TimeUnit {
    fn parse(text: &str) -> Option<Self> {
        let (name, per_second) = match text.to_ascii_lowercase().as_str() {
            "seconds" | "s" => ("seconds", 1.0),
            // Published files have the misspelling.
            "milliseconds" | "miliseconds" | "ms" => (MILLISECONDS, 1e3),
            "microseconds" | "us" => ("microseconds", 1e6),
            "nanoseconds" | "ns" => ("nanoseconds", 1e9),
            _ => return None,
        };
        Some(Self { name, per_second })
    }

    fn seconds(self, time: f64) -> f64 {
        time / self.per_second
    }
}

/// The text of the context: the file's metadata, with the caller's workload if they name none.
pub fn context(header: &Members, hints: &Hints) -> Result<String, FormatError> {
    let metadata = header
        .parse::<Option<Members>>("metadata")?
        .unwrap_or_default();
    let stated_key = metadata.get("workload").map(RawValue::get);
    let given_key = hints.key.as_ref().map(|key| key.json());
    let Some(key) = stated_key.or(given_key) else {
        let mut cause = String::from(
            "a T4 file names no workload; give one with --workload '[\"kernel\", problem_size]'",
        );
        if !hints.has_label {
            cause.push_str(", and the hardware with --device");
        }
        return Err(cause.into());
    };
    let others = metadata.texts().filter(|(name, _)| *name != "workload");
    Ok(python_json::object(others.chain([("workload", key)])))
}

#[derive(Deserialize)]
struct T4Result<'a> {
    #[serde(borrow)]
    configuration: &'a RawValue,
    #[serde(default)]
    times: Times,
    invalidity: String,
    timestamp: Option<String>,
    #[serde(default, borrow)]
    measurements: Vec<T4Measurement<'a>>,
    #[serde(borrow)]
    objectives: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Times {
    runtimes: Option<Vec<Number>>,
    #[serde(alias = "compilation_time")]
    compilation: Option<Number>,
    validation: Option<Number>,
    benchmark: Option<Number>,
}

#[derive(Deserialize)]
struct T4Measurement<'a> {
    name: String,
    #[serde(borrow)]
    value: &'a RawValue,
    unit: Option<String>,
}

pub struct T4Reader {
    setup: Arc<Setup>,
    unit: TimeUnit,
    warning: Option<String>,
}

impl T4Reader {
    pub fn new(context: &Context, defaults: &ReadDefaults) -> Result<Self, FormatError> {
        let metadata: Members = parse("metadata", setups::text_of(context)?)?;
        let unit = file_unit(&metadata)?;
        let key = metadata
            .get("workload")
            .ok_or("the metadata name no \"workload\"")?;
        let parts = SetupParts {
            // The unit tells an export whether the record's text fits a file in milliseconds.
            format_version: unit.name.into(),
            ..setups::parts(FORMAT, setups::workload(TUNER, key.get())?)
        };
        let device: Option<String> = metadata.parse("device_name")?;
        Ok(Self {
            setup: setups::under_header(parts, device.as_deref(), Some(context), defaults)?,
            unit,
            warning: None,
        })
    }

    fn trial(&self, result: T4Result) -> Result<Trial, FormatError> {
        let config = result.configuration.get();
        parse::<Members>("configuration", config)?;
        let times = result.times;
        let runs = times.runtimes.into_iter().flatten();
        let runs = runs.map(|run| self.unit.seconds(run.0)).collect();
        let outcome = match known_invalidity(&result.invalidity)? {
            CORRECT => trial::succeeded(self.time(&result.measurements)?, runs),
            word => trial::failed(word, runs),
        };
        let phases = [times.compilation, times.validation, times.benchmark];
        let phase_times = phases.map(|phase| phase.map(|time| time.0));
        Ok(Trial {
            config: python_json::one_line(config).into(),
            trial_time: millis::trial_time(phase_times, |sum| self.unit.seconds(sum)),
            timestamp: result.timestamp.as_deref().and_then(timestamp::parse),
            ..outcome
        })
    }

    /// The seconds of the measurement `time`, which may have a unit of its own.
    fn time(&self, measurements: &[T4Measurement]) -> Result<Option<f64>, FormatError> {
        let Some(time) = measurements.iter().find(|measured| measured.name == "time") else {
            return Ok(None);
        };
        let own_unit = time.unit.as_deref().and_then(TimeUnit::parse);
        let value: Number = parse("time", time.value.get())?;
        Ok(Some(own_unit.unwrap_or(self.unit).seconds(value.0)))
    }
}

impl Reader for T4Reader {
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError> {
        let text = python_json::one_line(text);
        let mut trial = lenient_json::retrying(&text, |json| {
            let result: T4Result = parse("result", json)?;
            if self.warning.is_none() {
                self.warning = trial::objective_warning(result.objectives);
            }
            self.trial(result)
        })?;
        trial.original = text.into();
        Ok(Measurement::new(self.setup.clone(), trial)?.into())
    }

    fn warning(&self) -> Option<String> {
        self.warning.clone()
    }
}

fn file_unit(metadata: &Members) -> Result<TimeUnit, FormatError> {
    let stated: Option<String> = metadata.parse("timeunit")?;
    let name = match stated.as_deref() {
        None | Some("") => MILLISECONDS,
        Some(name) => name,
    };
    let unit = TimeUnit::parse(name);
    unit.ok_or_else(|| format!("the time unit {} is not known", excerpt(name)).into())
}

/// Refuses any other word, so that a misspelt "correct" is never stored as a failure.
fn known_invalidity(text: &str) -> Result<&'static str, FormatError> {
    let word = text.trim().to_ascii_lowercase();
    let known = INVALIDITIES.into_iter().find(|known| *known == word);
    known.ok_or_else(|| {
        let words = INVALIDITIES.join(", ");
        format!("the invalidity {} is not one of {words}", excerpt(&word)).into()
    })
}
