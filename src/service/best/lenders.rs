//! Orders the machines and toolchains that could lend a config. These are pure functions.

use std::{cmp::Reverse, collections::HashSet};

use indexmap::IndexMap;

use super::matching::Group;
use crate::model::{Device, Machine, SeriesBest, ToolchainDistance, Version};

/// Keeps the series of the toolchain that is nearest to `wanted`, among those that `may_lend`.
pub fn keep_nearest_toolchain(
    group: &mut Group,
    wanted: &str,
    may_lend: impl Fn(&SeriesBest) -> bool,
) {
    let lenders = group.iter().copied().filter(|series| may_lend(series));
    let nearest = lenders.min_by_key(|series| {
        let toolchain = &series.record.setup.toolchain;
        // Of two that are as near, the later is more like what is coming.
        let later_first = Reverse((Version::of(toolchain), series.recency.turn));
        (ToolchainDistance::between(wanted, toolchain), later_first)
    });
    if let Some(nearest) = nearest {
        group.retain(|series| series.record.setup.toolchain == nearest.record.setup.toolchain);
    }
}

/// Those of the asked machine's series that may show a config of `group` to be failing there.
///
/// A toolchain that is farther from the `wanted` one than the group's own has no say.
pub fn witnesses<'a>(mut own_series: Group<'a>, group: &[&SeriesBest], wanted: &str) -> Group<'a> {
    let has_no_failures = |series: &&SeriesBest| series.lead.is_some_and(|lead| lead.failures == 0);
    let distance =
        |series: &SeriesBest| ToolchainDistance::between(wanted, &series.record.setup.toolchain);
    let is_near = |series: &SeriesBest| {
        let has_other_toolchain = group[0].record.setup.toolchain != wanted;
        wanted.is_empty()
            || series.record.setup.toolchain == wanted
            || (has_other_toolchain && distance(series) <= distance(group[0]))
    };
    if own_series.iter().all(has_no_failures) {
        return Group::new();
    }
    let members: HashSet<i64> = group.iter().map(|series| series.reference.series).collect();
    let is_in_group = |series: &SeriesBest| members.contains(&series.reference.series);
    own_series.retain(|series| !is_in_group(series) && is_near(series));
    if own_series.iter().all(has_no_failures) {
        own_series.clear();
    }
    own_series
}

/// Splits series by machine. The one whose target and name are most like those asked comes first.
pub fn by_machine<'a>(asked: &Machine, group: Group<'a>) -> Vec<Group<'a>> {
    let mut by_machine: IndexMap<Machine, Group> = IndexMap::new();
    for series in group {
        by_machine
            .entry(series.record.machine())
            .or_default()
            .push(series);
    }
    let mut donors: Vec<Group> = by_machine.into_values().collect();
    donors.sort_by_cached_key(|donor| {
        donor
            .iter()
            .map(|series| Difference::between(asked, series))
            .min()
    });
    donors
}

/// How unlike two machines look from their targets and names. An earlier field counts for more.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Difference {
    architecture: u32,
    options: usize,
    /// How many letters both names start with.
    shared_letters: Reverse<Option<usize>>,
    is_unnamed: bool,
}

impl Difference {
    fn between(asked: &Machine, series: &SeriesBest) -> Self {
        let target = &series.record.setup.target;
        let device = series.record.device.as_ref();
        let both_devices = asked.device.as_ref().zip(device);
        Self {
            architecture: asked.target.arch_distance(target).unwrap_or(u32::MAX),
            options: asked.target.option_distance(target),
            shared_letters: Reverse(both_devices.map(|(a, b)| shared_letters(a, b))),
            is_unnamed: device.is_none(),
        }
    }
}

fn shared_letters(a: &Device, b: &Device) -> usize {
    let pairs = a.folded().chars().zip(b.folded().chars());
    pairs.take_while(|(a, b)| a == b).count()
}
