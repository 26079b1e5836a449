//! A bounded table of the lookups that missed, and the modules that were uploaded for them.

use std::{collections::HashMap, ops::RangeInclusive};

use sqlx::{Row, any::AnyRow};

use super::{FleetTransaction, NEED_COLUMNS, count, push_need};
use crate::{
    model::{
        ContextId, Search, WorkloadId,
        fleet::{Need, NeedId},
    },
    store::{
        Error, Result,
        search::{Searched, push_search},
        sql::chunks,
    },
};

const SEARCHED: Searched = Searched {
    id: "s.workload",
    tuner: "s.tuner",
    name: "coalesce((SELECT m.name FROM modules m WHERE m.workload = s.workload), s.name)",
    text: "replace(s.key_json, ' ', '')",
};

#[derive(Debug, Clone)]
pub struct MissCount {
    pub need: Need,
    /// All that missed or borrowed.
    pub lookups: u64,
    pub borrowed: u64,
    pub last_time: f64,
}

impl MissCount {
    pub fn rank(&self) -> MissRank {
        MissRank {
            lookups: self.lookups,
            need: self.need.id(),
        }
    }
}

/// Where a miss stands in the list of misses, which has the most frequent first.
#[derive(Debug, Clone, Copy)]
pub struct MissRank {
    pub lookups: u64,
    pub need: NeedId,
}

/// Every part that is set must hold.
#[derive(Debug, Clone, Default)]
pub struct MissFilter {
    /// Unlike the search's tuner, this leaves out the lookups that named no tuner.
    pub tuner: String,
    pub workloads: Option<RangeInclusive<u64>>,
    pub search: Search,
    pub min_lookups: u64,
    /// Only the misses that are listed after this one.
    pub after: Option<MissRank>,
}

#[derive(Debug, Clone)]
pub struct StoredModule {
    pub context: ContextId,
    /// The workload's name, which its key alone does not give.
    pub name: String,
}

impl FleetTransaction<'_> {
    /// The most frequent first, whether or not they have been tuned since.
    pub async fn misses(&mut self, filter: &MissFilter, limit: usize) -> Result<Vec<MissCount>> {
        let whole = |count: u64| i64::try_from(count).unwrap_or(i64::MAX);
        let mut sql = self.sql("SELECT ");
        sql.push(NEED_COLUMNS)
            .push(", lookups, borrowed, last_time FROM misses s WHERE lookups >= ");
        sql.bind(whole(filter.min_lookups));
        push_search(&mut sql, &filter.search, &SEARCHED);
        if !filter.tuner.is_empty() {
            sql.push(" AND tuner = ").bind(&filter.tuner);
        }
        if let Some(ids) = &filter.workloads {
            sql.push(" AND workload BETWEEN ")
                .bind(*ids.start() as i64)
                .push(" AND ")
                .bind(*ids.end() as i64);
        }
        if let Some(MissRank { lookups, need }) = filter.after {
            sql.push(" AND (lookups, need) < (")
                .value(whole(lookups))
                .bind(need.0)
                .push(")");
        }
        sql.push(" ORDER BY lookups DESC, need DESC LIMIT ")
            .bind(limit as i64);
        let rows = self.fetch(sql).await?;
        let read = |row: &AnyRow| {
            let (lookups, borrowed) = (count(row, "lookups")?, count(row, "borrowed")?);
            Ok(MissCount {
                need: self.need(row)?,
                lookups,
                borrowed,
                last_time: row.try_get("last_time")?,
            })
        };
        rows.iter().map(read).collect()
    }

    /// Adds to the counts. Each need is given once.
    pub async fn add_misses(&mut self, misses: &[MissCount]) -> Result<()> {
        for chunk in chunks(misses) {
            let mut sql = self.sql("INSERT INTO misses (");
            sql.push(NEED_COLUMNS)
                .push(", lookups, borrowed, last_time) VALUES ")
                .rows(chunk, |row, miss| {
                    push_need(row, &miss.need)
                        .value(miss.lookups as i64)
                        .value(miss.borrowed as i64)
                        .value(miss.last_time);
                });
            sql.push(
                " ON CONFLICT (need) DO UPDATE SET lookups = misses.lookups + excluded.lookups,
                 borrowed = misses.borrowed + excluded.borrowed, last_time = excluded.last_time",
            );
            self.execute(sql).await?;
        }
        Ok(())
    }

    /// Forgets the misses last seen before `time`; then, to keep at most `most`, the rarest and among them the oldest.
    pub async fn trim_misses(&mut self, time: f64, most: usize) -> Result<()> {
        let mut old = self.sql("DELETE FROM misses WHERE last_time < ");
        old.bind(time);
        self.execute(old).await?;
        let excess = self.number(self.sql("SELECT count(*) FROM misses")).await? - most as i64;
        if excess > 0 {
            let mut rare = self.sql("DELETE FROM misses WHERE need IN (SELECT need FROM misses");
            rare.push(" ORDER BY lookups, last_time, need LIMIT ")
                .bind(excess)
                .push(")");
            self.execute(rare).await?;
        }
        Ok(())
    }

    pub async fn forget_misses(&mut self, needs: &[NeedId]) -> Result<()> {
        let mut sql = self.sql("DELETE FROM misses WHERE need");
        sql.is_in_numbers(&needs.iter().map(|need| need.0).collect::<Vec<_>>());
        self.execute(sql).await
    }

    /// The module of each workload that has one: the one uploaded, or else one that came with its records.
    pub async fn modules(
        &mut self,
        workloads: &[WorkloadId],
    ) -> Result<HashMap<WorkloadId, StoredModule>> {
        let ids: Vec<i64> = workloads.iter().map(|id| id.0 as i64).collect();
        let mut sql = self.sql(
            "SELECT w.id, u.context, w.name, -u.seq FROM workloads w JOIN series s ON s.workload = w.seq
             JOIN setups u ON u.seq = s.setup WHERE length(u.context) > 0 AND s.records > 0 AND w.id",
        );
        sql.is_in_numbers(&ids)
            .push(" UNION ALL SELECT workload, context, name, 0 FROM modules WHERE workload");
        // Of a workload's rows, the last counts.
        sql.is_in_numbers(&ids).push(" ORDER BY 4");
        let read = |row: &AnyRow| {
            let context = ContextId(
                row.try_get::<&[u8], _>(1)?
                    .try_into()
                    .map_err(Error::damaged)?,
            );
            Ok((
                WorkloadId(row.try_get::<i64, _>(0)? as u64),
                StoredModule {
                    context,
                    name: row.try_get(2)?,
                },
            ))
        };
        self.fetch(sql).await?.iter().map(read).collect()
    }

    pub async fn save_module(
        &mut self,
        workload: WorkloadId,
        module: &StoredModule,
        text: &str,
    ) -> Result<()> {
        let mut body = self.sql("INSERT INTO contexts (id, body) VALUES (");
        body.value(module.context.0.to_vec())
            .bind(text.as_bytes())
            .push(") ON CONFLICT DO NOTHING");
        self.execute(body).await?;
        let mut sql = self.sql("INSERT INTO modules (workload, context, name) VALUES (");
        sql.value(workload.0 as i64)
            .value(module.context.0.to_vec())
            .bind(&module.name);
        sql.push(") ON CONFLICT (workload) DO UPDATE SET context = excluded.context, name = excluded.name");
        self.execute(sql).await
    }
}
