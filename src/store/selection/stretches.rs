//! Cuts a selection into stretches of stored records or workloads, each for one statement.
//!
//! A filter may name tens of thousands of workloads, as that of a suite does. A statement about a
//! stretch names only those that occur there, so that it costs the same however many there are.

use sqlx::AnyConnection;

use super::{Selection, scope::SeriesScope};
use crate::{
    model::{Filter, RunSet, WorkloadId},
    store::{
        Result,
        sql::{Sql, sql},
    },
};

/// Up to this many workloads are named in every statement.
const LISTED_WORKLOADS: usize = 1024;
/// Up to this many records are named in a statement. More are picked out of its rows.
const LISTED_RECORDS: usize = 1024;

/// The part of a selection up to some record or workload.
pub(in crate::store) struct Stretch {
    pub selection: Selection,
    /// The number of that record or workload.
    pub last: i64,
}

impl Selection {
    /// Whether [`Self::series_condition`] is too long to repeat for each page.
    pub(in crate::store) fn names_many_workloads(&self) -> bool {
        let ids = self.filter.workloads.as_ref();
        matches!(self.scope, SeriesScope::TestedForEachRecord)
            && ids.is_some_and(|ids| ids.len() > LISTED_WORKLOADS)
    }

    /// The part of this selection that is of these workloads, if it names many. Or else all of it.
    pub(in crate::store) fn shortened_to(&self, ids: impl Iterator<Item = WorkloadId>) -> Self {
        let own = self.filter.workloads.as_ref();
        let Some(own) = own.filter(|_| self.names_many_workloads()) else {
            return self.clone();
        };
        let filter = Filter {
            workloads: Some(ids.filter(|id| own.binary_search(id).is_ok()).collect()),
            ..Filter::clone(&self.filter)
        };
        Self {
            filter: filter.into(),
            ..self.clone()
        }
    }

    /// It ends `count` stored records after the number `after`. `None` if there are no more.
    pub(in crate::store) async fn stretch_of_records(
        &self,
        connection: &mut AnyConnection,
        after: i64,
        count: usize,
    ) -> Result<Option<Stretch>> {
        let records = sql!(
            "SELECT r.seq, r.workload FROM records r WHERE r.seq > {after} AND {has_number}
             ORDER BY r.seq LIMIT {count}",
            after,
            has_number = self.numbers_condition(),
            count,
        );
        let query = if self.names_many_workloads() {
            sql!(
                "SELECT w.id, found.last FROM (
                     SELECT workload, max(seq) AS last FROM ({records}) stretch GROUP BY workload
                 ) found CROSS JOIN workloads w WHERE w.seq = found.workload",
                records,
            )
        } else {
            // Only the end is needed, so the id is none.
            sql!(
                "SELECT CAST(0 AS BIGINT), seq FROM ({records}) stretch ORDER BY seq DESC LIMIT 1",
                records
            )
        };
        let mut stretch = self.read_stretch(connection, query).await?;
        if let Some(stretch) = &mut stretch {
            stretch.selection.last_record = Some(stretch.last);
        }
        Ok(stretch)
    }

    /// As [`Self::stretch_of_records`], for stored workloads.
    pub(in crate::store) async fn stretch_of_workloads(
        &self,
        connection: &mut AnyConnection,
        after: i64,
        count: usize,
    ) -> Result<Option<Stretch>> {
        let query = sql!(
            "SELECT id, seq FROM workloads WHERE seq > {after} ORDER BY seq LIMIT {count}",
            after,
            count,
        );
        self.read_stretch(connection, query).await
    }

    /// Holds if the record `r` has a number that may be chosen.
    pub(super) fn numbers_condition(&self) -> Sql {
        let is_listed = self.records.as_deref().map(records_condition);
        let is_early = self.last_record.map(|last| sql!("r.seq <= {last}", last));
        Sql::all(is_listed.into_iter().chain(is_early))
    }

    /// `query` gives the id of each workload in the stretch, and the last number that it has there.
    async fn read_stretch(
        &self,
        connection: &mut AnyConnection,
        query: Sql,
    ) -> Result<Option<Stretch>> {
        let rows: Vec<(WorkloadId, i64)> = query.plan_afresh().fetch_all(connection).await?;
        let last = rows.iter().map(|&(_, last)| last).max();
        Ok(last.map(|last| Stretch {
            selection: self.shortened_to(rows.iter().map(|&(id, _)| id)),
            last,
        }))
    }
}

/// Holds if the record `r` is in the set. For a large set it also holds for those in between.
fn records_condition(records: &RunSet) -> Sql {
    let list = records.as_list();
    let first: Vec<i64> = list.numbers().take(LISTED_RECORDS + 1).collect();
    if first.len() <= LISTED_RECORDS {
        return sql!("r.seq IN {seqs}", seqs = Sql::list(first));
    }
    sql!(
        "r.seq BETWEEN {first} AND {last}",
        first = first[0],
        last = list.last().unwrap_or_default(),
    )
}
