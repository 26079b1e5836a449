//! Decides which winners of one workload are compared with each other. These are pure functions.
//!
//! Two winners are paired only if they have the same device and target, unless the sides are
//! devices. Where each toolchain has a winner of its own, equal toolchains are paired first.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use super::{Axis, winner_list::Listed};
use crate::model::Version;

/// A winner of each side, or of one side alone.
type Pair<'a> = (Option<&'a Listed>, Option<&'a Listed>);

#[derive(Default)]
pub struct Pairing<'a> {
    pub pairs: Vec<Pair<'a>>,
    /// How many winners are in no pair.
    pub left_out: usize,
}

/// The winners of both sides that may be paired.
#[derive(Default)]
struct Group<'a> {
    before: Vec<&'a Listed>,
    after: Vec<&'a Listed>,
}

pub fn pair_up<'a>(axis: Axis, before: &'a [Listed], after: &'a [Listed]) -> Pairing<'a> {
    let shared = |listed: &'a Listed| {
        let place = &listed.winner.place;
        (axis != Axis::Device).then_some((&place.device, &place.target))
    };
    let mut groups: BTreeMap<_, Group> = BTreeMap::new();
    for listed in before {
        let group = groups.entry(shared(listed)).or_default();
        group.before.push(listed);
    }
    for listed in after {
        let group = groups.entry(shared(listed)).or_default();
        group.after.push(listed);
    }

    let mut pairing = Pairing::default();
    for mut group in groups.into_values() {
        let mut pairs = group.take_equal_places();
        if pairs.is_empty() {
            pairs.extend(group.take_leaders());
        }
        // That a device was tried in more ways than the other does not make a workload one-sided.
        if axis == Axis::Device && !pairs.is_empty() {
            pairing.left_out += group.before.len() + group.after.len();
        } else {
            pairs.extend(group.before.into_iter().map(|alone| (Some(alone), None)));
            pairs.extend(group.after.into_iter().map(|alone| (None, Some(alone))));
        }
        pairing.pairs.extend(pairs);
    }
    pairing
}

impl<'a> Group<'a> {
    /// A winner is in two pairs if an alias has joined two devices of the other side since.
    fn take_equal_places(&mut self) -> Vec<Pair<'a>> {
        let after = self.after.iter().copied();
        let after = after.into_group_map_by(|&listed| setup_of(listed));
        let mut pairs = Vec::new();
        let mut paired = HashSet::new();
        for &one in &self.before {
            for &other in after.get(&setup_of(one)).into_iter().flatten() {
                pairs.push((Some(one), Some(other)));
                paired.insert(setup_of(one));
            }
        }
        let is_unpaired = |listed: &&'a Listed| !paired.contains(&setup_of(listed));
        self.before.retain(is_unpaired);
        self.after.retain(is_unpaired);
        pairs
    }

    fn take_leaders(&mut self) -> Option<Pair<'a>> {
        let (before, after) = (leader(&self.before)?, leader(&self.after)?);
        let (before, after) = (self.before.remove(before), self.after.remove(after));
        Some((Some(before), Some(after)))
    }
}

fn setup_of(listed: &Listed) -> (&str, &str) {
    let place = &listed.winner.place;
    (&place.target, &place.toolchain)
}

/// The position of the winner that stands for its side: the fastest under the highest version.
fn leader(winners: &[&Listed]) -> Option<usize> {
    let version = |listed: &Listed| Version::of(&listed.winner.place.toolchain);
    let cost = |listed: &Listed| listed.winner.cost.unwrap_or(f64::INFINITY);
    winners.iter().position_min_by(|a, b| {
        let by_version = version(b).cmp(&version(a));
        by_version.then(cost(a).total_cmp(&cost(b)))
    })
}
