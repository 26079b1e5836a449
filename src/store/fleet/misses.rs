//! A bounded table that counts the lookups that missed, with a row for each [`Need::id`].

use std::{cmp::Reverse, ops::RangeInclusive};

use itertools::chain;
use sqlx::FromRow;

use super::{
    FleetTransaction,
    joined_misses::{JoinedMisses, Total},
    needs::{NEED_COLUMNS, NeedRow, need_columns},
};
use crate::{
    model::{
        LookupHash, Rules, Search,
        fleet::{Need, NeedId},
    },
    store::{
        Result,
        conditions::id_in_range,
        search::SearchedColumns,
        sql::{Column, Rows, Sql, SqlText, chunks, columns, sql},
    },
};

const SEARCHED: SearchedColumns = SearchedColumns {
    workload_id: SqlText("s.workload"),
    tuner: SqlText("s.tuner"),
    name: SqlText("coalesce((SELECT name FROM modules WHERE workload = s.workload), s.name)"),
    other_text: SqlText("replace(s.key_json, ' ', '')"),
};

/// About what a row and its index entries take beside their text.
const ROW_BYTES: usize = 128;

#[derive(Debug, Clone)]
pub struct MissCount {
    pub need: Need,
    /// All the lookups that missed or borrowed.
    pub lookups: u64,
    pub borrowed: u64,
    pub last_time: f64,
    /// Its claim to a place in a full table.
    pub weight: f64,
}

/// All that decides whether a miss is kept.
#[derive(Debug, Clone, Copy, FromRow)]
pub struct MissWeight {
    pub need: NeedId,
    pub weight: f64,
    #[sqlx(try_from = "i64")]
    pub bytes: usize,
}

impl MissCount {
    /// About what its row takes.
    pub fn bytes(&self) -> usize {
        ROW_BYTES + self.need.text_bytes()
    }

    pub fn rank(&self) -> MissRank {
        MissRank {
            lookups: self.lookups,
            need: self.need.id(),
        }
    }
}

/// Where a miss stands in the list of misses, which has the most frequent first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct MissRank {
    pub lookups: u64,
    pub need: NeedId,
}

/// A choice of misses. Every condition that is set must hold.
#[derive(Debug, Clone, Default)]
pub struct MissFilter {
    /// Unlike the search's tuner, this leaves out the lookups that named no tuner.
    pub tuner: String,
    pub workloads: Option<RangeInclusive<u64>>,
    /// The misses whose key may have this hash.
    pub lookup: Option<LookupHash>,
    /// It also holds the condition on the device.
    pub search: Search,
    pub min_lookups: u64,
    /// Only the misses that are listed after this one.
    pub after: Option<MissRank>,
}

impl MissFilter {
    /// Holds if the need of the miss `s` is chosen.
    pub(super) fn need_condition(&self, rules: &Rules) -> Sql {
        // Every field is named, so that a new one cannot be ignored.
        let Self {
            tuner,
            workloads,
            lookup,
            search,
            // These two are about counts, which may be the sums of several rows.
            min_lookups: _,
            after: _,
        } = self;
        let mut conditions = vec![SEARCHED.condition(search, rules)];
        if !tuner.is_empty() {
            conditions.push(sql!("tuner = {tuner}", tuner));
        }
        if let Some(ids) = workloads {
            conditions.push(id_in_range(SqlText("workload"), ids));
        }
        if let Some(lookup) = *lookup {
            // Release 1 stored no hash.
            conditions.push(sql!("lookup IN (0, {lookup})", lookup));
        }
        Sql::all(conditions)
    }

    /// Holds if the count of the miss `s` is chosen.
    fn count_condition(&self) -> Sql {
        let least = capped(self.min_lookups);
        let mut conditions = vec![sql!("lookups >= {least}", least)];
        if let Some(last) = self.after {
            conditions.push(sql!(
                "(lookups, need) < ({lookups}, {need})",
                lookups = capped(last.lookups),
                need = last.need,
            ));
        }
        Sql::all(conditions)
    }
}

#[derive(FromRow)]
struct MissRow {
    #[sqlx(flatten)]
    need: NeedRow,
    #[sqlx(try_from = "i64")]
    lookups: u64,
    #[sqlx(try_from = "i64")]
    borrowed: u64,
    last_time: f64,
    weight: f64,
}

#[derive(FromRow)]
struct TableSize {
    #[sqlx(try_from = "i64")]
    misses: usize,
    #[sqlx(try_from = "i64")]
    bytes: usize,
}

impl FleetTransaction<'_> {
    /// Up to `limit` misses, the most frequent first, whether or not they have been tuned since.
    ///
    /// `joined` must be what [`Self::joined_misses`] gave for the filter. It serves every page.
    pub async fn misses(
        &mut self,
        filter: &MissFilter,
        joined: &JoinedMisses,
        limit: usize,
    ) -> Result<Vec<MissCount>> {
        let is_chosen = Sql::all([
            filter.need_condition(&self.rules().await?),
            filter.count_condition(),
            joined.leaves_alone(),
        ]);
        let mut misses = self.misses_where(is_chosen, limit).await?;
        misses.extend(self.summed_misses(&joined.page(filter, limit)).await?);
        misses.sort_by_key(|miss| Reverse(miss.rank()));
        misses.truncate(limit);
        Ok(misses)
    }

    /// A miss for each of the sums.
    async fn summed_misses(&mut self, totals: &[&Total]) -> Result<Vec<MissCount>> {
        if totals.is_empty() {
            return Ok(Vec::new());
        }
        let needs = Sql::list(totals.iter().map(|total| total.rank.need));
        let is_listed = sql!("need IN {needs}", needs);
        let mut misses = self.misses_where(is_listed, totals.len()).await?;
        for miss in &mut misses {
            let need = miss.need.id();
            if let Some(total) = totals.iter().find(|total| total.rank.need == need) {
                total.replace_counts_of(miss);
            }
        }
        Ok(misses)
    }

    async fn misses_where(&mut self, is_chosen: Sql, limit: usize) -> Result<Vec<MissCount>> {
        let query = sql!(
            "SELECT {NEED_COLUMNS}, lookups, borrowed, last_time, weight
             FROM misses s WHERE {is_chosen}
             ORDER BY lookups DESC, need DESC LIMIT {limit}",
            NEED_COLUMNS,
            is_chosen,
            limit,
        );
        let rules = self.rules().await?;
        let mut misses = Vec::new();
        for row in self.read::<MissRow>(query).await? {
            misses.push(MissCount {
                need: row.need.into_need(&rules)?,
                lookups: row.lookups,
                borrowed: row.borrowed,
                last_time: row.last_time,
                weight: row.weight,
            });
        }
        Ok(misses)
    }

    /// Adds to the counts. No need may be given twice.
    pub async fn add_misses(&mut self, misses: &[MissCount]) -> Result<()> {
        for chunk in chunks(misses) {
            let rows = Rows::of(chunk.iter().map(miss_columns));
            let upsert = sql!(
                "INSERT INTO {misses}
                 ON CONFLICT (need) DO UPDATE
                 SET lookups = misses.lookups + excluded.lookups,
                     borrowed = misses.borrowed + excluded.borrowed,
                     weight = misses.weight + excluded.weight,
                     lookup = excluded.lookup,
                     last_time = excluded.last_time",
                misses = rows.for_insert("misses"),
            );
            self.execute(upsert).await?;
        }
        Ok(())
    }

    /// Adds the misses that are new. The others keep their counts, and gain no weight by coming
    /// again. No need may be given twice.
    pub async fn keep_misses(&mut self, misses: &[MissCount]) -> Result<()> {
        for chunk in chunks(misses) {
            let rows = Rows::of(chunk.iter().map(miss_columns));
            let upsert = sql!(
                "INSERT INTO {misses}
                 ON CONFLICT (need) DO UPDATE
                 SET weight = CASE WHEN misses.weight > excluded.weight
                                   THEN misses.weight ELSE excluded.weight END,
                     lookup = excluded.lookup,
                     last_time = excluded.last_time",
                misses = rows.for_insert("misses"),
            );
            self.execute(upsert).await?;
        }
        Ok(())
    }

    /// Forgets the misses that were last seen before `time`.
    pub async fn forget_old_misses(&mut self, time: f64) -> Result<()> {
        let forget = sql!("DELETE FROM misses WHERE last_time < {time}", time);
        self.execute(forget).await
    }

    /// Whether the table has more misses or more bytes than this.
    pub async fn misses_exceed(&mut self, misses: usize, bytes: usize) -> Result<bool> {
        let query = sql!(
            "SELECT count(*) AS misses, CAST(coalesce(sum(bytes), 0) AS BIGINT) AS bytes
             FROM misses"
        );
        let size: TableSize = query.fetch_one(self.connection()).await?;
        Ok(size.misses > misses || size.bytes > bytes)
    }

    /// The weight of every miss, the one that was seen last first.
    pub async fn miss_weights(&mut self) -> Result<Vec<MissWeight>> {
        let query =
            sql!("SELECT need, weight, bytes FROM misses ORDER BY last_time DESC, need DESC");
        self.read(query).await
    }

    pub async fn forget_misses(&mut self, needs: &[NeedId]) -> Result<()> {
        let needs = Sql::list(needs.iter().copied());
        let forget = sql!("DELETE FROM misses WHERE need IN {needs}", needs);
        self.execute(forget).await
    }
}

fn miss_columns(miss: &MissCount) -> impl Iterator<Item = Column<'static>> + use<> {
    let counts = columns![
        lookups = capped(miss.lookups),
        borrowed = capped(miss.borrowed),
        last_time = miss.last_time,
        weight = miss.weight,
        bytes = miss.bytes(),
        lookup = miss.need.workload.key.lookup_hash(),
    ];
    chain(need_columns(&miss.need), counts)
}

/// A count as a column can hold it.
fn capped(count: u64) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
