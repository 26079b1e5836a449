//! The counts that are not yet in the database. It does no I/O, and its memory is bounded.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use super::{needs::need_of, policy::Shortfall};
use crate::{
    model::{Key, Workload, fleet::NeedId},
    service::BestQuery,
    store::{Activity, MissCount},
};

/// Past this size, only the queries and workers that already have an entry are counted.
const LIMIT_BYTES: usize = 8 << 20;
/// About what an entry takes beside its text.
const ENTRY_BYTES: usize = 512;

/// One lookup that is to be counted.
pub struct CountedLookup<'a> {
    pub query: &'a BestQuery,
    /// The stored workload that the query names, if there is one.
    pub workload: Option<&'a Arc<Workload>>,
    pub key: &'a Key,
    pub shortfall: Shortfall,
}

/// The lookups of one spelling of a query.
struct QueryCount {
    query: BestQuery,
    workload: Option<Arc<Workload>>,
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
    bytes: usize,
}

/// Counts in the form in which they are stored.
pub struct CountsBatch {
    pub misses: Vec<MissCount>,
    pub sent: Vec<(String, Activity)>,
    /// The needs that no longer miss, and whose counts are to be forgotten.
    pub tuned: Vec<NeedId>,
    pub time: f64,
}

impl PendingCounts {
    /// Whether it is time to store the counts, before new ones have to be dropped.
    pub fn is_half_full(&self) -> bool {
        self.bytes >= LIMIT_BYTES / 2
    }

    /// `spelling` is a hash that is equal for queries that are spelt alike.
    pub fn add_lookup(&mut self, spelling: u64, lookup: CountedLookup) {
        if let Some(count) = self.by_spelling.get_mut(&spelling) {
            count.add(lookup.shortfall);
            return;
        }
        let query = lookup.query;
        // A key is held both as it was written and in its canonical form.
        let key_bytes = 2 * lookup.key.json().len();
        let version_bytes = query.toolchain.len() + query.code.len();
        if !self.try_reserve(key_bytes + query.target.text().len() + version_bytes) {
            return;
        }
        let mut count = QueryCount {
            query: query.clone(),
            workload: lookup.workload.cloned(),
            lookups: 0,
            borrowed: 0,
        };
        count.add(lookup.shortfall);
        self.by_spelling.insert(spelling, count);
    }

    pub fn add_sent(&mut self, worker: &str, sent: Activity) {
        if self.by_worker.contains_key(worker) || self.try_reserve(worker.len()) {
            let total = self.by_worker.entry(worker.into()).or_default();
            total.records += sent.records;
            total.failures += sent.failures;
        }
    }

    pub fn add_tuned(&mut self, need: NeedId) {
        self.tuned.insert(need);
    }

    /// `None` if there is nothing to store.
    pub fn into_batch(self, time: f64) -> Option<CountsBatch> {
        let misses = sum_by_need(self.by_spelling.into_values(), time);
        if misses.is_empty() && self.by_worker.is_empty() && self.tuned.is_empty() {
            return None;
        }
        Some(CountsBatch {
            misses,
            sent: self.by_worker.into_iter().collect(),
            tuned: self.tuned.into_iter().collect(),
            time,
        })
    }

    /// Accounts for a new entry, unless the limit has been reached.
    fn try_reserve(&mut self, text_bytes: usize) -> bool {
        if self.bytes >= LIMIT_BYTES {
            return false;
        }
        self.bytes += ENTRY_BYTES + text_bytes;
        true
    }
}

/// Adds up the spellings of each need. A query that makes no valid need is dropped.
fn sum_by_need(counts: impl Iterator<Item = QueryCount>, time: f64) -> Vec<MissCount> {
    let mut by_need = BTreeMap::new();
    for count in counts {
        let Ok(need) = need_of(&count.query, count.workload) else {
            continue;
        };
        let sum = by_need.entry(need.id()).or_insert(MissCount {
            need,
            lookups: 0,
            borrowed: 0,
            last_time: time,
        });
        sum.lookups += count.lookups;
        sum.borrowed += count.borrowed;
    }
    by_need.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::fleet::samples::{need, query};

    fn add(pending: &mut PendingCounts, spelling: u64, size: usize, shortfall: Shortfall) {
        let lookup = CountedLookup {
            query: &query(size),
            workload: None,
            key: &need(size).workload.key,
            shortfall,
        };
        pending.add_lookup(spelling, lookup);
    }

    #[test]
    fn no_counts_make_no_batch() {
        assert!(PendingCounts::default().into_batch(0.0).is_none());
    }

    #[test]
    fn the_spellings_of_one_need_are_added_up() {
        let mut pending = PendingCounts::default();
        add(&mut pending, 1, 8, Shortfall::Missed);
        add(&mut pending, 1, 8, Shortfall::Borrowed);
        add(&mut pending, 2, 8, Shortfall::Borrowed);

        let misses = pending.into_batch(5.0).unwrap().misses;

        assert_eq!(misses.len(), 1);
        assert_eq!(misses[0].lookups, 3);
        assert_eq!(misses[0].borrowed, 2);
        assert_eq!(misses[0].last_time, 5.0);
    }

    #[test]
    fn when_it_is_full_only_what_has_an_entry_is_counted() {
        let one_record = Activity {
            records: 1,
            ..Activity::default()
        };
        let mut pending = PendingCounts::default();
        add(&mut pending, 1, 8, Shortfall::Missed);
        pending.add_sent("early", one_record);
        assert!(!pending.is_half_full());
        assert!(pending.try_reserve(LIMIT_BYTES));
        assert!(pending.is_half_full());

        add(&mut pending, 1, 8, Shortfall::Missed);
        add(&mut pending, 2, 16, Shortfall::Missed);
        pending.add_sent("early", one_record);
        pending.add_sent("late", one_record);

        let batch = pending.into_batch(0.0).unwrap();
        assert_eq!(batch.misses.len(), 1);
        assert_eq!(batch.misses[0].lookups, 2);
        assert_eq!(batch.sent.len(), 1);
        assert_eq!(batch.sent[0].1.records, 2);
    }
}
