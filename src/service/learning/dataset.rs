//! Streams a dataset's rows.
//!
//! Once the winners are known, one scan writes the rows to temporary files. Any order is then read
//! from those, without the database and without holding the rows in memory.

use tokio::sync::OwnedSemaphorePermit;

use super::places::Places;
use super::{
    Learning,
    groups::{GroupName, GroupNames},
    spool::RowSpool,
};
use crate::{
    learning::{
        dataset::{DatasetBuilder, DatasetOptions, DatasetSchema, Labelling, RowBatch, RowGroup},
        order::{OrderStep, RowSequence},
    },
    model::{
        Record, Revision, Workload,
        limits::CHUNK_BYTES,
        memory::{KEPT, Share},
    },
    service::{Error, RecordQuery, Result, bulk, naming, scan::fold_selection},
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
    pub schema: DatasetSchema,
    /// How many rows will be sent, which the steps decide.
    pub length: u64,
    sequence: RowSequence,
    names: GroupNames,
    spool: RowSpool,
    _memory: Share,
    _slot: OwnedSemaphorePermit,
}

/// The groups come first, and then the rows.
pub enum DatasetPart {
    Groups(Vec<(GroupName, RowGroup)>),
    Rows(RowBatch),
}

impl Learning {
    /// Reads all the records that the query chooses. It is an error if they give no rows.
    pub async fn dataset(&self, query: DatasetQuery, revision: Revision) -> Result<Dataset> {
        let slot = self.outgoing_streams.take()?;
        let selection = naming::select(&self.store, query.records, revision).await?;
        let SpooledRows {
            builder,
            names,
            spool,
            mut memory,
            ..
        } = SpooledRows::read(&self.store, &selection).await?;

        let skipped = builder.skipped();
        let Some(schema) = builder.finish(query.options)? else {
            return Err(no_rows(skipped, revision));
        };
        // Each group has a scale, and a shuffle holds the position of each row.
        let shuffles = query
            .steps
            .iter()
            .any(|step| matches!(step, OrderStep::Shuffle(_)));
        let shuffled_rows = if shuffles {
            schema.rows.get() as usize
        } else {
            0
        };
        let group_bytes = schema.groups.len() * size_of::<(RowGroup, f64)>();
        memory.resize(group_bytes + shuffled_rows * size_of::<u32>())?;

        let rows_of = |step: &OrderStep| step.count(schema.rows.get());
        Ok(Dataset {
            length: query.steps.iter().map(rows_of).sum(),
            sequence: RowSequence::new(schema.rows, query.seed, query.steps),
            schema,
            names,
            spool,
            _memory: memory,
            _slot: slot,
        })
    }
}

impl Dataset {
    /// The next part and the rest of the dataset, or `None` at the end.
    pub async fn next(mut self) -> Result<Option<(DatasetPart, Self)>> {
        bulk::run(async move { Ok(self.read_part()?.map(|part| (part, self))) }).await?
    }

    fn read_part(&mut self) -> Result<Option<DatasetPart>> {
        let names = self.names.take_page()?;
        if !names.is_empty() {
            let with_group = |(number, name)| (name, self.schema.groups[number]);
            let groups = names.into_iter().map(with_group).collect();
            return Ok(Some(DatasetPart::Groups(groups)));
        }
        let batch = self.read_batch()?;
        Ok((batch.rows > 0).then_some(DatasetPart::Rows(batch)))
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
    names: GroupNames,
    spool: RowSpool,
    places: Places,
    memory: Share,
}

impl SpooledRows {
    async fn read(store: &Store, selection: &Selection) -> Result<Self> {
        let places = Places::of(store, selection).await?;
        let judgement = places.judge(store, selection).await?;
        let winning_seqs = judgement
            .winners
            .into_values()
            .map(|winner| winner.seq)
            .collect();
        let empty = Self {
            builder: DatasetBuilder::new(winning_seqs, judgement.set_aside, labelling),
            names: GroupNames::default(),
            memory: KEPT.share(),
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
        if let Some(row) = self.builder.add(&record, place.hashed(), reader)? {
            if row.group as usize == self.names.len() {
                self.names.push(&record)?;
                self.memory.resize(self.builder.bytes())?;
            }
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
