//! Finds the workloads that are one operator at different shapes.

use sqlx::Row;

use super::{Result, Store};
use crate::model::WorkloadId;

impl Store {
    /// The first `limit` workloads of a family, in stored order, whether they have records or not.
    pub async fn family(&self, tuner: &str, family: &str, limit: usize) -> Result<Vec<WorkloadId>> {
        let mut sql = self.sql("SELECT id FROM workloads WHERE tuner = ");
        sql.bind(tuner)
            .push(" AND family = ")
            .bind(family)
            .push(" ORDER BY seq LIMIT ")
            .bind(limit as i64);
        self.read(sql)
            .await?
            .iter()
            .map(|row| Ok(WorkloadId(row.try_get::<i64, _>(0)? as u64)))
            .collect()
    }

    pub async fn tuners(&self, limit: usize) -> Result<Vec<String>> {
        let mut sql = self.sql("SELECT DISTINCT tuner FROM workloads ORDER BY tuner LIMIT ");
        sql.bind(limit as i64);
        self.read(sql)
            .await?
            .iter()
            .map(|row| Ok(row.try_get(0)?))
            .collect()
    }
}
