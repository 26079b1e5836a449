//! Pages through the series that a selection may have records in, workload by workload.

use sqlx::FromRow;

use super::{
    Result, Selection, Store,
    series::SERIES_TABLES,
    sql::{Sql, sql},
    weights::SERIES_BYTES,
};
use crate::model::WorkloadId;

/// What is known of a series before it is read.
#[derive(Debug, Clone, Copy, FromRow)]
pub struct SeriesOutline {
    pub seq: i64,
    /// The number of its workload.
    pub workload: i64,
    /// How many records it has at the latest revision. It says how best to read them.
    pub records: i64,
    /// About how much memory it takes once it is read.
    pub bytes: i64,
}

impl Store {
    /// About `limit` series, of the workloads whose numbers follow `after`, in order of workload.
    ///
    /// Each workload comes with all its series. There are none only at the end.
    pub async fn series_after(
        &self,
        selection: &Selection,
        after: i64,
        limit: usize,
    ) -> Result<Vec<SeriesOutline>> {
        if !selection.names_many_workloads() {
            return self.series_between(selection, after, i64::MAX, limit).await;
        }
        let mut after = after;
        loop {
            let mut connection = self.reader().await?;
            let stretch = selection.stretch_of_workloads(&mut connection, after, limit);
            let Some(stretch) = stretch.await? else {
                return Ok(Vec::new());
            };
            drop(connection);
            let page = self.series_between(&stretch.selection, after, stretch.last, limit);
            let page = page.await?;
            if !page.is_empty() {
                return Ok(page);
            }
            after = stretch.last;
        }
    }

    /// As [`Self::series_after`], up to the workload with the number `last`.
    async fn series_between(
        &self,
        selection: &Selection,
        after: i64,
        last: i64,
        limit: usize,
    ) -> Result<Vec<SeriesOutline>> {
        // CROSS JOIN makes SQLite walk the series in order, and not sort them all for each page.
        // Without the bound on `w`, PostgreSQL may walk the workloads from the first one.
        let query = sql!(
            "SELECT s.seq, s.workload, s.records, {SERIES_BYTES} AS bytes
             FROM series s CROSS JOIN setups u CROSS JOIN workloads w
             WHERE u.seq = s.setup AND w.seq = s.workload
               AND s.workload > {after} AND s.workload <= {last}
               AND w.seq > {after} AND {is_chosen}
             ORDER BY s.workload LIMIT {limit}",
            SERIES_BYTES,
            after,
            last,
            is_chosen = selection.series_condition(),
            limit,
        );
        let mut page: Vec<SeriesOutline> = self.read(query.plan_afresh()).await?;
        if page.len() == limit {
            let last = page[limit - 1].workload;
            page.retain(|series| series.workload != last);
            let of_last = outlines(selection, sql!("s.workload = {last}", last));
            page.extend(self.read::<SeriesOutline>(of_last).await?);
        }
        Ok(page)
    }

    /// All the series of these workloads.
    pub async fn series_of_workloads(
        &self,
        selection: &Selection,
        ids: &[WorkloadId],
    ) -> Result<Vec<SeriesOutline>> {
        let is_wanted = sql!("w.id IN {ids}", ids = Sql::list(ids.iter().copied()));
        let selection = selection.shortened_to(ids.iter().copied());
        self.read(outlines(&selection, is_wanted)).await
    }

    /// All the series of a selection that has few.
    pub async fn all_series(&self, selection: &Selection) -> Result<Vec<SeriesOutline>> {
        self.read(outlines(selection, sql!("TRUE"))).await
    }

    /// It is false only if no record of the selection's series had failed by its revision.
    pub async fn may_have_failures(&self, selection: &Selection) -> Result<bool> {
        let query = sql!(
            "SELECT s.seq FROM {SERIES_TABLES}
             WHERE (s.failures > 0 OR s.changed > {revision}) AND {is_chosen} LIMIT 1",
            SERIES_TABLES,
            revision = selection.revision,
            is_chosen = selection.series_condition(),
        );
        let found: Vec<i64> = self.read_column(query.plan_afresh()).await?;
        Ok(!found.is_empty())
    }

    /// About how much memory these series take once they are read.
    pub async fn series_bytes(&self, seqs: Vec<i64>) -> Result<usize> {
        let query = sql!(
            "SELECT CAST(coalesce(sum({SERIES_BYTES}), 0) AS BIGINT)
             FROM {SERIES_TABLES} WHERE s.seq IN {seqs}",
            SERIES_BYTES,
            SERIES_TABLES,
            seqs = Sql::list(seqs),
        );
        Ok(self.read_number(query).await? as usize)
    }
}

fn outlines(selection: &Selection, is_wanted: Sql) -> Sql {
    sql!(
        "SELECT s.seq, s.workload, s.records, {SERIES_BYTES} AS bytes
         FROM {SERIES_TABLES} WHERE {is_wanted} AND {is_chosen}",
        SERIES_BYTES,
        SERIES_TABLES,
        is_wanted,
        is_chosen = selection.series_condition(),
    )
}
