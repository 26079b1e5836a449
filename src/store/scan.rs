//! Pages through a selection by key: first where its records stand, then, for those that are wanted, their bodies.

use std::{collections::HashMap, sync::Arc};

use sqlx::{AnyConnection, Row, any::AnyRow};

use super::{Error, Result, Selection, Series, Store, body};
use crate::model::{ConfigId, RankKey, Record, RecordId, RecordRef, Source, Status};

/// The stored bytes that [`Store::records`] reads at a time.
const PAGE_BYTES: i64 = 2 << 20;

/// The columns that [`record`] reads, from the table `records r`.
pub(super) const RECORD_COLUMNS: &str = "r.seq, r.config, r.hash, r.source, r.line, r.body";

/// The order of a scan, and how far it has come.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ScanOrder {
    Stored {
        after: i64,
    },
    /// As [`RankKey`], so failed records come last. Quick only for a selection of few series.
    Ranked {
        after: RankKey,
    },
}

impl ScanOrder {
    pub const STORED: Self = Self::Stored { after: 0 };
    pub const RANKED: Self = Self::Ranked {
        after: RankKey {
            status: Status::Timed,
            cost: 0.0,
            seq: 0,
        },
    };
    /// Only the failed records, in stored order.
    pub const FAILED: Self = Self::Ranked {
        after: RankKey {
            status: Status::Failed,
            cost: 0.0,
            seq: 0,
        },
    };

    /// The rest of the scan, once `last` has been seen.
    pub fn after(self, last: &RecordRef) -> Self {
        match self {
            Self::Stored { .. } => Self::Stored { after: last.seq },
            Self::Ranked { .. } => Self::Ranked {
                after: last.rank_key(),
            },
        }
    }
}

pub(super) fn status(number: i64) -> Result<Status> {
    let known = [Status::Timed, Status::Untimed, Status::Failed]
        .into_iter()
        .find(|status| *status as i64 == number);
    known.ok_or_else(|| Error::damaged(format!("{number} is no status")))
}

impl Store {
    /// The next `limit` records of a scan; fewer only at its end.
    pub async fn record_refs(
        &self,
        selection: &Selection,
        order: ScanOrder,
        limit: usize,
    ) -> Result<Vec<RecordRef>> {
        self.record_refs_on(&mut *self.reader().await?, selection, order, limit)
            .await
    }

    /// Calls `visit` for each record of a selection, in stored order.
    pub async fn for_each_ref(
        &self,
        selection: &Selection,
        mut visit: impl FnMut(RecordRef),
    ) -> Result<()> {
        const PAGE: usize = 10_000;
        let mut order = ScanOrder::STORED;
        loop {
            let page = self.record_refs(selection, order, PAGE).await?;
            page.iter().copied().for_each(&mut visit);
            match page.get(PAGE - 1) {
                Some(last) => order = order.after(last),
                None => return Ok(()),
            }
        }
    }

    pub(super) async fn record_refs_on(
        &self,
        connection: &mut AnyConnection,
        selection: &Selection,
        order: ScanOrder,
        limit: usize,
    ) -> Result<Vec<RecordRef>> {
        let (revision, limit) = (selection.revision, i64::try_from(limit).unwrap_or(i64::MAX));
        let mut sql = self.sql("");
        // A record stands either where it is now or, if it has moved since the revision, where `moves` says.
        for (place, seq) in [("r", "r.seq"), ("m", "m.record")] {
            sql.push(&format!(
                "SELECT * FROM (SELECT {seq} AS seq, {place}.series, {place}.since, r.config, r.status, r.cost,
                 CAST(length(r.body) AS BIGINT) AS bytes FROM "
            ));
            if place == "r" {
                sql.push("records r WHERE");
            } else {
                sql.push("moves m CROSS JOIN records r WHERE r.seq = m.record AND (SELECT moved FROM head) > ");
                sql.bind(revision)
                    .push(" AND m.until > ")
                    .bind(revision)
                    .push(" AND");
            }
            sql.push(&format!(" {place}.since <= ")).bind(revision);
            selection.push_conditions(
                &mut sql,
                &format!("{place}.series"),
                matches!(order, ScanOrder::Stored { .. }),
            );
            match order {
                ScanOrder::Stored { after } => sql
                    .push(&format!(" AND {seq} > "))
                    .bind(after)
                    .push(" ORDER BY 1"),
                ScanOrder::Ranked { .. } if order == ScanOrder::RANKED => {
                    sql.push(" ORDER BY 5, 6, 1")
                }
                ScanOrder::Ranked {
                    after: RankKey { status, cost, seq },
                } => {
                    sql.push(" AND (r.status, r.cost, r.seq) > (")
                        .value(status as i64)
                        .value(cost)
                        .bind(seq);
                    sql.push(") ORDER BY 5, 6, 1")
                }
            };
            sql.push(" LIMIT ").bind(limit).push(if place == "r" {
                ") here UNION ALL "
            } else {
                ") moved"
            });
        }
        sql.plan_afresh();

        let read = |row: &AnyRow| {
            Ok(RecordRef {
                seq: row.try_get(0)?,
                series: row.try_get::<i64, _>(1)?.abs(),
                since: row.try_get(2)?,
                config: ConfigId(row.try_get::<i64, _>(3)? as u64),
                status: status(row.try_get(4)?)?,
                cost: row.try_get(5)?,
                bytes: row.try_get(6)?,
            })
        };
        let mut placed: Vec<RecordRef> = sql
            .fetch(connection)
            .await?
            .iter()
            .map(read)
            .collect::<Result<_>>()?;
        match order {
            ScanOrder::Stored { .. } => placed.sort_by_key(|placed| placed.seq),
            ScanOrder::Ranked { .. } => placed.sort_by_key(RecordRef::rank_key),
        }
        placed.truncate(limit as usize);
        Ok(placed)
    }

    /// The whole records for the first of `placed`, in order: about 2 MiB of them, and at least one.
    pub async fn records(&self, placed: &[RecordRef]) -> Result<Vec<Record>> {
        let mut total = 0;
        let fits = |placed: &&RecordRef| {
            let has_room = total < PAGE_BYTES;
            total += placed.bytes;
            has_room
        };
        let placed: Vec<&RecordRef> = placed.iter().take(1024).take_while(fits).collect();
        if placed.is_empty() {
            return Ok(Vec::new());
        }
        let connection = &mut *self.reader().await?;
        let mut sql = self.sql("SELECT ");
        sql.push(RECORD_COLUMNS).push(" FROM records r WHERE r.seq");
        sql.is_in_numbers(&placed.iter().map(|placed| placed.seq).collect::<Vec<_>>());
        let rows = sql.fetch(connection).await?;
        let series = self
            .series(connection, placed.iter().map(|placed| placed.series))
            .await?;
        let sources = self.sources_of(connection, &rows).await?;
        let by_seq = rows
            .iter()
            .map(|row| Ok((row.try_get(0)?, row)))
            .collect::<Result<HashMap<i64, _>>>()?;
        let whole = |placed: &RecordRef| {
            let row = by_seq
                .get(&placed.seq)
                .ok_or_else(|| Error::damaged("a record has vanished"))?;
            record(row, &series[&placed.series], &sources)
        };
        placed.into_iter().map(whole).collect()
    }

    /// The series that `placed` stand in, by number.
    pub async fn series_for(&self, placed: &[RecordRef]) -> Result<HashMap<i64, Arc<Series>>> {
        self.series(
            &mut *self.reader().await?,
            placed.iter().map(|placed| placed.series),
        )
        .await
    }

    /// The sources of rows that start with [`RECORD_COLUMNS`], which may be null.
    pub(super) async fn sources_of(
        &self,
        connection: &mut AnyConnection,
        rows: &[AnyRow],
    ) -> Result<HashMap<i64, Arc<Source>>> {
        let seqs = rows
            .iter()
            .map(|row| row.try_get(3))
            .collect::<sqlx::Result<Vec<Option<i64>>>>()?;
        self.sources(connection, seqs.into_iter().flatten()).await
    }
}

/// Reads a row that starts with [`RECORD_COLUMNS`].
pub(super) fn record(
    row: &AnyRow,
    series: &Series,
    sources: &HashMap<i64, Arc<Source>>,
) -> Result<Record> {
    let number = |column: usize| row.try_get::<i64, _>(column);
    let seq = number(0)?;
    let trial = body::decode(row.try_get(5)?, &series.basis);
    Ok(Record {
        seq,
        config_id: ConfigId(number(1)? as u64),
        id: RecordId {
            hash: number(2)? as u64,
            workload: series.setup.workload.id,
        },
        source: sources[&number(3)?].clone(),
        line: number(4)? as u64,
        trial: trial.ok_or_else(|| Error::damaged(format!("the body of record {seq}")))?,
        setup: series.setup.clone(),
        device: series.device.clone(),
    })
}
