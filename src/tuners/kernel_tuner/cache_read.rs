//! Reads the entries of Kernel Tuner's cache file, whose times are in milliseconds.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;
use serde_json::{Value, value::RawValue};

use super::{
    objectives::{self, Score},
    trial::{self, ERROR_MEMBER, TIME, TUNER, WORKLOAD_MEMBER},
};
use crate::{
    model::{Context, Measurement, Setup, Trial, excerpt},
    text::{
        FormatError,
        lenient_json::{self, Members, Number, or_null, parse, quoted},
        millis, python_json, timestamp,
    },
    tuners::{
        format::Hints,
        header::Header,
        reader::{Parsed, ReadDefaults, Reader},
        setups,
    },
};

pub const FORMAT: &str = TUNER;
pub const SIZE_MEMBER: &str = "problem_size";
/// The members that Kernel Tuner itself adds to an entry.
const OWN_MEMBERS: [&str; 9] = [
    TIME,
    "times",
    "timestamp",
    "compile_time",
    "verification_time",
    "benchmark_time",
    "strategy_time",
    "framework_time",
    ERROR_MEMBER,
];
/// What a cache has in place of a size that the tuning script computes.
const COMPUTED_SIZE: &str = r#""callable""#;

/// The text of the context: the header, with the caller's workload if it states no problem size.
pub fn context(header: &Header, hints: &Hints) -> Result<String, FormatError> {
    let own = python_json::spaced(&header.json());
    let Some(key) = &hints.key else {
        return Ok(own);
    };
    header.read(|members| {
        if states_size(members) || members.get(WORKLOAD_MEMBER).is_some() {
            return Ok(own.clone());
        }
        let with_key = members.texts().chain([(WORKLOAD_MEMBER, key.json())]);
        Ok(python_json::spaced(&python_json::object(with_key)))
    })
}

fn states_size(header: &Members) -> bool {
    !matches!(or_null(header.get(SIZE_MEMBER)), "null" | COMPUTED_SIZE)
}

/// The key of a cache's workload, and a warning if that key may mix it with other caches.
fn workload_key(header: &Members) -> Result<(String, Option<String>), FormatError> {
    let kernel: String = header.parse("kernel_name")?;
    let size = python_json::spaced(or_null(header.get(SIZE_MEMBER)));
    let kernel_json = quoted(&kernel);
    let own_key = python_json::list([&kernel_json, &size]);
    if states_size(header) {
        return Ok((own_key, None));
    }
    let Some(given_key) = header.get(WORKLOAD_MEMBER).map(RawValue::get) else {
        let warning = format!(
            "the cache states no problem size, so its records compete under {own_key} with those \
             of any size; name the size with --workload '[{kernel_json}, problem_size]'"
        );
        return Ok((own_key, Some(warning)));
    };
    let given: Value = parse(WORKLOAD_MEMBER, given_key)?;
    let warning = (given[0] != kernel).then(|| {
        format!("the cache is of the kernel {kernel_json}, but is stored under {given_key}")
    });
    Ok((given_key.into(), warning))
}

/// The code that the Python adapter notes in a cache's header, or nothing.
pub fn implied_code(context: &Context) -> String {
    let header = context.text.as_deref().unwrap_or_default();
    let code = lenient_json::retrying(header, |json| {
        let members: Members = parse("header", json)?;
        members.parse::<Option<String>>("tunedb_code")
    });
    code.ok().flatten().unwrap_or_default()
}

pub struct CacheReader {
    setup: Arc<Setup>,
    /// The members of an entry that make up its config.
    parameters: Vec<String>,
    objectives: Vec<String>,
    key_warning: Option<String>,
}

impl CacheReader {
    pub fn new(context: &Context, defaults: &ReadDefaults) -> Result<Self, FormatError> {
        lenient_json::retrying(setups::text_of(context)?, |json| {
            let header: Members = parse("header", json)?;
            let (key, key_warning) = workload_key(&header)?;
            let mut parts = setups::parts(FORMAT, setups::workload(TUNER, &key)?);
            parts.file_code = implied_code(context);
            // The Python adapter notes this too, so that importing its run's cache adds nothing.
            let toolchain: Option<String> = header.parse("tunedb_toolchain")?;
            parts.toolchain = toolchain.unwrap_or_default();
            let device: Option<String> = header.parse("device_name")?;
            Ok(Self {
                setup: setups::under_header(parts, device.as_deref(), Some(context), defaults)?,
                parameters: header.parse("tune_params_keys")?,
                objectives: objectives::names(header.get("objective")),
                key_warning,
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

    fn outcome_of_run(&self, entry: &Members) -> Result<Trial, FormatError> {
        let runs = runs(entry)?;
        let time: Option<Number> = entry.parse(TIME)?;
        if time.is_some() || !runs.is_empty() {
            return Ok(trial::succeeded(time.map(seconds), runs));
        }
        let is_parameter = |name: &str| self.parameters.iter().any(|own| own == name);
        let scores = scores(entry, is_parameter);
        Ok(trial::unranked(&self.objectives, &scores))
    }

    fn trial(&self, entry: &Members) -> Result<Trial, FormatError> {
        let config = self.config(entry)?;
        let outcome = match failure_word(entry) {
            // A failure may have a word in place of its times.
            Some(word) => trial::failed(word, runs(entry).unwrap_or_default()),
            None => self.outcome_of_run(entry)?,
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
        let of_objectives = objectives::warning(TIME, &self.objectives);
        let warnings = self.key_warning.iter().chain(&of_objectives).join("; ");
        (!warnings.is_empty()).then_some(warnings)
    }
}

/// Why the trial failed, if it did. Older versions put the word in place of the objective's value.
fn failure_word<'a>(entry: &Members<'a>) -> Option<&'a str> {
    let known = entry
        .texts()
        .find_map(|(_, json)| trial::failure_word(json));
    let marked = entry
        .get(ERROR_MEMBER)
        .map(RawValue::get)
        .filter(|value| *value != "null");
    known.or(marked.map(|value| value.trim_matches('"')))
}

/// The user's metrics: all members but the parameters, the times and the overheads.
pub fn scores(entry: &Members, is_parameter: impl Fn(&str) -> bool) -> Vec<Score> {
    let is_score = |name: &str| !is_parameter(name) && !OWN_MEMBERS.contains(&name);
    let members = entry.texts().filter(|(name, _)| is_score(name));
    let score = |(name, json): (&str, &str)| Score {
        name: name.into(),
        json: json.into(),
        unit: String::new(),
    };
    members.map(score).collect()
}

fn runs(entry: &Members) -> Result<Vec<f64>, FormatError> {
    let times: Option<Vec<Number>> = entry.parse("times")?;
    Ok(times.into_iter().flatten().map(seconds).collect())
}

fn seconds(time: Number) -> f64 {
    millis::to_seconds(time.0)
}
