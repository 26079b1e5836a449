//! Rank `Stable`: the winner stays until another config is clearly faster.
//!
//! That needs a memory of who won. It is not stored, but found by going through the place's history
//! a revision at a time. So every server, restart and pinned read arrives at the same winner.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;

use super::{
    Rank, is_banned_at,
    running::RunningStanding,
    standing::Field,
    table::{Row, Table},
};
use crate::model::{ConfigId, RecordRef, Revision, Span, Status, Stay};

/// The share of the winner's time that a challenger must save.
const LEAD_TO_TAKE_OVER: f64 = 0.02;

/// What one revision did.
#[derive(Default)]
struct Step {
    entered: Vec<RecordRef>,
    /// The numbers of the records that left.
    left: HashSet<i64>,
    /// The configs whose records or bans it changed.
    configs: HashSet<ConfigId>,
}

/// The table at the end of the history, and its timed winner if it has one.
///
/// `bans` gives when each config was banned. Nothing after `revision` counts.
pub fn replay(
    field: &Field,
    mut stays: Vec<Stay>,
    bans: &[(ConfigId, Span)],
    revision: Revision,
) -> (Table, Option<Row>) {
    drop_also_rans(field, &mut stays, bans);
    let mut steps = steps(stays, bans);
    steps.retain(|&at, _| at <= revision);

    let mut table = Table::new(Rank::Stable);
    let mut records: HashMap<ConfigId, RunningStanding> = HashMap::new();
    let mut winner = None;
    for (at, step) in steps {
        for &config in &step.configs {
            let own = records.entry(config).or_default();
            own.remove(&step.left);
        }
        for record in step.entered {
            records.entry(record.config).or_default().add(record);
        }
        for config in step.configs {
            let standing = records.entry(config).or_default().standing(field);
            table.set(config, standing.filter(|_| !is_banned_at(bans, config, at)));
        }
        winner = next_winner(&table, winner);
    }
    (table, winner)
}

/// Drops the only trial of a config if it failed, or if two such trials before it were faster.
///
/// Those two stay in the table for good, so it is never the winner or the runner-up. In a large
/// search that is true of nearly every record.
fn drop_also_rans(field: &Field, stays: &mut Vec<Stay>, bans: &[(ConfigId, Span)]) {
    let mut counts = stays.iter().counts_by(|stay| stay.record.config);
    for (config, _) in bans {
        counts.remove(config);
    }
    stays.sort_unstable_by_key(|stay| (stay.record.since, stay.record.seq));
    let [mut lowest, mut second] = [f64::INFINITY; 2];
    stays.retain(|Stay { record, until }| {
        let is_only_trial = counts.get(&record.config) == Some(&1) && until.is_none();
        if !is_only_trial || field.is_witness(record) {
            return true;
        }
        let Some(cost) = record.timed_cost() else {
            return record.status == Status::Untimed;
        };
        let leads = cost <= second;
        (lowest, second) = (lowest.min(cost), second.min(lowest.max(cost)));
        leads
    });
}

fn steps(stays: Vec<Stay>, bans: &[(ConfigId, Span)]) -> BTreeMap<Revision, Step> {
    let mut steps: BTreeMap<Revision, Step> = BTreeMap::new();
    for Stay { record, until } in stays {
        let start = steps.entry(record.since).or_default();
        start.entered.push(record);
        start.configs.insert(record.config);
        if let Some(until) = until {
            let end = steps.entry(until).or_default();
            end.left.insert(record.seq);
            end.configs.insert(record.config);
        }
    }
    for &(config, span) in bans {
        for at in [Some(span.since), span.until].into_iter().flatten() {
            steps.entry(at).or_default().configs.insert(config);
        }
    }
    steps
}

fn next_winner(table: &Table, last_winner: Option<Row>) -> Option<Row> {
    let leader = table.rows().next()?;
    let holder = last_winner.and_then(|row| table.median_of(row.record.config));
    match holder {
        Some(holder) if leader.cost > holder.cost * (1.0 - LEAD_TO_TAKE_OVER) => Some(holder),
        _ => Some(leader),
    }
}
