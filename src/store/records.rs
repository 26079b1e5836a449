//! Reads whole records, a bounded amount at a time, and the contexts that they refer to.

use std::{collections::HashMap, sync::Arc};

use sqlx::{AnyConnection, FromRow};

use super::{
    Error, Result, Series, Store, body,
    sql::{Sql, SqlText, sql},
};
use crate::model::{ConfigId, ContextId, Record, RecordId, RecordRef, Revision, Source};

/// [`Store::records`] stops at the record that reaches this many stored bytes.
const PAGE_BYTES: i64 = 2 << 20;
const PAGE_RECORDS: usize = 1024;

/// The columns of a [`RecordRow`], from `records r`.
pub(super) const RECORD_COLUMNS: SqlText =
    SqlText("r.seq, r.config, r.hash, r.source, r.line, r.body");

#[derive(FromRow)]
pub(super) struct RecordRow<'r> {
    seq: i64,
    config: ConfigId,
    hash: i64,
    pub source: i64,
    line: i64,
    body: &'r [u8],
}

impl RecordRow<'_> {
    /// The record as it is in `series`. `sources` must have its source.
    pub fn to_record(
        &self,
        turn: i64,
        series: &Series,
        sources: &HashMap<i64, Arc<Source>>,
    ) -> Result<Record> {
        let seq = self.seq;
        let Some(trial) = body::decode(self.body, &series.basis) else {
            return Err(Error::damaged(format!("the body of record {seq}")));
        };
        Ok(Record {
            seq,
            turn,
            id: RecordId {
                hash: self.hash.cast_unsigned(),
                workload: series.setup.workload.id,
            },
            config_id: self.config,
            setup: series.setup.clone(),
            device: series.device.clone(),
            trial,
            source: sources[&self.source].clone(),
            line: self.line.cast_unsigned(),
        })
    }
}

impl Store {
    /// The whole records for the first of `refs`, in order: about 2 MiB of them, and at least one.
    pub async fn records(&self, refs: &[RecordRef]) -> Result<Vec<Record>> {
        let refs = first_page(refs);
        if refs.is_empty() {
            return Ok(Vec::new());
        }
        let query = sql!(
            "SELECT {RECORD_COLUMNS} FROM records r WHERE r.seq IN {seqs}",
            RECORD_COLUMNS,
            seqs = Sql::list(refs.iter().map(|wanted| wanted.seq)),
        );
        let connection = &mut *self.reader().await?;
        let raw_rows = query.fetch_raw(connection).await?;
        let mut rows = HashMap::with_capacity(raw_rows.len());
        for raw in &raw_rows {
            let row = RecordRow::from_row(raw)?;
            rows.insert(row.seq, row);
        }

        let source_seqs = rows.values().map(|row| row.source).collect();
        let sources = self.sources(connection, source_seqs).await?;

        let mut records = Vec::with_capacity(refs.len());
        for run in refs.chunk_by(|a, b| a.read_at == b.read_at) {
            let series_seqs = run.iter().map(|wanted| wanted.series).collect();
            let series = self.series(connection, series_seqs, run[0].read_at).await?;
            for wanted in run {
                let Some(row) = rows.get(&wanted.seq) else {
                    return Err(why_missing(connection, wanted).await?);
                };
                match row.to_record(wanted.turn, &series[&wanted.series], &sources) {
                    Ok(record) => records.push(record),
                    // A purge may have taken the setup's basis since the row was read.
                    Err(_) if !is_stored(connection, wanted).await? => {
                        return Err(why_missing(connection, wanted).await?);
                    }
                    Err(damage) => return Err(damage),
                }
            }
        }
        Ok(records)
    }

    /// The text of a context, if it is stored.
    pub async fn context(&self, id: ContextId) -> Result<Option<String>> {
        let query = sql!("SELECT body FROM contexts WHERE id = {id}", id);
        let Some(bytes) = self.read_column::<Vec<u8>>(query).await?.pop() else {
            if self.was_context_purged(id).await? {
                return Err(Error::Purged(format!("the context {id}")));
            }
            return Ok(None);
        };
        let text = String::from_utf8(bytes).map_err(Error::damaged)?;
        Ok(Some(text))
    }
}

async fn is_stored(connection: &mut AnyConnection, record: &RecordRef) -> Result<bool> {
    let query = sql!(
        "SELECT count(*) FROM records WHERE seq = {seq}",
        seq = record.seq
    );
    Ok(query.fetch_number(connection).await? > 0)
}

/// The error for a record that a scan has given, and that is not there.
async fn why_missing(connection: &mut AnyConnection, record: &RecordRef) -> Result<Error> {
    let damage = Error::damaged("a record has vanished");
    purge_or(damage, connection, record.read_at).await
}

/// What looks like damage to a read is taken for the work of a purge that came after its revision.
pub(super) async fn purge_or(
    damage: Error,
    connection: &mut AnyConnection,
    read_at: Revision,
) -> Result<Error> {
    let last_purge = sql!("SELECT purged FROM head");
    if last_purge.fetch_number(connection).await? > read_at {
        return Ok(Error::purged_at(read_at));
    }
    Ok(damage)
}

fn first_page(refs: &[RecordRef]) -> &[RecordRef] {
    let mut bytes = 0;
    for (count, record) in refs.iter().enumerate() {
        if bytes >= PAGE_BYTES || count == PAGE_RECORDS {
            return &refs[..count];
        }
        bytes += record.bytes;
    }
    refs
}
