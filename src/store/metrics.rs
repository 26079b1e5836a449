//! Counts that a scrape of the metrics reads from the database.

use sqlx::Row;

use super::{Result, Store, sql::only};

/// How many registered workers are in each state.
#[derive(Debug, Clone, Copy)]
pub struct WorkerCounts {
    pub alive: i64,
    pub silent: i64,
}

impl Store {
    /// How many registered workers are alive at `now`, and how many have fallen silent.
    pub async fn worker_counts(&self, now: f64) -> Result<WorkerCounts> {
        let mut sql = self.sql("SELECT count(*), count(CASE WHEN heartbeat_time + timeout > ");
        sql.bind(now).push(" THEN 1 END) FROM workers");
        let row = only(self.read(sql).await?)?;
        let (all, alive): (i64, i64) = (row.try_get(0)?, row.try_get(1)?);
        Ok(WorkerCounts {
            alive,
            silent: all - alive,
        })
    }
}
