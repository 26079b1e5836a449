//! Writes a table: one shape on one device, with one config for each size.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{
    choice::{self, Candidates},
    entry::Entry,
    file_name::H200_FAMILY,
    placement::{Placement, Wishes},
    read::{ConfigsContext, Origin},
    version, warnings,
    workload::shape_and_size,
};
use crate::{
    model::{ContextId, Record, Status, id_rules},
    text::{
        FormatError,
        lenient_json::{parse, quoted},
    },
    tuners::{
        one_file,
        writer::{Output, Summary, Writer},
    },
};

pub struct ConfigsWriter {
    wishes: Wishes,
    keeps_order: bool,
    first: Option<Record>,
    /// The last context that was read, and what it says of its file.
    context: Option<(ContextId, Option<Origin>)>,
    candidates: Candidates,
    held_bytes: usize,
    memory: one_file::HeldMemory,
    has_timed: bool,
    /// The first difference in toolchain or code, which only untimed records may have.
    difference: Option<FormatError>,
    /// How many records were given that the engine can use.
    usable: u64,
    failures: u64,
    /// How many records the dialect's engine cannot use, and why not the last of them.
    unusable: Option<(u64, String)>,
}

impl ConfigsWriter {
    pub fn new(wishes: Wishes) -> Self {
        Self {
            wishes,
            keeps_order: false,
            first: None,
            context: None,
            candidates: Candidates::default(),
            held_bytes: 0,
            memory: one_file::HeldMemory::default(),
            has_timed: false,
            difference: None,
            usable: 0,
            failures: 0,
            unusable: None,
        }
    }

    /// Refuses a record that cannot share a file with those before it.
    fn check_fits(&mut self, entry: &Entry) -> Result<(), FormatError> {
        let record = &entry.record;
        let first = self.first.get_or_insert_with(|| record.clone());
        check_same_shape(first, record)?;
        if !are_one_family(&Placement::of(first, &self.wishes)?, &entry.placement) {
            one_file::check_same_device(first, record)?;
        }
        // One table with several versions must not cost the whole folder. It gets a warning.
        if self.wishes.is_in_folder {
            return Ok(());
        }
        if self.difference.is_none() {
            self.difference = check_same_versions(first, record).err();
        }

        // Among untimed records the later version wins, but times of two do not compare.
        self.has_timed |= record.trial.status() == Status::Timed;
        match &self.difference {
            Some(error) if self.has_timed || self.wishes.is_as_release_1() => Err(error.clone()),
            _ => Ok(()),
        }
    }

    fn origin(&mut self, record: &Record, context_text: Option<&str>) -> Option<Origin> {
        let id = record.setup.context.as_ref()?.id;
        if let Some((known, origin)) = &self.context
            && *known == id
        {
            return origin.clone();
        }
        let file = parse::<ConfigsContext>("context", context_text.unwrap_or_default());
        let origin = file.ok().map(|file| file.origin());
        self.context = Some((id, origin.clone()));
        origin
    }

    /// Why the dialect's engine cannot use the entry, if it cannot.
    fn why_unusable(&self, entry: &Entry) -> Result<Option<String>, FormatError> {
        let knobs = entry.knobs()?;
        let Some(engine) = self.wishes.dialect else {
            return Ok(None);
        };
        let placement = &entry.placement;
        if placement.home.is_none() {
            return Ok(Some(warnings::no_reader(placement)));
        }
        let Some(knobs) = knobs.filter(|_| placement.origin != engine) else {
            return Ok(None);
        };
        let needed = engine.needed_knobs(placement.operator);
        let missing = needed.iter().find(|name| knobs.get(name).is_none());
        Ok(missing.map(|name| format!("{} cannot run a config without {name}", engine.name())))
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
        // The engine would run whatever is in the file.
        if record.trial.status() == Status::Failed {
            self.failures += 1;
            return Ok(());
        }
        let workload = &record.setup.workload;
        let origin = self.origin(record, context);
        // Records that were borrowed from several versions have none, but need some folder.
        let toolchain = match &origin {
            Some(origin) if record.setup.toolchain.is_empty() => &origin.toolchain,
            _ => &record.setup.toolchain,
        };
        let placement = Placement::under(toolchain, record, &self.wishes)?;
        let entry = Entry {
            record: record.clone(),
            size: shape_and_size(workload)?.1,
            placement,
            origin,
            is_banned: self.wishes.rules.is_banned(workload, record.config_id),
        };
        if let Some(cause) = self.why_unusable(&entry)? {
            let count = self.unusable.as_ref().map_or(0, |(count, _)| *count);
            self.unusable = Some((count + 1, cause));
            return Ok(());
        }
        self.check_fits(&entry)?;
        self.usable += 1;
        self.held_bytes += entry.bytes();
        if let Some(loser) = self.candidates.add(entry, &self.wishes.rules) {
            self.held_bytes -= loser.bytes();
        }
        self.memory.resize(self.held_bytes)
    }

    fn finish(self: Box<Self>, out: &mut Output, summary: &mut Summary) -> Result<(), FormatError> {
        let wishes = &self.wishes;
        let is_release_1 = wishes.rules.is_release_1();
        let entries = self.candidates.into_file(self.keeps_order || is_release_1);
        one_file::note_failures(self.failures, summary);
        if let Some((count, cause)) = self.unusable {
            if entries.is_empty() && !wishes.is_in_folder {
                return Err(cause.into());
            }
            summary.left_out += count;
            summary.warn(format!("{cause}, so those records are left out"));
        }
        // A folder does without a table that would be empty.
        if entries.is_empty() && summary.left_out > 0 && wishes.is_in_folder {
            return Ok(());
        }

        let model = if is_release_1 {
            entries.first()
        } else {
            choice::model(&entries)
        };
        let model = one_file::required(model)?;
        if !wishes.is_in_folder {
            for entry in &entries {
                check_same_toolchain(&entry.record, &model.record)?;
            }
        }
        summary.file_name = path_of(model, wishes)?;
        summary.usage = Some(model.placement.usage());

        out.line("{");
        if let Some(version) = stated_version(model, wishes, summary) {
            out.line(&format!("    \"triton_version\": {},", quoted(version)));
        }
        out.line(&entry_texts(&entries, &model.placement, summary)?);
        out.line("}");

        let outranked = self.usable - entries.len() as u64;
        warnings::note_outranked(outranked, wishes.is_in_folder, summary);
        warnings::warn_of_entries(&entries, model, summary);
        Ok(())
    }
}

/// Whether vLLM takes the two devices for one, though their names differ.
fn are_one_family(first: &Placement, other: &Placement) -> bool {
    let is_renamed = first.renamed_device.is_some() || other.renamed_device.is_some();
    is_renamed && first.device == H200_FAMILY && other.device == H200_FAMILY
}

fn check_same_shape(first: &Record, other: &Record) -> Result<(), FormatError> {
    let (first_shape, _) = shape_and_size(&first.setup.workload)?;
    let (shape, _) = shape_and_size(&other.setup.workload)?;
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
    one_file::check_same("code", "--code or --source", first, other)
}

fn path_of(model: &Entry, wishes: &Wishes) -> Result<String, FormatError> {
    let origin = model.origin.as_ref();
    let may_lack_device = origin.is_some_and(|origin| origin.has_empty_device);
    if model.placement.device.is_empty() && !may_lack_device {
        let cause = "the records name no device, which the file's name needs; label them first";
        return Err(cause.into());
    }
    let own_field = origin.and_then(|origin| origin.device_field);
    let field = own_field.filter(|_| wishes.dialect.is_none());
    model.placement.path(field)
}

/// The value of the member `triton_version`, if the file is to have it.
fn stated_version<'a>(model: &'a Entry, wishes: &Wishes, summary: &mut Summary) -> Option<&'a str> {
    let version = version::of_toolchain(model.toolchain())?;
    let placement = &model.placement;
    let had_member = model
        .origin
        .as_ref()
        .map(|origin| origin.has_version_member);
    let is_stated = if wishes.is_as_release_1() {
        had_member != Some(false)
    } else if placement.may_state_version() {
        had_member != Some(false) || placement.origin != placement.engine
    } else if placement.home.is_none() {
        // Nothing is known of a vendor's reader, so its file stays as it was.
        had_member == Some(true)
    } else {
        if had_member == Some(true) && placement.version_folder.is_none() {
            let engine = placement.engine.name();
            summary.warn(format!(
                "{engine} fails on such a table if it has \"triton_version\", so that is left out"
            ));
        }
        false
    };
    is_stated.then_some(version)
}

/// The entries, without those of the other engine's knobs that the file's engine would fail on.
fn entry_texts(
    entries: &[Entry],
    file: &Placement,
    summary: &mut Summary,
) -> Result<String, FormatError> {
    let foreign = file.engine.foreign_knobs(file.operator);
    let mut dropped: BTreeSet<&str> = BTreeSet::new();
    let mut texts = Vec::new();
    for entry in entries {
        let mut knobs = entry.knobs()?;
        if entry.placement.origin != file.engine
            && let Some(knobs) = &mut knobs
        {
            dropped.extend(foreign.iter().filter(|name| knobs.get(name).is_some()));
            knobs.0.retain(|(name, _)| !foreign.contains(&&**name));
        }
        texts.push(entry.text(knobs));
    }
    if !dropped.is_empty() {
        summary.warn(format!(
            "{}'s kernel does not take {}, which is left out; the configs may be slower without it",
            file.engine.name(),
            dropped.iter().join(" or ")
        ));
    }
    Ok(texts.join(",\n"))
}
