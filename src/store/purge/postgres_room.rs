//! Makes PostgreSQL's files smaller without `VACUUM FULL`, which would keep lookups out.
//!
//! A plain `VACUUM` cuts off only the empty pages at a table's end, and old records are at its
//! start. So the rows at the end are first written again, which moves them into the free room.

use std::{ops::Range, time::Duration};

use sqlx::{AnyConnection, AssertSqlSafe, Connection, FromRow};

use crate::store::{
    Error, Result, Store, StoreWriter,
    sql::{Sql, sql},
};

/// The tables that a purge deletes from.
const TABLES: &str = "records, moves, renewals, setups, contexts";
/// The table is compacted only if that frees at least this share of its pages.
const WORTHWHILE_SHARE: f64 = 0.1;
/// Rows never fill pages exactly.
const SPARE_ROOM: f64 = 1.05;
/// How many pages one transaction empties.
const PAGES_AT_ONCE: i64 = 32;
/// A row is written into its own page while that has room, so it may take several tries to move.
const MOST_TRIES: usize = 200;
/// Names the advisory lock by which processes take turns at this work.
const MAINTENANCE_LOCK: i64 = 0x7475_6e65_6462;
const TURN_POLL: Duration = Duration::from_millis(50);
const TURN_POLLS: usize = 1200;

impl Store {
    /// Frees the room of deleted rows, and cuts off the empty pages at each table's end.
    pub async fn vacuum(&self) -> Result<()> {
        let mut connection = self.maintenance_connection().await?;
        let vacuum = format!("VACUUM (ANALYZE, INDEX_CLEANUP ON) {TABLES}");
        run(&mut connection, vacuum).await?;
        Ok(connection.close().await?)
    }

    /// The pages of `records` whose rows may fit into the pages before them, the last ones first.
    pub async fn surplus_pages(&self) -> Result<Vec<Range<i64>>> {
        #[derive(FromRow)]
        struct SizeRow {
            pages: i64,
            filled_pages: f64,
        }

        // A row takes about 120 bytes beside its body. A long body is stored in another table.
        let query = sql!(
            "SELECT pg_relation_size('records') / page_bytes AS pages,
                    CAST(row_bytes AS DOUBLE PRECISION) / page_bytes AS filled_pages
             FROM (SELECT CAST(current_setting('block_size') AS BIGINT) AS page_bytes) setting,
                  (SELECT coalesce(sum({row_bytes}), 0) AS row_bytes FROM records) total",
            row_bytes = sql!(
                "120 + CASE WHEN pg_column_size(body) < 1900 THEN pg_column_size(body) ELSE 20 END"
            ),
        );
        let mut connection = self.maintenance_connection().await?;
        let size: SizeRow = query.fetch_one(&mut connection).await?;
        connection.close().await?;

        let needed = (size.filled_pages * SPARE_ROOM).ceil() as i64;
        if ((size.pages - needed) as f64) < WORTHWHILE_SHARE * size.pages as f64 {
            return Ok(Vec::new());
        }
        let starts = (needed..size.pages).step_by(PAGES_AT_ONCE as usize);
        let mut stretches = Vec::from_iter(starts.map(|start| start..start + PAGES_AT_ONCE));
        stretches.reverse();
        Ok(stretches)
    }

    /// Builds the indexes of `records` and `moves` afresh, since an index never shrinks.
    pub async fn rebuild_indexes(&self) -> Result<()> {
        let mut connection = self.maintenance_connection().await?;
        // A rebuild that was cut short leaves its half-built index behind.
        let query = sql!(
            "SELECT quote_ident(c.relname) FROM pg_index JOIN pg_class c ON c.oid = indexrelid
             WHERE indrelid IN (CAST('records' AS regclass), CAST('moves' AS regclass))
               AND NOT indisvalid AND c.relname ~ '_cc(new|old)'"
        );
        for index in query.fetch_column::<String>(&mut connection).await? {
            run(&mut connection, format!("DROP INDEX CONCURRENTLY {index}")).await?;
        }
        for table in ["records", "moves"] {
            let rebuild = format!("REINDEX TABLE CONCURRENTLY {table}");
            run(&mut connection, rebuild).await?;
        }
        Ok(connection.close().await?)
    }

    /// A connection that leaves the pool, since it may be busy for minutes and has other timeouts.
    ///
    /// Only one process has one at a time. It polls for its turn, because a statement that waited
    /// would deadlock with a rebuild, which waits for every older statement.
    async fn maintenance_connection(&self) -> Result<AnyConnection> {
        let mut connection = self.reader().await?.detach();
        let settings = "SET statement_timeout = 0; SET lock_timeout = '60s'";
        run(&mut connection, settings.into()).await?;
        for _ in 0..TURN_POLLS {
            let try_lock = sql!(
                "SELECT count(*) WHERE pg_try_advisory_lock({MAINTENANCE_LOCK})",
                MAINTENANCE_LOCK
            );
            if try_lock.fetch_number(&mut connection).await? == 1 {
                return Ok(connection);
            }
            tokio::time::sleep(TURN_POLL).await;
        }
        Err(Error::Busy)
    }
}

impl StoreWriter {
    /// Writes the records on these pages again, unchanged, until they have all left them.
    ///
    /// It gives `false`, and moves none, if the earlier pages have no room for them.
    pub async fn vacate_pages(&mut self, pages: &Range<i64>) -> Result<bool> {
        let first_row_of = |page: i64| Sql::raw(format!("'({page},0)'"));
        let rewrite = sql!(
            "UPDATE records SET line = line WHERE ctid >= {start} AND ctid < {end}
             RETURNING CAST(CASE WHEN ctid >= {end} THEN 1 ELSE 0 END AS BIGINT)",
            start = first_row_of(pages.start),
            end = first_row_of(pages.end),
        );
        let mut write = self.begin().await?;
        write.lock_head().await?;
        for _ in 0..MOST_TRIES {
            let rewrite = rewrite.clone().plan_afresh();
            let is_past_end: Vec<i64> = rewrite.fetch_column(&mut write.transaction).await?;
            if is_past_end.is_empty() {
                write.commit().await?;
                return Ok(true);
            }
            if is_past_end.contains(&1) {
                break;
            }
        }
        write.transaction.rollback().await?;
        Ok(false)
    }
}

/// These commands cannot be prepared, since that would put them in a transaction.
async fn run(connection: &mut AnyConnection, command: String) -> Result<()> {
    let command = sqlx::raw_sql(AssertSqlSafe(command));
    command.execute(connection).await?;
    Ok(())
}
