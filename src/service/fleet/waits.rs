//! Says why no worker takes a queued job. These are pure functions.

use itertools::Itertools;

use super::{
    policy,
    retries::{Untried, earliest_lease},
};
use crate::{
    model::{
        Device,
        fleet::{Job, Wait, WaitCause, Worker},
        shorten,
    },
    text::{display::date, words::amounts_above_zero},
};

/// How much of a target, or of a list of workers, a reason quotes.
const QUOTED_BYTES: usize = 120;

/// `None` if it only waits for its turn.
pub fn wait_of(job: &Job, live: &[Worker], now: f64) -> Option<Wait> {
    let able = match able_workers(job, live) {
        Ok(able) => able,
        Err(wait) => return Some(wait),
    };
    let (set_aside, active): (Vec<&Worker>, Vec<&Worker>) = able
        .into_iter()
        .partition(|worker| worker.standing.is_set_aside());
    if active.is_empty() {
        let names = quoted_names(set_aside.iter().map(|worker| &worker.name));
        let reason = format!("every worker that fits it is set aside: {names}");
        return Some(wait(WaitCause::SetAside, reason));
    }
    backing_off(job, &active, Untried::of(job, live), now)
}

/// The workers that the job fits, or else the first of its demands that leaves none.
fn able_workers<'a>(job: &Job, live: &'a [Worker]) -> Result<Vec<&'a Worker>, Wait> {
    if live.is_empty() {
        return Err(wait(WaitCause::NoWorker, "no worker is alive".into()));
    }
    let need = &job.need;
    let tuner = &need.workload.tuner;
    let toolchain = policy::required_toolchain(need);

    let mut able = live.iter().collect_vec();
    able.retain(|worker| worker.has_tuner(tuner));
    if able.is_empty() {
        let reason = format!("no live worker has the tuner {tuner}");
        return Err(wait(WaitCause::Tuner, reason));
    }
    able.retain(|worker| worker.has_device_for(need));
    let device = need.device.as_ref().map_or("", Device::name);
    if able.is_empty() {
        let reason = format!("no live worker for {tuner} has the device {device}");
        return Err(wait(WaitCause::Device, reason));
    }

    let none_that = |cause, demand: &str, value: &str| {
        let place = if device.is_empty() { "" } else { " on " };
        let value = shorten(value, QUOTED_BYTES);
        let reason = format!("no live worker for {tuner}{place}{device} {demand} {value}");
        Err(wait(cause, reason))
    };
    able.retain(|worker| worker.takes_kind_of(job));
    if able.is_empty() {
        return none_that(WaitCause::Confirm, "can", job.terms.kind().name());
    }
    able.retain(|worker| worker.takes_target(&need.target));
    if able.is_empty() {
        return none_that(WaitCause::Target, "takes the target", &need.target.brief());
    }
    able.retain(|worker| worker.has_toolchain(toolchain));
    if able.is_empty() {
        let toolchain = toolchain.unwrap_or_default();
        return none_that(WaitCause::Toolchain, "has the toolchain", toolchain);
    }
    able.retain(|worker| policy::has_resources(worker, job));
    if able.is_empty() {
        let resources = amounts_above_zero(job.terms.resources.iter());
        return none_that(WaitCause::Resources, "has the resources", &resources);
    }
    Ok(able)
}

/// `None` unless a failure of the job keeps one of the workers from taking it.
fn backing_off(job: &Job, workers: &[&Worker], untried: Untried, now: f64) -> Option<Wait> {
    let times = workers
        .iter()
        .map(|worker| earliest_lease(worker, job, untried));
    let next_time = times.filter(|time| *time > now).reduce(f64::min)?;

    let names = quoted_names(job.failed_by.iter());
    let reason = if untried == Untried::Nobody {
        format!(
            "it failed on {names}, and backs off until {}",
            date(next_time)
        )
    } else {
        format!("it failed on {names}, and waits for another worker")
    };
    Some(wait(WaitCause::BackingOff, reason))
}

fn quoted_names<'a>(names: impl Iterator<Item = &'a String>) -> String {
    shorten(&names.unique().join(", "), QUOTED_BYTES).into_owned()
}

fn wait(cause: WaitCause, reason: String) -> Wait {
    Wait { cause, reason }
}
