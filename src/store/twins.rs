//! Decides what a record means when one with the same values is stored already.
//!
//! Mostly it is a duplicate, or it brings the label that the stored one lacks. But two devices can
//! give equal measurements if the tuner writes no timestamp, and so can two codes that ids leave
//! out. Those are twins: each is a record of its own, and takes the next free hash.
//!
//! A purged record goes on counting as a twin, so its hash is never free and it stays out.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use sqlx::FromRow;

use super::{
    Error, IngestOutcome, Result, StoredRecord,
    ingest::PreparedRecord,
    revision::PendingRevision,
    signed_series::SignedSeries,
    sql::{Rows, Sql, SqlText, chunks, columns, sql, stored_device},
    writer::WriteTransaction,
};
use crate::model::{Device, RecordId, Rules, Status};

/// The most twins that one measurement can have.
pub(super) const MOST_TWINS: i64 = 1 << 16;

/// A stored record that has the values of a new one.
#[derive(Clone)]
pub(super) struct Twin {
    pub seq: i64,
    /// Where it stands, or stood last if it is purged.
    pub series: SignedSeries,
    pub setup: i64,
    is_purged: bool,
    hash: i64,
    source: i64,
    device: Option<Device>,
    /// `None` if release 1 stored it, and so took it for the measurement of any code.
    code: Option<String>,
}

/// The twins of each of some new records.
#[derive(Default)]
pub(super) struct StoredTwins {
    /// By the new record's id. The one that was stored first comes first.
    by_id: HashMap<RecordId, Vec<Twin>>,
    /// They say which labels name one device.
    rules: Rules,
}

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
    /// 1 or 0.
    is_purged: i64,
    setup: i64,
    source: i64,
    device: String,
    code: Option<String>,
}

impl StoredTwins {
    /// Decides about a record that has been offered to the table, and may not have gone in.
    ///
    /// The decision is remembered, so a later record of the same batch sees it.
    pub fn decide<'a>(
        &mut self,
        new: &PreparedRecord<'a>,
        follow_up: &mut FollowUp<'a>,
    ) -> Result<IngestOutcome> {
        let id = new.record.measurement.id;
        let Some(twins) = self.by_id.get_mut(&id) else {
            return Err(Error::damaged("a record was neither stored nor found"));
        };
        if twins.iter().any(|twin| twin.seq == new.seq) {
            return Ok(new.added());
        }

        // A file that was copied out of its folder has lost its code, and is still the same file.
        let code = &new.record.measurement.setup.code;
        let has_code =
            |twin: &&mut Twin| code.is_empty() || twin.code.as_ref().is_none_or(|own| own == code);
        let (purged, mut same_code): (Vec<&mut Twin>, Vec<&mut Twin>) = twins
            .iter_mut()
            .filter(has_code)
            .partition(|twin| twin.is_purged);
        let is_stored = |twin: &&mut Twin| twin.has_label_of(new, &self.rules);
        if !same_code.iter().any(is_stored)
            && let Some(purged) = purged.iter().find(|twin| twin.keeps_out(new, &self.rules))
        {
            return Ok(purged.duplicate_of(id));
        }

        let first = same_code.first().map(|twin| Twin::clone(twin));
        let found = match &new.record.label {
            None => first.as_ref().map(|twin| twin.duplicate_of(id)),
            Some(label) => find_with_label(new, label, &mut same_code, &self.rules, follow_up),
        };
        if let Some(outcome) = found {
            return Ok(outcome);
        }

        // Two devices do not measure the same times at the same moment, so one label is wrong.
        let has_timestamp = new.record.measurement.trial.timestamp.is_some();
        let is_full = twins.len() as i64 >= MOST_TWINS;
        let conflicting = match &first {
            Some(twin) if has_timestamp || is_full => twin,
            None if is_full => &twins[0],
            _ => return Ok(add_twin(new, twins, follow_up)),
        };
        let device = conflicting.device.clone();
        Ok(IngestOutcome::Conflict(conflicting.record_like(id), device))
    }
}

/// The outcome if one of the twins has the label, or can be given it.
fn find_with_label<'a>(
    new: &PreparedRecord<'a>,
    label: &'a Device,
    twins: &mut [&mut Twin],
    rules: &Rules,
    follow_up: &mut FollowUp<'a>,
) -> Option<IngestOutcome> {
    let measurement = &new.record.measurement;
    let id = measurement.id;

    // Two names may each have got a twin before they were joined, so the spelling comes first.
    let on_label = |compared: &dyn Fn(&Device) -> Device| {
        let label = Some(compared(label));
        let mut twins = twins.iter();
        twins.find(|twin| twin.device.as_ref().map(compared) == label)
    };
    let joined = || on_label(&|device| rules.device(device));
    if let Some(same) = on_label(&Device::as_written).or_else(joined) {
        return Some(same.duplicate_of(id));
    }

    let own_device = measurement.setup.own_device();
    let is_unlabelled = |twin: &&mut &mut Twin| twin.device.as_ref() == own_device;
    let unlabelled = twins.iter_mut().find(is_unlabelled)?;
    // Sending a retracted record again never changes it.
    if unlabelled.series.is_retracted() {
        return Some(unlabelled.duplicate_of(id));
    }
    unlabelled.device = Some(label.clone());
    follow_up.relabellings.push(Relabelling {
        stored: Twin::clone(unlabelled),
        workload: new.setup.workload,
        status: measurement.trial.status(),
        label,
    });
    Some(IngestOutcome::Relabelled(unlabelled.record_like(id)))
}

fn add_twin<'a>(
    new: &PreparedRecord<'a>,
    twins: &mut Vec<Twin>,
    follow_up: &mut FollowUp<'a>,
) -> IngestOutcome {
    let new = PreparedRecord {
        hash: new.hash.saturating_add(twins.len() as i64),
        ..new.clone()
    };
    let setup = &new.record.measurement.setup;
    twins.push(Twin {
        seq: new.seq,
        series: SignedSeries::visible(new.series),
        setup: new.setup.seq,
        is_purged: false,
        hash: new.hash,
        source: new.source,
        device: new.record.device().cloned(),
        code: Some(setup.code.clone()),
    });
    let outcome = new.added();
    follow_up.new_twins.push(new);
    outcome
}

impl Twin {
    /// Whether the new record names this one's device, or names none.
    fn has_label_of(&self, new: &PreparedRecord, rules: &Rules) -> bool {
        let own = self.device.as_ref().map(|device| rules.device(device));
        let label = new.record.label.as_ref();
        label.is_none_or(|label| own == Some(rules.device(label)))
    }

    /// Whether this purged record keeps out a new one that has its values.
    fn keeps_out(&self, new: &PreparedRecord, rules: &Rules) -> bool {
        let measurement = &new.record.measurement;
        let status = measurement.trial.status();
        if measurement.trial.timestamp.is_some() {
            return true;
        }
        let was_junk = self.series.is_retracted();
        if was_junk && status == Status::Timed {
            return true;
        }
        // A tuner that submits an old choice has just made it again, whereas a file may be stale.
        if !was_junk && status == Status::Untimed && !new.record.is_in_file {
            return false;
        }
        // Another device may well have come to the same result.
        let was_unlabelled = self.device.as_ref() == measurement.setup.own_device();
        was_unlabelled || self.has_label_of(new, rules)
    }

    /// Its own record, given the id of any of its twins.
    fn record_like(&self, other: RecordId) -> StoredRecord {
        StoredRecord {
            id: RecordId {
                hash: self.hash.cast_unsigned(),
                workload: other.workload,
            },
            seq: self.seq,
            source: self.source,
            is_retracted: self.series.is_retracted() && !self.is_purged,
            is_purged: self.is_purged,
        }
    }

    fn duplicate_of(&self, other: RecordId) -> IngestOutcome {
        IngestOutcome::Duplicate(self.record_like(other))
    }
}

impl WriteTransaction<'_> {
    /// The stored records that have the values of those of `records` that are at `indexes`.
    pub async fn find_twins(
        &mut self,
        records: &[PreparedRecord<'_>],
        indexes: &[usize],
        pending: &PendingRevision,
    ) -> Result<StoredTwins> {
        if indexes.is_empty() {
            return Ok(StoredTwins::default());
        }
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
                    is_purged: row.is_purged == 1,
                    hash: row.hash,
                    source: row.source,
                    device: stored_device(&row.device)?,
                    code: row.code,
                });
            }
        }
        for of_one_record in twins.values_mut() {
            of_one_record.sort_by_key(|twin| twin.hash);
        }
        Ok(StoredTwins {
            by_id: twins,
            rules: self.rules_before(pending).await?,
        })
    }

    /// The indexes of the records whose first twin has been purged and deleted.
    pub(super) async fn find_tombstones(
        &mut self,
        records: &[PreparedRecord<'_>],
    ) -> Result<HashSet<usize>> {
        let indexes = (0..records.len()).collect_vec();
        let mut purged = HashSet::new();
        for chunk in chunks(&indexes) {
            let query = sql!(
                "WITH {sought}
                 SELECT sought.new_index FROM sought CROSS JOIN tombstones t
                 WHERE t.workload = sought.workload AND t.config = sought.config
                   AND t.hash = sought.first_hash",
                sought = sought_table(records, chunk),
            );
            let found = query
                .plan_afresh()
                .fetch_column::<i64>(&mut self.transaction);
            purged.extend(found.await?.into_iter().map(|index| index as usize));
        }
        Ok(purged)
    }
}

/// The table `sought`, with the hashes that the twins of each of these records may have.
fn sought_table(records: &[PreparedRecord], indexes: &[usize]) -> Sql {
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
    Rows::of(sought).into_table("sought")
}

fn twins_query(records: &[PreparedRecord], indexes: &[usize]) -> Sql {
    // Until a purged record's row is deleted, its last move says where it stood.
    // CROSS JOIN makes SQLite visit the tables in this order.
    let query = sql!(
        "WITH {sought}, found AS MATERIALIZED (
             SELECT sought.new_index, r.seq, r.hash, r.source,
                    CASE WHEN {is_purged} THEN (
                        SELECT m.series FROM moves m WHERE m.record = r.seq AND m.until = r.since
                    ) ELSE r.series END AS series,
                    CAST(CASE WHEN {is_purged} THEN 1 ELSE 0 END AS BIGINT) AS is_purged
             FROM sought CROSS JOIN records r
             WHERE r.workload = sought.workload AND r.config = sought.config
               AND r.hash BETWEEN sought.first_hash AND sought.last_hash
             UNION ALL
             SELECT sought.new_index, t.record, t.hash, 0, t.series, 1
             FROM sought CROSS JOIN tombstones t
             WHERE t.workload = sought.workload AND t.config = sought.config
               AND t.hash BETWEEN sought.first_hash AND sought.last_hash
         )
         SELECT found.*, s.setup, s.device,
                CASE WHEN found.seq > (SELECT release_1_last_seq FROM head) THEN u.code END AS code
         FROM found CROSS JOIN series s CROSS JOIN setups u
         WHERE s.seq = {series_of_record} AND u.seq = s.setup",
        sought = sought_table(records, indexes),
        is_purged = SignedSeries::is_purged_in(SqlText("r.series")),
        series_of_record = SignedSeries::seq_in(SqlText("found.series")),
    );
    query.plan_afresh()
}
