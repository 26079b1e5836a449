//! Gives an untimed record a later turn when it arrives again, so that the last to arrive wins.
//!
//! Only the net effect of some arrivals is written. So sending the same records again in the same
//! order changes nothing, even if they contradict each other.

use std::collections::HashMap;

use itertools::Itertools;
use sqlx::FromRow;

use super::{
    Result,
    recency::turn_at,
    revision::PendingRevision,
    series::SERIES_TABLES,
    sql::{Sql, chunks, columns, sql, stored_device},
    writer::WriteTransaction,
};
use crate::model::{Device, LookupHash, Status};

/// An untimed record that has arrived, for the first time or again.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub record: i64,
    /// The number that is reserved for this arrival.
    pub turn: i64,
}

/// An arrival that changes the order of its rivals.
pub(super) struct Renewal {
    pub arrival: Arrival,
    series: i64,
    lookup: LookupHash,
    time: f64,
}

/// A visible untimed record.
#[derive(FromRow)]
struct UntimedRow {
    seq: i64,
    turn: i64,
    series: i64,
    time: f64,
    lookup: LookupHash,
    tuner: String,
    variant: String,
    device: String,
    toolchain: String,
}

/// What rivals share. The lookup hash stands for every spelling of their workload's key.
#[derive(PartialEq, Eq, Hash)]
struct Rivalry<'a> {
    lookup: LookupHash,
    tuner: &'a str,
    variant: &'a str,
    device: Option<Device>,
    toolchain: &'a str,
}

impl WriteTransaction<'_> {
    /// The renewals that `arrivals` call for. Both are in the order of their turns.
    pub async fn plan_renewals(
        &mut self,
        pending: &PendingRevision,
        arrivals: &[Arrival],
    ) -> Result<Vec<Renewal>> {
        if arrivals.is_empty() {
            return Ok(Vec::new());
        }
        let rules = self.rules_before(pending).await?;
        // Of a record that came several times, this keeps the last.
        let turn_of = |arrival: &Arrival| (arrival.record, arrival.turn);
        let new_turns: HashMap<i64, i64> = arrivals.iter().map(turn_of).collect();

        let mut renewals = Vec::new();
        for lookups in chunks(&self.lookups_of(arrivals).await?) {
            let query = untimed_query(lookups, pending);
            let rows: Vec<UntimedRow> = query.fetch_all(&mut self.transaction).await?;
            let mut by_rivalry: HashMap<Rivalry, Vec<&UntimedRow>> = HashMap::new();
            for row in &rows {
                let rivalry = Rivalry {
                    lookup: row.lookup,
                    tuner: &row.tuner,
                    variant: &row.variant,
                    device: stored_device(&row.device)?.map(|device| rules.device(&device)),
                    toolchain: &row.toolchain,
                };
                by_rivalry.entry(rivalry).or_default().push(row);
            }
            for rivals in by_rivalry.values() {
                renewals.extend(renewals_among(rivals, &new_turns));
            }
        }
        renewals.sort_by_key(|renewal| renewal.arrival.turn);
        Ok(renewals)
    }

    pub async fn renew(
        &mut self,
        pending: &mut PendingRevision,
        renewals: &[Renewal],
    ) -> Result<()> {
        let revision = pending.revision;
        let authors = self.authors;
        self.insert_new("renewals", renewals, |renewal| {
            let Arrival { record, turn } = renewal.arrival;
            let position = (turn - pending.first_seq) as usize;
            columns![
                record = record,
                turn = turn,
                revision = revision,
                token_id = authors.token_at(position),
            ]
        })
        .await?;
        for renewal in renewals {
            pending.note_turn(renewal.series, renewal.arrival.turn, renewal.time);
            pending.note_lookup(renewal.lookup);
            pending.note_effective(renewal.arrival.turn);
        }
        Ok(())
    }

    /// The distinct lookup hashes of the records' workloads.
    async fn lookups_of(&mut self, arrivals: &[Arrival]) -> Result<Vec<LookupHash>> {
        let mut lookups: Vec<LookupHash> = Vec::new();
        for chunk in chunks(arrivals) {
            let query = sql!(
                "SELECT w.lookup FROM records r JOIN workloads w ON w.seq = r.workload
                 WHERE r.seq IN {records}",
                records = Sql::list(chunk.iter().map(|arrival| arrival.record)),
            );
            let found: Vec<LookupHash> = query.fetch_column(&mut self.transaction).await?;
            lookups.extend(found);
        }
        Ok(lookups.into_iter().unique().collect())
    }
}

fn untimed_query(lookups: &[LookupHash], pending: &PendingRevision) -> Sql {
    // CROSS JOIN makes SQLite read the records last.
    let query = sql!(
        "SELECT r.seq, {turn} AS turn, r.series, r.time,
                w.lookup, w.tuner, w.variant, s.device, u.toolchain
         FROM {SERIES_TABLES} CROSS JOIN records r
         WHERE w.lookup IN {lookups} AND r.series = s.seq AND r.status = {untimed}",
        turn = turn_at(pending.revision),
        SERIES_TABLES,
        lookups = Sql::list(lookups.iter().copied()),
        untimed = Status::Untimed,
    );
    query.plan_afresh()
}

/// The fewest renewals that put the rivals that have arrived after the others, and in their order.
fn renewals_among(rivals: &[&UntimedRow], new_turns: &HashMap<i64, i64>) -> Vec<Renewal> {
    let mut turn_to_pass = 0;
    let mut arrived = Vec::new();
    for &rival in rivals {
        match new_turns.get(&rival.seq) {
            Some(&new_turn) => arrived.push((new_turn, rival)),
            None => turn_to_pass = turn_to_pass.max(rival.turn),
        }
    }
    arrived.sort_by_key(|(new_turn, _)| *new_turn);

    let mut renewals = Vec::new();
    for (new_turn, rival) in arrived {
        if rival.turn > turn_to_pass {
            turn_to_pass = rival.turn;
            continue;
        }
        turn_to_pass = new_turn;
        renewals.push(Renewal {
            arrival: Arrival {
                record: rival.seq,
                turn: new_turn,
            },
            series: rival.series,
            lookup: rival.lookup,
            time: rival.time,
        });
    }
    renewals
}
