//! Writes records out as a tuner's own file, a page at a time, so a stalled reader holds only that page.

use super::Transfer;
use std::collections::VecDeque;

use crate::service::winners::{Contenders, Rank, winners};
use tokio::sync::OwnedSemaphorePermit;

use crate::service::{At, Error, RecordQuery, Result};
use crate::{
    model::{RecordRef, Revision, limits::CHUNK_BYTES},
    store::{ScanOrder, Selection, Store},
    tuners::{Exporter, FormatRef, Output, Summary},
};

const PAGE: usize = 1024;

pub struct ExportOptions {
    pub format: FormatRef,
    pub query: RecordQuery,
    pub best: bool,
    pub drop_old_options: bool,
    pub at: At,
}

/// The next bytes of a file and of its companion.
pub struct ExportChunk {
    pub data: Vec<u8>,
    pub companion: Vec<u8>,
    /// In the last piece: how many records were written, and what to know about the file.
    pub end: Option<(u64, Summary)>,
}

pub struct Export {
    store: Store,
    selection: Selection,
    /// Where to read on from once `pending` is used up.
    rest: Option<ScanOrder>,
    pending: VecDeque<RecordRef>,
    exporter: Option<Exporter>,
    output: Output,
    written: u64,
    summary: Option<Summary>,
    _slot: OwnedSemaphorePermit,
}

impl Transfer {
    pub async fn export(&self, mut options: ExportOptions) -> Result<Export> {
        let slot = self.outgoing_streams.take()?;
        if options.query.filter.tuner.is_empty() && options.query.workload.is_none() {
            options.query.filter.tuner = options.format.tuner().unwrap_or_default().into();
        }
        let selection = crate::service::naming::select(
            &self.store,
            options.query,
            self.revisions.resolve(&options.at).await?,
        )
        .await?;
        let (pending, rest) = match options.best {
            true => (self.best_of_each(&selection).await?.into(), None),
            false => (VecDeque::new(), Some(ScanOrder::STORED)),
        };
        Ok(Export {
            store: self.store.clone(),
            selection,
            rest,
            pending,
            exporter: Some(Exporter::new(options.format, options.drop_old_options)),
            output: Output::default(),
            written: 0,
            summary: None,
            _slot: slot,
        })
    }

    /// The best record of each workload on each device and target, in stored order.
    async fn best_of_each(&self, selection: &Selection) -> Result<Vec<RecordRef>> {
        let contenders = Contenders::of_selection(&self.store, selection).await?;
        let winners = winners(&self.store, &contenders, Rank::Lowest).await?;
        let mut records: Vec<RecordRef> = winners.iter().map(|winner| winner.record).collect();
        records.sort_by_key(|record| record.seq);
        Ok(records)
    }
}

impl Export {
    pub fn revision(&self) -> Revision {
        self.selection.revision
    }

    pub async fn next(&mut self) -> Result<Option<ExportChunk>> {
        while self.exporter.is_some()
            && self.output.data.len().max(self.output.companion.len()) < CHUNK_BYTES
        {
            self.write_page().await?;
        }
        let take = |bytes: &mut Vec<u8>| {
            bytes
                .drain(..bytes.len().min(CHUNK_BYTES))
                .collect::<Vec<u8>>()
        };
        let (data, companion) = (
            take(&mut self.output.data),
            take(&mut self.output.companion),
        );
        let drained = self.output.data.is_empty() && self.output.companion.is_empty();
        let end = self
            .summary
            .take_if(|_| drained)
            .map(|summary| (self.written - summary.left_out, summary));
        Ok(
            (end.is_some() || !data.is_empty() || !companion.is_empty()).then_some(ExportChunk {
                data,
                companion,
                end,
            }),
        )
    }

    async fn write_page(&mut self) -> Result<()> {
        if let Some(order) = self.rest.take_if(|_| self.pending.is_empty()) {
            self.pending = self
                .store
                .record_refs(&self.selection, order, PAGE)
                .await?
                .into();
            self.rest = self.pending.get(PAGE - 1).map(|last| order.after(last));
        }
        let Some(exporter) = self.exporter.as_mut().filter(|_| !self.pending.is_empty()) else {
            let summary = self
                .exporter
                .take()
                .map(|exporter| exporter.finish(&mut self.output));
            self.summary = summary.transpose().map_err(Error::Precondition)?;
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
            self.written += 1;
            // Modules can be megabytes each.
            if self.output.companion.len() >= CHUNK_BYTES {
                break;
            }
        }
        Ok(())
    }
}
