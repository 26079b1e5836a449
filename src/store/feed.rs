//! The head revision, and the feed: the list of which series each revision changed.
//!
//! From these a process learns of other processes' writes, and a watch learns where to look.

use std::{collections::HashMap, ops::RangeInclusive, sync::Arc};

use sqlx::{AnyConnection, FromRow};

use super::{
    Result, Series, Store,
    bests::BEST_OF_SERIES,
    conditions::{WorkloadAndDevice, id_in_range},
    device_names::{folded_device, loose_device_condition},
    sql::{Sql, SqlText, sql},
};
use crate::model::{Filter, LookupHash, Revision};

/// A revision that changed more series than this is not sorted again for each page of the feed.
const SORTED_CHANGES: i64 = 1024;

/// One workload whose records one revision changed.
///
/// The feed is read in order of revision and then of workload, so this also says how far a reader
/// has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, FromRow)]
pub struct FeedPosition {
    pub revision: Revision,
    /// The number of the workload.
    workload: i64,
}

impl FeedPosition {
    /// The position after all that a revision changed.
    pub fn end_of(revision: Revision) -> Self {
        Self {
            revision,
            workload: i64::MAX,
        }
    }

    /// The latest revision whose changes are all at or before this position.
    pub fn whole_revision(self) -> Revision {
        if self == Self::end_of(self.revision) {
            self.revision
        } else {
            self.revision - 1
        }
    }
}

/// A series of the workload at a [`FeedPosition`].
pub struct FeedSeries {
    pub series: Arc<Series>,
    /// Whether that revision changed its records.
    pub changed: bool,
}

/// Which workloads a watch is about.
///
/// They are given by id or by key, because they need not be stored yet when the watch starts.
#[derive(Debug, Clone)]
pub enum Watched {
    All,
    Ids(RangeInclusive<u64>),
    Lookup(LookupHash),
}

impl Watched {
    /// Holds if the workload `w` is one of them.
    fn condition(&self) -> Sql {
        match self {
            Self::All => sql!("TRUE"),
            // Another spelling of a workload has another id, but the same lookup hash.
            Self::Ids(ids) => sql!(
                "w.lookup IN (SELECT named.lookup FROM workloads named WHERE {is_named})",
                is_named = id_in_range(SqlText("named.id"), ids),
            ),
            Self::Lookup(lookup) => sql!("w.lookup = {lookup}", lookup = *lookup),
        }
    }
}

pub(super) async fn read_head(connection: &mut AnyConnection) -> Result<Revision> {
    let query = sql!("SELECT revision FROM head");
    query.fetch_number(connection).await
}

impl Store {
    /// The latest revision.
    pub async fn head(&self) -> Result<Revision> {
        read_head(&mut *self.reader().await?).await
    }

    /// The revision of the latest purge, or 0.
    pub async fn last_purge(&self) -> Result<Revision> {
        self.read_number(sql!("SELECT purged FROM head")).await
    }

    /// Up to `limit` lookup hashes whose records changed after revision `after` and up to `until`.
    pub async fn changed_lookups(
        &self,
        after: Revision,
        until: Revision,
        limit: usize,
    ) -> Result<Vec<LookupHash>> {
        let query = sql!(
            "SELECT DISTINCT w.lookup
             FROM changes c JOIN series s ON s.seq = c.series JOIN workloads w ON w.seq = s.workload
             WHERE c.revision > {after} AND c.revision <= {until} LIMIT {limit}",
            after,
            until,
            limit,
        );
        self.read_column(query.plan_afresh()).await
    }

    /// The next `limit` positions after `after`, up to the end of revision `until`.
    ///
    /// Only the filter's conditions on the workload and the device count. An alias may have held
    /// for only some of these revisions, so positions of other devices may be given too.
    pub async fn feed_positions(
        &self,
        watched: &Watched,
        filter: &Filter,
        mut after: FeedPosition,
        until: Revision,
        limit: usize,
    ) -> Result<Vec<FeedPosition>> {
        let WorkloadAndDevice { workload, device } = WorkloadAndDevice::of(filter);
        let device = loose_device_condition(device, &self.rules(until).await?);
        let is_chosen = Sql::all([watched.condition(), workload, device]);

        let mut positions = Vec::new();
        if after.whole_revision() < after.revision && self.is_large(after.revision).await? {
            let query = rest_of_revision(after, is_chosen.clone(), limit);
            positions = self.read(query.plan_afresh()).await?;
            after = FeedPosition::end_of(after.revision);
        }
        if positions.len() < limit {
            let query = sorted_positions(after, until, is_chosen, limit - positions.len());
            positions.extend(self.read::<FeedPosition>(query.plan_afresh()).await?);
        }
        Ok(positions)
    }

    async fn is_large(&self, revision: Revision) -> Result<bool> {
        let query = sql!(
            "SELECT series FROM changes WHERE revision = {revision} LIMIT 1 OFFSET {sorted}",
            revision,
            sorted = Sql::literal(SORTED_CHANGES),
        );
        Ok(!self.read_column::<i64>(query).await?.is_empty())
    }

    /// The newest `limit` positions at which a series got its present best record.
    ///
    /// Only the `recent_series` series that changed last are looked at, and none that a long change
    /// is working on.
    pub async fn latest_bests(
        &self,
        recent_series: usize,
        limit: usize,
    ) -> Result<Vec<FeedPosition>> {
        let query = sql!(
            "SELECT DISTINCT r.since AS revision, s.workload
             FROM (
                 SELECT seq, workload FROM series
                 WHERE records > failures AND changed <= (SELECT revision FROM head)
                 ORDER BY changed DESC, seq DESC LIMIT {recent_series}
             ) s JOIN records r ON r.seq = {BEST_OF_SERIES}
             ORDER BY r.since DESC, s.workload DESC LIMIT {limit}",
            recent_series,
            BEST_OF_SERIES,
            limit,
        );
        self.read(query.plan_afresh()).await
    }

    /// The series of the position's workload and its other spellings, on the devices that changed.
    ///
    /// They are in stored order. If the revision changed a device under two spellings of the
    /// workload, only one of their positions has it.
    pub async fn series_at(&self, position: FeedPosition) -> Result<Vec<FeedSeries>> {
        #[derive(FromRow)]
        struct FeedSeriesRow {
            seq: i64,
            /// The position's revision, if that changed the series.
            revision: Option<Revision>,
        }

        let query = sql!(
            "WITH related AS (
                 SELECT s.seq, c.revision, {device} AS device
                 FROM workloads own
                 JOIN workloads w ON w.lookup = own.lookup AND w.tuner = own.tuner
                 JOIN series s ON s.workload = w.seq
                 LEFT JOIN changes c ON c.series = s.seq AND c.revision = {revision}
                 WHERE own.seq = {workload}
             )
             SELECT seq, revision FROM related
             WHERE device IN (SELECT device FROM related WHERE revision IS NOT NULL) ORDER BY seq",
            device = folded_device(&self.rules(position.revision).await?),
            revision = position.revision,
            workload = position.workload,
        );
        let connection = &mut *self.reader().await?;
        let rows: Vec<FeedSeriesRow> = query.fetch_all(connection).await?;
        let seqs = rows.iter().map(|row| row.seq).collect();
        let series = self.series(connection, seqs, position.revision).await?;

        let with_series = |row: FeedSeriesRow| FeedSeries {
            series: series[&row.seq].clone(),
            changed: row.revision.is_some(),
        };
        let mut found: Vec<FeedSeries> = rows.into_iter().map(with_series).collect();
        keep_devices_of(position.workload, &mut found);
        Ok(found)
    }
}

/// A query for the next positions, which sorts all the changes of each revision that it reaches.
fn sorted_positions(after: FeedPosition, until: Revision, is_chosen: Sql, limit: usize) -> Sql {
    sql!(
        "SELECT DISTINCT c.revision, s.workload
         FROM changes c JOIN series s ON s.seq = c.series JOIN workloads w ON w.seq = s.workload
         WHERE c.revision > {whole_revision} AND c.revision <= {until}
           AND (c.revision > {last_revision} OR s.workload > {last_workload}) AND {is_chosen}
         ORDER BY c.revision, s.workload LIMIT {limit}",
        whole_revision = after.whole_revision(),
        until,
        last_revision = after.revision,
        last_workload = after.workload,
        is_chosen,
        limit,
    )
}

/// A query for the next positions of one revision, which walks the series from the last position.
fn rest_of_revision(after: FeedPosition, is_chosen: Sql, limit: usize) -> Sql {
    // CROSS JOIN makes SQLite start from `series`.
    sql!(
        "SELECT DISTINCT c.revision, s.workload
         FROM series s CROSS JOIN changes c CROSS JOIN workloads w
         WHERE s.workload > {last_workload} AND c.revision = {revision} AND c.series = s.seq
           AND w.seq = s.workload AND {is_chosen}
         ORDER BY s.workload LIMIT {limit}",
        last_workload = after.workload,
        revision = after.revision,
        is_chosen,
        limit,
    )
}

/// Keeps the devices whose first changed series belongs to the workload with this number.
fn keep_devices_of(workload: i64, all_series: &mut Vec<FeedSeries>) {
    let is_own = |entry: &FeedSeries| entry.series.workload_seq == workload;
    if all_series.iter().all(is_own) {
        return;
    }
    let group_of = |entry: &FeedSeries| {
        let Series { setup, device, .. } = &*entry.series;
        (setup.workload.joined_id(), device.clone())
    };
    let mut is_owned = HashMap::new();
    for entry in all_series.iter().filter(|entry| entry.changed) {
        is_owned.entry(group_of(entry)).or_insert(is_own(entry));
    }
    all_series.retain(|entry| is_owned.get(&group_of(entry)) == Some(&true));
}
