//! Triton's autotuner, and its cache file `HASH/KERNEL.autotune.json`.
//!
//! A workload's key is the kernel's name, then the file's own key. The hash changes when the kernel
//! is edited, so it is the records' code. It cannot be rebuilt, and is kept in the context.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{
    format::{DocumentFormat, Format, FormatRef, Hints, Layout, MemberRole, Syntax},
    header::Header,
    leftovers::without_copy_marks,
    one_file::{self, BestEntries},
    reader::{Parsed, ReadDefaults, Reader},
    setups,
    tuner::Tuner,
    writer::{Output, Summary, WriteOptions, Writer, no_time, original_in},
};
use crate::{
    model::{Context, ContextId, Measurement, Record, Setup, SetupParts, Status, Trial, Verdict},
    text::{
        FormatError,
        lenient_json::{self, Members, Number, parse, quoted},
        millis, python_json,
    },
};

/// The name of both the tuner and its format.
const NAME: &str = "triton";
const FILE_ENDING: &str = ".autotune.json";
/// Triton writes a file in a folder whose name starts with this, and then moves it.
const TEMPORARY_FOLDER: &str = "tmp.pid_";
/// The length of a SHA-256 in base32 with no padding.
const HASH_LENGTH: usize = 52;

pub struct Triton;

impl Tuner for Triton {
    fn name(&self) -> &'static str {
        NAME
    }

    fn formats(&self) -> &'static [FormatRef] {
        &[&AutotuneFile]
    }

    /// It compares the median, then the 20th percentile, and then the 80th.
    fn breaks_ties_by_costs(&self) -> bool {
        true
    }
}

struct AutotuneFile;

impl Format for AutotuneFile {
    fn name(&self) -> &'static str {
        NAME
    }

    fn tuner(&self) -> Option<&'static str> {
        Some(NAME)
    }

    fn layout(&self) -> Layout {
        Layout::NamedFile
    }

    fn syntax(&'static self) -> Syntax {
        Syntax::Document(self)
    }

    fn is_leftover(&self, hints: &Hints) -> bool {
        let name = hints.base_name();
        let Some((stem, _)) = name.split_once(".json") else {
            return false;
        };
        let is_temporary = |folder: &str| folder.starts_with(TEMPORARY_FOLDER);
        let is_in_use =
            name.ends_with(FILE_ENDING) && !hints.folder_name().is_some_and(is_temporary);
        without_copy_marks(stem).ends_with(".autotune") && !is_in_use
    }

    /// Nothing in a file or its hash says which version of a kernel is the later.
    fn is_ordered_by_time(&self, name: &str) -> bool {
        name.ends_with(FILE_ENDING)
    }

    fn implied_code(&self, context: &Context) -> String {
        let text = context.text.as_deref();
        text.and_then(hash_in).unwrap_or_default()
    }

    fn reader(
        &self,
        context: Option<&Context>,
        defaults: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError> {
        let context = setups::required_context(context, NAME, "the workload")?;
        let file: AutotuneContext = parse("context", setups::text_of(context)?)?;
        let parts = SetupParts {
            file_code: self.implied_code(context),
            ..setups::parts(NAME, setups::workload(NAME, file.workload.get())?)
        };
        let setup = setups::under_header(parts, None, Some(context), defaults)?;
        Ok(Box::new(AutotuneReader { setup }))
    }

    fn writer(&self, _: &WriteOptions) -> Box<dyn Writer> {
        Box::<AutotuneWriter>::default()
    }
}

impl DocumentFormat for AutotuneFile {
    fn is_first_member(&self, name: &str) -> bool {
        matches!(name, "key" | "configs_timings")
    }

    fn member_role(&self, name: &str, value_start: u8) -> MemberRole {
        match (name, value_start) {
            ("configs_timings", b'[') => MemberRole::Entries,
            _ => MemberRole::Header,
        }
    }

    /// No other program is known to have `configs_timings`.
    fn confirms(&self, _: &Header, _: Option<&str>) -> bool {
        true
    }

    fn is_header_complete(&self, header: &Header) -> bool {
        header.has("key")
    }

    fn context(&self, header: &Header, hints: &Hints) -> Result<String, FormatError> {
        let key = header.read(|members| workload_key(members, hints))?;
        let hash = hints.folder_name().filter(|folder| is_hash(folder));
        Ok(serde_json::to_string(&AutotuneContext {
            workload: RawValue::from_string(python_json::spaced(&key))?,
            hash: hash.unwrap_or_default().into(),
        })?)
    }
}

/// The context of a file's records.
#[derive(Serialize, Deserialize)]
struct AutotuneContext {
    workload: Box<RawValue>,
    /// Empty if the file was not in a folder that is named by a hash.
    #[serde(default)]
    hash: String,
}

fn hash_in(context: &str) -> Option<String> {
    let AutotuneContext { hash, .. } = parse("context", context).ok()?;
    is_hash(&hash).then_some(hash)
}

fn is_hash(name: &str) -> bool {
    name.len() == HASH_LENGTH && name.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// The kernel is named by the file, or else by the caller, who may instead give the whole key.
fn workload_key(header: &Members, hints: &Hints) -> Result<String, FormatError> {
    let own_key: Vec<&RawValue> = header.parse("key")?;
    let given_key = hints.key.as_ref().map(|key| key.json().trim());
    let kernel = match (hints.base_name().strip_suffix(FILE_ENDING), given_key) {
        (Some(kernel), _) => quoted(kernel),
        (None, Some(kernel)) if kernel.starts_with('"') => kernel.into(),
        (None, Some(whole_key)) => return Ok(whole_key.into()),
        (None, None) => {
            return Err(FormatError(format!(
                "the file is not named KERNEL{FILE_ENDING}; \
                 name the kernel with --workload '\"KERNEL\"'"
            )));
        }
    };
    let values = own_key.iter().map(|value| value.get());
    Ok(python_json::list(
        [kernel.as_str()].into_iter().chain(values),
    ))
}

struct AutotuneReader {
    setup: Arc<Setup>,
}

impl Reader for AutotuneReader {
    /// An entry is `[config, [median, p20, p80]]`, in milliseconds.
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError> {
        let text = python_json::one_line(text);
        lenient_json::retrying(&text, |json| {
            let (config, timings): (&RawValue, &RawValue) = parse("entry", json)?;
            parse::<Members>("config", config.get())?;
            let costs = read_costs(timings)?;
            let trial = Trial {
                config: config.get().into(),
                verdict: costs
                    .first()
                    .copied()
                    .map_or(Verdict::Failed, Verdict::RankBy),
                costs,
                original: text.to_string(),
                ..Trial::default()
            };
            Ok(Measurement::new(self.setup.clone(), trial)?.into())
        })
    }
}

fn read_costs(timings: &RawValue) -> Result<Vec<f64>, FormatError> {
    // A custom benchmark function may return one number.
    let timings = match Number::of(timings) {
        Some(only) => vec![only],
        None => Number::all(parse("timings", timings.get())?),
    };
    Ok(timings.into_iter().map(millis::to_seconds).collect())
}

#[derive(Default)]
struct AutotuneWriter {
    first: Option<Record>,
    code: Option<String>,
    hash: Option<String>,
    /// That of a failure, for a file that has nothing else.
    fallback_hash: Option<String>,
    last_context: Option<ContextId>,
    entries: BestEntries,
}

impl AutotuneWriter {
    /// All records that have a code must agree on it.
    fn note_code(&mut self, code: &str) -> Result<(), FormatError> {
        if code.is_empty() {
            return Ok(());
        }
        let first = self.code.get_or_insert_with(|| code.into());
        one_file::check_same("version of a kernel", "--code or --source", first, code)
    }

    /// Notes the hash in a record's context, if it has one. All records must agree on it.
    fn note_hash(&mut self, context: &str) -> Result<(), FormatError> {
        let Some(hash) = hash_in(context) else {
            return Ok(());
        };
        let first = self.hash.get_or_insert_with(|| hash.clone());
        one_file::check_same("cache hash", "--source", first, &hash)
    }
}

impl Writer for AutotuneWriter {
    fn held_bytes(&self) -> usize {
        self.entries.memory.bytes
    }

    fn needs_context(&self, id: ContextId) -> bool {
        self.last_context != Some(id)
    }

    fn push(
        &mut self,
        record: &Record,
        context: Option<&str>,
        _: &mut Output,
    ) -> Result<(), FormatError> {
        let first = self.first.get_or_insert_with(|| record.clone());
        one_file::check_same_workload_and_device(first, record)?;
        if record.trial.status() == Status::Failed {
            // Release 1 stored a failure only under the first hash that had it.
            self.fallback_hash = self.fallback_hash.take().or_else(|| hash_in(context?));
        } else {
            self.note_code(&record.setup.code)?;
            self.last_context = record.setup.context.as_ref().map(|context| context.id);
            if let Some(context) = context {
                self.note_hash(context)?;
            }
        }
        let entry = match original_in(NAME, record) {
            Some(original) => original.into(),
            None => write_entry(&record.trial)?,
        };
        self.entries
            .add(record.config_id.0.to_string(), record, entry)
    }

    fn finish(self: Box<Self>, out: &mut Output, summary: &mut Summary) -> Result<(), FormatError> {
        let first = one_file::required(self.first)?;
        let workload = &first.setup.workload;
        let what = "key, which must be [kernel name, values...]";
        let key: Vec<&RawValue> = parse(what, workload.key.json())?;
        let own_key = python_json::list(key.iter().skip(1).map(|value| as_python_wrote(value)));
        let own_key = python_json::spaced(&own_key);
        out.text(&format!(r#"{{"key": {own_key}, "configs_timings": ["#));
        self.entries.write(", ", "config", out, summary)?;
        out.text("]}");

        let kernel = workload.name.replace(['/', '\\'], "_");
        // Records that came as fields have no context, but their code may be the hash.
        let hash = self.hash.or(self.code.filter(|code| is_hash(code)));
        summary.file_name = match hash.or(self.fallback_hash) {
            Some(hash) => format!("{hash}/{kernel}{FILE_ENDING}"),
            None => format!("{kernel}{FILE_ENDING}"),
        };
        Ok(())
    }
}

/// A value of a key. JSON has no `Infinity` or `NaN`, so a stored key has them as marked strings.
fn as_python_wrote(value: &RawValue) -> String {
    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(value.get()) {
        return python_json::list(items.into_iter().map(as_python_wrote));
    }
    match Number::of(value) {
        Some(number) if value.get().starts_with('"') => python_json::float(number),
        _ => value.get().into(),
    }
}

/// An entry whose three timings are all the trial's one time, or infinite for a failure.
fn write_entry(trial: &Trial) -> Result<String, FormatError> {
    parse::<Members>("config", &trial.config)?;
    let timing = match trial.mean_cost() {
        Some(seconds) => millis::of_seconds(seconds),
        None if trial.status() == Status::Untimed => return Err(no_time()),
        None => python_json::float(f64::INFINITY),
    };
    let config = python_json::spaced(&trial.config);
    Ok(python_json::list([config, python_json::list([&timing; 3])]))
}
