//! Streams a dataset's rows.
//!
//! Once the winners are known, one scan writes the rows to temporary files. Any order is then read
//! from those, without the database and without holding the rows in memory.

use std::sync::Arc;

use tokio::{sync::OwnedSemaphorePermit, task::spawn_blocking};

use super::places::Places;
use super::{Learning, spool::RowSpool};
use crate::{
    learning::{
        dataset::{DatasetBuilder, DatasetOptions, DatasetSchema, Labelling, RowBatch},
        order::{OrderStep, RowSequence},
    },
    model::{Record, Revision, Workload, limits::CHUNK_BYTES},
    service::{Error, RecordQuery, Result, naming, scan::fold_selection, winners::set_aside_in},
    store::{ScanOrder, Selection, Store},
    tuners,
};

pub struct DatasetQuery {
    pub records: RecordQuery,
    pub options: DatasetOptions,
    /// For the steps that draw rows at random.
    pub seed: u32,
    pub steps: Vec<OrderStep>,
}

/// A dataset whose rows are ready to be sent.
pub struct Dataset {
    pub schema: Arc<DatasetSchema>,
    /// How many rows will be sent, which the steps decide.
    pub length: u64,
    sequence: RowSequence,
    spool: RowSpool,
    _slot: OwnedSemaphorePermit,
}

impl Learning {
    /// Reads all the records that the query chooses. It is an error if they give no rows.
    pub async fn dataset(&self, query: DatasetQuery, revision: Revision) -> Result<Dataset> {
        let slot = self.outgoing_streams.take()?;
        let selection = naming::select(&self.store, query.records, revision).await?;
        let SpooledRows { builder, spool, .. } = SpooledRows::read(&self.store, &selection).await?;

        let skipped = builder.skipped();
        let Some(schema) = builder.finish(query.options, labelling)? else {
            return Err(no_rows(skipped, revision));
        };
        let rows_of = |step: &OrderStep| step.count(schema.rows.get());
        Ok(Dataset {
            length: query.steps.iter().map(rows_of).sum(),
            sequence: RowSequence::new(schema.rows, query.seed, query.steps),
            schema: Arc::new(schema),
            spool,
            _slot: slot,
        })
    }
}

impl Dataset {
    /// The next rows and the rest of the dataset, or `None` at the end.
    pub async fn next(mut self) -> Result<Option<(RowBatch, Self)>> {
        let read = move || {
            let batch = self.read_batch()?;
            if batch.rows == 0 {
                return Ok(None);
            }
            Ok(Some((batch, self)))
        };
        spawn_blocking(read).await?
    }

    fn read_batch(&mut self) -> Result<RowBatch> {
        let mut batch = RowBatch::default();
        for index in &mut self.sequence {
            let row = self.spool.get(index)?;
            self.schema.append(&row, index, &mut batch);
            if batch.size() >= CHUNK_BYTES {
                break;
            }
        }
        Ok(batch)
    }
}

/// The rows of the records read so far.
struct SpooledRows {
    builder: DatasetBuilder,
    spool: RowSpool,
    places: Places,
}

impl SpooledRows {
    async fn read(store: &Store, selection: &Selection) -> Result<Self> {
        let places = Places::of(store, selection).await?;
        let winners = places.winners(store, selection).await?;
        let winning_seqs = winners.values().map(|winner| winner.record.seq).collect();
        let set_aside = set_aside_in(store, selection).await?;
        let empty = Self {
            builder: DatasetBuilder::new(winning_seqs, set_aside),
            spool: RowSpool::new()?,
            places,
        };
        fold_selection(
            store,
            selection,
            ScanOrder::STORED,
            usize::MAX,
            empty,
            Self::add,
        )
        .await
    }

    fn add(&mut self, record: Record) -> Result<()> {
        let place = self.places.place(&record.setup, record.device.as_ref());
        let reader = tuners::named(&record.setup.workload.tuner).knobs();
        if let Some(row) = self.builder.add(&record, place, reader)? {
            self.spool.push(&row)?;
        }
        Ok(())
    }
}

fn labelling(workload: &Workload) -> Labelling {
    tuners::named(&workload.tuner).labelling(workload)
}

fn no_rows(skipped: u64, revision: Revision) -> Error {
    let chosen = match skipped {
        0 => format!("no records at revision {revision}"),
        _ => format!("only records that are outdated, or have no time or no features ({skipped})"),
    };
    Error::NotFound(format!(
        "filter: chooses {chosen}, so the data set is empty"
    ))
}
