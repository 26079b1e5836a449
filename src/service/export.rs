//! Writes records out as a tuner's own file, a page at a time, so a stalled reader holds only that page.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use tokio::sync::OwnedSemaphorePermit;

use super::{At, Error, RecordQuery, Result, Service};
use crate::{
    formats::{Exporter, Format, Output, Summary},
    model::{Revision, Status, limits::CHUNK_BYTES},
    store::{Order, Placed, Selection, Series, Store},
};

const PAGE: usize = 1024;

pub struct ExportOptions {
    pub format: Format,
    pub query: RecordQuery,
    pub best: bool,
    pub drop_old_options: bool,
    pub at: At,
}

/// The next bytes of a file and of its companion.
pub struct Piece {
    pub data: Vec<u8>,
    pub companion: Vec<u8>,
    /// In the last piece: how many records were written, and what to know about the file.
    pub end: Option<(u64, Summary)>,
}

pub struct Export {
    store: Store,
    selection: Selection,
    /// Where to read on from once `pending` is used up.
    rest: Option<Order>,
    pending: VecDeque<Placed>,
    exporter: Option<Exporter>,
    output: Output,
    written: u64,
    summary: Option<Summary>,
    _slot: OwnedSemaphorePermit,
}

impl Service {
    pub async fn export(&self, mut options: ExportOptions) -> Result<Export> {
        let slot = self.exports.take()?;
        if options.query.filter.tuner.is_empty() && options.query.workload.is_none() {
            options.query.filter.tuner = options.format.tuner().unwrap_or_default().into();
        }
        let selection = self.select(options.query, self.revision(&options.at).await?).await?;
        let (pending, rest) = match options.best {
            true => (self.best_of_each(&selection).await?.into(), None),
            false => (VecDeque::new(), Some(Order::STORED)),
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
    async fn best_of_each(&self, selection: &Selection) -> Result<Vec<Placed>> {
        let mut by_series: HashMap<i64, Placed> = HashMap::new();
        let keep_best = |placed: Placed| {
            let best = by_series.entry(placed.series).or_insert(placed);
            *best = std::cmp::min_by(*best, placed, Placed::rank);
        };
        self.store.for_each_placed(selection, keep_best).await?;
        let mut leaders: Vec<Placed> = by_series.into_values().filter(|best| best.status != Status::Failed).collect();
        leaders.sort_by(Placed::rank);

        let (mut winners, mut series_won) = (Vec::new(), HashMap::<_, Vec<Arc<Series>>>::new());
        for page in leaders.chunks(PAGE) {
            let series = self.store.series_for(page).await?;
            for leader in page {
                let series = &series[&leader.series];
                let won = series_won.entry((series.setup.workload.id, series.device.clone())).or_default();
                if !won.iter().any(|winner| series.competes_with(winner)) {
                    won.push(series.clone());
                    winners.push(*leader);
                }
            }
        }
        winners.sort_by_key(|winner| winner.seq);
        Ok(winners)
    }
}

impl Export {
    pub fn revision(&self) -> Revision {
        self.selection.revision
    }

    pub async fn next(&mut self) -> Result<Option<Piece>> {
        while self.exporter.is_some() && self.output.data.len().max(self.output.companion.len()) < CHUNK_BYTES {
            self.write_page().await?;
        }
        let take = |bytes: &mut Vec<u8>| bytes.drain(..bytes.len().min(CHUNK_BYTES)).collect::<Vec<u8>>();
        let (data, companion) = (take(&mut self.output.data), take(&mut self.output.companion));
        let drained = self.output.data.is_empty() && self.output.companion.is_empty();
        let end = self.summary.take_if(|_| drained).map(|summary| (self.written - summary.left_out, summary));
        Ok((end.is_some() || !data.is_empty() || !companion.is_empty()).then_some(Piece { data, companion, end }))
    }

    async fn write_page(&mut self) -> Result<()> {
        if let Some(order) = self.rest.take_if(|_| self.pending.is_empty()) {
            self.pending = self.store.placed(&self.selection, order, PAGE).await?.into();
            self.rest = self.pending.get(PAGE - 1).map(|last| order.after(last));
        }
        let Some(exporter) = self.exporter.as_mut().filter(|_| !self.pending.is_empty()) else {
            let summary = self.exporter.take().map(|exporter| exporter.finish(&mut self.output));
            self.summary = summary.transpose().map_err(Error::Precondition)?;
            return Ok(());
        };
        for record in self.store.records(self.pending.make_contiguous()).await? {
            let context = match exporter.needs_context(&record) {
                Some(id) => self.store.context(id).await?,
                None => None,
            };
            exporter.push(&record, context.as_deref(), &mut self.output).map_err(Error::Precondition)?;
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
