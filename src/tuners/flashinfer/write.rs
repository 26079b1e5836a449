//! Writes one file: a whole cache of layout v1, or one entry of layout v2.

use std::{collections::BTreeMap, sync::Arc};

use itertools::Itertools;

use super::{
    context::{CacheContext, CacheLayout},
    entry::CacheEntry,
    json::{self, indented},
    placement::{Placement, Wishes},
};
use crate::{
    model::{ContextId, Record, Status},
    text::FormatError,
    tuners::{
        one_file::{self, HeldMemory},
        writer::{Output, Summary, WriteOptions, Writer},
    },
};

pub const METADATA_MEMBER: &str = "_metadata";
pub const RECORDS_MEMBER: &str = "_records";
pub const GENERATION_MEMBER: &str = "_generation";
/// An entry is held, and at the end is also in the whole text, its hashed form and its indented.
const COPIES_OF_ENTRY: usize = 6;

pub struct CacheWriter {
    wishes: Wishes,
    first: Option<(Record, Placement)>,
    last_context: Option<(ContextId, CacheContext)>,
    /// By key, since FlashInfer sorts them.
    entries: BTreeMap<String, Latest>,
    /// The `_records` of the file that was imported last.
    private_records: Option<Latest>,
    has_generation: bool,
    has_lost_records: bool,
    replaced: u64,
    failures: u64,
    memory: HeldMemory,
}

/// JSON that stands until some with a later turn comes.
struct Latest {
    turn: i64,
    text: Arc<str>,
}

impl CacheWriter {
    pub fn new(options: &WriteOptions) -> Self {
        Self {
            wishes: options.into(),
            first: None,
            last_context: None,
            entries: BTreeMap::new(),
            private_records: None,
            has_generation: false,
            has_lost_records: false,
            replaced: 0,
            failures: 0,
            memory: HeldMemory::default(),
        }
    }

    /// `text` is there unless the context is the last record's.
    fn context_of(
        &mut self,
        record: &Record,
        text: Option<&str>,
    ) -> Result<CacheContext, FormatError> {
        let Some(context) = &record.setup.context else {
            return Ok(CacheContext::default());
        };
        if let Some(text) = text {
            self.last_context = Some((context.id, CacheContext::parse(text)?));
        }
        let known = self
            .last_context
            .as_ref()
            .filter(|(id, _)| *id == context.id);
        Ok(known.map(|(_, cache)| cache.clone()).unwrap_or_default())
    }

    fn note_header(&mut self, cache: CacheContext, placement: &Placement, turn: i64) {
        self.has_generation |= cache.has_generation;
        let Some(text) = cache.records else {
            return;
        };
        // Only its operator knows what the data means, so it is never given to another GPU.
        if placement.layout == CacheLayout::V2 || placement.has_new_gpu {
            self.has_lost_records = true;
        } else if self
            .private_records
            .as_ref()
            .is_none_or(|kept| kept.turn < turn)
        {
            self.private_records = Some(Latest { turn, text });
        }
    }

    /// The whole file of layout v1, on one line.
    fn file(&self, placement: &Placement) -> Result<String, FormatError> {
        let mut members = Vec::new();
        if !placement.environment.is_empty() {
            let metadata = placement.environment.metadata()?;
            members.push(format!("\"{METADATA_MEMBER}\": {metadata}"));
        }
        if let Some(Latest { text, .. }) = &self.private_records {
            members.push(format!("\"{RECORDS_MEMBER}\": {text}"));
        }
        members.extend(self.entries.values().map(|entry| entry.text.to_string()));
        let as_object = |members: &[String]| format!("{{{}}}", members.iter().join(", "));

        // The generation is a hash of the rest, so it is worked out again. It may be left out.
        if self.has_generation
            && let Some(sorted) = json::sorted(&as_object(&members))
        {
            let generation = json::hash(&sorted);
            members.push(format!("\"{GENERATION_MEMBER}\": \"{generation}\""));
        }
        Ok(as_object(&members))
    }

    fn warn(&self, placement: &Placement, summary: &mut Summary) {
        if self.replaced > 0 {
            summary.left_out += self.replaced;
            summary.warn(format!(
                "the cache has one entry for each key, the latest, \
                 so {} of the records are left out",
                self.replaced
            ));
        }
        if self.has_lost_records {
            summary.warn(format!(
                "{RECORDS_MEMBER} is left out, since it is only for the GPU and the layout that it \
                 came in; its operators will tune again"
            ));
        }
        if placement.environment.is_empty() {
            summary.warn(format!(
                "the file has no {METADATA_MEMBER}, so FlashInfer loads it under any GPU and any \
                 versions, where its tactics may mean other kernels"
            ));
        }
        if let Some(gpu) = placement
            .environment
            .gpu()
            .filter(|_| placement.has_new_gpu)
        {
            summary.warn(format!(
                "FlashInfer uses the cache only if torch.cuda.get_device_name() is exactly {gpu:?}"
            ));
        }
        if placement.location.is_for_one_rank() {
            summary.warn(
                "each rank has a cache of its own; install them for all ranks or for none, since \
                 a launch can hang if only some have one",
            );
        }
    }
}

impl Writer for CacheWriter {
    fn needs_context(&self, id: ContextId) -> bool {
        self.last_context
            .as_ref()
            .is_none_or(|(last, _)| *last != id)
    }

    fn held_bytes(&self) -> usize {
        let records = self.private_records.as_ref();
        self.memory.bytes + COPIES_OF_ENTRY * records.map_or(0, |records| records.text.len())
    }

    fn push(
        &mut self,
        record: &Record,
        context: Option<&str>,
        _: &mut Output,
    ) -> Result<(), FormatError> {
        let cache = self.context_of(record, context)?;
        if record.trial.status() == Status::Failed {
            self.failures += 1;
            return Ok(());
        }
        let placement = Placement::of(record, &cache, self.wishes)?;
        let entry = CacheEntry::of_record(record)?;
        let latest = Latest {
            turn: record.turn,
            text: entry.text_in(placement.layout).into(),
        };
        self.note_header(cache, &placement, record.turn);
        let (first, _) = self
            .first
            .get_or_insert_with(|| (record.clone(), placement));
        check_same_environment(first, record)?;

        if let Some(kept) = self.entries.get(&entry.key) {
            self.replaced += 1;
            if kept.turn > latest.turn {
                return Ok(());
            }
        }
        let bytes = COPIES_OF_ENTRY * latest.text.len();
        self.entries.insert(entry.key, latest);
        self.memory.resize(self.memory.bytes + bytes)
    }

    fn finish(self: Box<Self>, out: &mut Output, summary: &mut Summary) -> Result<(), FormatError> {
        one_file::note_failures(self.failures, summary);
        // A folder does without a file that would be empty.
        if self.first.is_none() && self.wishes.is_in_folder {
            return Ok(());
        }
        let (first, placement) = one_file::required(self.first.as_ref())?;
        match placement.layout {
            CacheLayout::V1 => out.text(&indented(&self.file(placement)?)),
            CacheLayout::V2 => {
                let entry = one_file::required(self.entries.values().next())?;
                out.text(&indented(&entry.text));
                summary.side_files.push(placement.manifest()?);
            }
        }
        if self.wishes.is_in_folder || placement.location.path().is_some() {
            summary.file_name = placement.path(first)?;
        }
        summary.usage = Some(placement.usage());
        self.warn(placement, summary);
        Ok(())
    }
}

fn check_same_environment(first: &Record, other: &Record) -> Result<(), FormatError> {
    one_file::check_same_device(first, other)?;
    let (ours, theirs) = (&first.setup, &other.setup);
    let [our_gpu, their_gpu] = [ours, theirs].map(|setup| setup.file_device.as_ref());
    if our_gpu
        .zip(their_gpu)
        .is_some_and(|(ours, theirs)| ours != theirs)
    {
        let [ours, theirs] = [our_gpu, their_gpu].map(one_file::device_name);
        return Err(one_file::two_values("GPU", "--source", ours, theirs));
    }
    let what = "set of library versions";
    one_file::check_same(what, "--toolchain", &ours.toolchain, &theirs.toolchain)
}
