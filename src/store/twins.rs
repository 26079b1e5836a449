//! Decides what a record means when one with the same values is stored already.
//!
//! Mostly it is a duplicate, or it brings the label that the stored one lacks. But two devices can
//! give equal measurements if the tuner writes no timestamp. Those are twins: each is a record of
//! its own, and takes the next hash after those of the twins before it.

use std::collections::HashMap;

use itertools::Itertools;
use sqlx::FromRow;

use super::{
    Error, IngestOutcome, Result,
    ingest::PreparedRecord,
    signed_series::SignedSeries,
    sql::{Rows, Sql, SqlText, chunks, columns, sql, stored_device},
    writer::WriteTransaction,
};
use crate::model::{Device, RecordId, Rules, Status};

/// The most twins that one measurement can have.
const MOST_TWINS: i64 = 1 << 16;

/// A stored record that has the values of a new one.
#[derive(Clone)]
pub(super) struct Twin {
    pub seq: i64,
    pub series: SignedSeries,
    pub setup: i64,
    hash: i64,
    device: Option<Device>,
}

/// The twins of each of some new records, by its id. The one that was stored first comes first.
pub(super) struct StoredTwins(HashMap<RecordId, Vec<Twin>>);

/// What is left to write once every record has been decided about.
#[derive(Default)]
pub(super) struct FollowUp<'a> {
    pub new_twins: Vec<PreparedRecord<'a>>,
    pub relabellings: Vec<Relabelling<'a>>,
}

/// A stored record that has no label, and is to get one.
pub(super) struct Relabelling<'a> {
    pub stored: Twin,
    pub workload: i64,
    pub status: Status,
    pub label: &'a Device,
}

#[derive(FromRow)]
struct TwinRow {
    /// Which of the new records it has the values of.
    #[sqlx(try_from = "i64")]
    new_index: usize,
    seq: i64,
    hash: i64,
    series: SignedSeries,
    setup: i64,
    device: String,
}

impl StoredTwins {
    /// Decides about a record that has been offered to the table, and may not have gone in.
    ///
    /// The decision is remembered, so a later record of the same batch sees it.
    pub fn decide<'a>(
        &mut self,
        new: &PreparedRecord<'a>,
        rules: &Rules,
        follow_up: &mut FollowUp<'a>,
    ) -> Result<IngestOutcome> {
        let id = new.record.measurement.id;
        let Some(twins) = self.0.get_mut(&id) else {
            return Err(Error::damaged("a record was neither stored nor found"));
        };
        if twins.iter().any(|twin| twin.seq == new.seq) {
            return Ok(IngestOutcome::Added(id));
        }
        Ok(match &new.record.label {
            None => IngestOutcome::Duplicate(twins[0].id_like(id)),
            Some(label) => decide_with_label(new, label, twins, rules, follow_up),
        })
    }
}

fn decide_with_label<'a>(
    new: &PreparedRecord<'a>,
    label: &'a Device,
    twins: &mut Vec<Twin>,
    rules: &Rules,
    follow_up: &mut FollowUp<'a>,
) -> IngestOutcome {
    let measurement = &new.record.measurement;
    let id = measurement.id;

    let device = rules.device(label);
    let is_on_device = |twin: &&Twin| device.names().iter().any(|name| twin.is_on(Some(name)));
    if let Some(same) = twins.iter().find(is_on_device) {
        return IngestOutcome::Duplicate(same.id_like(id));
    }

    let own_device = measurement.setup.own_device();
    if let Some(unlabelled) = twins.iter_mut().find(|twin| twin.is_on(own_device)) {
        // Sending a retracted record again never changes it.
        if unlabelled.series.is_retracted() {
            return IngestOutcome::Duplicate(unlabelled.id_like(id));
        }
        unlabelled.device = Some(label.clone());
        follow_up.relabellings.push(Relabelling {
            stored: unlabelled.clone(),
            workload: new.setup.workload,
            status: measurement.trial.status(),
            label,
        });
        return IngestOutcome::Relabelled(unlabelled.id_like(id));
    }

    // Two devices do not measure the same times at the same moment, so one label is wrong.
    let count = twins.len() as i64;
    if measurement.trial.timestamp.is_some() || count >= MOST_TWINS {
        let first = &twins[0];
        return IngestOutcome::Conflict(first.id_like(id), first.device.clone());
    }

    let twin = Twin {
        seq: new.seq,
        series: SignedSeries::visible(new.series),
        setup: new.setup.seq,
        hash: new.hash.saturating_add(count),
        device: Some(label.clone()),
    };
    follow_up.new_twins.push(PreparedRecord {
        hash: twin.hash,
        ..new.clone()
    });
    let outcome = IngestOutcome::Added(twin.id_like(id));
    twins.push(twin);
    outcome
}

impl Twin {
    /// Its own id, given that of any of its twins.
    fn id_like(&self, other: RecordId) -> RecordId {
        RecordId {
            hash: self.hash.cast_unsigned(),
            workload: other.workload,
        }
    }

    fn is_on(&self, device: Option<&Device>) -> bool {
        self.device.as_ref() == device
    }
}

impl WriteTransaction<'_> {
    /// The stored records that have the values of those of `records` that are at `indexes`.
    pub async fn find_twins(
        &mut self,
        records: &[PreparedRecord<'_>],
        indexes: &[usize],
    ) -> Result<StoredTwins> {
        let id_at = |index: usize| records[index].record.measurement.id;
        let distinct: Vec<usize> = indexes
            .iter()
            .copied()
            .unique_by(|&index| id_at(index))
            .collect();

        let mut twins: HashMap<RecordId, Vec<Twin>> = HashMap::new();
        for chunk in chunks(&distinct) {
            let query = twins_query(records, chunk);
            for row in query.fetch_all::<TwinRow>(&mut self.transaction).await? {
                twins.entry(id_at(row.new_index)).or_default().push(Twin {
                    seq: row.seq,
                    series: row.series,
                    setup: row.setup,
                    hash: row.hash,
                    device: stored_device(&row.device)?,
                });
            }
        }
        for of_one_record in twins.values_mut() {
            of_one_record.sort_by_key(|twin| twin.hash);
        }
        Ok(StoredTwins(twins))
    }
}

fn twins_query(records: &[PreparedRecord], indexes: &[usize]) -> Sql {
    let sought = indexes.iter().map(|&index| {
        let new = &records[index];
        columns![
            new_index = index,
            workload = new.setup.workload,
            config = new.record.measurement.config_id,
            first_hash = new.hash,
            last_hash = new.hash.saturating_add(MOST_TWINS),
        ]
    });
    // CROSS JOIN makes SQLite visit the tables in this order.
    let query = sql!(
        "WITH {sought}
         SELECT sought.new_index, r.seq, r.hash, r.series, s.setup, s.device
         FROM sought CROSS JOIN records r CROSS JOIN series s
         WHERE r.workload = sought.workload AND r.config = sought.config
           AND r.hash BETWEEN sought.first_hash AND sought.last_hash
           AND s.seq = {series_of_record}",
        sought = Rows::of(sought).into_table("sought"),
        series_of_record = SignedSeries::seq_in(SqlText("r.series")),
    );
    query.plan_afresh()
}
