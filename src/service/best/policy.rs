//! Which of a workload's series may answer a query. Pure functions; `docs/matching.md` states the rules.

use std::{cmp::Reverse, sync::Arc};

use super::{BestQuery, Match, Miss, Policy, miss};
use crate::{
    model::{Device, Status, Target, Workload, tuner},
    service::naming::are_rivals,
    store::Leader,
};

const OWN: [Match; 3] = [Match::Exact, Match::Device, Match::Unnamed];
const BORROWED: [Match; 2] = [Match::Arch, Match::Family];

/// Series whose times may be compared with each other.
pub type Group<'a> = Vec<&'a Leader>;

pub enum Decision<'a> {
    Answer(Match, Group<'a>),
    /// A group for each device that could lend its best; the most alike by target and name comes first.
    Borrow(Match, Vec<Group<'a>>),
    Miss(Miss),
}

/// The target and device that a query is about, once what it left out has been filled in.
pub struct Place<'a> {
    pub target: &'a Target,
    pub device: Option<&'a Device>,
}

impl Place<'_> {
    /// The first row of the matching table that a series is in.
    pub fn row(&self, leader: &Leader) -> Option<Match> {
        let (target, device) = (&*leader.series.setup.target, leader.series.device.as_ref());
        if !self.target.same_kind(target) {
            return None;
        }
        match (self.device == device, device.is_some(), self.target.same_options(target)) {
            (true, true, true) => Some(Match::Exact),
            (true, true, false) => Some(Match::Device),
            (true, false, true) => Some(Match::Unnamed),
            _ if self.target.same_arch(target) => Some(Match::Arch),
            _ => self.target.same_family(target).then_some(Match::Family),
        }
    }

    pub fn owns(&self, leader: &Leader) -> bool {
        self.row(leader).is_some_and(|row| OWN.contains(&row))
    }
}

/// Also gives the workload, if the query names exactly one.
pub fn decide<'a>(query: &BestQuery, leaders: &'a [Leader]) -> (Option<Arc<Workload>>, Decision<'a>) {
    let leaders: Group = leaders.iter().filter(|leader| query.workload.names(&leader.series.setup.workload)).collect();
    let Some(workload) = leaders.first().map(|leader| &leader.series.setup.workload) else {
        return (None, Decision::Miss(miss::never_tried()));
    };
    if leaders.iter().any(|leader| are_rivals(workload, &leader.series.setup.workload)) {
        return (None, Decision::Miss(miss::several_workloads(&leaders)));
    }
    let decision = match place(query, &leaders) {
        Err(miss) => Decision::Miss(miss),
        Ok(place) => {
            let decision = match query.policy {
                Policy::Tvm => as_tvm(query, place.target, &leaders),
                Policy::Own | Policy::Closest => {
                    by_rows(query, &place, &leaders, tuner::binds_toolchain(&workload.tuner))
                }
            };
            decision.unwrap_or_else(|| Decision::Miss(miss::explain(query, &place, &leaders)))
        }
    };
    (Some(workload.clone()), decision)
}

fn place<'a>(query: &'a BestQuery, leaders: &[&'a Leader]) -> Result<Place<'a>, Miss> {
    let device = query.label.as_ref().or(query.target.device());
    if !query.target.is_empty() {
        return Ok(Place { target: &query.target, device });
    }
    // Each part that the query does give narrows the choices, unless it would leave none.
    let narrow = |choices: Group<'a>, fits: &dyn Fn(&Leader) -> bool| {
        let fitting: Group = choices.iter().copied().filter(|leader| fits(leader)).collect();
        if fitting.is_empty() { choices } else { fitting }
    };
    let choices = narrow(leaders.into(), &|leader| device.is_none() || leader.series.device.as_ref() == device);
    let choices = narrow(choices, &|leader| has_toolchain(query, leader));
    let first = &choices[0].series;
    let place = Place { target: &first.setup.target, device: device.or(first.device.as_ref()) };
    let agrees = |leader: &&Leader| {
        leader.series.setup.target.same_options(place.target)
            && (device.is_some() || leader.series.device == first.device)
    };
    // Where the device has nothing and nothing may be borrowed, no choice of target would help.
    let hopeless = query.policy == Policy::Own && first.device.as_ref() != place.device;
    if hopeless || choices.iter().all(agrees) { Ok(place) } else { Err(miss::several_places(&choices)) }
}

pub fn has_toolchain(query: &BestQuery, leader: &Leader) -> bool {
    query.toolchain.is_empty() || leader.series.setup.toolchain == query.toolchain
}

fn by_rows<'a>(query: &BestQuery, place: &Place, leaders: &[&'a Leader], bound: bool) -> Option<Decision<'a>> {
    let closest = query.policy == Policy::Closest;
    let rows: Vec<_> = leaders.iter().map(|&leader| (leader, place.row(leader))).collect();
    let tiers: &[&[Match]] = if closest { &[&OWN, &BORROWED] } else { &[&OWN] };
    let toolchains: &[bool] = if closest && !bound { &[true, false] } else { &[true] };
    // This device's untimed winner comes before another device's timing.
    for (tier, status) in tiers.iter().flat_map(|tier| [Status::Timed, Status::Untimed].map(|status| (tier, status))) {
        for (&row, &asked_toolchain) in tier.iter().flat_map(|row| toolchains.iter().map(move |asked| (row, asked))) {
            let fits = |(leader, own_row): &&(&Leader, _)| {
                *own_row == Some(row) && has_toolchain(query, leader) == asked_toolchain
            };
            let group: Group = rows.iter().filter(fits).map(|(leader, _)| *leader).collect();
            if !reaches(&group, status) {
                continue;
            }
            return Some(
                if bound && group.iter().any(|leader| leader.series.setup.toolchain != group[0].series.setup.toolchain)
                {
                    Decision::Miss(miss::several_toolchains(&group))
                } else if BORROWED.contains(&row) {
                    Decision::Borrow(row, donors(place, group, status))
                } else {
                    Decision::Answer(row, group)
                },
            );
        }
    }
    None
}

fn reaches(group: &[&Leader], status: Status) -> bool {
    group.iter().any(|leader| leader.status == status)
}

/// Splits series by device. Unnamed ones with different options may be different machines, so they stay apart.
fn donors<'a>(place: &Place, series: Group<'a>, status: Status) -> Vec<Group<'a>> {
    let mut donors: Vec<Group> = Vec::new();
    for leader in series {
        let same_machine = |donor: &&mut Group| {
            let (ours, theirs) = (&leader.series, &donor[0].series);
            ours.device == theirs.device
                && (ours.device.is_some() || ours.setup.target.same_options(&theirs.setup.target))
        };
        match donors.iter_mut().find(same_machine) {
            Some(donor) => donor.push(leader),
            None => donors.push(vec![leader]),
        }
    }
    donors.retain(|donor| reaches(donor, status));
    let unlikeness = |leader: &&Leader| {
        let (target, device) = (&leader.series.setup.target, leader.series.device.as_ref());
        let shared_name = place.device.zip(device).map(|(ours, theirs)| {
            ours.folded().chars().zip(theirs.folded().chars()).take_while(|(a, b)| a == b).count()
        });
        let arch = place.target.arch_distance(target).unwrap_or(u32::MAX);
        (arch, place.target.option_distance(target), Reverse(shared_name), device.is_none())
    };
    donors.sort_by_cached_key(|donor| donor.iter().map(unlikeness).min());
    donors
}

/// TVM's `ApplyHistoryBest`: the model, then each key in turn, whatever the kind or the device.
fn as_tvm<'a>(query: &BestQuery, target: &Target, leaders: &[&'a Leader]) -> Option<Decision<'a>> {
    let among = |matched: Match, fits: &dyn Fn(&Leader) -> bool| {
        let seen = |leader: &Leader| tvm_loads(leader) && has_toolchain(query, leader) && fits(leader);
        let group: Group = leaders.iter().copied().filter(|leader| seen(leader)).collect();
        reaches(&group, Status::Timed).then_some(Decision::Answer(matched, group))
    };
    let has_model = |leader: &Leader, wanted: &str| {
        let setup = &leader.series.setup;
        // AutoTVM's reader renames `-target` wherever it stands, even inside a model's name.
        let renames = setup.workload.tuner == tuner::AUTOTVM;
        setup
            .target
            .model()
            .is_some_and(|model| if renames { model.replace("-target", "-mtriple") == wanted } else { model == wanted })
    };
    let by_model = target.model().and_then(|model| among(Match::Model, &|leader| has_model(leader, model)));
    let by_key = |key| among(Match::Key, &|leader| leader.series.setup.target.keys().contains(key));
    by_model.or_else(|| target.keys().iter().find_map(by_key))
}

pub fn tvm_loads(leader: &Leader) -> bool {
    let setup = &leader.series.setup;
    !(setup.workload.tuner == tuner::AUTOTVM && setup.format_version == "0.1")
}
