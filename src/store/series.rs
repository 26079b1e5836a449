//! Reads the rows that never change (workloads, series, sources) through a bounded cache.

use std::{collections::HashMap, sync::Arc};

use quick_cache::{Weighter, sync::Cache};
use sqlx::{AnyConnection, Row, any::AnyRow};

use super::{Error, Result, Store};
use crate::model::{
    Context, ContextId, Device, Key, Machine, Setup, SetupParts, Source, Target, Workload,
    WorkloadId,
};

const SERIES_CACHE_BYTES: u64 = 24 << 20;

/// The columns that [`workload`] reads, from the table `workloads w`.
pub(super) const WORKLOAD_COLUMNS: &str =
    "w.id, w.tuner, w.key_json, w.variant, w.name, w.family, w.tensors_json";

/// One setup on one device. A visible record is in exactly one series.
#[derive(Debug)]
pub struct Series {
    pub seq: i64,
    pub setup: Arc<Setup>,
    pub device: Option<Device>,
    pub(super) setup_seq: i64,
    pub(super) workload_seq: i64,
    pub(super) basis: Vec<u8>,
}

impl Series {
    /// The hardware that its records were measured on.
    pub fn machine(&self) -> Machine {
        Machine {
            target: self.setup.target.clone(),
            device: self.device.clone(),
        }
    }

    /// Roughly the memory that it holds.
    pub fn weight(&self) -> u64 {
        (1200 + 3 * self.setup.workload.key.json().len() + self.basis.len()) as u64
    }
}

#[derive(Clone)]
struct ByWeight;

impl Weighter<i64, Arc<Series>> for ByWeight {
    fn weight(&self, _: &i64, series: &Arc<Series>) -> u64 {
        series.weight()
    }
}

pub(super) struct FixedRows {
    series: Cache<i64, Arc<Series>, ByWeight>,
    sources: Cache<i64, Arc<Source>>,
}

impl Default for FixedRows {
    fn default() -> Self {
        Self {
            series: Cache::with_weighter(8192, SERIES_CACHE_BYTES, ByWeight),
            sources: Cache::new(2048),
        }
    }
}

impl Store {
    /// The series with these numbers, which must be committed: a number that is rolled back is used again.
    pub(super) async fn series(
        &self,
        connection: &mut AnyConnection,
        seqs: impl IntoIterator<Item = i64>,
    ) -> Result<HashMap<i64, Arc<Series>>> {
        let (mut found, missing) = split_cached(seqs, |seq| self.fixed_rows.series.get(&seq));
        if missing.is_empty() {
            return Ok(found);
        }
        let mut sql = self.sql("SELECT ");
        sql.push(WORKLOAD_COLUMNS).push(
            ", s.seq, s.setup, s.workload, s.device, u.target, u.file_device, u.toolchain, u.format, u.format_version,
             u.context, u.basis
             FROM series s JOIN setups u ON u.seq = s.setup JOIN workloads w ON w.seq = s.workload WHERE s.seq",
        );
        sql.is_in_numbers(&missing);
        for row in sql.fetch(connection).await? {
            let series = Arc::new(self.series_of(&row)?);
            self.fixed_rows.series.insert(series.seq, series.clone());
            found.insert(series.seq, series);
        }
        all_found(found, &missing)
    }

    pub(super) async fn sources(
        &self,
        connection: &mut AnyConnection,
        seqs: impl IntoIterator<Item = i64>,
    ) -> Result<HashMap<i64, Arc<Source>>> {
        let (mut found, missing) = split_cached(seqs, |seq| self.fixed_rows.sources.get(&seq));
        if missing.is_empty() {
            return Ok(found);
        }
        let mut sql = self.sql("SELECT seq, name, worker, token_id FROM sources WHERE seq");
        sql.is_in_numbers(&missing);
        for row in sql.fetch(connection).await? {
            let (seq, source) = (row.try_get(0)?, Arc::new(source(&row)?));
            self.fixed_rows.sources.insert(seq, source.clone());
            found.insert(seq, source);
        }
        all_found(found, &missing)
    }

    pub(super) fn target(&self, text: &str) -> Result<Arc<Target>> {
        Target::parse_cached(text).map_err(Error::damaged)
    }

    fn series_of(&self, row: &AnyRow) -> Result<Series> {
        let device =
            |column| Device::parse(&row.try_get::<String, _>(column)?).map_err(Error::damaged);
        let context: Vec<u8> = row.try_get("context")?;
        let parts = SetupParts {
            workload: workload(row)?.into(),
            target: self.target(&row.try_get::<String, _>("target")?)?,
            file_device: device("file_device")?,
            toolchain: row.try_get("toolchain")?,
            format: row.try_get("format")?,
            format_version: row.try_get("format_version")?,
            context: context.try_into().ok().map(|id| Context {
                id: ContextId(id),
                text: None,
            }),
        };
        Ok(Series {
            seq: row.try_get("seq")?,
            setup: Setup::new(parts).map_err(Error::damaged)?,
            device: device("device")?,
            setup_seq: row.try_get("setup")?,
            workload_seq: row.try_get("workload")?,
            basis: row.try_get("basis")?,
        })
    }
}

/// Reads a row that starts with [`WORKLOAD_COLUMNS`].
pub(super) fn workload(row: &AnyRow) -> Result<Workload> {
    Ok(Workload {
        id: WorkloadId(row.try_get::<i64, _>(0)? as u64),
        tuner: row.try_get(1)?,
        key: Key::parse(&row.try_get::<String, _>(2)?).map_err(Error::damaged)?,
        variant: row.try_get(3)?,
        name: row.try_get(4)?,
        family: row.try_get(5)?,
        tensors: serde_json::from_str(&row.try_get::<String, _>(6)?).map_err(Error::damaged)?,
    })
}

fn split_cached<T>(
    seqs: impl IntoIterator<Item = i64>,
    cached: impl Fn(i64) -> Option<T>,
) -> (HashMap<i64, T>, Vec<i64>) {
    let mut missing: Vec<i64> = seqs.into_iter().collect();
    missing.sort_unstable();
    missing.dedup();
    let mut found = HashMap::with_capacity(missing.len());
    missing.retain(|&seq| cached(seq).map(|value| found.insert(seq, value)).is_none());
    (found, missing)
}

fn all_found<T>(found: HashMap<i64, T>, wanted: &[i64]) -> Result<HashMap<i64, T>> {
    match wanted.iter().find(|seq| !found.contains_key(seq)) {
        Some(seq) => Err(Error::damaged(format!(
            "a record refers to the missing row {seq}"
        ))),
        None => Ok(found),
    }
}

/// From a row of `seq, name, worker, token_id`.
pub(super) fn source(row: &AnyRow) -> Result<Source> {
    Ok(Source {
        name: row.try_get(1)?,
        worker: row.try_get(2)?,
        token_id: row.try_get(3)?,
    })
}
