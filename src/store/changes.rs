//! The head revision and the change feed, by which a process learns of other processes' writes.

use sqlx::Row;

use super::{Result, Store};
use crate::model::{LookupHash, Revision};

impl Store {
    pub async fn head(&self) -> Result<Revision> {
        self.sql("SELECT revision FROM head")
            .number(&mut *self.reader().await?)
            .await
    }

    /// Up to `limit` lookup hashes whose records changed after revision `after` and up to `until`.
    pub async fn changed_lookups(
        &self,
        after: Revision,
        until: Revision,
        limit: usize,
    ) -> Result<Vec<LookupHash>> {
        let mut sql = self.sql(
            "SELECT DISTINCT w.lookup FROM changes c JOIN series s ON s.seq = c.series
             JOIN workloads w ON w.seq = s.workload WHERE c.revision > ",
        );
        sql.bind(after)
            .push(" AND c.revision <= ")
            .bind(until)
            .push(" LIMIT ")
            .bind(limit as i64)
            .plan_afresh();
        self.read(sql)
            .await?
            .iter()
            .map(|row| Ok(LookupHash(row.try_get::<i64, _>(0)? as u64)))
            .collect()
    }
}
