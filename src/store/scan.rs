//! Pages through a selection by key, without reading the records' bodies.
//!
//! A scan sees each record where it was at the selection's revision, whatever has happened since.
//! If a purge has taken one of them, the scan fails.

use sqlx::{AnyConnection, FromRow};

use super::{
    Result, Selection, SeriesOutline, Store,
    recency::turn_at,
    signed_series::SignedSeries,
    sql::{Sql, SqlText, sql},
};
use crate::model::{ConfigId, RankKey, RecordRef, Revision, Status, Stay};

/// How many records [`Store::for_each_ref`] reads at a time.
const VISITED_AT_ONCE: usize = 10_000;
/// The fewest records that are read at a time when only some of them are wanted.
const SIFTED_AT_ONCE: usize = 1024;
/// Records are numbered from 1.
pub const NO_RECORD: i64 = 0;

/// The order of a scan, and how far it has come.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ScanOrder {
    /// The order in which records were first stored.
    Stored { after: i64 },
    /// The best first, so failed records come last. It is quick only for a few series.
    Ranked { after: RankKey },
}

impl ScanOrder {
    pub const STORED: Self = Self::Stored { after: 0 };
    pub const RANKED: Self = Self::ranked_from(Status::Timed);
    /// Only the failed records, in stored order.
    pub const FAILED: Self = Self::ranked_from(Status::Failed);

    /// The rest of the scan, once `last` has been seen.
    pub fn after(self, last: &RecordRef) -> Self {
        match self {
            Self::Stored { .. } => Self::Stored { after: last.seq },
            Self::Ranked { .. } => Self::Ranked {
                after: last.rank_key(),
            },
        }
    }

    /// The rest of the scan after a page, for which `limit` records were asked.
    ///
    /// It is `None` if the scan is over: only a full page can have records after it.
    pub fn after_page(self, page: &[RecordRef], limit: usize) -> Option<Self> {
        let last = page.last().filter(|_| page.len() == limit)?;
        Some(self.after(last))
    }

    /// Starts just before the first record that has this status.
    const fn ranked_from(status: Status) -> Self {
        let after = RankKey {
            status,
            cost: 0.0,
            seq: 0,
        };
        Self::Ranked { after }
    }

    /// The columns of a [`RecordRefRow`] to sort by.
    fn sort_columns(self) -> SqlText {
        match self {
            Self::Stored { .. } => SqlText("seq"),
            Self::Ranked { .. } => SqlText("status, cost, seq"),
        }
    }

    /// Holds if the scan has yet to reach the record `r`, whose number is also in `seq_column`.
    fn is_ahead(self, seq_column: SqlText) -> Sql {
        match self {
            Self::Stored { after } => sql!("{seq_column} > {after}", seq_column, after),
            Self::Ranked { .. } if self == Self::RANKED => sql!("TRUE"),
            Self::Ranked { after } => sql!(
                "(r.status, r.cost, r.seq) > ({status}, {cost}, {seq})",
                status = after.status,
                cost = after.cost,
                seq = after.seq,
            ),
        }
    }
}

#[derive(FromRow)]
struct RecordRefRow {
    seq: i64,
    series: SignedSeries,
    since: Revision,
    turn: i64,
    time: f64,
    config: ConfigId,
    status: Status,
    cost: f64,
    bytes: i64,
}

impl RecordRefRow {
    fn into_ref(self, read_at: Revision) -> RecordRef {
        RecordRef {
            seq: self.seq,
            series: self.series.seq(),
            since: self.since,
            read_at,
            turn: self.turn,
            time: self.time,
            config: self.config,
            status: self.status,
            cost: self.cost,
            bytes: self.bytes,
        }
    }
}

impl Store {
    /// The next `limit` records of a scan. There are fewer only at its end.
    pub async fn record_refs(
        &self,
        selection: &Selection,
        order: ScanOrder,
        limit: usize,
    ) -> Result<Vec<RecordRef>> {
        next_refs(&mut *self.reader().await?, selection, order, limit).await
    }

    /// Calls `visit` for each record of a selection, in stored order.
    pub async fn for_each_ref(
        &self,
        selection: &Selection,
        mut visit: impl FnMut(RecordRef),
    ) -> Result<()> {
        let first = self.record_refs(selection, ScanOrder::STORED, VISITED_AT_ONCE);
        let first = first.await?;
        first.iter().copied().for_each(&mut visit);
        let Some(rest) = ScanOrder::STORED.after_page(&first, VISITED_AT_ONCE) else {
            return Ok(());
        };
        if !selection.is_of_uncounted_series() {
            return self.scan_to_end(selection, rest, visit).await;
        }

        // Each page in stored order would sort all that is left, so this sorts once.
        let last_visited = first[VISITED_AT_ONCE - 1].seq;
        let mut records = Vec::new();
        let keep_unvisited =
            |record: RecordRef| records.extend((record.seq > last_visited).then_some(record));
        let series = self.all_series(selection).await?;
        self.for_each_outlined(selection, &series, keep_unvisited)
            .await?;
        records.sort_unstable_by_key(|record| record.seq);
        records.into_iter().for_each(visit);
        Ok(())
    }

    /// Calls `visit` for each record that a selection has in these series, in no promised order.
    ///
    /// It reads no record of any other series.
    pub async fn for_each_outlined(
        &self,
        selection: &Selection,
        mut series: &[SeriesOutline],
        mut visit: impl FnMut(RecordRef),
    ) -> Result<()> {
        while !series.is_empty() {
            // Small series are read together in one statement. A large one is read alone, since the
            // index has its records in ranked order.
            let mut records = 0;
            let fits = |next: &&SeriesOutline| {
                records += next.records as usize;
                records < VISITED_AT_ONCE
            };
            let count = series.iter().take_while(fits).count().max(1);
            let within = selection.within_outlined(&series[..count]);
            series = &series[count..];
            self.scan_to_end(&within, ScanOrder::RANKED, &mut visit)
                .await?;
        }
        Ok(())
    }

    async fn scan_to_end(
        &self,
        selection: &Selection,
        order: ScanOrder,
        mut visit: impl FnMut(RecordRef),
    ) -> Result<()> {
        let mut rest = Some(order);
        while let Some(order) = rest {
            let page = self.record_refs(selection, order, VISITED_AT_ONCE).await?;
            rest = order.after_page(&page, VISITED_AT_ONCE);
            page.into_iter().for_each(&mut visit);
        }
        Ok(())
    }

    /// The times for which records were in the selection, but had left it by its revision.
    ///
    /// Those of purged records are there only where rank `stable` could tell the difference.
    pub async fn ended_stays(&self, selection: &Selection) -> Result<Vec<Stay>> {
        #[derive(FromRow)]
        struct StayRow {
            #[sqlx(flatten)]
            record: RecordRefRow,
            until: Revision,
        }

        let revision = selection.revision;
        let query = sql!(
            "SELECT m.record AS seq, m.series, m.since, m.until, r.config, r.status, r.cost, r.time,
                    {turn} AS turn, CAST(length(r.body) AS BIGINT) AS bytes
             FROM moves m CROSS JOIN records r
             WHERE r.seq = m.record AND m.until <= {revision} AND {is_chosen}
             UNION ALL
             SELECT r.seq, r.series, r.since, r.until, r.config, r.status, r.cost, r.time, r.seq, 0
             FROM purged_stays r WHERE r.until <= {revision} AND {was_chosen}",
            turn = turn_at(revision),
            revision,
            is_chosen = selection.condition(SqlText("m.series"), ScanOrder::RANKED),
            was_chosen = selection.condition(SqlText("r.series"), ScanOrder::RANKED),
        );
        let rows: Vec<StayRow> = self.read(query.plan_afresh()).await?;
        let stay = |row: StayRow| Stay {
            record: row.record.into_ref(revision),
            until: Some(row.until),
        };
        Ok(rows.into_iter().map(stay).collect())
    }
}

/// As [`Store::record_refs`], on a given connection.
pub(super) async fn next_refs(
    connection: &mut AnyConnection,
    selection: &Selection,
    order: ScanOrder,
    limit: usize,
) -> Result<Vec<RecordRef>> {
    let mut after = match order {
        ScanOrder::Stored { after } if selection.names_many_workloads() => after,
        _ => return sifted_refs(connection, selection, order, limit).await,
    };
    let searched_at_once = limit.max(SIFTED_AT_ONCE);
    let mut page = Vec::new();
    while page.len() < limit {
        let stretch = selection.stretch_of_records(connection, after, searched_at_once);
        let Some(stretch) = stretch.await? else { break };
        let (order, room) = (ScanOrder::Stored { after }, limit - page.len());
        page.extend(sifted_refs(connection, &stretch.selection, order, room).await?);
        after = stretch.last;
    }
    // No stretch names a workload whose records have all been purged.
    let last_purge = sql!("SELECT purged FROM head").fetch_number(connection);
    if last_purge.await? > selection.revision {
        selection
            .check_no_gap(connection, selection.revision)
            .await?;
    }
    Ok(page)
}

/// As [`read_refs`], without the records that the condition lets by and the selection does not.
async fn sifted_refs(
    connection: &mut AnyConnection,
    selection: &Selection,
    order: ScanOrder,
    limit: usize,
) -> Result<Vec<RecordRef>> {
    let Some(wanted) = &selection.records else {
        return read_refs(connection, selection, order, limit).await;
    };
    let read_at_once = limit.max(SIFTED_AT_ONCE);
    let mut page = Vec::new();
    let mut rest = Some(order);
    while let Some(order) = rest
        && page.len() < limit
    {
        let read = read_refs(connection, selection, order, read_at_once).await?;
        rest = order.after_page(&read, read_at_once);
        page.extend(read.iter().filter(|record| wanted.contains(record.seq)));
    }
    page.truncate(limit);
    Ok(page)
}

/// The next records for which the selection's condition holds.
async fn read_refs(
    connection: &mut AnyConnection,
    selection: &Selection,
    order: ScanOrder,
    limit: usize,
) -> Result<Vec<RecordRef>> {
    // It is one statement, so that a record that moves meanwhile is in exactly one of the halves.
    let query = sql!(
        "SELECT * FROM ({unmoved}) unmoved UNION ALL SELECT * FROM ({moved}) moved
         UNION ALL {later_purge}",
        unmoved = unmoved_records(selection, order, limit),
        moved = moved_records(selection, order, limit),
        later_purge = sign_of_later_purge(selection.revision),
    );
    let mut rows: Vec<RecordRefRow> = query.plan_afresh().fetch_all(connection).await?;
    if let Some(sign) = rows.iter().position(|row| row.seq == NO_RECORD) {
        rows.swap_remove(sign);
        selection
            .check_no_gap(connection, selection.revision)
            .await?;
    }

    // Each half has given a page of its own. The true page is the start of the two merged.
    let to_ref = |row: RecordRefRow| row.into_ref(selection.revision);
    let mut page: Vec<RecordRef> = rows.into_iter().map(to_ref).collect();
    match order {
        ScanOrder::Stored { .. } => page.sort_by_key(|record| record.seq),
        ScanOrder::Ranked { .. } => page.sort_by_key(RecordRef::rank_key),
    }
    page.truncate(limit);
    Ok(page)
}

/// A row that is no record, if there has been a purge after the revision.
///
/// It comes with the page, so the usual read needs no second statement to know that it is whole.
/// It must have the columns of [`unmoved_records`].
fn sign_of_later_purge(revision: Revision) -> Sql {
    sql!(
        "SELECT {no_record}, 0, 0, 0, 0, 0.0, 0.0, 0, 0 FROM head WHERE purged > {revision}",
        no_record = Sql::literal(NO_RECORD),
        revision,
    )
}

/// The next records among those that are still where they were at the selection's revision.
fn unmoved_records(selection: &Selection, order: ScanOrder, limit: usize) -> Sql {
    sql!(
        "SELECT r.seq AS seq, r.series, r.since, r.config, r.status, r.cost, r.time,
                {turn} AS turn, CAST(length(r.body) AS BIGINT) AS bytes
         FROM records r
         WHERE r.since <= {revision} AND {is_chosen} AND {is_ahead}
         ORDER BY {sort_columns} LIMIT {limit}",
        turn = turn_at(selection.revision),
        revision = selection.revision,
        is_chosen = selection.scan_condition(SqlText("r.series"), SqlText("r.seq"), order),
        is_ahead = order.is_ahead(SqlText("r.seq")),
        sort_columns = order.sort_columns(),
        limit,
    )
}

/// The next records among those that have moved since. `moves` says where they were.
///
/// It must have the columns of [`unmoved_records`], in the same order.
fn moved_records(selection: &Selection, order: ScanOrder, limit: usize) -> Sql {
    // The test of `head` skips all the work if nothing has moved since, as is usual.
    // CROSS JOIN makes SQLite start from `moves`.
    sql!(
        "SELECT m.record AS seq, m.series, m.since, r.config, r.status, r.cost, r.time,
                {turn} AS turn, CAST(length(r.body) AS BIGINT) AS bytes
         FROM moves m CROSS JOIN records r
         WHERE r.seq = m.record AND (SELECT moved FROM head) > {revision}
           AND m.until > {revision} AND m.since <= {revision} AND {is_chosen} AND {is_ahead}
         ORDER BY {sort_columns} LIMIT {limit}",
        turn = turn_at(selection.revision),
        revision = selection.revision,
        is_chosen = selection.scan_condition(SqlText("m.series"), SqlText("m.record"), order),
        is_ahead = order.is_ahead(SqlText("m.record")),
        sort_columns = order.sort_columns(),
        limit,
    )
}
