//! The T4 results format, which holds Kernel Tuner's records and names neither workload nor device.
//!
//! A record's context is the file's metadata with the workload added. Exports carry the same additions.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    model::{Context, Measurement, Record, Setup, SetupParts, Status, Trial, Verdict, excerpt},
    text::{
        FormatError,
        lenient_json::{self, Members, Number, parse, quoted},
        millis, python_json, timestamp,
    },
    tuners::{
        Format, Hints,
        export::{Output, Summary, Writer},
        kernel_tuner::cache as kernel_tuner,
        line::Records,
        one_file,
        setups::{self, ReadDefaults},
    },
};

/// How many of each unit make a second. Published files misspell the usual one.
const UNITS: [(&[&str], f64); 4] = [
    (&["milliseconds", "miliseconds", "ms"], 1e3),
    (&["seconds", "s"], 1.0),
    (&["microseconds", "us"], 1e6),
    (&["nanoseconds", "ns"], 1e9),
];
const INVALIDITIES: [&str; 6] = [
    "correct",
    "compile",
    "runtime",
    "timeout",
    "correctness",
    "constraints",
];
const MILLISECONDS: &str = UNITS[0].0[0];

fn unit(name: &str) -> Option<(&'static str, f64)> {
    let name = name.to_ascii_lowercase();
    UNITS
        .into_iter()
        .find(|(names, _)| names.contains(&name.as_str()))
        .map(|(names, size)| (names[0], size))
}

pub fn context(header: &Members, hints: &Hints) -> Result<String, FormatError> {
    let metadata = header
        .parse::<Option<Members>>("metadata")?
        .unwrap_or_default();
    let Some(key) = metadata
        .get("workload")
        .map(RawValue::get)
        .or(hints.key.as_ref().map(|key| key.json()))
    else {
        let device = if hints.has_label {
            ""
        } else {
            ", and the hardware with --device"
        };
        return Err(format!(
            "a T4 file names no workload; give one with --workload '[\"kernel\", problem_size]'{device}"
        )
        .into());
    };
    let kept = metadata.texts().filter(|(name, _)| *name != "workload");
    Ok(python_json::object(kept.chain([("workload", key)])))
}

pub struct Results {
    setup: Arc<Setup>,
    per_second: f64,
    warning: Option<String>,
}

#[derive(Deserialize)]
struct Outcome<'a> {
    #[serde(borrow)]
    configuration: &'a RawValue,
    #[serde(default)]
    times: Times,
    invalidity: String,
    timestamp: Option<String>,
    #[serde(default, borrow)]
    measurements: Vec<Measured<'a>>,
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
struct Measured<'a> {
    name: String,
    #[serde(borrow)]
    value: &'a RawValue,
    unit: Option<String>,
}

impl Results {
    pub fn new(context: &Context, given: &ReadDefaults) -> Result<Self, FormatError> {
        let metadata: Members = parse("metadata", setups::text_of(context)?)?;
        let stated = metadata
            .parse::<Option<String>>("timeunit")?
            .filter(|name| !name.is_empty());
        let stated = stated.as_deref().unwrap_or(MILLISECONDS);
        let (name, per_second) = unit(stated)
            .ok_or_else(|| format!("the time unit {} is not known", excerpt(stated)))?;
        let key = metadata
            .get("workload")
            .ok_or("the metadata name no \"workload\"")?;
        // The unit tells an export whether the record's text fits a file in milliseconds.
        let parts = SetupParts {
            format_version: name.into(),
            ..setups::parts(Format::T4, key.get())?
        };
        let device: Option<String> = metadata.parse("device_name")?;
        Ok(Self {
            setup: setups::under_header(parts, device.as_deref(), Some(context), given)?,
            per_second,
            warning: None,
        })
    }

    fn trial(&self, outcome: Outcome) -> Result<Trial, FormatError> {
        parse::<Members>("configuration", outcome.configuration.get())?;
        let invalidity = outcome.invalidity.trim().to_ascii_lowercase();
        if !INVALIDITIES.contains(&invalidity.as_str()) {
            return Err(format!(
                "the invalidity {} is not one of {}",
                excerpt(&invalidity),
                INVALIDITIES.join(", ")
            )
            .into());
        }
        let (failed, times) = (invalidity != "correct", outcome.times);
        let time = match outcome
            .measurements
            .iter()
            .find(|measured| measured.name == "time" && !failed)
        {
            Some(time) => {
                let per_second = time
                    .unit
                    .as_deref()
                    .and_then(unit)
                    .map_or(self.per_second, |unit| unit.1);
                Some(parse::<Number>("time", time.value.get())?.0 / per_second)
            }
            None => None,
        };
        let mut costs: Vec<f64> = times
            .runtimes
            .into_iter()
            .flatten()
            .map(|cost| cost.0 / self.per_second)
            .collect();
        if costs.is_empty() {
            costs.extend(time);
        }
        let overheads =
            [times.compilation, times.validation, times.benchmark].map(|time| Some(time?.0));
        Ok(Trial {
            config: python_json::one_line(outcome.configuration.get()).into(),
            verdict: if failed {
                Verdict::Failed
            } else {
                kernel_tuner::verdict(time, &costs)
            },
            costs,
            error_text: if failed { invalidity } else { String::new() },
            trial_time: millis::trial_time(overheads, |sum| sum / self.per_second),
            timestamp: outcome.timestamp.as_deref().and_then(timestamp::parse),
            ..Trial::default()
        })
    }
}

impl Records for Results {
    fn read(&mut self, text: &str) -> Result<Measurement, FormatError> {
        let text = python_json::one_line(text);
        let trial = lenient_json::retrying(&text, |json| {
            let outcome: Outcome = parse("result", json)?;
            self.warning = self
                .warning
                .take()
                .or_else(|| kernel_tuner::other_objective(outcome.objectives));
            self.trial(outcome)
        })?;
        Ok(Measurement::new(
            self.setup.clone(),
            Trial {
                original: text.into(),
                ..trial
            },
        )?)
    }

    fn warning(&self) -> Option<String> {
        self.warning.clone()
    }
}

#[derive(Default)]
pub struct ResultsWriter {
    first: Option<Record>,
}

fn result(trial: &Trial) -> Result<String, FormatError> {
    parse::<Members>("config", &trial.config)?;
    let (word, invalidity) = kernel_tuner::failure_words(trial);
    let failed = trial.status() == Status::Failed;
    let time = trial
        .mean_cost()
        .map(millis::of_seconds)
        .or_else(|| failed.then(|| quoted(word)));
    let measurement = time.map(|time| {
        python_json::object([
            ("name", quoted("time")),
            ("value", time),
            ("unit", quoted("ms")),
        ])
    });
    let runtimes = trial
        .mean_cost()
        .map(|_| ("runtimes", millis::costs(trial)));
    let times = trial
        .trial_time
        .map(|seconds| ("benchmark", millis::of_seconds(seconds)))
        .into_iter()
        .chain(runtimes);
    let timestamp = trial
        .timestamp
        .map(timestamp::to_json)
        .transpose()?
        .map(|text| ("timestamp", text));
    Ok(python_json::object(timestamp.into_iter().chain([
        ("configuration", trial.config.clone()),
        ("times", python_json::object(times)),
        (
            "invalidity",
            quoted(if failed { invalidity } else { "correct" }),
        ),
        ("correctness", u8::from(!failed).to_string()),
        ("measurements", python_json::list(measurement)),
        ("objectives", python_json::list([quoted("time")])),
    ])))
}

impl Writer for ResultsWriter {
    fn push(
        &mut self,
        record: &Record,
        _: Option<&str>,
        out: &mut Output,
    ) -> Result<(), FormatError> {
        let setup = &record.setup;
        if let Some(first) = &self.first {
            one_file::same_workload_and_device(first, record)?;
            out.text(",\n");
        } else {
            let device = setup
                .file_device
                .as_ref()
                .map(|device| ("device_name", quoted(device.name())));
            let known = [
                ("timeunit", quoted(MILLISECONDS)),
                ("workload", setup.workload.key.json().into()),
            ];
            let metadata = python_json::object(known.into_iter().chain(device));
            out.line(&format!(
                r#"{{"schema_version": "1.0.0", "metadata": {metadata}, "results": ["#
            ));
            self.first = Some(record.clone());
        }
        match Format::T4.wrote(record) && setup.format_version == MILLISECONDS {
            true => out.text(&record.trial.original),
            false => out.text(&result(&record.trial)?),
        }
        Ok(())
    }

    fn finish(self: Box<Self>, out: &mut Output, _: &mut Summary) -> Result<(), FormatError> {
        one_file::required(self.first)?;
        out.line("\n]}");
        Ok(())
    }
}
