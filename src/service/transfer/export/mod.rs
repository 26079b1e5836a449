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
mod winners;

use std::collections::VecDeque;

use tokio::sync::OwnedSemaphorePermit;

pub use self::choice::BestOptions;
use self::{choice::Choice, mixing::Mixing, scope::Scope};
use super::Transfer;
use crate::{
    model::{RecordRef, Revision, limits::CHUNK_BYTES},
    service::{At, Error, RecordQuery, Result, bulk, naming},
    store::Store,
    tuners::{Exporter, FormatRef, Output, Summary},
};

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
    pending: VecDeque<RecordRef>,
    /// `None` if the format shows everything about each record.
    mixing: Option<Mixing>,
    /// It is `None` once the whole file has been written to `output`.
    exporter: Option<Exporter>,
    /// How many records the exporter has been given. It may leave some out.
    pushed: u64,
    /// The bytes that are written and not yet sent.
    output: Output,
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
            pending: pending.into(),
            mixing: may_mix.then(|| Mixing::new(format, rules)),
            exporter: Some(exporter),
            pushed: 0,
            output: Output::default(),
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

        let data = take_chunk(&mut self.output.data);
        let companion = take_chunk(&mut self.output.companion);
        let is_all_sent = self.output.data.is_empty() && self.output.companion.is_empty();
        let mut end = None;
        if is_all_sent && let Some(summary) = self.summary.take() {
            end = Some((self.pushed - summary.left_out, summary));
        }
        Ok(Some(ExportChunk {
            data,
            companion,
            end,
        }))
    }

    /// Writes until there is a whole chunk to send, or the file is finished.
    async fn fill_output(&mut self) -> Result<()> {
        while self.exporter.is_some() && !self.has_whole_chunk() {
            if self.pending.is_empty() {
                self.pending = self.choice.pages.next(&self.store).await?.into();
            }
            if self.pending.is_empty() {
                self.finish_file()?;
            } else {
                self.write_pending().await?;
            }
        }
        Ok(())
    }

    fn has_whole_chunk(&self) -> bool {
        self.output.data.len() >= CHUNK_BYTES || self.output.companion.len() >= CHUNK_BYTES
    }

    /// Writes some of the pending records, and at least one.
    async fn write_pending(&mut self) -> Result<()> {
        let Some(exporter) = &mut self.exporter else {
            return Ok(());
        };
        for mut record in self.store.records(self.pending.make_contiguous()).await? {
            if let Some(adoption) = &self.choice.adoption {
                adoption.adopt(&mut record)?;
            }
            if let Some(mixing) = &mut self.mixing {
                mixing.note(&record);
            }
            let context = match exporter.needs_context(&record) {
                Some(id) => self.store.context(id).await?,
                None => None,
            };
            exporter
                .push(&record, context.as_deref(), &mut self.output)
                .map_err(Error::Precondition)?;
            self.pending.pop_front();
            self.pushed += 1;
            // The store bounds the size of the records, but each may bring a module of megabytes.
            if self.output.companion.len() >= CHUNK_BYTES {
                break;
            }
        }
        Ok(())
    }

    fn finish_file(&mut self) -> Result<()> {
        if let Some(exporter) = self.exporter.take() {
            let summary = exporter.finish(&mut self.output);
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

/// Removes up to one chunk from the start of `bytes`.
fn take_chunk(bytes: &mut Vec<u8>) -> Vec<u8> {
    let length = bytes.len().min(CHUNK_BYTES);
    bytes.drain(..length).collect()
}
