//! Finds or makes the rows that records refer to, many at a time, and remembers their numbers.
//!
//! A new row takes the number of the first record that needs it, so one counter serves every table.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;
use sqlx::FromRow;

use super::{
    Error, NewRecord, Result, body,
    sources::{SOURCE_COLUMNS, SourceRow},
    sql::{
        Column, NamedRow, Sql, SqlText, SqlValue, chunks, columns, device_name, folded_device_name,
        sql, stored_device,
    },
    writer::WriteTransaction,
};
use crate::model::{Device, Digest, LookupHash, Setup, Source, WorkloadId};

/// With more rows than this, all are forgotten. Reading them back takes only a few statements.
const REMEMBERED_ROWS: usize = 20_000;

type SetupDigest = [u8; 16];

/// A new record, and the number that is reserved for it.
#[derive(Clone, Copy)]
pub(super) struct NumberedRecord<'a> {
    pub seq: i64,
    pub record: &'a NewRecord,
}

impl<'a> NumberedRecord<'a> {
    fn setup(self) -> &'a Setup {
        &self.record.measurement.setup
    }

    fn source(self) -> &'a Source {
        &self.record.source
    }
}

/// What it takes to store a record of a setup.
#[derive(FromRow)]
pub(super) struct InternedSetup {
    digest: SetupDigest,
    pub seq: i64,
    /// The number of its workload.
    pub workload: i64,
    pub lookup: LookupHash,
    pub basis: Vec<u8>,
}

/// A setup on a device, and the number to give that series if it is new.
pub(super) struct WantedSeries<'a> {
    pub seq: i64,
    pub setup: i64,
    pub workload: i64,
    pub device: Option<&'a Device>,
}

impl WantedSeries<'_> {
    fn key(&self) -> SeriesKey {
        SeriesKey {
            setup: self.setup,
            device: self.device.map(Device::as_written),
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
struct SeriesKey {
    setup: i64,
    device: Option<Device>,
}

/// The rows that a writer remembers from one transaction to the next.
#[derive(Default)]
pub(super) struct Interned {
    setups: HashMap<SetupDigest, Arc<InternedSetup>>,
    series: HashMap<SeriesKey, i64>,
    sources: HashMap<Source, i64>,
    /// Whether some of these rows were made by a transaction that has not been committed.
    has_uncommitted: bool,
    /// How many setups purges had retired when these rows were read.
    retired: i64,
}

impl Interned {
    /// Forgets all rows if some may have been rolled back, or if there are too many.
    pub fn forget_if_unsafe_or_full(&mut self) {
        let rows = self.setups.len() + self.series.len() + self.sources.len();
        if self.has_uncommitted || rows > REMEMBERED_ROWS {
            *self = Self::default();
        }
    }

    /// Forgets the setups if some of them may have been retired. `retired` is `head.retired`.
    pub fn forget_retired(&mut self, retired: i64) {
        if retired != self.retired {
            self.setups.clear();
            self.retired = retired;
        }
    }

    pub fn note_committed(&mut self) {
        self.has_uncommitted = false;
    }
}

impl WriteTransaction<'_> {
    /// The setup of each record.
    pub async fn intern_setups(
        &mut self,
        records: &[NumberedRecord<'_>],
    ) -> Result<Vec<Arc<InternedSetup>>> {
        let unknown: Vec<NumberedRecord> = records
            .iter()
            .copied()
            .filter(|new| !self.interned.setups.contains_key(&new.setup().digest()))
            .unique_by(|new| new.setup().digest())
            .collect();
        if !unknown.is_empty() {
            self.learn_setups(&unknown).await?;
        }

        let known = &self.interned.setups;
        let setup_of = |new: &NumberedRecord| known.get(&new.setup().digest()).cloned();
        let setups: Option<_> = records.iter().map(setup_of).collect();
        setups.ok_or_else(missing_row)
    }

    /// The number of each series.
    pub async fn intern_series(&mut self, wanted: &[WantedSeries<'_>]) -> Result<Vec<i64>> {
        let unknown: Vec<&WantedSeries> = wanted
            .iter()
            .filter(|series| !self.interned.series.contains_key(&series.key()))
            .unique_by(|series| series.key())
            .collect();
        if !unknown.is_empty() {
            self.learn_series(&unknown).await?;
        }

        let seq_of = |series: &WantedSeries| self.interned.series.get(&series.key()).copied();
        let seqs: Option<_> = wanted.iter().map(seq_of).collect();
        seqs.ok_or_else(missing_row)
    }

    /// The number of each record's source.
    pub async fn intern_sources(&mut self, records: &[NumberedRecord<'_>]) -> Result<Vec<i64>> {
        // Records come in runs from one source, so only the first of each run is looked up.
        let runs: Vec<&[NumberedRecord]> = records
            .chunk_by(|a, b| Arc::ptr_eq(&a.record.source, &b.record.source))
            .collect();
        let unknown: Vec<(i64, &Source)> = runs
            .iter()
            .map(|run| (run[0].seq, run[0].source()))
            .filter(|(_, source)| !self.interned.sources.contains_key(source))
            .unique_by(|(_, source)| *source)
            .collect();
        if !unknown.is_empty() {
            self.learn_sources(&unknown).await?;
        }

        let mut seqs = Vec::with_capacity(records.len());
        for run in runs {
            let seq = self.interned.sources.get(run[0].source());
            seqs.resize(seqs.len() + run.len(), *seq.ok_or_else(missing_row)?);
        }
        Ok(seqs)
    }

    /// The number of a source, which is `seq` if it is new.
    pub async fn intern_source(&mut self, source: &Source, seq: i64) -> Result<i64> {
        self.learn_sources(&[(seq, source)]).await?;
        let known = self.interned.sources.get(source);
        known.copied().ok_or_else(missing_row)
    }

    /// Stores the setups of `records` unless they are there, and remembers them.
    async fn learn_setups(&mut self, records: &[NumberedRecord<'_>]) -> Result<()> {
        let workloads = self.store_workloads(records).await?;
        self.store_contexts(records).await?;
        self.make_rows("setups", records, |&new| {
            setup_columns(new, workloads[&new.setup().workload.id])
        })
        .await?;

        let select = sql!(
            "SELECT u.digest, u.seq, u.workload, w.lookup, u.basis
             FROM setups u JOIN workloads w ON w.seq = u.workload"
        );
        let digests = records.iter().map(|new| new.setup().digest().to_vec());
        let queries = where_in(select, SqlText("u.digest"), digests);
        for setup in self.fetch_each::<InternedSetup>(queries).await? {
            self.interned.setups.insert(setup.digest, Arc::new(setup));
        }
        Ok(())
    }

    /// Stores the series unless they are there, and remembers every series of their setups.
    async fn learn_series(&mut self, wanted: &[&WantedSeries<'_>]) -> Result<()> {
        #[derive(FromRow)]
        struct SeriesKeyRow {
            seq: i64,
            setup: i64,
            device: String,
        }

        self.make_rows("series", wanted, |series| {
            columns![
                seq = series.seq,
                workload = series.workload,
                setup = series.setup,
                device = device_name(series.device),
                device_folded = folded_device_name(series.device),
                records = 0,
                failures = 0,
                changed = 0,
            ]
        })
        .await?;

        let select = sql!("SELECT seq, setup, device FROM series");
        let queries = where_in(
            select,
            SqlText("setup"),
            wanted.iter().map(|series| series.setup),
        );
        for row in self.fetch_each::<SeriesKeyRow>(queries).await? {
            let key = SeriesKey {
                setup: row.setup,
                device: stored_device(&row.device)?.map(|device| device.as_written()),
            };
            self.interned.series.insert(key, row.seq);
        }
        Ok(())
    }

    /// Stores the sources under these numbers unless they are there, and remembers them.
    async fn learn_sources(&mut self, sources: &[(i64, &Source)]) -> Result<()> {
        self.make_rows("sources", sources, |&(seq, source)| {
            columns![
                seq = seq,
                digest = source_digest(source),
                name = &source.name,
                worker = &source.worker,
                token_id = &source.token_id,
            ]
        })
        .await?;

        let select = sql!("SELECT {SOURCE_COLUMNS} FROM sources", SOURCE_COLUMNS);
        let digests = sources.iter().map(|(_, source)| source_digest(source));
        let queries = where_in(select, SqlText("digest"), digests);
        for row in self.fetch_each::<SourceRow>(queries).await? {
            let seq = row.seq;
            self.interned.sources.insert(row.into(), seq);
        }
        Ok(())
    }

    /// Stores the workloads of `records` unless they are there, and gives the number of each.
    async fn store_workloads(
        &mut self,
        records: &[NumberedRecord<'_>],
    ) -> Result<HashMap<WorkloadId, i64>> {
        #[derive(FromRow)]
        struct WorkloadSeqRow {
            id: WorkloadId,
            seq: i64,
        }

        let id_of = |new: &NumberedRecord| new.setup().workload.id;
        let distinct: Vec<NumberedRecord> = records.iter().copied().unique_by(id_of).collect();
        self.make_rows("workloads", &distinct, |&new| workload_columns(new))
            .await?;

        let select = sql!("SELECT id, seq FROM workloads");
        let queries = where_in(select, SqlText("id"), distinct.iter().map(id_of));
        let rows = self.fetch_each::<WorkloadSeqRow>(queries).await?;
        if rows.len() != distinct.len() {
            return Err(missing_row());
        }
        Ok(rows.into_iter().map(|row| (row.id, row.seq)).collect())
    }

    /// Stores the contexts that came with their text, unless they are there.
    async fn store_contexts(&mut self, records: &[NumberedRecord<'_>]) -> Result<()> {
        let with_text: Vec<_> = records
            .iter()
            .filter_map(|new| new.setup().context.as_ref())
            .filter_map(|context| Some((context.id, context.text.as_deref()?)))
            .unique_by(|(id, _)| *id)
            .collect();
        // Each can be megabytes, so each gets a statement of its own.
        for context in with_text {
            self.make_rows("contexts", &[context], |&(id, text)| {
                columns![id = id, body = text.as_bytes()]
            })
            .await?;
        }
        Ok(())
    }

    /// As [`Self::insert_new`], for rows that are remembered and so must not outlive a rollback.
    async fn make_rows<T, const N: usize>(
        &mut self,
        table: &str,
        items: &[T],
        row_of: impl Fn(&T) -> [Column<'static>; N],
    ) -> Result<()> {
        let had_uncommitted = self.interned.has_uncommitted;
        // It is set first, in case a statement fails half way.
        self.interned.has_uncommitted = true;
        let made = self.insert_new(table, items, row_of).await?;
        self.interned.has_uncommitted = had_uncommitted || made > 0;
        Ok(())
    }

    async fn fetch_each<T: NamedRow>(&mut self, queries: Vec<Sql>) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        for query in queries {
            rows.extend(query.fetch_all::<T>(&mut self.transaction).await?);
        }
        Ok(rows)
    }
}

/// Queries that together find the rows in which `column` is one of `keys`.
fn where_in(
    select: Sql,
    column: SqlText,
    keys: impl Iterator<Item = impl Into<SqlValue>>,
) -> Vec<Sql> {
    let keys: Vec<SqlValue> = keys.map_into().collect();
    let query = |chunk: &[SqlValue]| {
        let keys = Sql::list(chunk.iter().cloned());
        sql!(
            "{select} WHERE {column} IN {keys}",
            select = select.clone(),
            column,
            keys
        )
    };
    chunks(&keys).map(query).collect()
}

fn setup_columns(first: NumberedRecord, workload: i64) -> [Column<'static>; 12] {
    let setup = first.setup();
    let context = setup.context.as_ref().map(|context| context.id.0.to_vec());
    columns![
        seq = first.seq,
        digest = setup.digest().to_vec(),
        workload = workload,
        target = setup.target.text(),
        file_device = device_name(setup.file_device.as_ref()),
        toolchain = &setup.toolchain,
        code = &setup.code,
        file_code = &setup.file_code,
        format = &setup.format,
        format_version = &setup.format_version,
        context = context.unwrap_or_default(),
        basis = body::basis(&first.record.measurement.trial),
    ]
}

fn workload_columns(first: NumberedRecord) -> [Column<'static>; 10] {
    let workload = &first.setup().workload;
    let tensors_json = serde_json::to_string(&workload.tensors).expect("tensors are plain data");
    columns![
        seq = first.seq,
        id = workload.id,
        lookup = workload.key.lookup_hash(),
        tuner = &workload.tuner,
        key_json = workload.key.json(),
        variant = &workload.variant,
        name = &workload.name,
        name_folded = workload.name.to_lowercase(),
        family = &workload.family,
        tensors_json = tensors_json,
    ]
}

fn source_digest(source: &Source) -> Vec<u8> {
    let digest = Digest::new("source/1")
        .field(&source.name)
        .field(&source.worker)
        .field(&source.token_id);
    digest.finish::<16>().to_vec()
}

fn missing_row() -> Error {
    Error::damaged("a row that was just stored is missing")
}
