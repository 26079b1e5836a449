//! Writes one workload's records as a cache file, under the name by which Triton looks for it.

use serde_json::value::RawValue;

use super::{FILE_ENDING, NAME, hash_in, is_hash, names_inputs};
use crate::{
    model::{ContextId, Record, Status, Trial},
    text::{
        FormatError,
        lenient_json::{Members, Number, parse},
        millis, python_json,
    },
    tuners::{
        one_file::{self, BestEntries},
        writer::{Output, Summary, Usage, Writer, no_time, original_in},
    },
};

/// Triton cuts a kernel's name to this many characters in a file's name.
const NAME_LENGTH: usize = 150;

#[derive(Default)]
pub struct AutotuneWriter {
    first: Option<Record>,
    code: Option<String>,
    hash: Option<String>,
    /// That of a failure, for a file that has nothing else.
    fallback_hash: Option<String>,
    /// The turn of the adapter's record that `hash` is from.
    hash_turn: i64,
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
        one_file::check_same("code", "--code or --source", first, code)
    }

    /// Notes the hash in a record's context, if it has one. All records must agree on it.
    fn note_hash(&mut self, context: &str) -> Result<(), FormatError> {
        let Some(hash) = hash_in(context) else {
            return Ok(());
        };
        let first = self.hash.get_or_insert_with(|| hash.clone());
        one_file::check_same("cache hash", "--source", first, &hash)
    }

    /// Keeps the hash of the latest of the adapter's records that has one.
    ///
    /// Its code outlives Triton's hash, which changes with a comment or one more config.
    fn note_latest_hash(&mut self, record: &Record) {
        let hash = &record.setup.file_code;
        if is_hash(hash) && record.turn >= self.hash_turn {
            self.hash = Some(hash.clone());
            self.hash_turn = record.turn;
        }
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
        if names_inputs(&record.setup.workload) {
            self.note_code(&record.setup.code)?;
            self.note_latest_hash(record);
        } else if record.trial.status() == Status::Failed {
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
        let mut key: Vec<&RawValue> = parse(what, workload.key.json())?;
        if names_inputs(workload) {
            key.pop();
        }
        let own_key = python_json::list(key.iter().skip(1).map(|value| as_python_wrote(value)));
        let own_key = python_json::spaced(&own_key);
        out.text(&format!(r#"{{"key": {own_key}, "configs_timings": ["#));
        self.entries.write(", ", "config", out, summary)?;
        out.text("]}");

        let kernel = workload.name.replace(['/', '\\'], "_");
        let kernel: String = kernel.chars().take(NAME_LENGTH).collect();
        // Records that came as fields have no context, but their code may be the hash.
        let hash = self.hash.or(self.code.filter(|code| is_hash(code)));
        let hash = hash.or(self.fallback_hash);
        if hash.is_none() && names_inputs(workload) {
            summary.warn("no record has Triton's cache hash, so Triton will not find this file");
        }
        summary.usage = Some(match hash {
            Some(_) => Usage::Variable {
                name: "TRITON_CACHE_DIR".into(),
                path: String::new(),
            },
            None => Usage::Advice(
                "Triton finds a file only in the folder that its hash names, and the files \
                 outside such folders have no known hash"
                    .into(),
            ),
        });
        // Without this, only a kernel that asks for `cache_results` reads its file.
        summary.settings.push(("TRITON_CACHE_AUTOTUNING", "1"));
        summary.file_name = match hash {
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
