//! Reads the change feed a workload at a time, for those who want to know what a revision did to its best records.

use std::{ops::RangeInclusive, sync::Arc};

use sqlx::{Row, any::AnyRow};

use super::{
    Result, Series, Store,
    selection::{push_device_condition, push_workload_conditions},
};
use crate::model::{Filter, LookupHash, Revision};

const TOUCHES: &str =
    "SELECT DISTINCT c.revision, s.workload FROM changes c JOIN series s ON s.seq = c.series";

/// A revision changed a workload's records. Touches are ordered, so one is also a place in the feed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FeedPosition {
    pub revision: Revision,
    workload: i64,
}

impl FeedPosition {
    /// The place after every touch of a revision.
    pub fn end_of(revision: Revision) -> Self {
        Self {
            revision,
            workload: i64::MAX,
        }
    }

    /// The latest revision that is wholly at or before this place.
    pub fn whole_revision(self) -> Revision {
        self.revision - Revision::from(self != Self::end_of(self.revision))
    }
}

/// A series of the workload at a [`FeedPosition`].
pub struct FeedSeries {
    pub series: Arc<Series>,
    /// Whether that revision changed its records.
    pub changed: bool,
}

/// Names workloads that may be stored only later.
#[derive(Debug, Clone)]
pub enum Watched {
    All,
    Ids(RangeInclusive<u64>),
    Lookup(LookupHash),
}

impl Store {
    /// Up to `limit` touches after `after` and up to `until`, of the workloads and the device that are chosen.
    pub async fn feed_positions(
        &self,
        watched: &Watched,
        filter: &Filter,
        after: FeedPosition,
        until: Revision,
        limit: usize,
    ) -> Result<Vec<FeedPosition>> {
        let mut sql = self.sql(TOUCHES);
        sql.push(" JOIN workloads w ON w.seq = s.workload WHERE c.revision > ")
            .bind(after.whole_revision());
        sql.push(" AND c.revision <= ").bind(until);
        sql.push(" AND (c.revision > ")
            .bind(after.revision)
            .push(" OR s.workload > ")
            .bind(after.workload)
            .push(")");
        match watched {
            Watched::All => &mut sql,
            Watched::Ids(ids) => sql
                .push(" AND w.id BETWEEN ")
                .bind(*ids.start() as i64)
                .push(" AND ")
                .bind(*ids.end() as i64),
            Watched::Lookup(lookup) => sql.push(" AND w.lookup = ").bind(lookup.0 as i64),
        };
        push_workload_conditions(&mut sql, filter);
        push_device_condition(&mut sql, &filter.device);
        sql.push(" ORDER BY 1, 2 LIMIT ")
            .bind(limit as i64)
            .plan_afresh();
        self.read(sql).await?.iter().map(touch).collect()
    }

    /// Of the `series` that changed last, the touches that gave them their best records; the newest `limit`.
    pub async fn latest_bests(&self, series: usize, limit: usize) -> Result<Vec<FeedPosition>> {
        let mut sql =
            self.sql("SELECT DISTINCT r.since, s.workload FROM (SELECT seq, workload FROM series");
        sql.push(" WHERE records > failures ORDER BY changed DESC, seq DESC LIMIT ").bind(series as i64).push(
            ") s JOIN records r ON r.seq =
             (SELECT b.seq FROM records b WHERE b.series = s.seq ORDER BY b.status, b.cost, b.seq LIMIT 1)
             ORDER BY 1 DESC, 2 DESC LIMIT ",
        );
        sql.bind(limit as i64).plan_afresh();
        self.read(sql).await?.iter().map(touch).collect()
    }

    /// Every series of the touch's workload in the order of their numbers, each with whether the revision changed it.
    pub async fn series_at(&self, touch: FeedPosition) -> Result<Vec<FeedSeries>> {
        let mut sql = self.sql("SELECT s.seq, coalesce(c.revision, 0) FROM series s");
        sql.push(" LEFT JOIN changes c ON c.series = s.seq AND c.revision = ")
            .bind(touch.revision);
        sql.push(" WHERE s.workload = ")
            .bind(touch.workload)
            .push(" ORDER BY s.seq");
        let connection = &mut *self.reader().await?;
        let rows = sql.fetch(connection).await?;
        let rows = rows
            .iter()
            .map(|row| Ok((row.try_get(0)?, row.try_get(1)?)));
        let rows: Vec<(i64, Revision)> = rows.collect::<Result<_>>()?;
        let series = self
            .series(connection, rows.iter().map(|row| row.0).collect::<Vec<_>>())
            .await?;
        Ok(rows
            .into_iter()
            .map(|(seq, changed)| FeedSeries {
                series: series[&seq].clone(),
                changed: changed > 0,
            })
            .collect())
    }
}

fn touch(row: &AnyRow) -> Result<FeedPosition> {
    Ok(FeedPosition {
        revision: row.try_get(0)?,
        workload: row.try_get(1)?,
    })
}
