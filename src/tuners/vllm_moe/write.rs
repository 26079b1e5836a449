//! Writes a vLLM file: one shape on one device, with one config for each token count.

use itertools::Itertools;

use super::{
    choice::{Candidates, Entry},
    file_name::{self, H200_FAMILY},
    read::ConfigsContext,
    version::{self, VersionHome},
};
use crate::{
    model::{ContextId, Record, Rules, Status, id_rules},
    text::{
        FormatError,
        lenient_json::{Members, parse, quoted},
        python_json,
    },
    tuners::{
        one_file,
        writer::{Output, Summary, Writer},
    },
};

/// About what it takes to hold a record, beside its texts.
const ENTRY_OVERHEAD_BYTES: usize = 2 << 10;

#[derive(Default)]
pub struct ConfigsWriter {
    rules: Rules,
    keeps_order: bool,
    first: Option<Record>,
    /// The last context that was read, and where its file has the version.
    context: Option<(ContextId, VersionHome)>,
    candidates: Candidates,
    held_bytes: usize,
    memory: one_file::HeldMemory,
    has_timed: bool,
    /// The first difference in toolchain or code, which only untimed records may have.
    difference: Option<FormatError>,
    /// How many records were given that had not failed.
    usable: u64,
    failures: u64,
}

impl ConfigsWriter {
    pub fn new(rules: &Rules) -> Self {
        Self {
            rules: rules.clone(),
            ..Self::default()
        }
    }

    /// Refuses a record that cannot share a file with those before it.
    fn check_fits(&mut self, record: &Record) -> Result<(), FormatError> {
        let first = self.first.get_or_insert_with(|| record.clone());
        check_same_shape(first, record)?;
        one_file::check_same_device(first, record)?;
        if self.difference.is_none() {
            self.difference = check_same_versions(first, record).err();
        }

        // Among untimed records the later version wins, but times of two do not compare.
        self.has_timed |= record.trial.status() == Status::Timed;
        match &self.difference {
            Some(error) if self.has_timed || self.rules.is_release_1() => Err(error.clone()),
            _ => Ok(()),
        }
    }

    /// Where the record's own file had the version. With no such file it is as vLLM has it.
    fn version_home(&mut self, record: &Record, context_text: Option<&str>) -> VersionHome {
        let Some(context) = &record.setup.context else {
            return VersionHome::MEMBER;
        };
        if let Some((id, home)) = &self.context
            && *id == context.id
        {
            return home.clone();
        }
        let file = parse::<ConfigsContext>("context", context_text.unwrap_or_default());
        let home = file.map_or(VersionHome::MEMBER, |file| file.version_home());
        self.context = Some((context.id, home.clone()));
        home
    }
}

impl Writer for ConfigsWriter {
    fn held_bytes(&self) -> usize {
        self.memory.bytes
    }

    fn needs_context(&self, id: ContextId) -> bool {
        self.context.as_ref().is_none_or(|(known, _)| *known != id)
    }

    fn keep_order(&mut self) {
        self.keeps_order = true;
    }

    fn push(
        &mut self,
        record: &Record,
        context: Option<&str>,
        _: &mut Output,
    ) -> Result<(), FormatError> {
        // vLLM would run whatever is in the file.
        if record.trial.status() == Status::Failed {
            self.failures += 1;
            return Ok(());
        }
        self.check_fits(record)?;
        let (shape, tokens) = shape_and_tokens(record)?;
        let entry = Entry {
            record: record.clone(),
            shape,
            tokens,
            home: self.version_home(record, context),
            is_banned: self
                .rules
                .is_banned(&record.setup.workload, record.config_id),
            text: write_entry(tokens, &record.trial.config)?,
        };
        self.usable += 1;
        self.held_bytes += bytes_of(&entry);
        if let Some(loser) = self.candidates.add(entry, &self.rules) {
            self.held_bytes -= bytes_of(&loser);
        }
        self.memory.resize(self.held_bytes)
    }

    fn finish(self: Box<Self>, out: &mut Output, summary: &mut Summary) -> Result<(), FormatError> {
        let keeps_order = self.keeps_order || self.rules.is_release_1();
        let entries = self.candidates.into_file(keeps_order);
        // The file is named and laid out as that of its latest record was.
        let model = if self.rules.is_release_1() {
            entries.first()
        } else {
            entries.iter().max_by_key(|entry| entry.record.turn)
        };
        let model = one_file::required(model)?;
        for entry in &entries {
            check_same_toolchain(&entry.record, &model.record)?;
        }
        summary.file_name = path_of(model, &self.rules, summary)?;

        out.line("{");
        if model.home.is_member
            && let Some(version) = version::of_toolchain(model.toolchain())
        {
            out.line(&format!("    \"triton_version\": {},", quoted(version)));
        }
        out.line(&entries.iter().map(|entry| &entry.text).join(",\n"));
        out.line("}");

        let outranked = self.usable - entries.len() as u64;
        one_file::note_outranked(outranked, "token count", summary);
        note_failures(self.failures, summary);
        warn_of_spellings(&entries, model, summary);
        warn_of_bans(&entries, summary);
        Ok(())
    }
}

fn check_same_shape(first: &Record, other: &Record) -> Result<(), FormatError> {
    let (first_shape, _) = shape_and_tokens(first)?;
    let (shape, _) = shape_and_tokens(other)?;
    let is_respelt = first.setup.workload.has_other_spellings()
        && id_rules::plain_spelling(&first_shape) == id_rules::plain_spelling(&shape);
    if is_respelt {
        return Ok(());
    }
    one_file::check_same("shape", "--name or --source", &first_shape, &shape)
}

fn check_same_toolchain(first: &Record, other: &Record) -> Result<(), FormatError> {
    let (first, other) = (&first.setup.toolchain, &other.setup.toolchain);
    one_file::check_same("Triton version", "--toolchain or --source", first, other)
}

fn check_same_versions(first: &Record, other: &Record) -> Result<(), FormatError> {
    check_same_toolchain(first, other)?;
    let (first, other) = (&first.setup.code, &other.setup.code);
    one_file::check_same("version of a kernel", "--code or --source", first, other)
}

fn bytes_of(entry: &Entry) -> usize {
    let trial = &entry.record.trial;
    ENTRY_OVERHEAD_BYTES + entry.text.len() + trial.config.len() + trial.original.len()
}

/// The file's name, after its folder if that gives the version.
fn path_of(entry: &Entry, rules: &Rules, summary: &mut Summary) -> Result<String, FormatError> {
    let record = &entry.record;
    let Some(device) = record.setup.file_device.as_ref().or(record.device.as_ref()) else {
        let cause = "the records name no device, which the file's name needs; label them first";
        return Err(cause.into());
    };
    let mut device = device.name();
    if file_name::is_renamed_by_vllm(device) && is_new_file_for_vllm(entry) && !rules.is_release_1()
    {
        summary.warn(format!(
            "on {device} vLLM reads only files for {H200_FAMILY}, so that is the device in the \
             file's name; SGLang needs the card's own name there"
        ));
        device = H200_FAMILY;
    }
    let name = file_name::compose(&entry.shape, device)?;
    Ok(match &entry.home.folder {
        Some(folder) => format!("{folder}/{name}"),
        None => name,
    })
}

/// Whether the entry came from no file of its device, and nothing shows that it is SGLang's.
fn is_new_file_for_vllm(entry: &Entry) -> bool {
    let Record { setup, trial, .. } = &entry.record;
    // A record that is lent to another device loses its original text.
    let has_own_file = setup.file_device.is_some() && !trial.original.is_empty();
    let is_sglangs = entry.home.folder.is_some() || file_name::is_sglangs_shape(&entry.shape);
    !has_own_file && !is_sglangs
}

fn note_failures(count: u64, summary: &mut Summary) {
    if count > 0 {
        summary.left_out += count;
        summary.warn(format!(
            "the format cannot mark a failure, so {count} failed records are left out"
        ));
    }
}

fn warn_of_spellings(entries: &[Entry], model: &Entry, summary: &mut Summary) {
    if let Some(other) = entries.iter().find(|entry| entry.shape != model.shape) {
        summary.warn(format!(
            "the records spell their shape as {} and as {}, and an engine finds only its own \
             spelling; the file has the first, and --name or --source chooses either",
            model.shape, other.shape
        ));
    }
}

fn warn_of_bans(entries: &[Entry], summary: &mut Summary) {
    let banned = entries.iter().filter(|entry| entry.is_banned);
    let token_counts = banned.map(|entry| entry.tokens).join(", ");
    if !token_counts.is_empty() {
        summary.warn(format!(
            "the file has a banned config for M = {token_counts}; --best leaves those out"
        ));
    }
}

fn shape_and_tokens(record: &Record) -> Result<(String, u64), FormatError> {
    let key = record.setup.workload.key.json();
    parse("key, which must be [\"E=...,N=...\", M]", key)
}

/// An entry, indented as vLLM's own script indents it.
fn write_entry(tokens: u64, config: &str) -> Result<String, FormatError> {
    let knobs: Members = parse("config", config)?;
    let line =
        |(name, value)| format!("        {}: {}", quoted(name), python_json::one_line(value));
    let lines = knobs.texts().map(line).join(",\n");
    Ok(format!("    \"{tokens}\": {{\n{lines}\n    }}"))
}
