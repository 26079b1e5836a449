//! Writes a `.best_config` file, under the name by which Helion finds it.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{
    cache_key::{CacheKey, is_hash},
    workload::TUNER,
};
use crate::{
    model::{ContextId, Device, Record, Rules, Status},
    text::{
        FormatError,
        lenient_json::{self, Members, parse, quoted},
        python_json,
    },
    tuners::{
        one_file,
        writer::{Output, Summary, Usage, Writer, original_in},
    },
};

pub const FILE_ENDING: &str = ".best_config";
pub const NOTE_MEMBER: &str = "tunedb_record";
/// The file, its key, and the key's fields. Anything deeper stays on one line.
const INDENTED_LEVELS: usize = 3;

/// The context of a file's record.
#[derive(Serialize, Deserialize)]
pub struct FileContext {
    /// Empty if the file had been renamed.
    pub hash: String,
}

pub struct BestConfigWriter {
    rules: Rules,
    latest: Option<Candidate>,
    records: u64,
}

struct Candidate {
    record: Record,
    /// The hash that named its file, if that is known.
    hash: Option<String>,
    standing: Standing,
}

/// Sorts the record that replaces another after it.
#[derive(PartialEq, PartialOrd)]
struct Standing {
    has_worked: bool,
    is_allowed: bool,
    timestamp: Option<f64>,
    turn: i64,
}

impl BestConfigWriter {
    pub fn new(rules: Rules) -> Self {
        Self {
            rules,
            latest: None,
            records: 0,
        }
    }
}

impl Writer for BestConfigWriter {
    fn needs_context(&self, _: ContextId) -> bool {
        true
    }

    fn push(
        &mut self,
        record: &Record,
        context: Option<&str>,
        _: &mut Output,
    ) -> Result<(), FormatError> {
        self.records += 1;
        let standing = Standing {
            has_worked: record.trial.status() != Status::Failed,
            is_allowed: !self
                .rules
                .is_banned(&record.setup.workload, record.config_id),
            timestamp: record.trial.timestamp,
            turn: record.turn,
        };
        if let Some(latest) = &self.latest {
            one_file::check_same_workload_and_device(&latest.record, record)?;
            let code = &latest.record.setup.code;
            one_file::check_same("code", "--code", code, &record.setup.code)?;
            if standing <= latest.standing {
                return Ok(());
            }
        }
        let context = context.and_then(|text| parse::<FileContext>("context", text).ok());
        self.latest = Some(Candidate {
            record: record.clone(),
            hash: context.map(|file| file.hash).filter(|hash| is_hash(hash)),
            standing,
        });
        Ok(())
    }

    fn finish(self: Box<Self>, out: &mut Output, summary: &mut Summary) -> Result<(), FormatError> {
        let Candidate { record, hash, .. } = one_file::required(self.latest)?;
        let Some(text) = original_in(TUNER, &record) else {
            return Err(FormatError(format!(
                "record {} came as plain fields, and lacks the hashes that Helion looks it up by",
                record.id
            )));
        };
        let mut text = text.to_owned();
        let mut hash = hash;
        let borrower = borrower(&record, &text)?;
        if let Some(device) = borrower {
            let hardware = quoted(&device.name().replace('_', " "));
            text = with_member(&text, &["key", "fields", "hardware"], &hardware)?;
            hash = None;
        }
        let key = key_in(&text)?;
        let Some(hash) = hash.or_else(|| key.hash()) else {
            let cause = match borrower {
                Some(_) => "has a key of an unknown kind, so it cannot be lent to another device",
                None => {
                    "came from a renamed file, and its name cannot be worked out; \
                     import the file under the name that Helion gave it"
                }
            };
            return Err(format!("record {} {cause}", record.id).into());
        };
        summary.file_name = format!("{hash}{FILE_ENDING}");
        summary.usage = Some(Usage::Variable {
            name: "HELION_CACHE_DIR".into(),
            path: String::new(),
        });
        out.text(&indented(&text, 0));

        one_file::note_outranked(self.records - 1, "workload", summary);
        if borrower.is_some() || record.device != record.setup.file_device {
            let hardware = key.required("hardware")?;
            summary.warn(format!(
                "Helion loads this file only on a device that it calls {hardware}"
            ));
        }
        Ok(())
    }
}

fn key_in(text: &str) -> Result<CacheKey, FormatError> {
    lenient_json::retrying(text, |json| parse::<Members>("file", json)?.parse("key"))
}

/// The device that the record is written for, if its own file names another.
fn borrower<'a>(record: &'a Record, text: &str) -> Result<Option<&'a Device>, FormatError> {
    #[derive(Deserialize)]
    struct Note {
        device: String,
    }

    let read_note = |json: &str| parse::<Members>("file", json)?.parse(NOTE_MEMBER);
    let note: Option<Note> = lenient_json::retrying(text, read_note)?;
    let tuned_on = match note {
        Some(note) => Device::parse(&note.device)?,
        None => Device::parse(key_in(text)?.required("hardware")?)?,
    };
    let tuned_on = tuned_on.as_ref().map(Device::underscored);
    let written_for = record.setup.file_device.as_ref();
    Ok(written_for.filter(|device| Some(device.underscored()) != tuned_on))
}

/// The object with another value for the member that `path` leads to.
fn with_member(json: &str, path: &[&str], value: &str) -> Result<String, FormatError> {
    let Some((wanted, rest)) = path.split_first() else {
        return Ok(value.into());
    };
    let members: Members = parse("file", json)?;
    let mut texts = Vec::new();
    for (name, text) in members.texts() {
        if name == *wanted {
            texts.push((name, with_member(text, rest, value)?));
        } else {
            texts.push((name, text.to_owned()));
        }
    }
    let texts = texts.iter().map(|(name, text)| (*name, text.as_str()));
    Ok(python_json::object(texts))
}

/// Lays an object out as Helion does.
fn indented(json: &str, level: usize) -> String {
    let members = parse::<Members>("file", json).unwrap_or_default();
    if members.0.is_empty() || level == INDENTED_LEVELS {
        return json.into();
    }
    let margin = "  ".repeat(level);
    let line =
        |(name, value)| format!("{margin}  {}: {}", quoted(name), indented(value, level + 1));
    format!("{{\n{}\n{margin}}}", members.texts().map(line).join(",\n"))
}
