//! Chooses which of a workload's series may answer a query. `docs/matching.md` states the rules.
//!
//! These are pure functions. They never compare times: that is left to `winners`.

use std::{cmp::Reverse, sync::Arc};

use itertools::{Itertools, iproduct};

use super::{
    BestQuery, Match, Miss, Policy,
    matching::{Group, only, within_vendor},
    miss,
};
use crate::{
    model::{Device, Machine, SeriesBest, Status, Target, Workload},
    service::naming::are_different_workloads,
    tuners,
};

pub enum Decision<'a> {
    /// The winner among these series answers.
    Answer(Match, Group<'a>),
    /// One of these machines lends its winner. The most alike by target and name comes first.
    Borrow(Match, Vec<Group<'a>>),
    Miss(Miss),
}

/// Decides among all the series that have the query's lookup hash.
///
/// It also gives the workload, if the query names exactly one that has records.
pub fn decide<'a>(
    query: &BestQuery,
    all_series: &'a [SeriesBest],
) -> (Option<Arc<Workload>>, Decision<'a>) {
    let is_named = |series: &&SeriesBest| query.workload.names(&series.record.setup.workload);
    let group: Group = all_series.iter().filter(is_named).collect();
    let Some(first) = group.first() else {
        return (None, Decision::Miss(miss::never_tried()));
    };
    let workload = &first.record.setup.workload;
    if group
        .iter()
        .any(|series| are_different_workloads(workload, &series.record.setup.workload))
    {
        return (None, Decision::Miss(miss::several_workloads(&group)));
    }
    (
        Some(workload.clone()),
        decide_for_workload(query, workload, &group),
    )
}

fn decide_for_workload<'a>(
    query: &BestQuery,
    workload: &Workload,
    group: &[&'a SeriesBest],
) -> Decision<'a> {
    let asked = match asked_machine(query, group) {
        Ok(machine) => machine,
        Err(miss) => return Decision::Miss(miss),
    };
    let decision = match query.policy {
        Policy::Own | Policy::Closest => closest_match(query, workload, &asked, group),
        Policy::Tvm => as_tvm(query, &asked.target, group),
    };
    decision.unwrap_or_else(|| Decision::Miss(miss::explain(query, &asked, group)))
}

/// The machine that the query asks about. What it left out is filled in, if there is one choice.
fn asked_machine(query: &BestQuery, group: &[&SeriesBest]) -> Result<Machine, Miss> {
    let device = query.device();
    if !query.target.is_empty() {
        return Ok(Machine {
            target: query.target.clone(),
            device: device.cloned(),
        });
    }

    let mut choices = group.to_vec();
    if device.is_some() {
        narrow(&mut choices, |series| {
            series.record.device.as_ref() == device
        });
    }
    narrow(&mut choices, |series| {
        query.accepts_toolchain(&series.record.setup.toolchain)
    });

    let first = &choices[0].record;
    let asked = Machine {
        target: first.setup.target.clone(),
        device: device.or(first.device.as_ref()).cloned(),
    };
    // If the device has no records and none may be borrowed, naming a target would not help.
    let misses_anyway = query.policy == Policy::Own && asked.device != first.device;
    let agrees_with_first = |series: &&SeriesBest| {
        let device_is_settled = device.is_some() || series.record.device == first.device;
        device_is_settled && series.record.setup.target.same_options(&first.setup.target)
    };
    if misses_anyway || choices.iter().all(agrees_with_first) {
        Ok(asked)
    } else {
        Err(miss::several_places(&choices))
    }
}

/// Keeps the series that pass the test, unless that would leave none.
fn narrow(group: &mut Group, test: impl Fn(&SeriesBest) -> bool) {
    if group.iter().any(|series| test(series)) {
        group.retain(|series| test(series));
    }
}

/// One kind of series that policies `Own` and `Closest` look for.
struct Preference {
    matched: Match,
    /// The status that at least one of the series' best records must have.
    status: Status,
    /// Whether the query accepts their toolchain.
    has_toolchain: bool,
}

/// What a policy looks for, the most wanted first.
fn preferences(policy: Policy, lends_across_toolchains: bool) -> impl Iterator<Item = Preference> {
    let may_borrow = policy == Policy::Closest;
    let tiers: &[&[Match]] = if may_borrow {
        &[&Match::OWN, &Match::BORROWED]
    } else {
        &[&Match::OWN]
    };
    let toolchains: &[bool] = if may_borrow && lends_across_toolchains {
        &[true, false]
    } else {
        &[true]
    };

    // The tier comes before the status, so a device's own untimed winner beats a borrowed timing.
    tiers.iter().flat_map(move |&tier| {
        iproduct!([Status::Timed, Status::Untimed], tier, toolchains).map(
            |(status, &matched, &has_toolchain)| Preference {
                matched,
                status,
                has_toolchain,
            },
        )
    })
}

/// Policies `Own` and `Closest`. `None` if no series may answer.
fn closest_match<'a>(
    query: &BestQuery,
    workload: &Workload,
    asked: &Machine,
    group: &[&'a SeriesBest],
) -> Option<Decision<'a>> {
    let needs_same_toolchain = tuners::named(&workload.tuner).needs().same_toolchain;
    let matches = group
        .iter()
        .map(|series| Match::between(asked, series))
        .collect_vec();

    for wanted in preferences(query.policy, !needs_same_toolchain) {
        let mut fitting = Group::new();
        for (&series, &matched) in group.iter().zip(&matches) {
            let has_toolchain = query.accepts_toolchain(&series.record.setup.toolchain);
            if matched == Some(wanted.matched) && has_toolchain == wanted.has_toolchain {
                fitting.push(series);
            }
        }
        if Match::BORROWED.contains(&wanted.matched) && has_status(&fitting, wanted.status) {
            fitting = within_vendor(asked, &fitting, group);
        }
        if !has_status(&fitting, wanted.status) {
            continue;
        }

        let mut toolchains = fitting.iter().map(|series| &series.record.setup.toolchain);
        let decision = if needs_same_toolchain && !toolchains.all_equal() {
            Decision::Miss(miss::several_toolchains(&fitting))
        } else if Match::BORROWED.contains(&wanted.matched) {
            Decision::Borrow(wanted.matched, donors(asked, fitting, wanted.status))
        } else {
            Decision::Answer(wanted.matched, fitting)
        };
        return Some(decision);
    }
    None
}

fn has_status(group: &[&SeriesBest], status: Status) -> bool {
    group.iter().any(|series| series.reference.status == status)
}

/// Splits series by machine, and keeps the machines that have a best record of this status.
fn donors<'a>(asked: &Machine, group: Group<'a>, status: Status) -> Vec<Group<'a>> {
    let mut donors: Vec<Group> = Vec::new();
    for series in group {
        let machine = series.record.machine();
        match donors
            .iter_mut()
            .find(|donor| donor[0].record.machine() == machine)
        {
            Some(donor) => donor.push(series),
            None => donors.push(vec![series]),
        }
    }
    donors.retain(|donor| has_status(donor, status));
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

/// TVM's `ApplyHistoryBest`: the model, then each key in turn, whatever the kind or the device.
fn as_tvm<'a>(
    query: &BestQuery,
    target: &Target,
    group: &[&'a SeriesBest],
) -> Option<Decision<'a>> {
    let loaded = only(group, |series| {
        let setup = &series.record.setup;
        tuners::named(&setup.workload.tuner).loads(setup)
            && query.accepts_toolchain(&setup.toolchain)
    });
    if let Some(model) = target.model() {
        let same_model = only(&loaded, |series| has_model(series, model));
        if has_status(&same_model, Status::Timed) {
            return Some(Decision::Answer(Match::Model, same_model));
        }
    }
    for key in target.keys() {
        let same_key = only(&loaded, |series| {
            series.record.setup.target.keys().contains(key)
        });
        if has_status(&same_key, Status::Timed) {
            return Some(Decision::Answer(Match::Key, same_key));
        }
    }
    None
}

fn has_model(series: &SeriesBest, wanted: &str) -> bool {
    let setup = &series.record.setup;
    let tuner = tuners::named(&setup.workload.tuner);
    setup
        .target
        .model()
        .is_some_and(|model| tuner.loaded_model(model) == wanted)
}
