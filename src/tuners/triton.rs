//! Triton's `<hash>/<kernel>.autotune.json`. The workload's key is the kernel's name, then the file's own key.
//!
//! The hash cannot be rebuilt and says nothing about a trial, so it is kept in the context, for exports.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{
    Format, Hints,
    export::{Output, Summary, Writer},
    line::Records,
    one_file::{self, Winners},
    setups::{self, ReadDefaults},
};
use crate::{
    model::{Context, ContextId, Measurement, Record, Setup, Status, Trial, Verdict},
    text::{
        FormatError,
        lenient_json::{self, Members, Number, parse, quoted},
        millis, python_json,
    },
};

const SUFFIX: &str = ".autotune.json";
/// Unpadded base32 of a SHA-256.
const HASH_LENGTH: usize = 52;

#[derive(Serialize, Deserialize)]
struct Header {
    workload: Box<RawValue>,
    #[serde(default)]
    hash: String,
}

fn is_hash(name: &str) -> bool {
    name.len() == HASH_LENGTH && name.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

pub fn context(header: &Members, hints: &Hints) -> Result<String, FormatError> {
    let own_key: Vec<&RawValue> = header.parse("key")?;
    let mut path = hints.path_parts();
    let kernel = path
        .next()
        .and_then(|name| name.strip_suffix(SUFFIX))
        .map(quoted);
    let workload = match kernel
        .as_deref()
        .or(hints.key.as_ref().map(|key| key.json().trim()))
    {
        Some(kernel) if kernel.starts_with('"') => python_json::list(
            [kernel]
                .into_iter()
                .chain(own_key.iter().map(|part| part.get())),
        ),
        Some(whole_key) => whole_key.into(),
        None => {
            return Err(format!(
                "the file is not named KERNEL{SUFFIX}; name the kernel with --workload '\"KERNEL\"'"
            )
            .into());
        }
    };
    let hash = path
        .next()
        .filter(|folder| is_hash(folder))
        .unwrap_or_default()
        .into();
    Ok(serde_json::to_string(&Header {
        workload: RawValue::from_string(python_json::spaced(&workload))?,
        hash,
    })?)
}

pub struct Cache(Arc<Setup>);

impl Cache {
    pub fn new(context: &Context, given: &ReadDefaults) -> Result<Self, FormatError> {
        let header: Header = parse("context", setups::text_of(context)?)?;
        Ok(Self(setups::under_header(
            setups::parts(Format::Triton, header.workload.get())?,
            None,
            Some(context),
            given,
        )?))
    }
}

impl Records for Cache {
    fn read(&mut self, text: &str) -> Result<Measurement, FormatError> {
        let text = python_json::one_line(text);
        lenient_json::retrying(&text, |json| {
            let (config, timings): (&RawValue, &RawValue) = parse("entry", json)?;
            parse::<Members>("config", config.get())?;
            // A custom benchmark function may return one number.
            let timings = Number::of(timings).map_or_else(
                || parse("timings", timings.get()).map(Number::all),
                |one| Ok(vec![one]),
            )?;
            let costs: Vec<f64> = timings.into_iter().map(millis::to_seconds).collect();
            let verdict = costs
                .first()
                .map_or(Verdict::Failed, |median| Verdict::RankBy(*median));
            let trial = Trial {
                config: config.get().into(),
                costs,
                verdict,
                original: text.to_string(),
                ..Trial::default()
            };
            Ok(Measurement::new(self.0.clone(), trial)?)
        })
    }
}

#[derive(Default)]
pub struct CacheWriter {
    first: Option<Record>,
    hash: String,
    context: Option<ContextId>,
    entries: Winners,
}

fn entry(trial: &Trial) -> Result<String, FormatError> {
    parse::<Members>("config", &trial.config)?;
    let timings = match trial.mean_cost() {
        Some(seconds) => millis::of_seconds(seconds),
        None if trial.status() == Status::Untimed => {
            return Err("it has no time, which this format needs".into());
        }
        None => python_json::float(f64::INFINITY),
    };
    Ok(python_json::list([
        python_json::spaced(&trial.config),
        python_json::list([&timings; 3]),
    ]))
}

impl Writer for CacheWriter {
    fn needs_context(&self, id: ContextId) -> bool {
        self.context != Some(id)
    }

    fn push(
        &mut self,
        record: &Record,
        context: Option<&str>,
        _: &mut Output,
    ) -> Result<(), FormatError> {
        one_file::same_workload_and_device(
            self.first.get_or_insert_with(|| record.clone()),
            record,
        )?;
        self.context = record.setup.context.as_ref().map(|context| context.id);
        let header = context.and_then(|text| parse::<Header>("context", text).ok());
        if let Some(Header { hash, .. }) = header.filter(|header| is_hash(&header.hash)) {
            if !self.hash.is_empty() {
                one_file::same("cache hash", "--source", &self.hash, &hash)?;
            }
            self.hash = hash;
        }
        let entry = if Format::Triton.wrote(record) {
            record.trial.original.clone()
        } else {
            entry(&record.trial)?
        };
        self.entries
            .offer(record.config_id.0.to_string(), record, entry)
    }

    fn finish(self: Box<Self>, out: &mut Output, summary: &mut Summary) -> Result<(), FormatError> {
        let first = one_file::required(self.first)?;
        let workload = &first.setup.workload;
        let key: Vec<&RawValue> = parse(
            "key, which must be [kernel name, values...]",
            workload.key.json(),
        )?;
        let key = python_json::spaced(&python_json::list(
            key.iter().skip(1).map(|part| part.get()),
        ));
        let entries = self.entries.joined(", ", "config", summary);
        out.text(&format!(
            r#"{{"key": {key}, "configs_timings": [{entries}]}}"#
        ));
        let name = format!("{}{SUFFIX}", workload.name.replace(['/', '\\'], "_"));
        summary.file_name = if self.hash.is_empty() {
            name
        } else {
            format!("{}/{name}", self.hash)
        };
        Ok(())
    }
}
