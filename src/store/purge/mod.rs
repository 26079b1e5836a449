//! Deletes records for good, while others read and write. `docs/purge.md` has the rules.
//!
//! 1. [`Hiding`] is one revision that moves the records to no series, and notes in `gaps` which
//!    earlier revisions cannot be read without them. From then on the purge has happened.
//! 2. A [`Sweep`] turns their rows into tombstones, a page at a time.
//! 3. Setups that have no record left are retired, and their contexts deleted.
//! 4. The room is given back to the file system.
//!
//! No read can tell whether the last three have run. Any process may run them, also two at once,
//! and `head.swept` says whether some are still due. Workloads, setups, series and sources keep
//! their rows, so no number that a process remembers ever points at nothing.

mod hiding;
mod postgres_room;
mod retiring;
mod sqlite_room;
mod sweep;

use std::collections::HashSet;

use sqlx::AnyConnection;

pub(super) use self::sqlite_room::make_shrinkable;
pub use self::{
    hiding::{Hidden, Hiding},
    sweep::Sweep,
};
use super::{
    Location, Result, Store,
    claim::NO_CLAIM,
    signed_series::SignedSeries,
    sql::{Sql, SqlText, sql},
    writer::WriteTransaction,
};

impl Store {
    /// Those of these records that are visible at some snapshot.
    pub async fn needed_by_snapshots(&self, records: &[i64]) -> Result<HashSet<i64>> {
        let needed = needed_by_snapshots(&mut *self.reader().await?, records).await?;
        Ok(needed.into_iter().collect())
    }

    /// The bytes that the database's tables and indexes take on disk, free room included.
    pub async fn stored_bytes(&self) -> Result<u64> {
        let query = match self.location() {
            Location::File(_) => {
                sql!("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
            }
            Location::Postgres(_) => sql!(
                "SELECT CAST(coalesce(sum(pg_total_relation_size(c.oid)), 0) AS BIGINT)
                 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
                 WHERE c.relkind = 'r' AND n.nspname = current_schema()"
            ),
        };
        Ok(self.read_number(query).await?.cast_unsigned())
    }
}

async fn needed_by_snapshots(connection: &mut AnyConnection, records: &[i64]) -> Result<Vec<i64>> {
    let query = sql!(
        "SELECT r.seq FROM records r
         WHERE EXISTS (SELECT 1 FROM snapshots) AND r.seq IN {records} AND (
             ({is_visible} AND r.since <= (SELECT max(revision) FROM snapshots))
             OR EXISTS (
                 SELECT 1 FROM moves m CROSS JOIN snapshots n
                 WHERE m.record = r.seq AND {was_visible}
                   AND n.revision >= m.since AND n.revision < m.until
             )
         )",
        records = Sql::list(records.iter().copied()),
        is_visible = SignedSeries::is_visible_in(SqlText("r.series")),
        was_visible = SignedSeries::is_visible_in(SqlText("m.series")),
    );
    query.plan_afresh().fetch_column(connection).await
}

impl WriteTransaction<'_> {
    /// Keeps out every writer of records until the commit, without making a revision.
    pub(super) async fn lock_head(&mut self) -> Result<()> {
        let update = sql!("UPDATE head SET swept = swept");
        update.execute(&mut self.transaction).await?;
        Ok(())
    }

    /// Whether a purge has hidden some records, and has not yet made its revision.
    pub(super) async fn is_purge_under_way(&mut self) -> Result<bool> {
        let query = sql!(
            "SELECT count(*) FROM head WHERE claim <> {NO_CLAIM} AND EXISTS (
                 SELECT 1 FROM records WHERE series = {purged} AND since > head.revision
             )",
            NO_CLAIM,
            purged = SignedSeries::PURGED,
        );
        let query = query.plan_afresh();
        Ok(query.fetch_number(&mut self.transaction).await? > 0)
    }
}
