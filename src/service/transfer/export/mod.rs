//! Writes the records of one revision out as a tuner's own file.
//!
//! Records are read a page at a time, as the caller asks for chunks. So a caller that stalls holds
//! one page of records, and no connection to the database.

mod adoption;
mod answers;
mod choice;
mod devices;
mod files;
mod mixing;
mod pages;
mod scope;
mod unsent;
mod winners;

use std::collections::VecDeque;

use tokio::sync::OwnedSemaphorePermit;

pub use self::choice::BestOptions;
use self::{choice::Choice, mixing::Mixing, scope::Scope, unsent::Unsent};
use super::Transfer;
use crate::{
    model::{
        ContextId, Record, RecordRef, Revision,
        memory::{KEPT, READING, Share, Workspace},
    },
    service::{At, Error, RecordQuery, Result, bulk, naming},
    store::Store,
    tuners::{Exporter, FormatRef, Summary},
};

/// About how much memory the records take that are written at one time.
const PAGE_BYTES: usize = 512 << 10;
/// A context is read, checked, written as a line and queued.
const COPIES_OF_CONTEXT: usize = 4;

pub struct ExportOptions {
    pub format: FormatRef,
    pub query: RecordQuery,
    /// `None` to write every chosen record, and not only the winners.
    pub best: Option<BestOptions>,
    pub drop_old_options: bool,
    pub at: At,
}

/// The next bytes of a file and of its companion.
pub struct ExportChunk {
    pub data: Vec<u8>,
    pub companion: Vec<u8>,
    /// In the last chunk: how many records the file holds, and what to know about it.
    pub end: Option<(u64, Summary)>,
}

pub struct Export {
    store: Store,
    revision: Revision,
    choice: Choice,
    /// The records to write next.
    loaded: VecDeque<Record>,
    /// Those that follow them.
    pending: VecDeque<RecordRef>,
    /// `None` if the format shows everything about each record.
    mixing: Option<Mixing>,
    /// It is `None` once the whole file has been written.
    exporter: Option<Exporter>,
    /// How many records the exporter has been given. It may leave some out.
    pushed: u64,
    unsent: Unsent,
    /// For `choice`, `mixing` and `exporter`.
    memory: Share,
    /// It is set when the exporter finishes, and leaves with the last chunk.
    summary: Option<Summary>,
    _slot: OwnedSemaphorePermit,
}

impl Transfer {
    pub async fn export(&self, options: ExportOptions) -> Result<Export> {
        let slot = self.outgoing_streams.take()?;
        let mut query = options.query;
        // Most formats can hold only their own tuner's records, so those are the default.
        if query.filter.tuner.is_empty() && query.workload.is_none() {
            query.filter.tuner = options.format.tuner().unwrap_or_default().into();
        }
        let revision = self.revisions.resolve(&options.at).await?;
        let rules = self.store.rules(revision).await?;
        let format = options.format;
        let mut exporter = Exporter::new(format, options.drop_old_options, rules.clone());
        if options.best.is_none() && !query.filter.source.is_empty() {
            exporter.keep_order();
        }
        let scope = Scope {
            store: &self.store,
            best: &self.best,
            filter: &naming::filter_under(&self.store, query, &rules).await?,
            revision,
        };
        let mut choice = scope.choose(format, options.best).await?;
        // The first page is read before any byte is sent, so a refusal leaves the caller's file.
        let pending = choice.pages.next(&self.store).await?;
        if pending.is_empty() {
            choice.warnings.push(scope.explain_empty().await?);
        }

        // A file that was made for one machine holds one record of each workload, and mixes none.
        let may_mix = format.tuner().is_some() && !choice.is_for_one_machine;
        Ok(Export {
            store: self.store.clone(),
            revision,
            choice,
            loaded: VecDeque::new(),
            pending: pending.into(),
            mixing: may_mix.then(|| Mixing::new(format, rules)),
            exporter: Some(exporter),
            pushed: 0,
            unsent: Unsent::default(),
            memory: KEPT.share(),
            summary: None,
            _slot: slot,
        })
    }
}

impl Export {
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// The next chunk and the rest of the export, or `None` after the last chunk.
    pub async fn next(mut self) -> Result<Option<(ExportChunk, Self)>> {
        bulk::run(async move { Ok(self.next_chunk().await?.map(|chunk| (chunk, self))) }).await?
    }

    /// Even an empty file has one.
    async fn next_chunk(&mut self) -> Result<Option<ExportChunk>> {
        self.fill_output().await?;
        if self.exporter.is_none() && self.summary.is_none() {
            return Ok(None);
        }

        let (data, companion) = self.unsent.take_chunk()?;
        let mut end = None;
        if self.unsent.is_empty()
            && let Some(summary) = self.summary.take()
        {
            end = Some((self.pushed - summary.left_out, summary));
        }
        Ok(Some(ExportChunk {
            data,
            companion,
            end,
        }))
    }

    /// Writes until there is enough to send, or the file is finished.
    async fn fill_output(&mut self) -> Result<()> {
        while self.exporter.is_some() && !self.unsent.has_enough_to_send() {
            let mixing_bytes = self.mixing.as_ref().map_or(0, Mixing::bytes);
            let held_bytes = self.exporter.as_ref().map_or(0, Exporter::held_bytes);
            self.memory
                .resize(self.choice.pages.bytes() + mixing_bytes + held_bytes)?;
            if self.loaded.is_empty() {
                self.load_page().await?;
            }
            match self.loaded.pop_front() {
                Some(record) => self.write(record).await?,
                None => self.finish_file()?,
            }
        }
        Ok(())
    }

    /// Loads some of the next records, and at least one unless there are no more.
    async fn load_page(&mut self) -> Result<()> {
        if self.pending.is_empty() {
            self.pending = self.choice.pages.next(&self.store).await?.into();
        }
        let pending = self.pending.make_contiguous();
        self.loaded = self.store.records_within(pending, PAGE_BYTES).await?.into();
        self.pending.drain(..self.loaded.len());
        Ok(())
    }

    async fn write(&mut self, mut record: Record) -> Result<()> {
        let Some(exporter) = &mut self.exporter else {
            return Ok(());
        };
        if let Some(adoption) = &self.choice.adoption {
            adoption.adopt(&mut record)?;
        }
        if let Some(mixing) = &mut self.mixing {
            mixing.note(&record);
        }
        let context = match exporter.needs_context(&record) {
            Some(id) => read_context(&self.store, id).await?,
            None => None,
        };
        let context_text = context.as_ref().map(|(text, _)| text.as_str());
        let pushed = self
            .unsent
            .add(|out| exporter.push(&record, context_text, out))?;
        self.pushed += 1;
        pushed.map_err(Error::Precondition)
    }

    fn finish_file(&mut self) -> Result<()> {
        if let Some(exporter) = self.exporter.take() {
            let summary = self.unsent.add(|out| exporter.finish(out))?;
            let mut summary = summary.map_err(Error::Precondition)?;
            summary.warnings.append(&mut self.choice.warnings);
            summary
                .warnings
                .extend(self.mixing.iter().flat_map(Mixing::warnings));
            self.summary = Some(summary);
        }
        Ok(())
    }
}

/// A context's text, with a workspace in which to write it.
async fn read_context(store: &Store, id: ContextId) -> Result<Option<(String, Workspace)>> {
    let bytes = store.context_bytes(id).await?.unwrap_or(0);
    let workspace = READING.take(COPIES_OF_CONTEXT * bytes).await;
    Ok(store.context(id).await?.map(|text| (text, workspace)))
}
