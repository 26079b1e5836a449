//! Adds up the misses of one need that were counted under several names of its device.
//!
//! Each spelling has a row of its own, so that an alias can be made and undone without a rewrite.

use std::{cmp::Reverse, collections::HashMap};

use itertools::Itertools;
use sqlx::FromRow;

use super::{FleetTransaction, MissCount, MissFilter, MissRank};
use crate::{
    model::{
        Rules, WorkloadId,
        fleet::{NeedId, NeedParts},
    },
    store::{
        Result,
        device_names::folded_device,
        sql::{Sql, sql, stored_target},
    },
};

/// The sums for the needs that have several rows. Usually there are none.
#[derive(Default)]
pub struct JoinedMisses {
    /// The most frequent first.
    totals: Vec<Total>,
    /// Every row that is part of one of those sums.
    rows: Vec<NeedId>,
}

/// The sum of some rows. It is listed with the need of the row that has the most lookups.
pub(super) struct Total {
    pub rank: MissRank,
    borrowed: u64,
    last_time: f64,
}

impl Total {
    fn of(rows: &[SpellingRow]) -> Option<Self> {
        let most_frequent = rows.iter().max_by_key(|row| (row.lookups, row.need))?;
        Some(Self {
            rank: MissRank {
                lookups: rows.iter().map(|row| row.lookups).sum(),
                need: most_frequent.need,
            },
            borrowed: rows.iter().map(|row| row.borrowed).sum(),
            last_time: rows.iter().map(|row| row.last_time).fold(0.0, f64::max),
        })
    }

    pub fn replace_counts_of(&self, miss: &mut MissCount) {
        miss.lookups = self.rank.lookups;
        miss.borrowed = self.borrowed;
        miss.last_time = self.last_time;
    }
}

impl JoinedMisses {
    /// The first `limit` sums that pass the filter's conditions on counts.
    pub(super) fn page(&self, filter: &MissFilter, limit: usize) -> Vec<&Total> {
        let is_chosen = |total: &&Total| {
            let is_ahead = filter.after.is_none_or(|last| total.rank < last);
            is_ahead && total.rank.lookups >= filter.min_lookups
        };
        self.totals.iter().filter(is_chosen).take(limit).collect()
    }

    /// Holds if the miss `s` is no part of any sum.
    pub(super) fn leaves_alone(&self) -> Sql {
        if self.rows.is_empty() {
            return sql!("TRUE");
        }
        let rows = Sql::list(self.rows.iter().copied());
        sql!("s.need NOT IN {rows}", rows)
    }
}

/// A miss without its key, which may be large.
#[derive(FromRow)]
struct SpellingRow {
    need: NeedId,
    workload: WorkloadId,
    target: String,
    folded_device: String,
    toolchain: String,
    code: String,
    #[sqlx(try_from = "i64")]
    lookups: u64,
    #[sqlx(try_from = "i64")]
    borrowed: u64,
    last_time: f64,
}

impl SpellingRow {
    fn joined_id(&self) -> Result<NeedId> {
        let parts = NeedParts {
            workload: self.workload,
            target: &*stored_target(&self.target)?,
            device: &self.folded_device,
            toolchain: &self.toolchain,
            code: &self.code,
        };
        Ok(parts.id())
    }
}

impl FleetTransaction<'_> {
    /// The sums among the misses that the filter chooses, whatever their counts.
    pub async fn joined_misses(&mut self, filter: &MissFilter) -> Result<JoinedMisses> {
        let rules = self.rules().await?;
        let devices: Vec<String> = self.read_column(device_of_each_spelling(&rules)).await?;
        if devices.iter().all_unique() {
            return Ok(JoinedMisses::default());
        }
        let mut by_need: HashMap<NeedId, Vec<SpellingRow>> = HashMap::new();
        for row in self.read::<SpellingRow>(spellings(filter, &rules)).await? {
            by_need.entry(row.joined_id()?).or_default().push(row);
        }

        let mut joined = JoinedMisses::default();
        for rows in by_need.values().filter(|rows| rows.len() > 1) {
            joined.totals.extend(Total::of(rows));
            joined.rows.extend(rows.iter().map(|row| row.need));
        }
        joined.totals.sort_by_key(|total| Reverse(total.rank));
        Ok(joined)
    }
}

/// A query that gives a device once for each of its spellings. It steps through the index.
fn device_of_each_spelling(rules: &Rules) -> Sql {
    sql!(
        "WITH RECURSIVE s (device_folded) AS (
             SELECT min(device_folded) FROM misses
             UNION ALL
             SELECT (SELECT min(device_folded) FROM misses WHERE device_folded > s.device_folded)
             FROM s WHERE device_folded IS NOT NULL
         )
         SELECT {folded_device} FROM s WHERE device_folded IS NOT NULL",
        folded_device = folded_device(rules),
    )
}

/// A query for the misses of the workloads that were missed under two spellings of one device.
fn spellings(filter: &MissFilter, rules: &Rules) -> Sql {
    let query = sql!(
        "SELECT need, workload, target, {folded_device} AS folded_device, toolchain, code,
                lookups, borrowed, last_time
         FROM misses s
         WHERE {is_chosen} AND workload IN (
             SELECT workload
             FROM (SELECT workload, device_folded, {folded_device} AS joined FROM misses s) spelt
             GROUP BY workload, joined HAVING min(device_folded) <> max(device_folded)
         )",
        folded_device = folded_device(rules),
        is_chosen = filter.need_condition(rules),
    );
    query.plan_afresh()
}
