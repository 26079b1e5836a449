//! Takes a database for an upgrade, or finds that another process is using it.
//!
//! Release 1 leaves no marker in a database, so only its connections and locks show it.

use std::time::{Duration, Instant};

use itertools::Itertools;
use sqlx::AnyConnection;

use super::{
    Error, Result,
    sql::{Sql, sql},
};

/// A running tunedb reads `head` every 50 ms, even when it is idle.
const LISTEN_FOR: Duration = Duration::from_secs(1);
const LISTEN_STEP: Duration = Duration::from_millis(10);
const LISTED_SESSIONS: usize = 5;

#[derive(Debug, PartialEq)]
pub(super) enum Access {
    Alone,
    /// Who else is using the database, in words for an error.
    SharedWith(String),
}

/// Locks a SQLite file until the connection closes.
///
/// With a WAL, each connection holds a shared lock on the file for as long as it is open. So this
/// finds an idle process too, and a frozen one.
pub(super) async fn lock_file(connection: &mut AnyConnection) -> Result<Access> {
    // Two processes that waited here would each hold the shared lock that the other waits for.
    let lock = "PRAGMA busy_timeout = 0; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT";
    let locked = sqlx::raw_sql(lock).execute(connection).await;
    match locked.map_err(Error::from) {
        Ok(_) => Ok(Access::Alone),
        Err(Error::Busy) => Ok(Access::SharedWith("another process".into())),
        Err(error) => Err(error),
    }
}

/// Locks PostgreSQL's table `head` until the transaction ends.
///
/// An open connection proves nothing: it may be a person's, or a server's on another schema. But a
/// tunedb on this schema soon waits for the lock, and every role can see that.
pub(super) async fn lock_head(transaction: &mut AnyConnection) -> Result<Access> {
    let polling = sessions_that_polled(transaction).await?;
    if !polling.is_empty() {
        return Ok(shared_with(&polling));
    }

    // The timeout is shorter than a server's own, whose reads wait behind this.
    let lock = "SET LOCAL lock_timeout = '2s'; LOCK TABLE head; SET LOCAL lock_timeout = 0";
    let locked = sqlx::raw_sql(lock).execute(&mut *transaction).await;
    match locked.map_err(Error::from) {
        Ok(_) => {}
        Err(Error::Busy) => return Ok(Access::SharedWith("an open transaction".into())),
        Err(error) => return Err(error),
    }

    let started = Instant::now();
    while started.elapsed() < LISTEN_FOR {
        tokio::time::sleep(LISTEN_STEP).await;
        let waiting = sessions_that_wait(transaction).await?;
        if !waiting.is_empty() {
            return Ok(shared_with(&waiting));
        }
    }

    // From release 2 on, each write transaction starts by reading this table.
    let lock = sql!("LOCK TABLE _sqlx_migrations");
    lock.execute(transaction).await?;
    Ok(Access::Alone)
}

/// The sessions whose last statement was one of release 1's polls. This finds a frozen server too.
///
/// A session does not show its schema, so none counts if the database holds another tunedb.
async fn sessions_that_polled(connection: &mut AnyConnection) -> Result<Vec<i64>> {
    let polls = [
        "SELECT revision FROM head",
        "SELECT count(*) + count(revoke_time) FROM tokens",
    ];
    let query = sql!(
        "SELECT CAST(pid AS BIGINT) FROM pg_stat_activity
         WHERE datname = current_database() AND application_name <> 'psql' AND query IN {polls}
           AND (SELECT count(*) FROM pg_tables WHERE tablename = 'head') = 1
         ORDER BY pid",
        polls = Sql::list(polls),
    );
    query.fetch_column(connection).await
}

async fn sessions_that_wait(connection: &mut AnyConnection) -> Result<Vec<i64>> {
    let query = sql!(
        "SELECT CAST(pid AS BIGINT) FROM pg_locks
         WHERE NOT granted AND relation = CAST('head' AS regclass)
           AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
         ORDER BY pid"
    );
    query.fetch_column(connection).await
}

fn shared_with(sessions: &[i64]) -> Access {
    let pids = sessions.iter().take(LISTED_SESSIONS).join(", ");
    Access::SharedWith(format!("another process (pid {pids} in pg_stat_activity)"))
}
