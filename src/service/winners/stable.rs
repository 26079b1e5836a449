//! Rank `Stable`: the winner stays until another config is clearly faster.
//!
//! That needs a memory of who won. It is not stored, but found by going through the place's history
//! a revision at a time. So every server, restart and pinned read arrives at the same winner.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{
    Rank, is_banned_at,
    standing::Field,
    table::{Row, Table},
};
use crate::model::{ConfigId, RecordRef, Revision, Span, Stay};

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
    stays: Vec<Stay>,
    bans: &[(ConfigId, Span)],
    revision: Revision,
) -> (Table, Option<Row>) {
    let mut steps = steps(stays, bans);
    steps.retain(|&at, _| at <= revision);

    let mut table = Table::new(Rank::Stable);
    let mut records: HashMap<ConfigId, Vec<RecordRef>> = HashMap::new();
    let mut winner = None;
    for (at, step) in steps {
        for &config in &step.configs {
            let own = records.entry(config).or_default();
            own.retain(|record| !step.left.contains(&record.seq));
        }
        for record in step.entered {
            records.entry(record.config).or_default().push(record);
        }
        for config in step.configs {
            let standing = field.standing(&records[&config]);
            table.set(config, standing.filter(|_| !is_banned_at(bans, config, at)));
        }
        winner = next_winner(&table, winner);
    }
    (table, winner)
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
