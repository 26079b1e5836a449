//! The best record of each series of a workload. It is all that a best-config query needs.

use std::{collections::HashMap, sync::Arc};

use sqlx::{FromRow, Row, any::AnyRow};

use super::{
    Result, ScanOrder, Selection, Series, Store,
    recency::turn_at,
    records::{RECORD_COLUMNS, RecordRow},
    sql::{Sql, SqlText, sql},
};
use crate::model::{LookupHash, RankKey, RecordRef, Repeats, Revision, SeriesBest, Source, Status};

/// The number of the best visible record of the series `s`. It takes one step in the index.
pub(super) const BEST_OF_SERIES: SqlText = SqlText(
    "(SELECT best.seq FROM records best WHERE best.series = s.seq
      ORDER BY best.status, best.cost, best.seq LIMIT 1)",
);

/// The series bests of every workload that has one lookup hash.
#[derive(Debug, Default)]
pub struct WorkloadBests {
    /// In the order in which their series were first stored.
    pub series_bests: Vec<SeriesBest>,
    /// They are the same at every revision from `since` to `revision`.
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

/// The columns of [`bests_query`] that describe a series.
#[derive(FromRow)]
struct SeriesStateRow {
    lookup: LookupHash,
    series: i64,
    changed: Revision,
}

/// The columns of [`bests_query`] that describe a series' best record.
#[derive(FromRow)]
struct BestRecordRow<'r> {
    #[sqlx(flatten)]
    record: RecordRow<'r>,
    since: Revision,
    turn: i64,
    time: f64,
    bytes: i64,
    #[sqlx(try_from = "i64")]
    timed_repeats: u64,
    #[sqlx(try_from = "i64")]
    failed_repeats: u64,
}

struct SeriesWithBest<'r> {
    state: SeriesStateRow,
    /// `None` if the series has no visible record.
    best: Option<BestRecordRow<'r>>,
}

impl Store {
    /// The latest bests for each of `lookups`. One statement reads them, so they share a revision.
    pub async fn workload_bests(
        &self,
        lookups: &[LookupHash],
    ) -> Result<HashMap<LookupHash, WorkloadBests>> {
        let connection = &mut *self.reader().await?;
        let raw_rows = bests_query(lookups).fetch_raw(connection).await?;
        let revision = match raw_rows.first() {
            Some(row) => row.try_get("revision")?,
            None => 0,
        };
        let rows = series_with_bests(&raw_rows)?;

        let series_seqs = rows.iter().map(|row| row.state.series).collect();
        let all_series = self.series(connection, series_seqs, revision).await?;
        let source_seqs = rows.iter().filter_map(SeriesWithBest::source).collect();
        let sources = self.sources(connection, source_seqs).await?;

        let mut by_lookup: HashMap<LookupHash, WorkloadBests> = HashMap::new();
        for &lookup in lookups {
            by_lookup.entry(lookup).or_default().revision = revision;
        }
        for SeriesWithBest { state, best } in rows {
            let series = &all_series[&state.series];
            let bests = by_lookup.entry(state.lookup).or_default();
            bests.since = bests.since.max(state.changed);
            bests.all_series.push(series.clone());
            if let Some(best) = best {
                bests
                    .series_bests
                    .push(best.to_best(series, &sources, revision)?);
            }
        }
        for bests in by_lookup.values_mut() {
            bests.series_bests.sort_by_key(|best| best.reference.series);
            bests.all_series.sort_by_key(|series| series.seq);
        }
        Ok(by_lookup)
    }

    /// The bests at an earlier revision than that of `latest`. It takes two statements a series.
    pub async fn earlier_workload_bests(
        &self,
        latest: &WorkloadBests,
        revision: Revision,
    ) -> Result<WorkloadBests> {
        let rules = self.rules(revision).await?;
        let mut all_series = Vec::new();
        let mut series_bests = Vec::new();
        for series in &latest.all_series {
            all_series.push(series.seen_by(&rules)?);
            let selection = Selection::of_series([series.as_ref()], revision);
            let best = self.record_refs(&selection, ScanOrder::RANKED, 1).await?;
            if let Some(record) = self.records(&best).await?.pop() {
                series_bests.push(SeriesBest {
                    reference: best[0],
                    record: record.into(),
                    repeats: None,
                });
            }
        }
        Ok(WorkloadBests {
            series_bests,
            since: revision,
            revision,
            all_series,
        })
    }
}

/// Gives a row for each series. It starts from `head`, so that even with no series there is a row
/// that tells the revision.
fn bests_query(lookups: &[LookupHash]) -> Sql {
    sql!(
        "SELECT h.revision, w.lookup, s.seq AS series, s.changed,
                {RECORD_COLUMNS}, r.since, r.time, {turn} AS turn,
                CAST(length(r.body) AS BIGINT) AS bytes,
                {timed_repeats} AS timed_repeats,
                CASE WHEN s.failures > 0 THEN {failed_repeats} ELSE 0 END AS failed_repeats
         FROM head h
         LEFT JOIN workloads w ON w.lookup IN {lookups}
         LEFT JOIN series s ON s.workload = w.seq
         LEFT JOIN records r ON r.seq = {BEST_OF_SERIES}",
        RECORD_COLUMNS,
        turn = turn_at(SqlText("h.revision")),
        timed_repeats = count_repeats(Status::Timed),
        failed_repeats = count_repeats(Status::Failed),
        lookups = Sql::list(lookups.iter().copied()),
        BEST_OF_SERIES,
    )
}

/// Counts the visible records of the series `s` that have this status and the config of `r`.
fn count_repeats(status: Status) -> Sql {
    // Adding zero to the other columns makes both engines use the index by workload and config.
    sql!(
        "(SELECT count(*) FROM records other
          WHERE other.workload = r.workload AND other.config = r.config
            AND other.series + 0 = s.seq AND other.status + 0 = {status})",
        status = Sql::literal(status as i64),
    )
}

fn series_with_bests(raw_rows: &[AnyRow]) -> Result<Vec<SeriesWithBest<'_>>> {
    let mut rows = Vec::with_capacity(raw_rows.len());
    for raw in raw_rows {
        if let Some(state) = joined_part(raw, "series")? {
            let best = joined_part(raw, "seq")?;
            rows.push(SeriesWithBest { state, best });
        }
    }
    Ok(rows)
}

/// Reads the columns that a LEFT JOIN adds, unless it found nothing and so left `key` null.
fn joined_part<'r, T: FromRow<'r, AnyRow>>(row: &'r AnyRow, key: &str) -> Result<Option<T>> {
    match row.try_get::<Option<i64>, _>(key)? {
        Some(_) => Ok(Some(T::from_row(row)?)),
        None => Ok(None),
    }
}

impl SeriesWithBest<'_> {
    fn source(&self) -> Option<i64> {
        self.best.as_ref().map(|best| best.record.source)
    }
}

impl BestRecordRow<'_> {
    fn to_best(
        &self,
        series: &Series,
        sources: &HashMap<i64, Arc<Source>>,
        read_at: Revision,
    ) -> Result<SeriesBest> {
        let record = self.record.to_record(self.turn, series, sources)?;
        let RankKey { status, cost, seq } = RankKey::of(&record);
        let reference = RecordRef {
            seq,
            series: series.seq,
            since: self.since,
            read_at,
            turn: self.turn,
            time: self.time,
            config: record.config_id,
            status,
            cost,
            bytes: self.bytes,
        };
        let repeats = Repeats {
            timed: self.timed_repeats,
            failed: self.failed_repeats,
        };
        Ok(SeriesBest {
            reference,
            record: record.into(),
            repeats: Some(repeats),
        })
    }
}
