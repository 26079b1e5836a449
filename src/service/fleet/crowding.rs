//! Which misses are kept when there are too many. These are pure functions.
//!
//! A count cannot decide that, because a sweep over shapes may ask for each as often as it likes.
//! A weight does instead. All the misses that one flush brings share a fixed weight, so a sweep
//! gains no more by being wide, and a real miss gains some each time that it comes.

use std::collections::{HashMap, HashSet};

use crate::{
    model::{
        Device,
        fleet::{Need, NeedId},
        limits::{MISS_BYTES, MISSES},
    },
    store::MissWeight,
};

/// One part in this many of the table is for the latest misses, so that a new one can gain weight.
const LATEST_PARTS: usize = 10;
/// Misses that are much smaller than this compete by their weights alone.
const SMALL_BYTES: usize = 1024;

/// A need that was missed since the last flush.
pub struct Arrival<'a> {
    pub need: &'a Need,
    /// Whether it was missed before an earlier flush too.
    pub is_repeat: bool,
}

/// The needs that one sweep would bring.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Crowd<'a> {
    is_repeat: bool,
    tuner: &'a str,
    operator: &'a str,
    device: Option<&'a str>,
}

impl<'a> Arrival<'a> {
    fn crowd(&self) -> Crowd<'a> {
        Crowd {
            is_repeat: self.is_repeat,
            tuner: &self.need.workload.tuner,
            operator: &self.need.workload.name,
            device: self.need.device.as_ref().map(Device::lowercase),
        }
    }
}

/// The weight of each arrival. They must be given in the order in which they came.
///
/// New misses share a weight of 1, and so do repeated ones: equally among their crowds, and within
/// a crowd equally among its needs. The first few get more, because they may have come just before
/// a sweep of the same operator began.
pub fn weights(arrivals: &[Arrival]) -> Vec<f64> {
    let mut sizes: HashMap<Crowd, usize> = HashMap::new();
    for arrival in arrivals {
        *sizes.entry(arrival.crowd()).or_default() += 1;
    }
    let repeated_crowds = sizes.keys().filter(|crowd| crowd.is_repeat).count();
    let new_crowds = sizes.len() - repeated_crowds;

    let weight = |(arrival, position): (&Arrival, usize)| {
        let crowds = if arrival.is_repeat {
            repeated_crowds
        } else {
            new_crowds
        };
        let share = 1.0 / (crowds * sizes[&arrival.crowd()]) as f64;
        let head_start = 1.0 / (position as f64).powi(2);
        share + head_start
    };
    arrivals.iter().zip(1..).map(weight).collect()
}

/// A miss's weight for the room that it takes. The higher, the sooner it is stored and the longer
/// it is kept.
pub fn worth(weight: f64, bytes: usize) -> f64 {
    weight / (SMALL_BYTES + bytes) as f64
}

/// The misses to forget so that the table is within its limits. The latest must be given first.
pub fn surplus(mut misses: Vec<MissWeight>) -> Vec<NeedId> {
    let latest = fitting(&misses, MISSES / LATEST_PARTS, MISS_BYTES / LATEST_PARTS);
    // The sort is stable, so among equals the oldest are forgotten.
    let worth_of = |miss: &MissWeight| worth(miss.weight, miss.bytes);
    misses[latest..].sort_by(|one, other| worth_of(other).total_cmp(&worth_of(one)));

    let kept = fitting(&misses, MISSES, MISS_BYTES);
    misses[kept..].iter().map(|miss| miss.need).collect()
}

/// As [`surplus`], but none of `spared` is forgotten, as long as those alone are within the limits.
pub fn surplus_sparing(mut misses: Vec<MissWeight>, spared: &HashSet<NeedId>) -> Vec<NeedId> {
    for miss in misses.iter_mut().filter(|miss| spared.contains(&miss.need)) {
        miss.weight = f64::INFINITY;
    }
    // They also take the room that is kept for the latest.
    misses.sort_by_key(|miss| !spared.contains(&miss.need));
    surplus(misses)
}

/// How many of the first misses are within both limits.
fn fitting(misses: &[MissWeight], most: usize, most_bytes: usize) -> usize {
    let mut bytes = 0;
    let fits = |miss: &&MissWeight| {
        bytes += miss.bytes;
        bytes <= most_bytes
    };
    misses.iter().take(most).take_while(fits).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Misses of one weight and size, whose ids count up from `first_id`.
    fn misses(first_id: i64, count: usize, weight: f64, bytes: usize) -> Vec<MissWeight> {
        let miss = |id| MissWeight {
            need: NeedId(id),
            weight,
            bytes,
        };
        (first_id..).take(count).map(miss).collect()
    }

    #[test]
    fn a_new_miss_gets_into_a_table_that_is_full_of_heavier_ones() {
        let table = [misses(0, 1, 1.0, 200), misses(1, MISSES, 50.0, 200)].concat();
        assert_eq!(surplus(table), [NeedId(MISSES as i64)]);
    }

    #[test]
    fn large_misses_go_before_small_ones_until_the_bytes_fit() {
        const LARGE: usize = 64 << 10;
        let small = misses(0, 5000, 0.1, 200);
        let large = misses(5000, 1000, 0.5, LARGE);

        let forgotten = surplus([large, small].concat());

        assert!(forgotten.iter().all(|need| need.0 >= 5000));
        let kept_large = 1000 - forgotten.len();
        assert_eq!(kept_large, (MISS_BYTES - 5000 * 200) / LARGE);
    }
}
