//! Deletes the rows of hidden records, and leaves tombstones in their place.

use std::collections::{HashMap, VecDeque};

use itertools::Itertools;
use sqlx::FromRow;

use crate::{
    model::{Revision, Status},
    store::{
        Result, Store, StoreWriter,
        signed_series::SignedSeries,
        sql::{Sql, SqlText, sql},
        writer::WriteTransaction,
    },
};

/// How many hidden records are looked for at a time. Each search reads the index of all of them.
const FOUND_AT_ONCE: usize = 200_000;
/// One transaction deletes at most this many records, and about this many bytes.
const PAGE_RECORDS: usize = 1024;
const PAGE_BYTES: i64 = 8 << 20;

/// Goes through the records that purges have hidden in stored order, which is their order on disk.
pub struct Sweep {
    /// The latest purge when it began. A later one may not have been committed.
    pub purge: Revision,
    found: VecDeque<i64>,
    last_found: i64,
    /// How often rank `stable` needs a config to be timed.
    stable_timings: u64,
    /// Whether rank `stable` has a choice to remember, by the number of the workload.
    has_memory: HashMap<i64, bool>,
}

/// The records that one transaction deletes.
pub struct SweptPage {
    /// In rising order.
    records: Vec<i64>,
    /// The workloads whose purged stays are kept.
    with_memory: Vec<i64>,
}

#[derive(FromRow)]
struct HiddenRow {
    seq: i64,
    workload: i64,
    bytes: i64,
}

impl Store {
    /// `None` if every purge has been cleaned up after.
    pub async fn due_sweep(&self, stable_timings: u64) -> Result<Option<Sweep>> {
        let query = sql!("SELECT purged FROM head WHERE purged > swept");
        let due = query
            .fetch_column(&mut *self.probe.acquire().await?)
            .await?;
        Ok(due.first().map(|&purge| Sweep {
            purge,
            found: VecDeque::new(),
            last_found: 0,
            stable_timings,
            has_memory: HashMap::new(),
        }))
    }
}

impl Sweep {
    /// `None` at the end. It only reads.
    pub async fn next_page(&mut self, store: &Store) -> Result<Option<SweptPage>> {
        if self.found.is_empty() {
            self.find_more(store).await?;
        }
        let candidates = self.found.iter().copied().take(PAGE_RECORDS).collect_vec();
        let Some(mut last) = candidates.last().copied() else {
            return Ok(None);
        };
        let query = sql!(
            "SELECT r.seq, r.workload, CAST(length(r.body) AS BIGINT) AS bytes FROM records r
             WHERE r.seq IN {candidates} AND {is_due} ORDER BY r.seq",
            candidates = Sql::list(candidates),
            is_due = self.is_due(),
        );

        let mut records = Vec::new();
        let mut with_memory = Vec::new();
        let mut bytes = 0;
        for row in store.read::<HiddenRow>(query.plan_afresh()).await? {
            records.push(row.seq);
            if self.has_memory(store, row.workload).await? {
                with_memory.push(row.workload);
            }
            bytes += row.bytes;
            if bytes >= PAGE_BYTES {
                last = row.seq;
                break;
            }
        }
        let taken = self.found.partition_point(|&seq| seq <= last);
        self.found.drain(..taken);
        Ok(Some(SweptPage {
            records,
            with_memory,
        }))
    }

    async fn find_more(&mut self, store: &Store) -> Result<()> {
        // Adding zero keeps both engines from walking the whole table in its order.
        let query = sql!(
            "SELECT seq FROM records WHERE series = {purged} AND seq + 0 > {after}
             ORDER BY seq + 0 LIMIT {FOUND_AT_ONCE}",
            purged = SignedSeries::PURGED,
            after = self.last_found,
            FOUND_AT_ONCE,
        );
        self.found = store.read_column(query.plan_afresh()).await?.into();
        self.last_found = self.found.back().copied().unwrap_or(i64::MAX);
        Ok(())
    }

    /// Holds if the record `r` was hidden by a purge that is committed, and so is hidden for good.
    fn is_due(&self) -> Sql {
        sql!(
            "({is_purged} AND r.since <= {purge})",
            is_purged = SignedSeries::is_purged_in(SqlText("r.series")),
            purge = self.purge,
        )
    }

    /// Whether the records that stay give two of the workload's configs a median.
    ///
    /// With fewer, the winner under rank `stable` is the same whoever won before.
    async fn has_memory(&mut self, store: &Store, workload: i64) -> Result<bool> {
        if let Some(&known) = self.has_memory.get(&workload) {
            return Ok(known);
        }
        // Every spelling of a workload has the same lookup hash.
        let query = sql!(
            "SELECT count(*) FROM (
                 SELECT 1 FROM workloads own CROSS JOIN workloads w CROSS JOIN records r
                 WHERE own.seq = {workload} AND w.lookup = own.lookup AND r.workload = w.seq
                   AND r.status + 0 = {timed} AND NOT {is_due}
                 GROUP BY r.config HAVING count(*) >= {timings} LIMIT 2
             ) with_medians",
            workload,
            timed = Status::Timed,
            is_due = self.is_due(),
            timings = self.stable_timings.cast_signed(),
        );
        let has_memory = store.read_number(query).await? == 2;
        self.has_memory.insert(workload, has_memory);
        Ok(has_memory)
    }
}

impl StoreWriter {
    /// Deletes the page's records, unless another process has done so.
    pub async fn delete_hidden(&mut self, page: &SweptPage) -> Result<()> {
        if page.records.is_empty() {
            return Ok(());
        }
        let mut write = self.begin().await?;
        // A writer must find each record either as a row or as a tombstone.
        write.lock_head().await?;
        write.delete_hidden(page).await?;
        write.repack_around(&page.records).await?;
        write.commit().await
    }

    /// Notes that nothing is left to do after the purges up to this one.
    pub async fn end_sweep(&mut self, purge: Revision) -> Result<()> {
        let mut write = self.begin().await?;
        let update = sql!(
            "UPDATE head SET swept = {purge} WHERE swept < {purge}",
            purge
        );
        update.execute(&mut write.transaction).await?;
        write.commit().await
    }
}

impl WriteTransaction<'_> {
    async fn delete_hidden(&mut self, page: &SweptPage) -> Result<()> {
        let records = || Sql::list(page.records.iter().copied());
        let statements = [
            sql!(
                "INSERT INTO tombstones (workload, config, hash, record, series)
                 SELECT r.workload, r.config, r.hash, r.seq, m.series
                 FROM records r CROSS JOIN moves m
                 WHERE r.seq IN {records} AND m.record = r.seq AND m.until = r.since",
                records = records(),
            ),
            sql!(
                "INSERT INTO purged_stays
                     (series, seq, until, since, workload, config, hash, status, cost, time, source)
                 SELECT m.series, r.seq, m.until, m.since,
                        r.workload, r.config, r.hash, r.status, r.cost, r.time, r.source
                 FROM records r CROSS JOIN moves m
                 WHERE r.seq IN {records} AND r.workload + 0 IN {with_memory}
                   AND r.status + 0 <> {untimed} AND m.record = r.seq AND {was_visible}",
                records = records(),
                with_memory = Sql::list(page.with_memory.iter().copied().unique()),
                untimed = Status::Untimed,
                was_visible = SignedSeries::is_visible_in(SqlText("m.series")),
            ),
            sql!(
                "DELETE FROM renewals WHERE record IN {records}",
                records = records()
            ),
            sql!(
                "DELETE FROM moves WHERE record IN {records}",
                records = records()
            ),
            sql!(
                "DELETE FROM records WHERE seq IN {records}",
                records = records()
            ),
        ];
        for statement in statements {
            let statement = statement.plan_afresh();
            statement.execute(&mut self.transaction).await?;
        }
        Ok(())
    }
}
