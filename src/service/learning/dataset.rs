//! Streams training rows. One scan spools them to temporary files, from which any order can be read without the
//! database and without holding the rows in memory.

use super::Learning;
use std::{
    fs::File,
    io::{self, BufWriter, Write},
    os::unix::fs::FileExt,
    sync::Arc,
};

use tokio::sync::OwnedSemaphorePermit;

use crate::{
    learning::{
        dataset::{DatasetBuilder, DatasetOptions, DatasetSchema, RowBatch, TrainingRow},
        order::{OrderStep, RowSequence},
    },
    model::{Revision, limits::CHUNK_BYTES},
    service::{Error, RecordQuery, Result},
    store, tuners,
};

pub struct DatasetQuery {
    pub records: RecordQuery,
    pub options: DatasetOptions,
    pub seed: u32,
    pub steps: Vec<OrderStep>,
}

/// Rows end to end, and where each starts and ends.
struct Spool {
    rows: BufWriter<File>,
    bounds: BufWriter<File>,
    length: u64,
}

fn spool_error(error: io::Error) -> Error {
    Error::Internal(format!(
        "cannot use a temporary file in {}: {error}",
        std::env::temp_dir().display()
    ))
}

impl Spool {
    fn new() -> io::Result<Self> {
        let file = || tempfile::tempfile().map(BufWriter::new);
        let mut spool = Self {
            rows: file()?,
            bounds: file()?,
            length: 0,
        };
        spool.bounds.write_all(&0_u64.to_le_bytes())?;
        Ok(spool)
    }

    fn push(&mut self, row: &TrainingRow) -> io::Result<()> {
        self.length += row.0.len() as u64;
        self.rows.write_all(&row.0)?;
        self.bounds.write_all(&self.length.to_le_bytes())
    }

    fn get(&mut self, index: u32) -> io::Result<TrainingRow> {
        self.rows.flush()?;
        self.bounds.flush()?;
        let mut bounds = [[0; 8]; 2];
        self.bounds
            .get_ref()
            .read_exact_at(bounds.as_flattened_mut(), 8 * u64::from(index))?;
        let [start, end] = bounds.map(u64::from_le_bytes);
        let mut bytes = vec![0; (end - start) as usize];
        self.rows.get_ref().read_exact_at(&mut bytes, start)?;
        Ok(TrainingRow(bytes))
    }
}

pub struct Dataset {
    pub schema: Arc<DatasetSchema>,
    /// How many rows the order gives.
    pub length: u64,
    order: RowSequence,
    spool: Spool,
    _slot: OwnedSemaphorePermit,
}

impl Learning {
    pub async fn dataset(&self, query: DatasetQuery, revision: Revision) -> Result<Dataset> {
        let slot = self.outgoing_streams.take()?;
        let selection =
            crate::service::naming::select(&self.store, query.records, revision).await?;
        let add = |(survey, spool): &mut (DatasetBuilder, Spool), record| match survey.add(
            &record,
            tuners::place(&record.setup, record.device.as_ref()),
        )? {
            Some(row) => spool.push(&row).map_err(spool_error),
            None => Ok(()),
        };
        let empty = (
            DatasetBuilder::default(),
            Spool::new().map_err(spool_error)?,
        );
        let (survey, spool) = crate::service::scan::fold_selection(
            &self.store,
            &selection,
            store::ScanOrder::STORED,
            usize::MAX,
            empty,
            add,
        )
        .await?;
        let skipped = survey.skipped();
        let schema = survey.finish(query.options)?.ok_or_else(|| {
            Error::NotFound(match skipped {
                0 => format!("filter: chooses no records at revision {revision}, so the data set is empty"),
                _ => format!(
                    "filter: chooses only records with no time or no features ({skipped}), so the data set is empty"
                ),
            })
        })?;
        let length = query
            .steps
            .iter()
            .map(|step| step.count(schema.rows.get()))
            .sum();
        let order = RowSequence::new(schema.rows, query.seed, query.steps);
        Ok(Dataset {
            schema: schema.into(),
            length,
            order,
            spool,
            _slot: slot,
        })
    }
}

impl Dataset {
    /// The next rows and what is left, or `None` at the end.
    pub async fn next(mut self) -> Result<Option<(RowBatch, Self)>> {
        let read = move || {
            let mut batch = RowBatch::default();
            while batch.size() < CHUNK_BYTES
                && let Some(index) = self.order.next()
            {
                self.schema.append(
                    &self.spool.get(index).map_err(spool_error)?,
                    index,
                    &mut batch,
                );
            }
            Ok((batch.rows > 0).then_some((batch, self)))
        };
        tokio::task::spawn_blocking(read).await?
    }
}
