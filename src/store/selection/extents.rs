//! Keeps a read of an earlier revision from paying for the records that came after it.
//!
//! The index by series has a series' records of all revisions, mixed. Those of one revision lie in
//! a stretch of record numbers, which never grows. Where that is much the shorter, a scan walks it.

use std::{collections::HashMap, ops::RangeInclusive, sync::Arc};

use sqlx::FromRow;

use super::{Selection, SeriesScope};
use crate::{
    model::Revision,
    store::{
        Result, ScanOrder, Series, Store,
        sql::{Sql, SqlText, sql},
    },
};

/// A walk reads whole rows and cannot stop early, so it must be this many times shorter.
const WALK_COST: i64 = 4;

/// What it takes to find the records that some series had at one revision.
#[derive(Debug, Default)]
pub(super) struct Extents {
    /// No record of the revision has a higher number.
    last_record: i64,
    by_series: HashMap<i64, Extent>,
}

#[derive(Debug, FromRow)]
struct Extent {
    /// Its setup's number, which is that of the first record that needed the setup.
    first_record: i64,
    /// How many entries a scan by series may have to pass, as far as they were counted.
    entries: i64,
}

#[derive(FromRow)]
struct ExtentRow {
    seq: i64,
    #[sqlx(flatten)]
    extent: Extent,
    last_record: i64,
    /// The latest revision that moved any record.
    moved: Revision,
}

#[derive(FromRow)]
struct LaterMovesRow {
    seq: i64,
    moves: i64,
}

impl Store {
    /// As [`Selection::of_series`], for a revision that many records may have followed.
    pub async fn select_series(
        &self,
        series: &[Arc<Series>],
        revision: Revision,
    ) -> Result<Selection> {
        let seqs = Sql::list(series.iter().map(|series| series.seq));
        let connection = &mut *self.reader().await?;
        let query = extents_query(seqs.clone(), revision);
        let rows: Vec<ExtentRow> = query.fetch_all(connection).await?;

        let mut extents = Extents::default();
        let mut first_record = i64::MAX;
        let mut has_later_moves = false;
        for row in rows {
            extents.last_record = row.last_record;
            first_record = first_record.min(row.extent.first_record);
            has_later_moves |= row.moved > revision;
            extents.by_series.insert(row.seq, row.extent);
        }
        if has_later_moves {
            let enough = walk_cost(first_record, extents.last_record) + 1;
            let query = later_moves_query(seqs, revision, enough);
            for row in query.fetch_all::<LaterMovesRow>(connection).await? {
                let extent = extents.by_series.entry(row.seq);
                extent.and_modify(|extent| extent.entries += row.moves);
            }
        }
        let size = |(&seq, extent): (&i64, &Extent)| (seq, extent.entries.cast_unsigned());
        let sizes = extents.by_series.iter().map(size).collect();
        Ok(Selection {
            extents: Some(Arc::new(extents)),
            ..Selection::of_series(series.iter().map(Arc::as_ref), revision).with_sizes(sizes)
        })
    }
}

impl Selection {
    /// As [`Self::condition`], given also the column that has the record's number.
    pub(in crate::store) fn scan_condition(
        &self,
        series: SqlText,
        record: SqlText,
        order: ScanOrder,
    ) -> Sql {
        let Some(stretch) = self.stretch() else {
            return self.condition(series, order);
        };
        let walking = Self {
            walks_records: true,
            ..self.clone()
        };
        sql!(
            "{record} BETWEEN {first} AND {last} AND {is_chosen}",
            record,
            first = *stretch.start(),
            last = *stretch.end(),
            is_chosen = walking.condition(series, order),
        )
    }

    /// The numbers that all its records lie between, if walking them is the quickest way.
    fn stretch(&self) -> Option<RangeInclusive<i64>> {
        let (Some(extents), SeriesScope::Listed(listed), None) =
            (&self.extents, &self.scope, &self.configs)
        else {
            return None;
        };
        let (mut first_record, mut entries) = (i64::MAX, 0);
        for series in &listed.seqs {
            let extent = extents.by_series.get(series)?;
            first_record = first_record.min(extent.first_record);
            entries += extent.entries;
        }
        let is_quicker = walk_cost(first_record, extents.last_record) < entries;
        is_quicker.then_some(first_record..=extents.last_record)
    }
}

fn walk_cost(first_record: i64, last_record: i64) -> i64 {
    WALK_COST * (last_record - first_record + 1).max(0)
}

fn extents_query(seqs: Sql, revision: Revision) -> Sql {
    sql!(
        "SELECT seq, setup AS first_record, records AS entries, (SELECT moved FROM head) AS moved,
                coalesce((
                    SELECT max(last_record) FROM revisions WHERE revision = (
                        SELECT revision FROM revisions
                        WHERE revision <= {revision} AND last_record > 0
                        ORDER BY revision DESC LIMIT 1
                    )
                ), 0) AS last_record
         FROM series WHERE seq IN {seqs}",
        revision,
        seqs,
    )
}

/// A query for how many records have left each series since the revision, up to `enough`.
fn later_moves_query(seqs: Sql, revision: Revision, enough: i64) -> Sql {
    sql!(
        "SELECT s.seq, (
             SELECT count(*) FROM (
                 SELECT 1 FROM moves m WHERE m.series = s.seq AND m.until > {revision}
                 LIMIT {enough}
             ) later
         ) AS moves
         FROM series s WHERE s.seq IN {seqs}",
        revision,
        enough,
        seqs,
    )
}
