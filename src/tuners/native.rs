//! Our own JSON Lines, which hold any record whole. A context has a line of its own, before the first record of it.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::{
    Entry, Format, LineReader,
    export::{Output, Summary, Writer},
    one_file::device_name,
    setups,
};
use crate::{
    model::{
        Context, ContextId, Device, Key, Measurement, Record, Setup, SetupParts, Source, Target,
        Trial, Verdict, Workload,
        limits::{CONTEXT_BYTES, HELD_BYTES},
    },
    text::{
        FormatError,
        lenient_json::{Number, or_null, parse},
        python_json,
    },
};

const VERSION: u64 = 1;
/// About what it takes to hold a context, beside its text.
const CONTEXT_OVERHEAD: usize = 128;

#[derive(Serialize)]
struct ContextLine<'a> {
    tunedb: u64,
    context_text: &'a str,
}

/// Whatever is empty is left out.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Line<'a> {
    tunedb: u64,
    tuner: Cow<'a, str>,
    #[serde(borrow, deserialize_with = "present")]
    key: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "str::is_empty")]
    variant: Cow<'a, str>,
    name: Cow<'a, str>,
    family: Cow<'a, str>,
    #[serde(borrow)]
    tensors: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "str::is_empty")]
    target: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    file_device: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    label: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    toolchain: Cow<'a, str>,
    #[serde(borrow, deserialize_with = "present")]
    config: Option<&'a RawValue>,
    costs: Vec<Float>,
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<Said>,
    error_no: i32,
    #[serde(skip_serializing_if = "str::is_empty")]
    error_text: Cow<'a, str>,
    trial_time: Option<Float>,
    timestamp: Option<Float>,
    source: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    worker: Cow<'a, str>,
    line: u64,
    #[serde(skip_serializing_if = "str::is_empty")]
    format: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    format_version: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    context: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    original: Cow<'a, str>,
    #[serde(borrow, skip_serializing)]
    context_text: Option<&'a RawValue>,
}

/// Takes `null` as a value, which it is for a key or a config.
fn present<'de, D: Deserializer<'de>>(parser: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(parser).map(Some)
}

/// A verdict other than the usual one.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Said {
    RankBy(Float),
    Untimed,
    Failed,
}

/// A number, or the string "NaN", "Infinity" or "-Infinity", so that every line is strict JSON.
#[derive(Clone, Copy)]
struct Float(f64);

impl Serialize for Float {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if self.0.is_finite() {
            out.serialize_f64(self.0)
        } else {
            out.serialize_str(&python_json::float(self.0))
        }
    }
}

impl<'de> Deserialize<'de> for Float {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        let raw = <&RawValue>::deserialize(parser)?;
        let number = Number::of(raw).or_else(|| raw.get().trim_matches('"').parse().ok());
        number
            .map(Self)
            .ok_or_else(|| serde::de::Error::custom("a time is not a number"))
    }
}

/// The contexts that a file has had so far.
#[derive(Default)]
pub struct Contexts {
    by_id: HashMap<ContextId, Context>,
    bytes: usize,
}

impl Contexts {
    pub fn of(context: Option<&Context>) -> Self {
        Self {
            by_id: context
                .map(|context| (context.id, context.clone()))
                .into_iter()
                .collect(),
            bytes: 0,
        }
    }

    fn add(&mut self, text: &str) -> Result<(), FormatError> {
        let context = Context::new(text)?;
        // The writer repeats a context whenever it would have been forgotten here.
        if overflows(&mut self.bytes, text) {
            self.by_id.clear();
        }
        self.by_id.insert(context.id, context);
        Ok(())
    }
}

/// Counts one more context, and says whether those before it must be forgotten to make room.
fn overflows(bytes: &mut usize, text: &str) -> bool {
    let size = CONTEXT_OVERHEAD + text.len();
    let is_full = *bytes + size > HELD_BYTES;
    *bytes = if is_full { size } else { *bytes + size };
    is_full
}

pub fn read(
    version: u64,
    text: &str,
    contexts: &mut Contexts,
) -> Result<Option<Entry>, FormatError> {
    if version != VERSION {
        return Err(format!(
            "the line is in version {version} of this format, but this build knows {VERSION}; upgrade"
        )
        .into());
    }
    let line: Line = parse("record", text)?;
    if let Some(text) = line.context_text {
        return contexts
            .add(&parse::<String>("context_text", text.get())?)
            .map(|()| None);
    }
    let context = match &*line.context {
        "" => None,
        id => Some(
            contexts
                .by_id
                .get(&id.parse()?)
                .ok_or_else(|| format!("no earlier line holds its context, {id}"))?,
        ),
    };
    let setup = line.setup(context)?;
    let trial = Trial {
        config: line
            .config
            .ok_or("the record has no \"config\"")?
            .get()
            .into(),
        costs: line.costs.iter().map(|cost| cost.0).collect(),
        verdict: line.verdict.map_or(Verdict::Mean, |said| match said {
            Said::RankBy(cost) => Verdict::RankBy(cost.0),
            Said::Untimed => Verdict::Untimed,
            Said::Failed => Verdict::Failed,
        }),
        error_no: line.error_no,
        error_text: line.error_text.into(),
        trial_time: line.trial_time.map(|time| time.0),
        timestamp: line.timestamp.map(|time| time.0),
        original: line.original.into(),
    };
    let measurement = Measurement::new(setup, trial)?;
    check_original(&measurement)?;
    let source = Some(Arc::new(Source::new(&line.source, &line.worker)?));
    Ok(Some(Entry {
        line: line.line,
        measurement,
        label: Device::parse(&line.label)?,
        source,
    }))
}

impl Line<'_> {
    fn setup(&self, context: Option<&Context>) -> Result<Arc<Setup>, FormatError> {
        let (key, tensors) = (
            self.key.ok_or("the record has no \"key\"")?.get(),
            or_null(self.tensors),
        );
        let Self {
            tuner,
            variant,
            name,
            family,
            target,
            file_device,
            toolchain,
            format,
            format_version,
            ..
        } = self;
        let texts = [
            key,
            tensors,
            tuner,
            variant,
            name,
            family,
            target,
            file_device,
            toolchain,
            format,
            format_version,
            &self.context,
        ];
        setups::cached(Format::Tunedb, &texts, || {
            let derived = super::workload(tuner, Key::parse(key)?, variant)?;
            let tensors =
                parse::<Option<_>>("tensors", tensors)?.unwrap_or_else(|| derived.tensors.clone());
            let named = derived.named(name);
            let workload = Workload {
                family: named.clone().named(family).family,
                ..named
            };
            Ok(SetupParts {
                workload: workload.with_tensors(tensors)?.into(),
                target: Target::parse(target)?.into(),
                file_device: Device::parse(file_device)?,
                toolchain: toolchain.to_string(),
                format: format.to_string(),
                format_version: format_version.to_string(),
                context: context.cloned(),
            })
        })
    }
}

/// An export repeats the original text unread, so it must be a record of its format, and this one.
fn check_original(claimed: &Measurement) -> Result<(), FormatError> {
    let (setup, original) = (&claimed.setup, &claimed.trial.original);
    if original.is_empty() {
        return Ok(());
    }
    let format: Format = setup.format.parse()?;
    if format == Format::Tunedb {
        return Err("\"original\" must be in a tuner's format".into());
    }
    let read = LineReader::new(Some(format), &setup.workload.variant)
        .read(original, setup.context.as_ref());
    let read = read
        .map_err(|cause| format!("bad \"original\": {cause}"))?
        .measurement;
    let is_same = read.setup.workload.id == setup.workload.id
        && (&read.setup.format, &read.setup.format_version)
            == (&setup.format, &setup.format_version)
        && (read.config_id, read.trial.mean_cost())
            == (claimed.config_id, claimed.trial.mean_cost())
        && read.trial.original == *original;
    if is_same {
        Ok(())
    } else {
        Err("\"original\" is another record than the other members say; remove it".into())
    }
}

#[derive(Default)]
pub struct LinesWriter {
    written: HashSet<ContextId>,
    bytes: usize,
}

fn write(line: &impl Serialize, out: &mut Output) -> Result<(), FormatError> {
    let line = serde_json::to_string(line)?;
    if line.len() > CONTEXT_BYTES {
        return Err(
            format!("its line would be longer than the limit of {CONTEXT_BYTES} bytes").into(),
        );
    }
    out.line(&line);
    Ok(())
}

impl Writer for LinesWriter {
    fn needs_context(&self, id: ContextId) -> bool {
        !self.written.contains(&id)
    }

    fn push(
        &mut self,
        record: &Record,
        context: Option<&str>,
        out: &mut Output,
    ) -> Result<(), FormatError> {
        let (setup, trial, workload) = (&record.setup, &record.trial, &record.setup.workload);
        let context_id = setup.context.as_ref().map(|context| context.id);
        if let Some(id) = context_id.filter(|id| self.needs_context(*id)) {
            let text = context.ok_or("the text of its context is missing")?;
            if overflows(&mut self.bytes, text) {
                self.written.clear();
            }
            self.written.insert(id);
            write(
                &ContextLine {
                    tunedb: VERSION,
                    context_text: text,
                },
                out,
            )?;
        }
        let (key, config) = (
            python_json::one_line(workload.key.json()),
            python_json::one_line(&trial.config),
        );
        let tensors = serde_json::value::to_raw_value(&workload.tensors)?;
        let device = device_name(record.device.as_ref());
        let line = Line {
            tunedb: VERSION,
            tuner: workload.tuner.as_str().into(),
            key: Some(parse("key", &key)?),
            variant: workload.variant.as_str().into(),
            name: workload.name.as_str().into(),
            family: workload.family.as_str().into(),
            tensors: Some(&tensors),
            target: setup.target.text().into(),
            file_device: device_name(setup.file_device.as_ref()).into(),
            label: if device == device_name(setup.own_device()) {
                ""
            } else {
                device
            }
            .into(),
            toolchain: setup.toolchain.as_str().into(),
            config: Some(parse("config", &config)?),
            costs: trial.costs.iter().copied().map(Float).collect(),
            verdict: match trial.verdict {
                Verdict::Mean => None,
                Verdict::RankBy(cost) => Some(Said::RankBy(Float(cost))),
                Verdict::Untimed => Some(Said::Untimed),
                Verdict::Failed => Some(Said::Failed),
            },
            error_no: trial.error_no,
            error_text: trial.error_text.as_str().into(),
            trial_time: trial.trial_time.map(Float),
            timestamp: trial.timestamp.map(Float),
            source: record.source.name.as_str().into(),
            worker: record.source.worker.as_str().into(),
            line: record.line,
            format: setup.format.as_str().into(),
            format_version: setup.format_version.as_str().into(),
            context: context_id
                .map(|id| id.to_string())
                .unwrap_or_default()
                .into(),
            original: trial.original.as_str().into(),
            context_text: None,
        };
        write(&line, out)
    }

    fn finish(self: Box<Self>, _: &mut Output, _: &mut Summary) -> Result<(), FormatError> {
        Ok(())
    }
}
