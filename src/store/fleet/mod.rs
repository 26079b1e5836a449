//! The fleet's tables. Unlike records they hold only the present, so a write takes a lock and makes no revision.

mod jobs;
mod misses;
mod workers;

use std::sync::Arc;

pub use misses::{MissCount, MissFilter, MissRank, StoredModule};
use sqlx::{Any, AnyConnection, Row, Transaction, any::AnyRow, pool::PoolConnection};
pub use workers::{ACTIVE_MINUTES, Activity};

use super::{Error, Result, Store, StoreWriter, location::Engine, sql::Sql};
use crate::model::{
    Device, Key, Workload, WorkloadId,
    fleet::{Need, Resources},
};

/// The columns that hold a [`Need`], in `misses` and in `jobs`.
const NEED_COLUMNS: &str =
    "need, workload, tuner, key_json, variant, name, target, device, device_folded, toolchain";

/// PostgreSQL's locks, which last as long as the transaction. Each gives 1 if it was taken. The numbers are arbitrary.
const LOCK_JOBS: &str = "SELECT count(*) FROM pg_advisory_xact_lock(7474756, 1)";
const TRY_LOCK_COUNTS: &str =
    "SELECT count(*) FROM pg_try_advisory_xact_lock(7474756, 2) taken WHERE taken";

enum Access<'a> {
    Read(PoolConnection<Any>),
    Write(Transaction<'a, Any>),
}

/// The fleet as it stands at one moment. It holds a connection, so drop it before any other read.
pub struct FleetTransaction<'a> {
    store: &'a Store,
    access: Access<'a>,
    pub now: f64,
}

impl Store {
    /// For reading. A lease that has expired shows as ended, whether or not a write has noticed yet.
    pub async fn fleet(&self, now: f64) -> Result<FleetTransaction<'_>> {
        Ok(FleetTransaction {
            store: self,
            access: Access::Read(self.reader().await?),
            now,
        })
    }
}

impl StoreWriter {
    /// For changing workers and jobs, which no other process does until this is committed or dropped.
    /// Expired leases are ended first, so that a server with a slower clock cannot renew them afterwards.
    pub async fn fleet(&mut self, now: f64) -> Result<FleetTransaction<'_>> {
        let mut fleet = self.locked(LOCK_JOBS, now).await?;
        fleet.end_expired_leases().await?;
        Ok(fleet)
    }

    /// For adding to counts. It fails as busy instead of waiting for another process.
    pub async fn fleet_counts(&mut self, now: f64) -> Result<FleetTransaction<'_>> {
        self.locked(TRY_LOCK_COUNTS, now).await
    }

    async fn locked(&mut self, lock: &str, now: f64) -> Result<FleetTransaction<'_>> {
        let write = self.begin().await?;
        let mut fleet = FleetTransaction {
            store: write.store,
            access: Access::Write(write.transaction),
            now,
        };
        // SQLite has locked the whole file already.
        if fleet.store.location.engine() == Engine::Postgres
            && fleet.number(fleet.sql(lock)).await? == 0
        {
            return Err(Error::Busy);
        }
        Ok(fleet)
    }
}

impl FleetTransaction<'_> {
    pub async fn commit(self) -> Result<()> {
        if let Access::Write(transaction) = self.access {
            transaction.commit().await?;
        }
        Ok(())
    }

    fn sql(&self, text: &str) -> Sql {
        self.store.sql(text)
    }

    fn connection(&mut self) -> &mut AnyConnection {
        match &mut self.access {
            Access::Read(connection) => connection,
            Access::Write(transaction) => transaction,
        }
    }

    async fn fetch(&mut self, sql: Sql) -> Result<Vec<AnyRow>> {
        sql.fetch(self.connection()).await
    }

    async fn execute(&mut self, sql: Sql) -> Result<()> {
        debug_assert!(
            matches!(self.access, Access::Write(_)),
            "a change needs the lock"
        );
        sql.execute(self.connection()).await.map(drop)
    }

    async fn number(&mut self, sql: Sql) -> Result<i64> {
        sql.number(self.connection()).await
    }

    fn need(&self, row: &AnyRow) -> Result<Need> {
        let workload = Workload {
            id: WorkloadId(row.try_get::<i64, _>("workload")? as u64),
            tuner: row.try_get("tuner")?,
            key: Key::parse(&row.try_get::<String, _>("key_json")?).map_err(Error::damaged)?,
            variant: row.try_get("variant")?,
            name: row.try_get("name")?,
            family: String::new(),
            tensors: Vec::new(),
        };
        Ok(Need {
            workload: Arc::new(workload),
            target: self.store.target(&row.try_get::<String, _>("target")?)?,
            device: device(row)?,
            toolchain: row.try_get("toolchain")?,
        })
    }
}

/// Binds the values of [`NEED_COLUMNS`].
fn push_need<'s>(sql: &'s mut Sql, need: &Need) -> &'s mut Sql {
    let (workload, device) = (&need.workload, need.device.as_ref());
    sql.value(need.id().0)
        .value(workload.id.0 as i64)
        .value(&workload.tuner)
        .value(workload.key.json());
    sql.value(&workload.variant)
        .value(&workload.name)
        .value(need.target.text());
    sql.value(device.map_or("", Device::name))
        .value(device.map_or("", Device::folded))
        .value(&need.toolchain)
}

fn device(row: &AnyRow) -> Result<Option<Device>> {
    Device::parse(&row.try_get::<String, _>("device")?).map_err(Error::damaged)
}

fn resources(row: &AnyRow) -> Result<Resources> {
    let text: String = row.try_get("resources")?;
    Resources::parse(text.split(' ').filter_map(|amount| amount.split_once('=')))
        .map_err(Error::damaged)
}

fn count(row: &AnyRow, column: &str) -> Result<u64> {
    Ok(row.try_get::<i64, _>(column)? as u64)
}
