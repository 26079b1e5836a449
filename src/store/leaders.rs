//! The best record of each series of a workload: all that a best-config query needs, in one statement.

use std::{collections::HashMap, sync::Arc};

use sqlx::Row;

use super::{
    Result, ScanOrder, Selection, Series, Store,
    scan::{RECORD_COLUMNS, record},
};
use crate::model::{LookupHash, RankKey, RecordRef, Repeats, Revision, SeriesBest, Status};

/// The leaders of every workload with one lookup hash.
#[derive(Debug, Default)]
pub struct WorkloadBests {
    /// In the order in which their series were first stored.
    pub series_bests: Vec<SeriesBest>,
    /// These are the standings at every revision from `since` to `revision`.
    pub since: Revision,
    pub revision: Revision,
    /// Every series that ever had a record, in the order of their numbers.
    pub all_series: Vec<Arc<Series>>,
}

impl WorkloadBests {
    /// The series with this number.
    pub fn series(&self, seq: i64) -> Option<&Arc<Series>> {
        let position = self
            .all_series
            .binary_search_by_key(&seq, |series| series.seq);
        position.ok().map(|position| &self.all_series[position])
    }
}

impl Store {
    /// The latest standings for each of `lookups`, all at one revision.
    pub async fn workload_bests(
        &self,
        lookups: &[LookupHash],
    ) -> Result<HashMap<LookupHash, WorkloadBests>> {
        let repeats = |status: Status| {
            format!(
                "(SELECT count(*) FROM records c WHERE c.workload = r.workload AND c.config = r.config
                  AND c.series + 0 = s.seq AND c.status + 0 = {})",
                status as i64
            )
        };
        let mut sql = self.sql("SELECT ");
        sql.push(RECORD_COLUMNS)
            .push(", h.revision, w.lookup, s.seq, s.changed, ");
        sql.push(&repeats(Status::Timed))
            .push(", CASE WHEN s.failures > 0 THEN ")
            .push(&repeats(Status::Failed));
        sql.push(" ELSE 0 END, r.since, CAST(length(r.body) AS BIGINT) FROM head h LEFT JOIN workloads w ON w.lookup");
        sql.is_in_numbers(
            &lookups
                .iter()
                .map(|lookup| lookup.0 as i64)
                .collect::<Vec<_>>(),
        );
        sql.push(
            " LEFT JOIN series s ON s.workload = w.seq LEFT JOIN records r ON r.seq =
             (SELECT b.seq FROM records b WHERE b.series = s.seq ORDER BY b.status, b.cost, b.seq LIMIT 1)",
        );
        let connection = &mut *self.reader().await?;
        let rows = sql.fetch(connection).await?;
        let seqs = rows
            .iter()
            .map(|row| row.try_get(8))
            .collect::<sqlx::Result<Vec<Option<i64>>>>()?;
        let series = self
            .series(connection, seqs.iter().flatten().copied())
            .await?;
        let sources = self.sources_of(connection, &rows).await?;

        let revision = rows.first().map_or(Ok(0), |row| row.try_get(6))?;
        let empty = |lookup: &LookupHash| {
            (
                *lookup,
                WorkloadBests {
                    revision,
                    ..WorkloadBests::default()
                },
            )
        };
        let mut all: HashMap<_, _> = lookups.iter().map(empty).collect();
        for (row, seq) in rows.iter().zip(seqs) {
            let Some(series) = seq.map(|seq| &series[&seq]) else {
                continue;
            };
            let number = |column: usize| row.try_get::<i64, _>(column);
            let standings = all.entry(LookupHash(number(7)? as u64)).or_default();
            standings.since = standings.since.max(number(9)?);
            standings.all_series.push(series.clone());
            if row.try_get::<Option<i64>, _>(0)?.is_some() {
                let repeats = Some(Repeats {
                    timed: number(10)? as u64,
                    failed: number(11)? as u64,
                });
                let record = record(row, series, &sources)?;
                let RankKey { status, cost, seq } = RankKey::of(&record);
                let reference = RecordRef {
                    seq,
                    series: series.seq,
                    since: number(12)?,
                    config: record.config_id,
                    status,
                    cost,
                    bytes: number(13)?,
                };
                standings.series_bests.push(SeriesBest {
                    reference,
                    record: record.into(),
                    repeats,
                });
            }
        }
        for bests in all.values_mut() {
            bests.series_bests.sort_by_key(|best| best.reference.series);
            bests.all_series.sort_by_key(|series| series.seq);
        }
        Ok(all)
    }

    /// The standings at an earlier revision than `latest`'s.
    pub async fn earlier_workload_bests(
        &self,
        latest: &WorkloadBests,
        revision: Revision,
    ) -> Result<WorkloadBests> {
        let mut leaders = Vec::new();
        for series in &latest.all_series {
            let best = self
                .record_refs(
                    &Selection::of_series([&**series], revision),
                    ScanOrder::RANKED,
                    1,
                )
                .await?;
            leaders.extend(self.records(&best).await?.pop().map(|record| SeriesBest {
                reference: best[0],
                record: record.into(),
                repeats: None,
            }));
        }
        leaders.sort_by_key(|leader| leader.reference.series);
        Ok(WorkloadBests {
            series_bests: leaders,
            since: revision,
            revision,
            all_series: latest.all_series.clone(),
        })
    }
}
