//! Writes the records of one revision out as a tuner's own file.
//!
//! Records are read a page at a time, as the caller asks for chunks. So a caller that stalls holds
//! one page of records, and no connection to the database.

use std::collections::VecDeque;

use tokio::sync::OwnedSemaphorePermit;

use super::Transfer;
use crate::{
    model::{RecordRef, Revision, limits::CHUNK_BYTES},
    service::{
        At, Error, Rank, RecordQuery, Result, naming,
        scan::PAGE,
        winners::{Contenders, winners},
    },
    store::{ScanOrder, Selection, Store},
    tuners::{Exporter, FormatRef, Output, Summary},
};

pub struct ExportOptions {
    pub format: FormatRef,
    pub query: RecordQuery,
    /// Whether to write only the winner of each place.
    pub best: bool,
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
    selection: Selection,
    /// The records to write next.
    pending: VecDeque<RecordRef>,
    /// Where the selection goes on after those, if it may.
    rest: Option<ScanOrder>,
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
        let selection = naming::select(&self.store, query, revision).await?;

        let mut pending = VecDeque::new();
        let mut rest = None;
        if options.best {
            pending = winning_records(&self.store, &selection).await?.into();
        } else {
            rest = Some(ScanOrder::STORED);
        }
        Ok(Export {
            store: self.store.clone(),
            selection,
            pending,
            rest,
            exporter: Some(Exporter::new(options.format, options.drop_old_options)),
            pushed: 0,
            output: Output::default(),
            summary: None,
            _slot: slot,
        })
    }
}

/// The winner of each place, in the order in which they were stored.
async fn winning_records(store: &Store, selection: &Selection) -> Result<Vec<RecordRef>> {
    let contenders = Contenders::of_selection(store, selection).await?;
    let winners = winners(store, &contenders, Rank::Lowest).await?;
    let mut records: Vec<RecordRef> = winners.iter().map(|winner| winner.record).collect();
    records.sort_by_key(|record| record.seq);
    Ok(records)
}

impl Export {
    pub fn revision(&self) -> Revision {
        self.selection.revision
    }

    /// The next chunk, or `None` after the last. Even an empty file has one.
    pub async fn next(&mut self) -> Result<Option<ExportChunk>> {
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
            if !self.pending.is_empty() {
                self.write_pending().await?;
            } else if let Some(order) = self.rest {
                self.read_page(order).await?;
            } else {
                self.finish_file()?;
            }
        }
        Ok(())
    }

    fn has_whole_chunk(&self) -> bool {
        self.output.data.len() >= CHUNK_BYTES || self.output.companion.len() >= CHUNK_BYTES
    }

    async fn read_page(&mut self, order: ScanOrder) -> Result<()> {
        let page = self.store.record_refs(&self.selection, order, PAGE).await?;
        self.rest = order.after_page(&page, PAGE);
        self.pending = page.into();
        Ok(())
    }

    /// Writes some of the pending records, and at least one.
    async fn write_pending(&mut self) -> Result<()> {
        let Some(exporter) = &mut self.exporter else {
            return Ok(());
        };
        for record in self.store.records(self.pending.make_contiguous()).await? {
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
            self.summary = Some(summary.map_err(Error::Precondition)?);
        }
        Ok(())
    }
}

/// Removes up to one chunk from the start of `bytes`.
fn take_chunk(bytes: &mut Vec<u8>) -> Vec<u8> {
    let length = bytes.len().min(CHUNK_BYTES);
    bytes.drain(..length).collect()
}
