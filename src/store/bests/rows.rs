//! The rows that the query for series' best records gives.

use std::{collections::HashMap, sync::Arc};

use sqlx::{FromRow, Row, any::AnyRow};

use crate::{
    model::{
        ConfigId, Lead, LookupHash, RankKey, Recency, RecordRef, Repeats, Revision, Rival,
        SeriesBest, Source, Status,
    },
    store::{Result, Series, records::RecordRow, rules::RulesHead},
};

/// The columns of the query that describe a series.
#[derive(FromRow)]
pub struct SeriesStateRow {
    pub lookup: LookupHash,
    pub series: i64,
    pub changed: Revision,
}

/// The columns of the query that describe a series' best record.
#[derive(FromRow)]
pub struct BestRecordRow<'r> {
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
    records: u64,
    #[sqlx(try_from = "i64")]
    failures: u64,
    changed: Revision,
    last_turn: i64,
    last_time: f64,
}

/// The columns of the query that describe the best record of another config.
#[derive(FromRow)]
pub struct RivalRow {
    rival_seq: i64,
    rival_config: ConfigId,
    rival_status: Status,
    rival_cost: f64,
    #[sqlx(try_from = "i64")]
    rival_failures: u64,
}

#[derive(FromRow)]
pub struct HeadRow {
    pub revision: Revision,
    #[sqlx(flatten)]
    pub(in crate::store) rules: RulesHead,
    /// 1 if some versions of the device's records were left out.
    pub is_narrowed: i64,
}

pub struct SeriesWithBest<'r> {
    pub state: SeriesStateRow,
    /// `None` if the series has no visible record.
    pub best: Option<BestRecordRow<'r>>,
    pub rival: Option<RivalRow>,
}

pub fn series_with_bests(raw_rows: &[AnyRow]) -> Result<Vec<SeriesWithBest<'_>>> {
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

/// The lookup hashes of the workloads of which no series was read.
pub fn unread_lookups(raw_rows: &[AnyRow]) -> Result<Vec<LookupHash>> {
    let mut lookups = Vec::new();
    for raw in raw_rows {
        if raw.try_get::<Option<i64>, _>("series")?.is_none() {
            lookups.extend(raw.try_get::<Option<LookupHash>, _>("lookup")?);
        }
    }
    Ok(lookups)
}

/// Reads the columns that a LEFT JOIN adds, unless it found nothing and so left `key` null.
fn joined_part<'r, T: FromRow<'r, AnyRow>>(row: &'r AnyRow, key: &str) -> Result<Option<T>> {
    match row.try_get::<Option<i64>, _>(key)? {
        Some(_) => Ok(Some(T::from_row(row)?)),
        None => Ok(None),
    }
}

impl SeriesWithBest<'_> {
    pub fn source(&self) -> Option<i64> {
        self.best.as_ref().map(|best| best.record.source)
    }
}

impl BestRecordRow<'_> {
    pub fn to_best(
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
                records: self.records,
                failures: self.failures,
                changed: self.changed,
            }),
        })
    }
}

impl RivalRow {
    pub fn into_rival(self) -> Option<Rival> {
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
