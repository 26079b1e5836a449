//! Says why a query has no answer, and what would give one.

use std::sync::Arc;

use super::{
    BestQuery, Policy,
    policy::{Group, Place, has_toolchain, tvm_loads},
};
use crate::{
    model::{Device, Setup, Status, shorten, tuner},
    store::Leader,
};

const CHOICES: usize = 50;
/// How many things a sentence names.
const NAMED: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MissKind {
    NeverTried,
    AllFailed,
    Ambiguous,
    OtherDevices,
    UnnamedOnly,
    OtherTargets,
    OtherToolchains,
}

#[derive(Debug)]
pub struct Miss {
    pub kind: MissKind,
    pub reason: String,
    pub choices: Vec<Choice>,
}

/// A place where the workload has records.
#[derive(Debug)]
pub struct Choice {
    pub setup: Arc<Setup>,
    pub device: Option<Device>,
    /// Empty if it stands for several.
    pub toolchain: String,
}

impl Miss {
    fn new(kind: MissKind, reason: String, leaders: &[&Leader]) -> Self {
        let mut choices: Vec<Choice> = Vec::new();
        for series in leaders.iter().map(|leader| &leader.series) {
            let setup = &series.setup;
            let by_toolchain = kind == MissKind::OtherToolchains || tuner::binds_toolchain(&setup.workload.tuner);
            let known = choices.iter().position(|choice| {
                (choice.setup.workload.id, &choice.device) == (setup.workload.id, &series.device)
                    && choice.setup.target.same_options(&setup.target)
                    && (!by_toolchain || choice.toolchain == setup.toolchain)
            });
            match known {
                Some(index) if choices[index].toolchain != setup.toolchain => choices[index].toolchain.clear(),
                None if choices.len() < CHOICES => {
                    choices.push(Choice {
                        setup: setup.clone(),
                        device: series.device.clone(),
                        toolchain: setup.toolchain.clone(),
                    });
                }
                _ => {}
            }
        }
        Self { kind, reason, choices }
    }
}

/// The distinct descriptions of `leaders`, as a list in a sentence.
fn list(leaders: &[&Leader], describe: impl Fn(&Leader) -> String) -> String {
    let mut items: Vec<String> = leaders.iter().map(|leader| shorten(&describe(leader), 300).into()).collect();
    items.sort();
    items.dedup();
    let more = items.len().saturating_sub(NAMED);
    items.truncate(NAMED);
    items.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

fn device_of(leader: &Leader) -> String {
    leader.series.device.as_ref().map_or("a device with no name".into(), Device::to_string)
}

fn place_of(leader: &Leader) -> String {
    match leader.series.setup.target.text().trim() {
        "" => device_of(leader),
        target => format!("{target:?} on {}", device_of(leader)),
    }
}

fn toolchain_of(leader: &Leader) -> String {
    format!("{:?}", leader.series.setup.toolchain)
}

pub fn never_tried() -> Miss {
    Miss::new(MissKind::NeverTried, "never tried: no record of this workload is stored".into(), &[])
}

pub fn several_workloads(leaders: &[&Leader]) -> Miss {
    let ids = list(leaders, |leader| leader.series.setup.workload.cited());
    Miss::new(MissKind::Ambiguous, format!("ambiguous: the key fits several workloads; name one of {ids}"), leaders)
}

pub fn several_places(leaders: &[&Leader]) -> Miss {
    let reason = format!("ambiguous: name a target or a device; it was tried for {}", list(leaders, place_of));
    Miss::new(MissKind::Ambiguous, reason, leaders)
}

pub fn several_toolchains(leaders: &[&Leader]) -> Miss {
    let reason = format!("ambiguous: its configs belong to one toolchain; name one of {}", list(leaders, toolchain_of));
    Miss::new(MissKind::Ambiguous, reason, leaders)
}

/// The nearest thing that the workload does have, given that none of `leaders` may answer.
pub fn explain(query: &BestQuery, place: &Place, leaders: &[&Leader]) -> Miss {
    let those = |fits: &dyn Fn(&Leader) -> bool| -> Option<Group> {
        Some(leaders.iter().copied().filter(|leader| fits(leader)).collect::<Group>()).filter(|group| !group.is_empty())
    };
    let works = |leader: &Leader| leader.status != Status::Failed;
    let same_kind = |leader: &Leader| query.target.is_empty() || place.target.same_kind(&leader.series.setup.target);
    let Some(working) = those(&works) else {
        return Miss::new(
            MissKind::AllFailed,
            format!("tried on {}, and every trial failed", list(leaders, device_of)),
            leaders,
        );
    };

    if let Some(own) = those(&|leader| place.owns(leader) && has_toolchain(query, leader))
        && !own.iter().any(|leader| works(leader))
    {
        let reason = format!("tried here, and every trial failed; it works for {}", list(&working, place_of));
        return Miss::new(MissKind::AllFailed, reason, &working);
    }
    if let Some(others) = those(&|leader| works(leader) && place.owns(leader) && !has_toolchain(query, leader)) {
        let reason = format!("tuned here only under other toolchains: {}", list(&others, toolchain_of));
        return Miss::new(MissKind::OtherToolchains, reason, &others);
    }
    if query.policy == Policy::Tvm {
        let reason = match those(&|leader| leader.status == Status::Timed && tvm_loads(leader)) {
            Some(loaded) => format!(
                "no record has the target's model or one of its keys; it was tuned for {}",
                list(&loaded, place_of)
            ),
            None => "TVM's rule sees none of its records: it skips format 0.1 and untimed ones".into(),
        };
        return Miss::new(MissKind::OtherTargets, reason, &working);
    }
    let claimable = |leader: &Leader| query.target.is_empty() || place.row(leader).is_some();
    if let Some(device) = place.device
        && let Some(unnamed) = those(&|leader| works(leader) && leader.series.device.is_none() && claimable(leader))
    {
        let quote = |word| shlex::try_quote(word).unwrap_or_default();
        let command = format!(
            "tunedb relabel --source={} --unnamed --device={}",
            quote(&unnamed[0].record.source.name),
            quote(device.name())
        );
        let reason =
            format!("tuned with no device named; if those records are from {device}, claim them with: {command}");
        return Miss::new(MissKind::UnnamedOnly, reason, &unnamed);
    }
    let elsewhere = |leader: &Leader| leader.series.device.is_some() && leader.series.device.as_ref() != place.device;
    if let Some(others) = those(&|leader| works(leader) && same_kind(leader) && elsewhere(leader)) {
        let reason = format!("tuned only on other devices: {}", list(&others, device_of));
        return Miss::new(MissKind::OtherDevices, reason, &others);
    }
    Miss::new(MissKind::OtherTargets, format!("tuned only for other targets: {}", list(&working, place_of)), &working)
}
