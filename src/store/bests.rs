//! The best record of each series of a workload. It is all that most best-config queries need.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;
use sqlx::{FromRow, Row, any::AnyRow};

use super::{
    Error, Result, ScanOrder, Selection, Series, Store,
    recency::turn_at,
    records::{RECORD_COLUMNS, RecordRow, purge_or},
    rules::RulesHead,
    sql::{Sql, SqlText, sql},
};
use crate::model::{
    ConfigId, Lead, LookupHash, RankKey, Recency, RecordRef, Repeats, Revision, Rival, Rules,
    SeriesBest, Source, Status,
};

/// The number of the best visible record of the series `s`. It takes one step in the index.
pub(super) const BEST_OF_SERIES: SqlText = SqlText(
    "(SELECT best.seq FROM records best WHERE best.series = s.seq
      ORDER BY best.status, best.cost, best.seq LIMIT 1)",
);

/// The number of the best record of `s` that has another config than `r`.
const RIVAL_OF_BEST: SqlText = SqlText(
    "(SELECT next.seq FROM records next WHERE next.series = s.seq AND next.config <> r.config
      ORDER BY next.status, next.cost, next.seq LIMIT 1)",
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
    /// A ban or alias that is about these series changes them, so these hold for as long too.
    pub rules: Rules,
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
    #[sqlx(try_from = "i64")]
    failures: u64,
    last_turn: i64,
    last_time: f64,
}

/// The columns of [`bests_query`] that describe the best record of another config.
#[derive(FromRow)]
struct RivalRow {
    rival_seq: i64,
    rival_config: ConfigId,
    rival_status: Status,
    rival_cost: f64,
    #[sqlx(try_from = "i64")]
    rival_failures: u64,
}

#[derive(FromRow)]
struct HeadRow {
    revision: Revision,
    #[sqlx(flatten)]
    rules: RulesHead,
}

struct SeriesWithBest<'r> {
    state: SeriesStateRow,
    /// `None` if the series has no visible record.
    best: Option<BestRecordRow<'r>>,
    rival: Option<RivalRow>,
}

impl Store {
    /// The latest bests for each of `lookups`. They share a revision.
    pub async fn workload_bests(
        &self,
        lookups: &[LookupHash],
    ) -> Result<HashMap<LookupHash, WorkloadBests>> {
        let mut by_lookup = self.stored_bests(lookups).await?;
        for bests in by_lookup.values_mut() {
            let is_in_long_change = bests.since > bests.revision;
            if is_in_long_change {
                *bests = self.earlier_workload_bests(bests, bests.revision).await?;
            }
        }
        Ok(by_lookup)
    }

    /// The bests as the rows stand, in one statement. A long change may have moved some of those.
    async fn stored_bests(
        &self,
        lookups: &[LookupHash],
    ) -> Result<HashMap<LookupHash, WorkloadBests>> {
        let connection = &mut *self.reader().await?;
        let raw_rows = bests_query(lookups).fetch_raw(connection).await?;
        let Some(first) = raw_rows.first() else {
            return Err(Error::damaged("the table `head` is empty"));
        };
        let head = HeadRow::from_row(first)?;
        let revision = head.revision;
        let rules = self.rules_given(connection, head.rules, revision).await?;
        let rows = series_with_bests(&raw_rows)?;

        let series_seqs = rows.iter().map(|row| row.state.series).collect();
        let all_series = self.series(connection, series_seqs, revision).await?;
        let source_seqs = rows.iter().filter_map(SeriesWithBest::source).collect();
        let sources = self.sources(connection, source_seqs).await?;

        let mut by_lookup: HashMap<LookupHash, WorkloadBests> = HashMap::new();
        for &lookup in lookups {
            let bests = by_lookup.entry(lookup).or_default();
            bests.revision = revision;
            bests.rules = rules.clone();
        }
        for SeriesWithBest { state, best, rival } in rows {
            let series = &all_series[&state.series];
            let bests = by_lookup.entry(state.lookup).or_default();
            bests.since = bests.since.max(state.changed);
            bests.all_series.push(series.clone());
            if let Some(best) = best {
                let rival = rival.and_then(RivalRow::into_rival);
                match best.to_best(series, &sources, rival, revision) {
                    Ok(best) => bests.series_bests.push(best),
                    // A purge may have taken the setup's basis since the row was read.
                    Err(damage) => return Err(purge_or(damage, connection, revision).await?),
                }
            }
        }
        for bests in by_lookup.values_mut() {
            bests.series_bests.sort_by_key(|best| best.reference.series);
            bests.all_series.sort_by_key(|series| series.seq);
        }
        Ok(by_lookup)
    }

    /// The bests at the revision of `latest` or an earlier one. It takes two statements a series.
    pub async fn earlier_workload_bests(
        &self,
        latest: &WorkloadBests,
        revision: Revision,
    ) -> Result<WorkloadBests> {
        let rules = self.rules(revision).await?;
        let setups = latest.all_series.iter().map(|series| &series.setup);
        let has_one_version = setups
            .map(|setup| (&setup.code, &setup.toolchain))
            .all_equal();
        let recency = if has_one_version || rules.is_release_1() {
            HashMap::new()
        } else {
            self.recency(&latest.all_series, revision).await?
        };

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
                    recency: recency.get(&series.seq).copied().unwrap_or_default(),
                    lead: None,
                });
            }
        }
        Ok(WorkloadBests {
            series_bests,
            since: revision,
            revision,
            all_series,
            rules,
        })
    }
}

/// Gives a row for each series. It starts from `head`, so that even with no series there is a row
/// that tells the revision.
fn bests_query(lookups: &[LookupHash]) -> Sql {
    sql!(
        "SELECT h.revision, h.release_1_until, h.ruled, w.lookup, s.seq AS series, s.changed,
                s.failures, s.last_turn, s.last_time,
                {RECORD_COLUMNS}, r.since, r.time, {turn} AS turn,
                CAST(length(r.body) AS BIGINT) AS bytes,
                {timed_repeats} AS timed_repeats,
                CASE WHEN s.failures > 0 THEN {failed_repeats} ELSE 0 END AS failed_repeats,
                v.seq AS rival_seq, v.config AS rival_config, v.status AS rival_status,
                v.cost AS rival_cost,
                CASE WHEN s.failures > 0 THEN {rival_failures} ELSE 0 END AS rival_failures
         FROM head h
         LEFT JOIN workloads w ON w.lookup IN {lookups}
         LEFT JOIN series s ON s.workload = w.seq
         LEFT JOIN records r ON r.seq = {leader}
         LEFT JOIN records v ON v.seq = {RIVAL_OF_BEST}",
        RECORD_COLUMNS,
        turn = latest_turn(),
        timed_repeats = count_repeats(SqlText("r"), Status::Timed),
        failed_repeats = count_repeats(SqlText("r"), Status::Failed),
        rival_failures = count_repeats(SqlText("v"), Status::Failed),
        lookups = Sql::list(lookups.iter().copied()),
        leader = leader_of_series(),
        RIVAL_OF_BEST,
    )
}

/// The turn of the record `r` at the revision that the statement sees.
fn latest_turn() -> Sql {
    turn_at(Sql::literal(Revision::MAX))
}

/// As [`BEST_OF_SERIES`], but of untimed records it takes the one that arrived last.
fn leader_of_series() -> Sql {
    sql!(
        "coalesce(
             (SELECT best.seq FROM records best WHERE best.series = s.seq AND best.status = {timed}
              ORDER BY best.cost, best.seq LIMIT 1),
             (SELECT r.seq FROM records r WHERE r.series = s.seq AND r.status = {untimed}
              ORDER BY {turn} DESC LIMIT 1),
             {BEST_OF_SERIES}
         )",
        timed = Sql::literal(Status::Timed as i64),
        untimed = Sql::literal(Status::Untimed as i64),
        turn = latest_turn(),
        BEST_OF_SERIES,
    )
}

/// Counts the visible records of the series `s` that have this status and the config of `record`.
fn count_repeats(record: SqlText, status: Status) -> Sql {
    // Adding zero to the other columns makes both engines use the index by workload and config.
    sql!(
        "(SELECT count(*) FROM records other
          WHERE other.workload = s.workload AND other.config = {record}.config
            AND other.series + 0 = s.seq AND other.status + 0 = {status})",
        record,
        status = Sql::literal(status as i64),
    )
}

fn series_with_bests(raw_rows: &[AnyRow]) -> Result<Vec<SeriesWithBest<'_>>> {
    let mut rows = Vec::with_capacity(raw_rows.len());
    for raw in raw_rows {
        if let Some(state) = joined_part(raw, "series")? {
            let best = joined_part(raw, "seq")?;
            let rival = joined_part(raw, "rival_seq")?;
            rows.push(SeriesWithBest { state, best, rival });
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
        rival: Option<Rival>,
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
            recency: Recency {
                turn: self.last_turn,
                time: self.last_time,
            },
            lead: Some(Lead {
                repeats,
                rival,
                failures: self.failures,
            }),
        })
    }
}

impl RivalRow {
    fn into_rival(self) -> Option<Rival> {
        (self.rival_status != Status::Failed).then_some(Rival {
            config: self.rival_config,
            rank: RankKey {
                status: self.rival_status,
                cost: self.rival_cost,
                seq: self.rival_seq,
            },
            failures: self.rival_failures,
        })
    }
}
