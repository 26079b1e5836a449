//! The counts that are not yet in the database. It does no I/O, and its memory is bounded.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use itertools::Itertools;

use super::{
    crowding::{self, Arrival},
    needs::need_of,
    policy::Shortfall,
};
use crate::{
    model::{Key, Workload, fleet::NeedId},
    service::BestQuery,
    store::{Activity, MissCount},
};

// Each kind of entry has room of its own, so that a sweep of lookups leaves some for the others.
// Past its size, only the queries or workers that already have an entry are counted.
const NEW_BYTES: usize = 6 << 20;
const REPEATED_BYTES: usize = 4 << 20;
const WORKER_BYTES: usize = 4 << 20;
/// About what an entry takes beside its text.
const ENTRY_BYTES: usize = 512;

/// About the memory of an entry with this much text.
pub fn entry_bytes(text_bytes: usize) -> usize {
    // A key or a target is held both as it was written and as it is compared.
    ENTRY_BYTES + 2 * text_bytes
}

/// One lookup that is to be counted.
pub struct CountedLookup<'a> {
    pub query: &'a BestQuery,
    /// The stored workload that the query names, if there is one.
    pub workload: Option<&'a Arc<Workload>>,
    pub key: &'a Key,
    pub shortfall: Shortfall,
    /// Whether it was missed before an earlier flush too.
    pub is_repeat: bool,
}

/// The lookups of one spelling of a query.
struct QueryCount {
    query: BestQuery,
    workload: Option<Arc<Workload>>,
    is_repeat: bool,
    /// How many other spellings came before it.
    position: usize,
    lookups: u64,
    borrowed: u64,
}

impl QueryCount {
    fn add(&mut self, shortfall: Shortfall) {
        self.lookups += 1;
        if shortfall == Shortfall::Borrowed {
            self.borrowed += 1;
        }
    }
}

#[derive(Default)]
pub struct PendingCounts {
    /// By a hash of the query as it was spelt, which is cheaper than working out its need.
    by_spelling: HashMap<u64, QueryCount>,
    by_worker: HashMap<String, Activity>,
    tuned: HashSet<NeedId>,
    new_bytes: usize,
    repeated_bytes: usize,
    worker_bytes: usize,
}

/// Counts in the form in which they are stored.
pub struct CountsBatch {
    /// A need may be there twice until they have passed the backlog.
    pub misses: Vec<MissCount>,
    pub sent: Vec<(String, Activity)>,
    /// The needs that no longer miss, and whose counts are to be forgotten.
    pub tuned: Vec<NeedId>,
    pub time: f64,
}

impl CountsBatch {
    pub fn is_empty(&self) -> bool {
        self.misses.is_empty() && self.sent.is_empty() && self.tuned.is_empty()
    }
}

impl PendingCounts {
    /// Whether it is time to store the counts, before new ones have to be dropped.
    pub fn is_half_full(&self) -> bool {
        self.new_bytes >= NEW_BYTES / 2
            || self.repeated_bytes >= REPEATED_BYTES / 2
            || self.worker_bytes >= WORKER_BYTES / 2
    }

    /// `spelling` is a hash that is equal for queries that are spelt alike.
    pub fn add_lookup(&mut self, spelling: u64, lookup: CountedLookup) {
        if let Some(count) = self.by_spelling.get_mut(&spelling) {
            count.add(lookup.shortfall);
            return;
        }
        let query = lookup.query;
        let version_bytes = query.toolchain.len() + query.code.len();
        let text_bytes = lookup.key.json().len() + query.target.text().len() + version_bytes;
        let has_room = if lookup.is_repeat {
            try_reserve(&mut self.repeated_bytes, REPEATED_BYTES, text_bytes)
        } else {
            try_reserve(&mut self.new_bytes, NEW_BYTES, text_bytes)
        };
        if !has_room {
            return;
        }
        let mut count = QueryCount {
            query: query.clone(),
            workload: lookup.workload.cloned(),
            is_repeat: lookup.is_repeat,
            position: self.by_spelling.len(),
            lookups: 0,
            borrowed: 0,
        };
        count.add(lookup.shortfall);
        self.by_spelling.insert(spelling, count);
    }

    pub fn add_sent(&mut self, worker: &str, sent: Activity) {
        if self.by_worker.contains_key(worker)
            || try_reserve(&mut self.worker_bytes, WORKER_BYTES, worker.len())
        {
            let total = self.by_worker.entry(worker.into()).or_default();
            total.records += sent.records;
            total.failures += sent.failures;
        }
    }

    pub fn add_tuned(&mut self, need: NeedId) {
        self.tuned.insert(need);
    }

    pub fn into_batch(self, time: f64) -> CountsBatch {
        CountsBatch {
            misses: weighed_misses(self.by_spelling.into_values(), time),
            sent: self.by_worker.into_iter().collect(),
            tuned: self.tuned.into_iter().collect(),
            time,
        }
    }
}

/// Accounts for a new entry, unless the limit has been reached.
fn try_reserve(used_bytes: &mut usize, limit: usize, text_bytes: usize) -> bool {
    if *used_bytes >= limit {
        return false;
    }
    *used_bytes += entry_bytes(text_bytes);
    true
}

/// A miss for each spelling. A query that makes no valid need is dropped.
fn weighed_misses(counts: impl Iterator<Item = QueryCount>, time: f64) -> Vec<MissCount> {
    let with_need = |count: QueryCount| {
        let need = need_of(&count.query, count.workload.clone()).ok()?;
        Some((need, count))
    };
    let in_order = counts.sorted_by_key(|count| count.position);
    let counted = in_order.filter_map(with_need).collect_vec();

    let arrivals = counted.iter().map(|(need, count)| Arrival {
        need,
        is_repeat: count.is_repeat,
    });
    let weights = crowding::weights(&arrivals.collect_vec());

    let weighed = counted.into_iter().zip(weights);
    let misses = weighed.map(|((need, count), weight)| MissCount {
        need,
        lookups: count.lookups,
        borrowed: count.borrowed,
        last_time: time,
        weight,
    });
    misses.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::fleet::samples::{need, query};

    fn add(pending: &mut PendingCounts, size: usize, is_repeat: bool) {
        let lookup = CountedLookup {
            query: &query(size),
            workload: None,
            key: &need(size).workload.key,
            shortfall: Shortfall::Missed,
            is_repeat,
        };
        pending.add_lookup(size as u64, lookup);
    }

    #[test]
    fn no_counts_make_an_empty_batch() {
        assert!(PendingCounts::default().into_batch(0.0).is_empty());
    }

    #[test]
    fn when_new_misses_have_filled_their_room_all_else_is_still_counted() {
        let mut pending = PendingCounts::default();
        add(&mut pending, 1, false);
        assert!(!pending.is_half_full());
        pending.new_bytes = NEW_BYTES;
        assert!(pending.is_half_full());

        add(&mut pending, 1, false);
        add(&mut pending, 2, false);
        add(&mut pending, 3, true);
        pending.add_sent("late", Activity::default());

        let batch = pending.into_batch(0.0);
        let counts = batch
            .misses
            .iter()
            .map(|miss| (miss.need.id(), miss.lookups));
        assert_eq!(counts.collect_vec(), [(need(1).id(), 2), (need(3).id(), 1)]);
        assert_eq!(batch.sent.len(), 1);
    }
}
