//! Chooses the entries of a table, which has one config for each size M.
//!
//! An export of the winners has one record for each M already. Any other is chosen from here, by
//! the same rule for untimed records: the highest version, and then the one that came last.

use std::{cmp::Reverse, mem};

use indexmap::IndexMap;
use itertools::Itertools;

use super::entry::Entry;
use crate::model::{RankKey, Rules, Status, last_untimed};

/// Sorts the better of two entries for one size first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Standing {
    is_banned: bool,
    status: Status,
    /// `None` where it does not count.
    turn: Option<Reverse<i64>>,
    rank: RankKey,
}

impl Standing {
    fn of(entry: &Entry, rules: &Rules) -> Self {
        let record = &entry.record;
        let status = record.trial.status();
        let goes_by_turn = status == Status::Untimed && !rules.is_release_1();
        Self {
            is_banned: entry.is_banned,
            status,
            turn: goes_by_turn.then_some(Reverse(record.turn)),
            rank: RankKey::of(record),
        }
    }
}

/// The entries that may yet be in the file.
#[derive(Default)]
pub struct Candidates {
    /// The best under each toolchain, in the order in which the sizes came.
    by_size: IndexMap<u64, Vec<Entry>>,
    previous: Option<Position>,
    /// Whether some file had a size before a lower one.
    has_unsorted_file: bool,
}

struct Position {
    source: String,
    seq: i64,
    line: u64,
    size: u64,
}

impl Position {
    /// Whether the two came in this order in one import, as far as can be told.
    ///
    /// A path may be imported again, but each entry takes a number and several lines of a file.
    fn follows(&self, earlier: &Self) -> bool {
        let numbers = self.seq - earlier.seq;
        let lines = self.line.cast_signed() - earlier.line.cast_signed();
        let is_next = numbers == 1 && lines >= 0;
        self.source == earlier.source && (is_next || (1..lines).contains(&numbers))
    }
}

impl Candidates {
    /// Keeps the entry unless a better one is there. It gives the one that has lost, if any.
    pub fn add(&mut self, entry: Entry, rules: &Rules) -> Option<Entry> {
        self.note_order(&entry);
        let rivals = self.by_size.entry(entry.size).or_default();
        let same_toolchain = |kept: &&mut Entry| kept.toolchain() == entry.toolchain();
        let Some(kept) = rivals.iter_mut().find(same_toolchain) else {
            rivals.push(entry);
            return None;
        };
        if Standing::of(&entry, rules) < Standing::of(kept, rules) {
            return Some(mem::replace(kept, entry));
        }
        Some(entry)
    }

    fn note_order(&mut self, entry: &Entry) {
        let position = Position {
            source: entry.record.source.name.clone(),
            seq: entry.record.seq,
            line: entry.record.line,
            size: entry.size,
        };
        if let Some(previous) = &self.previous {
            self.has_unsorted_file |= position.follows(previous) && previous.size > position.size;
        }
        self.previous = Some(position);
    }

    /// The winner of each size, in the order for the file.
    ///
    /// Of two sizes that are equally near, an engine takes the first in the file. The
    /// records of a file that was tuned again do not come in its order, so that is restored.
    pub fn into_file(self, keeps_order: bool) -> Vec<Entry> {
        let winners = self.by_size.into_values().filter_map(across_toolchains);
        let mut entries = winners.collect_vec();
        if keeps_order {
            return entries;
        }
        if self.has_unsorted_file {
            entries.sort_by_key(|entry| entry.record.line);
        } else {
            entries.sort_by_key(|entry| entry.size);
        }
        entries
    }
}

/// The winner among the best entries of each toolchain. If there are several, they are untimed.
fn across_toolchains(mut rivals: Vec<Entry>) -> Option<Entry> {
    if rivals.iter().any(|entry| !entry.is_banned) {
        rivals.retain(|entry| !entry.is_banned);
    }
    let position = latest(&rivals)?;
    Some(rivals.swap_remove(position))
}

/// The entry that the file is named and laid out after: the latest of the highest version.
///
/// One that came from a file comes first, since only a file shows which engine a table is for.
pub fn model(entries: &[Entry]) -> Option<&Entry> {
    let has_file = |entry: &&Entry| !entry.record.setup.format.is_empty();
    let mut rivals = entries.iter().filter(has_file).collect_vec();
    if rivals.is_empty() {
        rivals.extend(entries);
    }
    Some(rivals[latest(rivals.iter().copied())?])
}

fn latest<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Option<usize> {
    let arrival = |entry: &'a Entry| (entry.toolchain(), entry.record.turn);
    last_untimed(entries.into_iter().map(arrival))
}
