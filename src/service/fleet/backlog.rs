//! Holds misses back, so that lookups cannot make the server write faster than a fixed rate.
//!
//! The worthiest go first. The others go on adding up here, and the least worthy are dropped when
//! they take too much memory. It does no I/O.

use std::collections::{HashMap, hash_map::Entry};

use super::{crowding::worth, pending::entry_bytes};
use crate::{
    model::{
        fleet::NeedId,
        limits::{MISS_BURST_BYTES, MISS_BYTES_PER_SECOND},
    },
    store::MissCount,
};

const LIMIT_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Backlog {
    waiting: HashMap<NeedId, MissCount>,
    /// The time by which the rate will have paid for all that was let through.
    paid_time: f64,
}

impl Backlog {
    /// Adds misses, and gives those that may be stored at the time `now`. No need is there twice.
    pub fn pass(&mut self, misses: Vec<MissCount>, now: f64) -> Vec<MissCount> {
        for miss in misses {
            self.add(miss);
        }
        let mut worthiest: Vec<_> = self.waiting.drain().collect();
        let worth_of = |miss: &MissCount| worth(miss.weight, miss.bytes());
        worthiest.sort_by(|(_, one), (_, other)| worth_of(other).total_cmp(&worth_of(one)));

        let rate = MISS_BYTES_PER_SECOND as f64;
        let latest_paid_time = now + MISS_BURST_BYTES as f64 / rate;
        // The upper bound is for a clock that was set back.
        self.paid_time = self.paid_time.clamp(now, latest_paid_time);

        let mut passed = Vec::new();
        let mut held_bytes = 0;
        for (need, miss) in worthiest {
            let paid_time = self.paid_time + miss.bytes() as f64 / rate;
            if paid_time <= latest_paid_time {
                self.paid_time = paid_time;
                passed.push(miss);
                continue;
            }
            held_bytes += entry_bytes(miss.need.text_bytes());
            if held_bytes <= LIMIT_BYTES {
                self.waiting.insert(need, miss);
            }
        }
        passed
    }

    pub fn clear(&mut self) {
        self.waiting.clear();
    }

    fn add(&mut self, miss: MissCount) {
        match self.waiting.entry(miss.need.id()) {
            Entry::Vacant(place) => {
                place.insert(miss);
            }
            Entry::Occupied(mut place) => {
                let sum = place.get_mut();
                sum.lookups += miss.lookups;
                sum.borrowed += miss.borrowed;
                sum.weight += miss.weight;
                sum.last_time = miss.last_time;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::fleet::samples::need;

    fn miss(size: usize, text_bytes: usize) -> MissCount {
        let mut need = need(size);
        need.toolchain = "x".repeat(text_bytes);
        MissCount {
            need,
            lookups: 1,
            borrowed: 0,
            last_time: 0.0,
            weight: 1.0,
        }
    }

    #[test]
    fn the_spellings_of_one_need_are_added_up() {
        let borrowed = MissCount {
            borrowed: 1,
            ..miss(8, 0)
        };

        let passed = Backlog::default().pass(vec![miss(8, 0), borrowed], 0.0);

        assert_eq!(passed.len(), 1);
        assert_eq!((passed[0].lookups, passed[0].borrowed), (2, 1));
    }

    #[test]
    fn large_misses_pass_at_the_rate_and_hold_up_no_small_one() {
        const SECONDS: usize = 10;
        let mut backlog = Backlog::default();
        let mut bytes = 0;
        for second in 0..=SECONDS {
            let sizes = (1..=100).map(|index| 100 * second + index);
            let mut misses: Vec<_> = sizes.map(|size| miss(size, 60_000)).collect();
            misses.push(miss(0, 0));

            let passed = backlog.pass(misses, second as f64);

            assert_eq!(passed[0].need.id(), need(0).id());
            bytes += passed.iter().map(MissCount::bytes).sum::<usize>();
            assert!(backlog.waiting.len() * 60_000 < LIMIT_BYTES);
        }
        let allowed = MISS_BURST_BYTES + SECONDS * MISS_BYTES_PER_SECOND;
        assert!((allowed - 61_000..=allowed).contains(&bytes), "{bytes}");
    }
}
