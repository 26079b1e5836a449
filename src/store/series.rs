//! Reads series and sources by number. What is read of them never changes, so it is cached.
//!
//! A series is given as the rules of the read's revision see it, so whatever compares places or
//! machines needs no rules of its own.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use quick_cache::{Weighter, sync::Cache};
use sqlx::{AnyConnection, FromRow};

use super::{
    Error, Result, Store,
    sources::{SOURCE_COLUMNS, SourceRow},
    sql::{Sql, SqlText, sql, stored_device, stored_target},
    workloads::{WORKLOAD_COLUMNS, WorkloadRow},
};
use crate::model::{
    Context, ContextId, Device, Machine, RecordRef, Revision, Rules, Setup, SetupParts, Source,
    Target, Workload,
};

const CACHED_SERIES_BYTES: u64 = 24 << 20;
/// Only an estimate, by which the cache sizes its tables.
const CACHED_SERIES: usize = 8192;
const CACHED_SOURCES: usize = 2048;

/// Each series `s` with its setup `u` and its workload `w`.
pub(super) const SERIES_TABLES: SqlText =
    SqlText("series s JOIN setups u ON u.seq = s.setup JOIN workloads w ON w.seq = s.workload");

/// One setup on one device. A record is in exactly one series at each revision.
#[derive(Debug)]
pub struct Series {
    pub seq: i64,
    pub setup: Arc<Setup>,
    pub device: Option<Device>,
    pub(super) setup_seq: i64,
    pub(super) workload_seq: i64,
    /// What the bodies of its records are encoded against.
    pub(super) basis: Arc<[u8]>,
}

impl Series {
    /// The hardware that its records were measured on.
    pub fn machine(&self) -> Machine {
        Machine {
            target: self.setup.target.clone(),
            device: self.device.clone(),
        }
    }

    /// The series as the rules of a revision see it. Usually that is the very same one.
    ///
    /// Its device knows its aliases. At a revision that release 1 wrote it has no code, and its
    /// workload no other spellings, so it cannot be made into the series of a later revision.
    pub fn seen_by(self: &Arc<Self>, rules: &Rules) -> Result<Arc<Self>> {
        let device = self.device.as_ref();
        let keeps_device = device.is_none_or(|device| rules.leaves_alone(device));
        let is_plain = self.setup.code.is_empty()
            && !self.setup.workload.has_other_spellings()
            && self.setup.target.has_one_reading();
        let keeps_setup = is_plain || !rules.is_release_1();
        if keeps_device && keeps_setup {
            return Ok(self.clone());
        }
        let setup = if keeps_setup {
            self.setup.clone()
        } else {
            as_in_release_1(&self.setup, rules)?
        };
        Ok(Arc::new(Self {
            setup,
            device: device.map(|device| rules.device(device)),
            basis: self.basis.clone(),
            ..**self
        }))
    }

    /// Roughly the bytes of memory that it holds.
    pub fn weight(&self) -> u64 {
        const FIXED_BYTES: usize = 1200;
        // The factor allows for what is derived from the key.
        let workload_bytes = 3 * self.setup.workload.key.json().len();
        (FIXED_BYTES + workload_bytes + self.basis.len()) as u64
    }
}

fn as_in_release_1(setup: &SetupParts, rules: &Rules) -> Result<Arc<Setup>> {
    let parts = SetupParts {
        workload: Workload::clone(&setup.workload).seen_by(rules).into(),
        target: setup.target.seen_by(rules),
        code: String::new(),
        file_code: String::new(),
        ..setup.clone()
    };
    Setup::new(parts).map_err(Error::damaged)
}

#[derive(FromRow)]
struct SeriesRow {
    #[sqlx(flatten)]
    workload: WorkloadRow,
    seq: i64,
    setup_seq: i64,
    workload_seq: i64,
    device: String,
    target: String,
    file_device: String,
    toolchain: String,
    code: String,
    file_code: String,
    format: String,
    format_version: String,
    /// Empty if there is none.
    context: Vec<u8>,
    basis: Vec<u8>,
}

/// The workloads and targets of the rows so far. Series share them, which saves time and memory.
#[derive(Default)]
struct Parsed {
    workloads: HashMap<i64, Arc<Workload>>,
    targets: HashMap<String, Arc<Target>>,
}

impl SeriesRow {
    fn into_series(self, parsed: &mut Parsed) -> Result<Series> {
        let workload = match parsed.workloads.entry(self.workload_seq) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(self.workload.into_workload()?.into()),
        };
        let target = match parsed.targets.entry(self.target) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let target = stored_target(new.key())?;
                new.insert(target)
            }
        };
        let context_id = self.context.try_into().ok().map(ContextId);
        let parts = SetupParts {
            workload: workload.clone(),
            target: target.clone(),
            file_device: stored_device(&self.file_device)?,
            toolchain: self.toolchain,
            code: self.code,
            file_code: self.file_code,
            format: self.format,
            format_version: self.format_version,
            context: context_id.map(|id| Context { id, text: None }),
        };
        Ok(Series {
            seq: self.seq,
            setup: Setup::new(parts).map_err(Error::damaged)?,
            device: stored_device(&self.device)?,
            setup_seq: self.setup_seq,
            workload_seq: self.workload_seq,
            basis: self.basis.into(),
        })
    }
}

pub(super) struct RowCache {
    series: Cache<i64, Arc<Series>, SeriesWeighter>,
    sources: Cache<i64, Arc<Source>>,
}

impl Default for RowCache {
    fn default() -> Self {
        Self {
            series: Cache::with_weighter(CACHED_SERIES, CACHED_SERIES_BYTES, SeriesWeighter),
            sources: Cache::new(CACHED_SOURCES),
        }
    }
}

#[derive(Clone)]
struct SeriesWeighter;

impl Weighter<i64, Arc<Series>> for SeriesWeighter {
    fn weight(&self, _: &i64, series: &Arc<Series>) -> u64 {
        series.weight()
    }
}

impl Store {
    /// The series that these records are in, by number. They must have been read at one revision.
    pub async fn series_for(&self, records: &[RecordRef]) -> Result<HashMap<i64, Arc<Series>>> {
        let Some(first) = records.first() else {
            return Ok(HashMap::new());
        };
        let seqs = records.iter().map(|record| record.series).collect();
        self.series(&mut *self.reader().await?, seqs, first.read_at)
            .await
    }

    /// The series with these numbers, which may repeat, as a read of `revision` sees them.
    ///
    /// They must be committed, because a number that is rolled back is used again.
    pub(super) async fn series(
        &self,
        connection: &mut AnyConnection,
        seqs: Vec<i64>,
        revision: Revision,
    ) -> Result<HashMap<i64, Arc<Series>>> {
        let rules = self.rules_on(connection, revision).await?;
        let mut by_seq = self.stored_series(connection, seqs).await?;
        for series in by_seq.values_mut() {
            *series = series.seen_by(&rules)?;
        }
        Ok(by_seq)
    }

    async fn stored_series(
        &self,
        connection: &mut AnyConnection,
        seqs: Vec<i64>,
    ) -> Result<HashMap<i64, Arc<Series>>> {
        let cache = &self.row_cache.series;
        let mut rows = RowsBySeq::from_cache(seqs, |seq| cache.get(&seq));
        if !rows.uncached.is_empty() {
            let query = sql!(
                "SELECT {WORKLOAD_COLUMNS}, s.seq, s.setup AS setup_seq, s.workload AS workload_seq,
                        s.device, u.target, u.file_device, u.toolchain, u.code, u.file_code,
                        u.format, u.format_version, u.context, u.basis
                 FROM {SERIES_TABLES} WHERE s.seq IN {seqs}",
                WORKLOAD_COLUMNS,
                SERIES_TABLES,
                seqs = Sql::list(rows.uncached.iter().copied()),
            );
            let mut parsed = Parsed::default();
            for row in query.fetch_all::<SeriesRow>(connection).await? {
                let series = Arc::new(row.into_series(&mut parsed)?);
                cache.insert(series.seq, series.clone());
                rows.found.insert(series.seq, series);
            }
        }
        rows.into_complete()
    }

    /// As [`Self::series`], for sources.
    pub(super) async fn sources(
        &self,
        connection: &mut AnyConnection,
        seqs: Vec<i64>,
    ) -> Result<HashMap<i64, Arc<Source>>> {
        let cache = &self.row_cache.sources;
        let mut rows = RowsBySeq::from_cache(seqs, |seq| cache.get(&seq));
        if !rows.uncached.is_empty() {
            let query = sql!(
                "SELECT {SOURCE_COLUMNS} FROM sources WHERE seq IN {seqs}",
                SOURCE_COLUMNS,
                seqs = Sql::list(rows.uncached.iter().copied()),
            );
            for row in query.fetch_all::<SourceRow>(connection).await? {
                let seq = row.seq;
                let source = Arc::new(Source::from(row));
                cache.insert(seq, source.clone());
                rows.found.insert(seq, source);
            }
        }
        rows.into_complete()
    }
}

/// Rows that are being gathered, first from the cache and then from the database.
struct RowsBySeq<T> {
    found: HashMap<i64, T>,
    uncached: Vec<i64>,
}

impl<T> RowsBySeq<T> {
    fn from_cache(mut seqs: Vec<i64>, cached: impl Fn(i64) -> Option<T>) -> Self {
        seqs.sort_unstable();
        seqs.dedup();
        let mut found = HashMap::with_capacity(seqs.len());
        let mut uncached = Vec::new();
        for seq in seqs {
            if let Some(row) = cached(seq) {
                found.insert(seq, row);
            } else {
                uncached.push(seq);
            }
        }
        Self { found, uncached }
    }

    /// Fails unless every row has been found, so the caller can index the map.
    fn into_complete(self) -> Result<HashMap<i64, T>> {
        for seq in &self.uncached {
            if !self.found.contains_key(seq) {
                let cause = format!("a record refers to the missing row {seq}");
                return Err(Error::damaged(cause));
            }
        }
        Ok(self.found)
    }
}
