//! Writes Kernel Tuner's cache file, so that the tool can load it and add to it.
//!
//! Entries are held until the end, since the header lists the values that they use, and a config
//! may occur only once.

use std::collections::HashMap;

use indexmap::IndexSet;
use itertools::Itertools;
use serde_json::{Value, value::RawValue};

use super::{
    cache_read::{FORMAT, SIZE_MEMBER},
    scores::Scores,
    trial::{self, ERROR_MEMBER, FailureWords, TIME},
};
use crate::{
    model::{ContextId, Record, Status},
    text::{
        FormatError,
        lenient_json::{self, Members, or_null, parse, quoted},
        millis, python_json, timestamp,
    },
    tuners::{
        one_file::{self, BestEntries},
        writer::{Output, Summary, WriteOptions, Writer, no_time, original_in},
    },
};

pub struct CacheWriter {
    is_reserved_member: fn(&str) -> bool,
    first: Option<Record>,
    /// The header of the cache that the first record came from, as strict JSON. It may be `{}`.
    own_header: String,
    parameters: Vec<Parameter>,
    entries: BestEntries,
}

struct Parameter {
    name: String,
    /// Each value that the header listed or an entry has, as JSON.
    values: IndexSet<String>,
}

impl Parameter {
    fn add(&mut self, value: &str) {
        self.values.insert(python_json::spaced(value));
    }
}

impl CacheWriter {
    pub fn new(options: &WriteOptions) -> Self {
        Self {
            is_reserved_member: options.is_reserved_member,
            first: None,
            own_header: "{}".into(),
            parameters: Vec::new(),
            entries: BestEntries::default(),
        }
    }

    /// Takes the parameters and the header from the first record.
    fn start(
        &mut self,
        record: &Record,
        config: &Members,
        context: Option<&str>,
    ) -> Result<(), FormatError> {
        if let Some(header) = context
            && original_in(FORMAT, record).is_some()
        {
            self.own_header = lenient_json::mend(header).into_owned();
        }
        let header: Members = parse("header", &self.own_header)?;
        let listed: HashMap<String, Vec<&RawValue>> =
            header.parse("tune_params").unwrap_or_default();
        for (name, _) in config.texts() {
            let mut parameter = Parameter {
                name: name.into(),
                values: IndexSet::new(),
            };
            for value in listed.get(name).into_iter().flatten() {
                parameter.add(value.get());
            }
            self.parameters.push(parameter);
        }
        self.first = Some(record.clone());
        Ok(())
    }

    fn parameter_names(&self) -> impl Iterator<Item = &str> {
        self.parameters
            .iter()
            .map(|parameter| parameter.name.as_str())
    }

    /// A config's values in the order of the parameters. It must have those and no others.
    fn values_of<'a>(&self, config: &Members<'a>) -> Result<Vec<&'a str>, FormatError> {
        let by_name: HashMap<&str, &str> = config.texts().collect();
        let values = self
            .parameter_names()
            .map(|name| by_name.get(name).copied());
        if let Some(values) = values.collect::<Option<Vec<_>>>()
            && values.len() == config.texts().count()
        {
            return Ok(values);
        }
        let first = python_json::list(self.parameter_names());
        let other = python_json::list(config.texts().map(|(name, _)| name));
        Err(one_file::two_values(
            "set of parameters",
            "--source",
            &first,
            &other,
        ))
    }

    /// The members that every cache has. `own` is the first record's header, or is empty.
    fn derived_header(
        &self,
        first: &Record,
        own: &Members,
    ) -> Result<Vec<(&str, String)>, FormatError> {
        let (kernel, size): (String, Option<&RawValue>) = match own.parse("kernel_name")? {
            // The key may be the caller's, who cannot change what the tool checks.
            Some(kernel) => (kernel, own.get(SIZE_MEMBER)),
            None => {
                let what = "key, which must be [kernel name, problem size]";
                parse(what, first.setup.workload.key.json())?
            }
        };
        let device = one_file::device_name(first.device.as_ref());
        let names = self.parameter_names().map(quoted);
        let values = self.parameters.iter().map(|parameter| {
            (
                parameter.name.as_str(),
                python_json::list(&parameter.values),
            )
        });
        Ok(vec![
            ("device_name", quoted(device)),
            ("kernel_name", quoted(&kernel)),
            (SIZE_MEMBER, python_json::spaced(or_null(size))),
            ("tune_params_keys", python_json::list(names)),
            ("tune_params", python_json::object(values)),
            ("objective", objective(first)?),
        ])
    }

    /// Writes the header's members. The first record's own header wins over what is derived,
    /// because the tool refuses a cache whose device is not spelt as it spells it.
    fn write_header(&self, first: &Record, out: &mut Output) -> Result<(), FormatError> {
        let own: Members = parse("header", &self.own_header)?;
        let mut derived = self.derived_header(first, &own)?;
        let mut others = Vec::new();
        for (name, value) in own.texts() {
            if name.starts_with("tune_params") || (self.is_reserved_member)(name) {
                continue;
            }
            match derived
                .iter_mut()
                .find(|(derived_name, _)| *derived_name == name)
            {
                Some((_, derived_value)) => *derived_value = value.into(),
                None => others.push((name, value.into())),
            }
        }
        // The tool takes a cache with no size for any size, but one whose size is null for none.
        derived.retain(|(name, value)| (*name, value.as_str()) != (SIZE_MEMBER, "null"));
        for (name, value) in derived.into_iter().chain(others) {
            out.line(&format!("{}: {value},", quoted(name)));
        }
        Ok(())
    }
}

impl Writer for CacheWriter {
    fn held_bytes(&self) -> usize {
        self.entries.memory.bytes
    }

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
            Some(first) => {
                one_file::check_same_workload_and_device(first, record)?;
                // The header may name a code, which would then vouch for another code's times.
                one_file::check_same("code", "--code", &first.setup.code, &record.setup.code)?;
                if self.own_header.contains("\"tunedb_toolchain\"") {
                    let (ours, theirs) = (&first.setup.toolchain, &record.setup.toolchain);
                    one_file::check_same("toolchain", "--toolchain", ours, theirs)?;
                }
            }
            None => self.start(record, &config, context)?,
        }
        let values = self.values_of(&config)?;
        for (parameter, value) in self.parameters.iter_mut().zip(&values) {
            parameter.add(value);
        }

        let key = values.into_iter().map(python_str).join(",");
        // An entry's own key lists its values in its own file's order of parameters.
        let has_same_order = self
            .parameter_names()
            .eq(config.texts().map(|(name, _)| name));
        let entry = match original_in(FORMAT, record) {
            Some(original) if has_same_order => original.into(),
            _ => format!("{}: {}", quoted(&key), entry_object(&config, record)?),
        };
        self.entries.add(key, record, entry)
    }

    fn finish(
        mut self: Box<Self>,
        out: &mut Output,
        summary: &mut Summary,
    ) -> Result<(), FormatError> {
        let first = one_file::required(self.first.take())?;
        out.line("{");
        self.write_header(&first, out)?;
        out.line("\"cache\": {");
        self.entries.write(",\n", "config", out, summary)?;
        // To add to a cache, the tool cuts off exactly these three characters.
        out.text("}\n}");
        Ok(())
    }
}

/// A JSON value as Python's `str` gives it, which is how it stands in an entry's key.
fn python_str(value: &str) -> String {
    match serde_json::from_str(value) {
        Ok(Value::String(text)) => text,
        Ok(Value::Bool(true)) => "True".into(),
        Ok(Value::Bool(false)) => "False".into(),
        Ok(Value::Null) => "None".into(),
        _ => python_json::spaced(value),
    }
}

/// The objective as JSON, for a cache whose first record is this one.
fn objective(first: &Record) -> Result<String, FormatError> {
    if !trial::is_unranked(&first.trial) {
        return Ok(quoted(TIME));
    }
    let objectives = Scores::of(first, None)?.objectives;
    Ok(python_json::list(
        objectives.iter().map(|name| quoted(name)),
    ))
}

fn entry_object(config: &Members, record: &Record) -> Result<String, FormatError> {
    let trial = &record.trial;
    let scores;
    let knobs = config.texts().map(|(name, value)| (name, value.to_owned()));
    let mut members: Vec<_> = knobs.collect();
    match trial.mean_cost() {
        Some(seconds) => {
            members.push(("time", millis::of_seconds(seconds)));
            members.push(("times", millis::costs(trial)));
        }
        None if trial::is_unranked(trial) => {
            scores = Scores::of(record, None)?.values;
            let others = scores
                .iter()
                .filter(|score| config.get(&score.name).is_none());
            members.extend(others.map(|score| (score.name.as_str(), score.json.clone())));
        }
        None if trial.status() == Status::Untimed => return Err(no_time()),
        None => {
            // Older versions look for the word in place of the time, and newer ones in its own.
            let word = quoted(FailureWords::of(trial).cache);
            members.push(("time", word.clone()));
            members.push((ERROR_MEMBER, word));
        }
    }
    if let Some(seconds) = trial.trial_time {
        members.push(("benchmark_time", millis::of_seconds(seconds)));
    }
    if let Some(seconds) = trial.timestamp {
        members.push(("timestamp", timestamp::to_json(seconds)?));
    }
    Ok(python_json::object(members))
}
