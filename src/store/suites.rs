//! Suites and their entries. They hold only the present, so a write makes no revision.
//!
//! Entries are stored under their suite's id, which changes with them. So a reader that pages
//! through a suite never mixes it with its replacement.

use std::{collections::HashMap, sync::Arc};

use sqlx::FromRow;

use super::{
    Error, Result, Store, StoreWriter,
    sql::{Column, Sql, SqlText, columns, sql, stored_key, stored_target},
    workloads::{BareWorkloadRow, WORKLOAD_COLUMNS, WorkloadRow},
    writer::WriteTransaction,
};
use crate::model::{LookupHash, Suite, SuiteEntry, Workload, WorkloadId, limits::SUITES};

const SUITE_COLUMNS: SqlText = SqlText("id, name, source, workloads, calls, create_time");

/// What became of a suite that was to be stored.
#[derive(Debug)]
pub enum SuiteOutcome {
    Created,
    Replaced,
    /// This one has the name and the same entries, and stays.
    Unchanged(Suite),
    NameTaken,
    TooMany,
}

#[derive(FromRow)]
struct SuiteRow {
    id: i64,
    name: String,
    source: String,
    #[sqlx(try_from = "i64")]
    workloads: usize,
    #[sqlx(try_from = "i64")]
    calls: u64,
    create_time: f64,
}

impl From<SuiteRow> for Suite {
    fn from(row: SuiteRow) -> Self {
        Self {
            id: row.id,
            name: row.name,
            source: row.source,
            workloads: row.workloads,
            calls: row.calls,
            create_time: row.create_time,
        }
    }
}

#[derive(FromRow)]
struct EntryRow {
    #[sqlx(flatten)]
    workload: BareWorkloadRow,
    any_variant: i64,
    #[sqlx(try_from = "i64")]
    count: u64,
    code: String,
    target: String,
}

impl EntryRow {
    fn into_entry(self) -> Result<SuiteEntry> {
        Ok(SuiteEntry {
            workload: Arc::new(self.workload.into_workload()?),
            any_variant: self.any_variant != 0,
            count: self.count,
            target: stored_target(&self.target)?,
            code: self.code,
        })
    }
}

/// A stored workload that has the lookup hash, tuner and variant of an entry.
#[derive(FromRow)]
struct CandidateRow {
    id: WorkloadId,
    #[sqlx(try_from = "i64")]
    count: u64,
    tuner: String,
    /// Both keys are empty if the workload has the entry's very id.
    stored_key: String,
    entry_key: String,
}

impl CandidateRow {
    fn is_meant(&self) -> Result<bool> {
        if self.entry_key.is_empty() {
            return Ok(true);
        }
        let stored = Workload::new(&self.tuner, stored_key(&self.stored_key)?, "");
        let stored = stored.map_err(Error::damaged)?;
        Ok(stored.answers_to(&stored_key(&self.entry_key)?))
    }
}

impl Store {
    pub async fn suite(&self, name: &str) -> Result<Option<Suite>> {
        let mut rows: Vec<SuiteRow> = self.read(select_named(name)).await?;
        Ok(rows.pop().map(Into::into))
    }

    /// Up to `limit` suites whose names come after `after`, in order.
    pub async fn suites(&self, after: &str, limit: usize) -> Result<Vec<Suite>> {
        let query = sql!(
            "SELECT {SUITE_COLUMNS} FROM suites WHERE name > {after} ORDER BY name LIMIT {limit}",
            SUITE_COLUMNS,
            after,
            limit,
        );
        let rows: Vec<SuiteRow> = self.read(query).await?;
        Ok(rows.into_iter().map(Into::into).collect())
    }

    /// Up to `limit` entries from the position `start` on. A suite that is gone has none.
    pub async fn suite_entries(
        &self,
        suite: &Suite,
        start: usize,
        limit: usize,
    ) -> Result<Vec<SuiteEntry>> {
        let query = sql!(
            "SELECT workload, tuner, variant, any_variant, name, count, code, target, key_json
             FROM suite_entries e WHERE suite = {suite} AND e.position >= {start}
             ORDER BY e.position LIMIT {limit}",
            suite = suite.id,
            start,
            limit,
        );
        let rows: Vec<EntryRow> = self.read(query).await?;
        rows.into_iter().map(EntryRow::into_entry).collect()
    }

    /// The count of each stored workload that an entry of the named suite means.
    pub async fn suite_counts(&self, name: &str) -> Result<HashMap<WorkloadId, u64>> {
        // One statement sees one version of the suite. It reads few keys, since they may be large.
        let query = sql!(
            "SELECT w.id, e.count, w.tuner,
                    CASE WHEN w.id = e.workload THEN '' ELSE w.key_json END AS stored_key,
                    CASE WHEN w.id = e.workload THEN '' ELSE e.key_json END AS entry_key
             FROM suites n
             JOIN suite_entries e ON e.suite = n.id
             JOIN workloads w ON w.lookup = e.lookup
             WHERE n.name = {name} AND (e.tuner = '' OR e.tuner = w.tuner)
               AND (e.any_variant = 1 OR e.variant = w.variant)",
            name,
        );
        let mut counts = HashMap::new();
        for row in self.read::<CandidateRow>(query).await? {
            if row.is_meant()? {
                *counts.entry(row.id).or_default() += row.count;
            }
        }
        Ok(counts)
    }

    /// The workloads that have one of these lookup hashes or one of these ids, in stored order.
    pub async fn workloads_among(
        &self,
        lookups: &[LookupHash],
        ids: &[WorkloadId],
    ) -> Result<Vec<Workload>> {
        let query = sql!(
            "SELECT {WORKLOAD_COLUMNS} FROM workloads w WHERE w.seq IN (
                 SELECT seq FROM workloads WHERE lookup IN {lookups}
                 UNION ALL
                 SELECT seq FROM workloads WHERE id IN {ids}
             ) ORDER BY w.seq",
            WORKLOAD_COLUMNS,
            lookups = Sql::list(lookups.iter().copied()),
            ids = Sql::list(ids.iter().copied()),
        );
        let rows: Vec<WorkloadRow> = self.read(query).await?;
        rows.into_iter().map(WorkloadRow::into_workload).collect()
    }
}

impl StoreWriter {
    /// Stores a suite in one transaction, unless the outcome says otherwise.
    pub async fn save_suite(
        &mut self,
        suite: &Suite,
        entries: &[SuiteEntry],
        may_replace: bool,
    ) -> Result<SuiteOutcome> {
        let mut write = self.begin().await?;
        write.lock_head().await?;
        let query = select_named(&suite.name);
        let mut earlier: Vec<SuiteRow> = query.fetch_all(&mut write.transaction).await?;
        let count = sql!("SELECT count(*) FROM suites");
        let is_full = count.fetch_number(&mut write.transaction).await? >= SUITES as i64;
        let outcome = match earlier.pop() {
            Some(same) if same.id == suite.id => SuiteOutcome::Unchanged(same.into()),
            Some(_) if may_replace => SuiteOutcome::Replaced,
            Some(_) => SuiteOutcome::NameTaken,
            None if is_full => SuiteOutcome::TooMany,
            None => SuiteOutcome::Created,
        };
        if matches!(outcome, SuiteOutcome::Created | SuiteOutcome::Replaced) {
            write.remove_suite(&suite.name).await?;
            write.insert_suite(suite, entries).await?;
        }
        write.commit().await?;
        Ok(outcome)
    }

    /// Deletes the suite with this name, and gives it if there was one.
    pub async fn delete_suite(&mut self, name: &str) -> Result<Option<Suite>> {
        let mut write = self.begin().await?;
        write.lock_head().await?;
        let deleted = write.remove_suite(name).await?;
        write.commit().await?;
        Ok(deleted)
    }
}

impl WriteTransaction<'_> {
    async fn insert_suite(&mut self, suite: &Suite, entries: &[SuiteEntry]) -> Result<()> {
        self.insert_new("suites", &[suite], |suite| {
            columns![
                name = &suite.name,
                id = suite.id,
                source = &suite.source,
                workloads = suite.workloads,
                calls = suite.calls.cast_signed(),
                create_time = suite.create_time,
            ]
        })
        .await?;
        let numbered: Vec<(usize, &SuiteEntry)> = entries.iter().enumerate().collect();
        self.insert_new("suite_entries", &numbered, |&(position, entry)| {
            entry_columns(suite, position, entry)
        })
        .await?;
        Ok(())
    }

    async fn remove_suite(&mut self, name: &str) -> Result<Option<Suite>> {
        let delete = sql!(
            "DELETE FROM suites WHERE name = {name} RETURNING {SUITE_COLUMNS}",
            name,
            SUITE_COLUMNS,
        );
        let mut deleted: Vec<SuiteRow> = delete.fetch_all(&mut self.transaction).await?;
        let Some(suite) = deleted.pop() else {
            return Ok(None);
        };
        let delete = sql!(
            "DELETE FROM suite_entries WHERE suite = {id}",
            id = suite.id
        );
        delete.execute(&mut self.transaction).await?;
        Ok(Some(suite.into()))
    }
}

fn entry_columns(suite: &Suite, position: usize, entry: &SuiteEntry) -> [Column<'static>; 12] {
    let workload = &entry.workload;
    columns![
        suite = suite.id,
        position = position,
        workload = workload.id,
        lookup = workload.key.lookup_hash(),
        tuner = &workload.tuner,
        variant = &workload.variant,
        any_variant = i64::from(entry.any_variant),
        name = &workload.name,
        count = entry.count.cast_signed(),
        code = &entry.code,
        target = entry.target.text(),
        key_json = workload.key.json(),
    ]
}

fn select_named(name: &str) -> Sql {
    sql!(
        "SELECT {SUITE_COLUMNS} FROM suites WHERE name = {name}",
        SUITE_COLUMNS,
        name,
    )
}
