//! The items of a submission, and how each becomes a record. It does no I/O.
//!
//! An item is either a record's fields or a line as a tuner writes it.

use std::{collections::HashMap, ops::RangeInclusive, sync::Arc};

use crate::{
    model::{
        Context, Device, Invalid, Measurement, RecordId, Setup, SetupParts, Source, Target, Trial,
        Workload,
    },
    service::{IdOrKey, WorkloadRef},
    store::{IngestOutcome, NewRecord},
    tuners::{self, FormatRef, LineReader, VersionFiller, Versions},
};

/// Why one item is refused, as its sender is told.
pub type Refusal = String;

/// The stored workload for each id prefix that an item names.
pub type WorkloadsById = HashMap<RangeInclusive<u64>, Result<Arc<Workload>, Refusal>>;

pub struct Submission {
    /// An item that was already found invalid keeps its position.
    pub items: Vec<Result<Item, Invalid>>,
    pub source: Arc<Source>,
    /// The label of the items that have none themselves.
    pub label: Option<Device>,
    /// The format of the lines, or `None` to detect it.
    pub format: Option<FormatRef>,
    pub variant: String,
    /// For the items that state no toolchain, or no code.
    pub versions: Versions,
    /// Whether that toolchain also replaces the one that a line states.
    pub replaces_toolchain: bool,
    pub contexts: Vec<String>,
    /// Its size on the wire.
    pub bytes: usize,
}

pub enum Item {
    Fields(Box<Fields>),
    Line {
        text: String,
        /// An index into the submission's contexts.
        context: Option<usize>,
        error_text: String,
    },
}

pub struct Fields {
    pub workload: WorkloadRef,
    /// Empty for the name that the tuner gives the key.
    pub workload_name: String,
    pub target: Arc<Target>,
    pub label: Option<Device>,
    pub versions: Versions,
    pub trial: Trial,
}

#[derive(Debug)]
pub enum ItemOutcome {
    Added(RecordId),
    Duplicate(RecordId),
    Relabelled(RecordId),
    Refused {
        /// The stored record that the item conflicts with, if that is the reason.
        id: Option<RecordId>,
        reason: Refusal,
    },
}

impl From<IngestOutcome> for ItemOutcome {
    fn from(outcome: IngestOutcome) -> Self {
        match outcome {
            IngestOutcome::Added(record) => Self::Added(record.id),
            IngestOutcome::Duplicate(record) => Self::Duplicate(record.id),
            IngestOutcome::Relabelled(record) => Self::Relabelled(record.id),
            IngestOutcome::Conflict(record, stored_device) => {
                let device = stored_device.as_ref().map_or("", Device::name);
                let reason = format!(
                    "device: it is already stored as measured on {device:?}; \
                     `tunedb relabel` changes that"
                );
                Self::Refused {
                    id: Some(record.id),
                    reason,
                }
            }
        }
    }
}

pub struct ParsedItems {
    /// The records of the items that were not refused, in order.
    pub records: Vec<NewRecord>,
    /// For each item, why it was refused if it was.
    pub refusals: Vec<Option<Refusal>>,
}

/// Only a bad context fails the whole submission. `by_id` must cover every item.
pub fn parse(submission: Submission, by_id: &WorkloadsById) -> Result<ParsedItems, Invalid> {
    let contexts = submission
        .contexts
        .into_iter()
        .map(|text| Context::new(&text));
    let mut parser = ItemParser {
        contexts: contexts.collect::<Result<_, _>>()?,
        lines: LineReader::new(submission.format, &submission.variant),
        filler: VersionFiller::new(&submission.versions)
            .replacing_toolchain(submission.replaces_toolchain),
        versions: submission.versions,
        by_id,
        source: submission.source,
        label: submission.label,
    };

    let mut records = Vec::with_capacity(submission.items.len());
    let mut refusals = Vec::with_capacity(submission.items.len());
    for item in submission.items {
        match parser.parse(item) {
            Ok(record) => {
                records.push(record);
                refusals.push(None);
            }
            Err(refusal) => refusals.push(Some(refusal)),
        }
    }
    Ok(ParsedItems { records, refusals })
}

/// What the items of one submission share.
struct ItemParser<'a> {
    contexts: Vec<Context>,
    lines: LineReader,
    filler: VersionFiller,
    versions: Versions,
    by_id: &'a WorkloadsById,
    source: Arc<Source>,
    label: Option<Device>,
}

impl ItemParser<'_> {
    fn parse(&mut self, item: Result<Item, Invalid>) -> Result<NewRecord, Refusal> {
        match item.map_err(|invalid| invalid.to_string())? {
            Item::Fields(fields) => self.parse_fields(*fields),
            Item::Line {
                text,
                context,
                error_text,
            } => self.parse_line(&text, context, &error_text),
        }
    }

    fn parse_line(
        &mut self,
        text: &str,
        context_index: Option<usize>,
        error_text: &str,
    ) -> Result<NewRecord, Refusal> {
        let context = match context_index {
            Some(index) => Some(context_at(&self.contexts, index)?),
            None => None,
        };
        let read = self.lines.read(text, context);
        let mut entry = read.map_err(|reason| format!("line: {reason}"))?;
        if !error_text.is_empty() {
            entry.measurement.trial.set_error_text(error_text);
        }
        let filled = self.filler.fill(entry.measurement);
        let measurement = filled.map_err(|invalid| format!("line: {invalid}"))?;
        Ok(self.record(measurement, entry.label))
    }

    fn parse_fields(&self, fields: Fields) -> Result<NewRecord, Refusal> {
        let workload = self.workload(fields.workload, &fields.workload_name)?;
        let Versions { toolchain, code } = fields.versions.or(&self.versions);
        let parts = SetupParts {
            target: fields.target,
            toolchain,
            code,
            ..SetupParts::of(workload)
        };
        let setup = Setup::new(parts).map_err(refuse_fields)?;
        let measurement = Measurement::new(setup, fields.trial).map_err(refuse_fields)?;
        Ok(self.record(measurement, fields.label))
    }

    fn workload(&self, reference: WorkloadRef, name: &str) -> Result<Arc<Workload>, Refusal> {
        let key = match reference.by {
            IdOrKey::Id(ids) => return self.by_id[&ids].clone(),
            IdOrKey::Key(key) => key,
        };
        let variant = reference.variant.unwrap_or_default();
        let mut workload = tuners::workload(&reference.tuner, key, &variant)
            .map_err(|invalid| refuse_fields(invalid.within("workload")))?;
        if !name.is_empty() {
            workload = workload.named(name);
        }
        Ok(Arc::new(workload))
    }

    fn record(&self, measurement: Measurement, own_label: Option<Device>) -> NewRecord {
        let shared_label = self.label.as_ref();
        let shared_label = shared_label.filter(|_| tuners::takes_label(&measurement.setup));
        NewRecord {
            measurement,
            label: own_label.or_else(|| shared_label.cloned()),
            source: self.source.clone(),
            // A submission is not a file, so it has no line numbers.
            line: 0,
            is_in_file: false,
        }
    }
}

fn context_at(contexts: &[Context], index: usize) -> Result<&Context, Refusal> {
    let count = contexts.len();
    let out_of_range = || format!("context: is {index}, but the request has {count} contexts");
    contexts.get(index).ok_or_else(out_of_range)
}

fn refuse_fields(invalid: Invalid) -> Refusal {
    invalid.within("fields").to_string()
}
