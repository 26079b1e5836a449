//! Decodes what the rows hold, and compares it with the hashes that name it.

use sqlx::{Any, AnyConnection, Connection, FromRow, Transaction};

use super::CheckReport;
use crate::{
    model::{ConfigId, Context, LookupHash, Measurement, Workload},
    store::{
        Result, Series, Store, body,
        feed::read_head,
        listings::read_listings,
        location::Engine,
        signed_series::SignedSeries,
        sql::sql,
        twins::MOST_TWINS,
        workloads::{WORKLOAD_COLUMNS, WorkloadRow},
    },
};

const PAGE_ROWS: usize = 1024;
/// A page of records ends with the one that reaches this many bytes.
const PAGE_BYTES: i64 = 2 << 20;
/// Each may have a key and tensors of 64 KiB.
const PAGE_WORKLOADS: usize = 128;

#[derive(FromRow)]
struct RecordRow {
    seq: i64,
    series: SignedSeries,
    config: ConfigId,
    hash: i64,
    status: i64,
    cost: f64,
    time: f64,
    body: Vec<u8>,
}

impl Store {
    pub(super) async fn check_contents(&self, report: &mut CheckReport) -> Result<()> {
        let outcome = self.check_workloads(report).await;
        report.add_failure("workloads", outcome)?;
        let outcome = self.check_contexts(report).await;
        report.add_failure("contexts", outcome)?;
        let outcome = self.check_listings(report).await;
        report.add_failure("listings", outcome)?;
        let outcome = self.tokens("", usize::MAX).await.map(drop);
        report.add_failure("tokens", outcome)?;

        // No record can be read without the bans and the aliases.
        let outcome = match self.latest_rules().await {
            Ok(_) => self.check_records(report).await,
            Err(error) => return report.add_failure("bans", Err(error)),
        };
        report.add_failure("records", outcome)
    }

    async fn check_workloads(&self, report: &mut CheckReport) -> Result<()> {
        #[derive(FromRow)]
        struct HashedRow {
            seq: i64,
            lookup: LookupHash,
            #[sqlx(flatten)]
            workload: WorkloadRow,
        }

        let mut after = Some(i64::MIN);
        while let Some(last) = after {
            let query = sql!(
                "SELECT w.seq, w.lookup, {WORKLOAD_COLUMNS} FROM workloads w WHERE w.seq > {last}
                 ORDER BY w.seq LIMIT {PAGE_WORKLOADS}",
                WORKLOAD_COLUMNS,
                last,
                PAGE_WORKLOADS,
            );
            let rows: Vec<HashedRow> = self.read(query).await?;
            after = rows.last().map(|row| row.seq);
            for row in rows {
                let complaint = match row.workload.into_workload() {
                    Err(error) => format!("cannot be read: {error}"),
                    Ok(workload) if !has_its_id(&workload) => "does not match its id".into(),
                    Ok(workload) if workload.key.lookup_hash() != row.lookup => {
                        "cannot be found by its key".into()
                    }
                    Ok(_) => continue,
                };
                report.add("workloads", &format!("workload {} {complaint}", row.seq));
            }
        }
        Ok(())
    }

    /// Each can be megabytes, so they are read one at a time.
    async fn check_contexts(&self, report: &mut CheckReport) -> Result<()> {
        let mut after = Vec::new();
        loop {
            let query = sql!(
                "SELECT id, body FROM contexts WHERE id > {after} ORDER BY id LIMIT 1",
                after
            );
            let Some((id, body)) = self.read::<(Vec<u8>, Vec<u8>)>(query).await?.pop() else {
                return Ok(());
            };
            let context = str::from_utf8(&body).ok().map(Context::new);
            if !matches!(context, Some(Ok(context)) if context.id.0[..] == id) {
                let id = hex::encode(&id);
                report.add("contexts", &format!("context {id} does not match its id"));
            }
            after = id;
        }
    }

    async fn check_listings(&self, report: &mut CheckReport) -> Result<()> {
        let mut after = i64::MIN;
        loop {
            let connection = &mut *self.reader().await?;
            let query = sql!(
                "SELECT source FROM listings WHERE source > {after} ORDER BY source LIMIT 1",
                after
            );
            let Some(source) = query.fetch_column(connection).await?.pop() else {
                return Ok(());
            };
            match read_listings(connection, &[source], i64::MAX).await {
                Err(error) if error.is_transient() => return Err(error),
                Err(_) => {
                    let message = format!("a listing of source {source} cannot be decoded");
                    report.add("listings", &message);
                }
                Ok(_) => {}
            }
            after = source;
        }
    }

    async fn check_records(&self, report: &mut CheckReport) -> Result<()> {
        let mut after = i64::MIN;
        loop {
            let connection = &mut *self.reader().await?;
            // A purge may delete records with their series, so both are read at one moment.
            let mut moment = begin_reading(connection).await?;
            let rows = read_records(&mut moment, after).await?;
            let Some(last) = rows.last() else {
                return Ok(moment.rollback().await?);
            };
            after = last.seq;
            let head = read_head(&mut moment).await?;

            for run in rows.chunk_by(|a, b| a.series == b.series) {
                if run[0].series == SignedSeries::PURGED {
                    continue;
                }
                let seq = run[0].series.seq();
                let series = match self.series(&mut moment, vec![seq], head).await {
                    Err(error) if error.is_transient() => return Err(error),
                    found => found.map(|by_seq| by_seq[&seq].clone()),
                };
                for row in run {
                    report.records += 1;
                    let complaint = match &series {
                        Ok(series) => row.complaint(series).map(String::from),
                        Err(error) => Some(format!("has a series that cannot be read: {error}")),
                    };
                    if let Some(complaint) = complaint {
                        report.add("records", &format!("record {} {complaint}", row.seq));
                    }
                }
            }
            moment.rollback().await?;
        }
    }
}

impl RecordRow {
    /// What is wrong with it, if anything is.
    fn complaint(&self, series: &Series) -> Option<&'static str> {
        let trial = body::decode(&self.body, &series.basis);
        let Some(Ok(measurement)) = trial.map(|it| Measurement::new(series.setup.clone(), it))
        else {
            return Some("cannot be decoded");
        };
        let trial = &measurement.trial;

        let may_be_twin = trial.timestamp.is_none() || !series.setup.code.is_empty();
        let hashes = if may_be_twin { MOST_TWINS as u64 } else { 1 };
        if self.hash.cast_unsigned().wrapping_sub(measurement.id.hash) >= hashes {
            return Some("does not match its id");
        }
        if self.config != measurement.config_id {
            return Some("is filed under another config");
        }
        let status = trial.status();
        if self.status != status as i64 || self.cost != trial.mean_cost().unwrap_or(0.0) {
            return Some("is ranked by another result than its own");
        }
        let timestamp = trial.timestamp.filter(|time| time.is_finite());
        let has_other_time = timestamp.is_some_and(|timestamp| timestamp != self.time);
        has_other_time.then_some("is filed under another time")
    }
}

fn has_its_id(stored: &Workload) -> bool {
    let made = Workload::new(&stored.tuner, stored.key.clone(), &stored.variant);
    made.is_ok_and(|made| made.id == stored.id)
}

/// Begins a transaction in which every statement sees the same rows.
async fn begin_reading(connection: &mut AnyConnection) -> Result<Transaction<'_, Any>> {
    let begin = match Engine::of(connection) {
        Engine::Sqlite => "BEGIN",
        Engine::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    };
    Ok(connection.begin_with(begin).await?)
}

/// The next page of records. It is empty only at the end.
async fn read_records(connection: &mut AnyConnection, after: i64) -> Result<Vec<RecordRow>> {
    let query = sql!(
        "SELECT seq, CAST(length(body) AS BIGINT) FROM records WHERE seq > {after}
         ORDER BY seq LIMIT {PAGE_ROWS}",
        after,
        PAGE_ROWS,
    );
    let (mut last, mut bytes) = (after, 0);
    for (seq, length) in query.fetch_all::<(i64, i64)>(connection).await? {
        (last, bytes) = (seq, bytes + length);
        if bytes >= PAGE_BYTES {
            break;
        }
    }
    let query = sql!(
        "SELECT seq, series, config, hash, status, cost, time, body FROM records
         WHERE seq > {after} AND seq <= {last} ORDER BY seq",
        after,
        last,
    );
    query.fetch_all(connection).await
}
