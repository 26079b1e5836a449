//! Kernel Tuner's cache file. A record's text is one `"key": {...}` of it, and its context is the rest of the file.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde_json::{Value, value::RawValue};

use crate::{
    model::{
        Context, ContextId, Measurement, Record, Setup, Status, Trial, Verdict, excerpt, json,
    },
    text::{
        FormatError,
        lenient_json::{self, Members, Number, parse, quoted},
        millis, python_json, timestamp,
    },
    tuners::{
        Format, document,
        export::{Output, Summary, Writer},
        line::Records,
        one_file::{self, Winners},
        setups::{self, ReadDefaults},
    },
};

/// The members of the header that an entry cannot be read without.
pub const HEADER_NAMES: [&str; 4] = [
    "device_name",
    "kernel_name",
    "problem_size",
    "tune_params_keys",
];
/// Each word for a failure, and T4's for the same. The last stands for any other.
pub const FAILURES: [(&str, &str); 4] = [
    ("InvalidConfig", "constraints"),
    ("CompilationFailedConfig", "compile"),
    ("RuntimeFailedConfig", "runtime"),
    ("ErrorConfig", "runtime"),
];

/// Both formats' words for why a trial failed.
pub fn failure_words(trial: &Trial) -> (&'static str, &'static str) {
    let found = FAILURES
        .into_iter()
        .find(|(cache, t4)| [*cache, *t4].contains(&trial.error_text.as_str()));
    found.unwrap_or(FAILURES[FAILURES.len() - 1])
}

/// A warning, if the tuner was after something else than time. `objective` is a name or a list of them.
pub fn other_objective(objective: Option<&RawValue>) -> Option<String> {
    let objective = json::compact(objective?.get());
    (![r#""time""#, r#"["time"]"#, "[]", "null"].contains(&objective.as_str()))
        .then(|| format!("the objective {objective} is kept with each record, but is not ranked: records rank by time"))
}

/// How a trial ranks that did not fail.
pub fn verdict(seconds: Option<f64>, costs: &[f64]) -> Verdict {
    seconds.map_or(
        if costs.is_empty() {
            Verdict::Untimed
        } else {
            Verdict::Mean
        },
        Verdict::RankBy,
    )
}

pub struct Cache {
    setup: Arc<Setup>,
    parameters: Vec<String>,
    warning: Option<String>,
}

impl Cache {
    pub fn new(context: &Context, given: &ReadDefaults) -> Result<Self, FormatError> {
        lenient_json::retrying(setups::text_of(context)?, |json| {
            let header: Members = parse("header", json)?;
            let (kernel, size): (String, &RawValue) =
                (header.parse("kernel_name")?, header.parse("problem_size")?);
            let parts = setups::parts(
                Format::KernelTuner,
                &python_json::list([quoted(&kernel), python_json::spaced(size.get())]),
            )?;
            let device: Option<String> = header.parse("device_name")?;
            Ok(Self {
                setup: setups::under_header(parts, device.as_deref(), Some(context), given)?,
                parameters: header.parse("tune_params_keys")?,
                warning: other_objective(header.get("objective")),
            })
        })
    }

    fn trial(&self, entry: &Members) -> Result<Trial, FormatError> {
        let values: HashMap<&str, &str> = entry.texts().collect();
        let parameter = |name| {
            values
                .get(name)
                .map(|value| (name, *value))
                .ok_or_else(|| format!("the parameter {} is missing", excerpt(name)))
        };
        let config: Vec<_> = self
            .parameters
            .iter()
            .map(|name| parameter(name.as_str()))
            .collect::<Result<_, _>>()?;
        let number = |name| entry.get(name).and_then(Number::of);
        let is_failure = |value: &&str| {
            FAILURES
                .iter()
                .any(|(word, _)| value.trim_matches('"') == *word)
        };
        let marked = values
            .get("__error__")
            .copied()
            .filter(|value| *value != "null");
        let failure = entry
            .texts()
            .map(|member| member.1)
            .find(is_failure)
            .or(marked);

        let (time, costs) = match failure {
            Some(_) => (None, entry.parse("times").unwrap_or_default()),
            None => (
                entry.parse::<Option<Number>>("time")?,
                entry.parse::<Option<Vec<Number>>>("times")?,
            ),
        };
        let time = time.map(|time| millis::to_seconds(time.0));
        let mut costs: Vec<f64> = costs
            .into_iter()
            .flatten()
            .map(|cost| millis::to_seconds(cost.0))
            .collect();
        if costs.is_empty() {
            costs.extend(time);
        }
        Ok(Trial {
            config: python_json::object(config),
            verdict: if failure.is_some() {
                Verdict::Failed
            } else {
                verdict(time, &costs)
            },
            costs,
            error_text: failure.unwrap_or_default().trim_matches('"').into(),
            trial_time: millis::trial_time(
                ["compile_time", "verification_time", "benchmark_time"].map(number),
                millis::to_seconds,
            ),
            timestamp: entry.parse("timestamp").ok().and_then(timestamp::parse),
            ..Trial::default()
        })
    }
}

impl Records for Cache {
    fn read(&mut self, text: &str) -> Result<Measurement, FormatError> {
        let trial = lenient_json::named_object(text, |_, entry| self.trial(entry))?;
        Ok(Measurement::new(
            self.setup.clone(),
            Trial {
                original: python_json::one_line(text).into(),
                ..trial
            },
        )?)
    }

    fn warning(&self) -> Option<String> {
        self.warning.clone()
    }
}

/// Holds the entries until the end, since the header lists the values that they use, and a config occurs once.
#[derive(Default)]
pub struct CacheWriter {
    first: Option<Record>,
    /// The first record's, if it came from a cache.
    header: Option<String>,
    /// Each parameter's name and values, as JSON.
    space: Vec<(String, Vec<String>)>,
    seen: HashSet<(usize, String)>,
    entries: Winners,
}

impl CacheWriter {
    fn start(
        &mut self,
        record: &Record,
        config: &Members,
        context: Option<&str>,
    ) -> Result<(), FormatError> {
        self.space = config
            .texts()
            .map(|(name, _)| (name.to_owned(), Vec::new()))
            .collect();
        self.header = context
            .filter(|_| Format::KernelTuner.wrote(record))
            .map(str::to_owned);
        let header = lenient_json::mend(self.header.as_deref().unwrap_or("{}")).into_owned();
        let listed: HashMap<String, Vec<&RawValue>> = parse::<Members>("header", &header)?
            .parse("tune_params")
            .unwrap_or_default();
        for place in 0..self.space.len() {
            for value in listed.get(&self.space[place].0).into_iter().flatten() {
                self.add_value(place, value.get());
            }
        }
        self.first = Some(record.clone());
        Ok(())
    }

    fn add_value(&mut self, place: usize, value: &str) {
        let value = python_json::spaced(value);
        if self.seen.insert((place, value.clone())) {
            self.space[place].1.push(value);
        }
    }

    fn header(&self, first: &Record) -> Result<String, FormatError> {
        let (kernel, size): (String, &RawValue) = parse(
            "key, which must be [kernel name, problem size]",
            first.setup.workload.key.json(),
        )?;
        let mut members = vec![
            (
                "device_name",
                quoted(one_file::device_name(first.device.as_ref())),
            ),
            ("kernel_name", quoted(&kernel)),
            ("problem_size", python_json::spaced(size.get())),
            (
                "tune_params_keys",
                python_json::list(self.space.iter().map(|(name, _)| quoted(name))),
            ),
            (
                "tune_params",
                python_json::object(
                    self.space
                        .iter()
                        .map(|(name, values)| (&**name, python_json::list(values))),
                ),
            ),
            ("objective", quoted("time")),
        ];
        // The tool refuses a cache whose device is not spelt as it spells it, so the file's own name beats a label.
        let own = lenient_json::mend(self.header.as_deref().unwrap_or("{}"));
        let own: Members = parse("header", &own)?;
        for (name, value) in own
            .texts()
            .filter(|(name, _)| !name.starts_with("tune_params") && !document::holds_entries(name))
        {
            match members.iter_mut().take(6).find(|member| member.0 == name) {
                Some(member) => member.1 = value.into(),
                None => members.push((name, value.into())),
            }
        }
        Ok(members
            .iter()
            .map(|(name, value)| format!("{}: {value},\n", quoted(name)))
            .collect())
    }
}

/// A value as Python's `str` gives it, which is how it stands in an entry's key.
fn key_part(value: &str) -> String {
    match serde_json::from_str(value) {
        Ok(Value::String(text)) => text,
        Ok(Value::Bool(true)) => "True".into(),
        Ok(Value::Bool(false)) => "False".into(),
        Ok(Value::Null) => "None".into(),
        _ => python_json::spaced(value),
    }
}

fn entry_body(config: &Members, trial: &Trial) -> Result<String, FormatError> {
    let mut members: Vec<(&str, String)> = config
        .texts()
        .map(|(name, value)| (name, value.to_owned()))
        .collect();
    match trial.mean_cost() {
        Some(seconds) => members.extend([
            ("time", millis::of_seconds(seconds)),
            ("times", millis::costs(trial)),
        ]),
        None if trial.status() == Status::Untimed => {
            return Err("it has no time, which this format needs".into());
        }
        // Older versions look for the word in place of the time, and newer ones under a name of its own.
        None => {
            members.extend(["time", "__error__"].map(|name| (name, quoted(failure_words(trial).0))))
        }
    }
    members.extend(
        trial
            .trial_time
            .map(|seconds| ("benchmark_time", millis::of_seconds(seconds))),
    );
    members.extend(
        trial
            .timestamp
            .map(timestamp::to_json)
            .transpose()?
            .map(|text| ("timestamp", text)),
    );
    Ok(python_json::object(members))
}

impl Writer for CacheWriter {
    fn needs_context(&self, _: ContextId) -> bool {
        self.first.is_none()
    }

    fn push(
        &mut self,
        record: &Record,
        context: Option<&str>,
        _: &mut Output,
    ) -> Result<(), FormatError> {
        let config: Members = parse("config", &record.trial.config)?;
        match &self.first {
            Some(first) => one_file::same_workload_and_device(first, record)?,
            None => self.start(record, &config, context)?,
        }
        let by_name: HashMap<&str, &str> = config.texts().collect();
        let values: Option<Vec<&str>> = self
            .space
            .iter()
            .map(|(name, _)| by_name.get(&**name).copied())
            .collect();
        let names = self.space.iter().map(|(name, _)| &**name);
        let Some(values) = values.filter(|_| config.0.len() == self.space.len()) else {
            let [first, other] = [
                python_json::list(names),
                python_json::list(config.texts().map(|member| member.0)),
            ];
            return one_file::same("set of parameters", "--source", &first, &other);
        };
        let key = values
            .iter()
            .copied()
            .map(key_part)
            .collect::<Vec<_>>()
            .join(",");
        let entry = match Format::KernelTuner.wrote(record) {
            true if names.eq(config.texts().map(|member| member.0)) => {
                record.trial.original.clone()
            }
            _ => format!("{}: {}", quoted(&key), entry_body(&config, &record.trial)?),
        };
        values
            .iter()
            .enumerate()
            .for_each(|(place, value)| self.add_value(place, value));
        self.entries.offer(key, record, entry)
    }

    fn finish(
        mut self: Box<Self>,
        out: &mut Output,
        summary: &mut Summary,
    ) -> Result<(), FormatError> {
        let first = one_file::required(self.first.take())?;
        out.text(&format!("{{\n{}\"cache\": {{\n", self.header(&first)?));
        out.text(&self.entries.joined(",\n", "config", summary));
        // To add to a cache, the tool cuts off exactly these three characters.
        out.text("}\n}");
        Ok(())
    }
}
