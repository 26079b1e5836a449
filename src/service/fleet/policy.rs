//! The fleet's rules: what counts as a miss, which miss wants a job, and which job a worker gets.
//!
//! These are pure functions.

use crate::{
    model::{
        Device, Digest, Workload,
        fleet::{Job, JobState, Need, Resources, Worker},
        limits::WORKER_LEASES,
    },
    service::{Answer, Caveat, MissKind},
    store::{ACTIVE_MINUTES, Activity},
    tuners,
};

/// How a lookup fell short of a record from the caller's own device and toolchain.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shortfall {
    Missed,
    Borrowed,
}

/// `None` if tuning would not give a better answer, so that the lookup is not counted.
pub fn shortfall(answer: &Answer) -> Option<Shortfall> {
    match &answer.outcome {
        Ok(hit) if hit.caveats.contains(&Caveat::Borrowed) || hit.has_other_toolchain() => {
            Some(Shortfall::Borrowed)
        }
        Err(miss) if tuning_would_help(miss.kind) => Some(Shortfall::Missed),
        Ok(_) | Err(_) => None,
    }
}

/// An ambiguous query needs to be asked more exactly, and more records would not change that.
pub fn tuning_would_help(miss: MissKind) -> bool {
    miss != MissKind::Ambiguous
}

/// Whether a worker cannot tune the workload without being sent its module.
pub fn needs_module(workload: &Workload) -> bool {
    tuners::named(&workload.tuner).needs().module
}

/// A module says nothing of the hardware, so its tuner has to be told what to compile it for.
pub fn lacks_target(need: &Need) -> bool {
    need.target.is_empty() && needs_module(&need.workload)
}

/// Whether a miss should get a new job, given its open job or else its newest.
pub fn wants_job(last_job: Option<&Job>, last_miss_time: f64) -> bool {
    let Some(job) = last_job else {
        return true;
    };
    match job.state {
        JobState::Done | JobState::Cancelled => job.update_time < last_miss_time,
        // A parked job would only fail again, so it waits for someone to retry it.
        JobState::Queued | JobState::Running | JobState::Parked => false,
    }
}

/// What a worker that asks for a job may be given.
#[derive(Debug)]
pub enum Offer<'a> {
    /// The job that the same request was given before. The reply must have been lost.
    Again(&'a Job),
    /// The most urgent queued job that [`fits`].
    NextThatFits,
    /// One job for a worker that is set aside, which shows whether it works again.
    Probe,
    Nothing,
}

/// `running` are the jobs that the worker holds. An empty `request_id` never repeats another.
pub fn offer<'a>(worker: &Worker, running: &'a [Job], request_id: &str, now: f64) -> Offer<'a> {
    if !request_id.is_empty()
        && let Some(job) = running.iter().find(|job| job.lease_request == request_id)
    {
        return Offer::Again(job);
    }
    match worker.standing.set_aside {
        Some(times) if running.is_empty() && times.probe_time <= now => Offer::Probe,
        None if running.len() < WORKER_LEASES => Offer::NextThatFits,
        Some(_) | None => Offer::Nothing,
    }
}

/// Whether the worker can run the job, and has the resources for it beside those that are `held`.
pub fn fits(worker: &Worker, held: &Resources, job: &Job) -> bool {
    worker.can_run(job, required_toolchain(&job.need))
        && worker.resources.has_room(held, &job.terms.resources)
}

/// A hash of all that [`fits`] reads of a job.
pub fn demand(job: &Job) -> i64 {
    let need = &job.need;
    let toolchain = required_toolchain(need);
    Digest::new("demand/1")
        .field(need.device.as_ref().map_or("", Device::lowercase))
        .field(job.terms.kind().name())
        .field(need.target.text())
        .field(&need.workload.tuner)
        .field([u8::from(toolchain.is_some())])
        .field(toolchain.unwrap_or_default())
        .field(job.terms.resources.to_string())
        .finish_u64()
        .cast_signed()
}

/// Whether the job fits the worker once it holds no other.
pub fn fits_when_idle(worker: &Worker, job: &Job) -> bool {
    worker.can_run(job, required_toolchain(&job.need)) && has_resources(worker, job)
}

/// Whether the worker has what the job holds, however much of it is in use.
pub fn has_resources(worker: &Worker, job: &Job) -> bool {
    worker.resources.covers(&job.terms.resources)
}

/// The toolchain that a worker must have, if any: the one asked for, or else the workload's own.
pub fn required_toolchain(need: &Need) -> Option<&str> {
    if !need.toolchain.is_empty() {
        return Some(&need.toolchain);
    }
    tuners::named(&need.workload.tuner).required_toolchain(&need.workload)
}

/// The resources that these jobs hold together.
pub fn held_by<'a>(jobs: impl IntoIterator<Item = &'a Job>) -> Resources {
    Resources::total(jobs.into_iter().map(|job| &job.terms.resources))
}

/// A worker's rate since its first recent record. Less than a minute counts as one.
pub fn records_per_minute(sent: &Activity, now: f64) -> f64 {
    let minutes = (now - sent.since) / 60.0;
    sent.records as f64 / minutes.clamp(1.0, ACTIVE_MINUTES as f64)
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::{
        model::{Key, Target, fleet::Ending},
        service::fleet::samples::{cores, job, worker},
    };

    #[test]
    fn every_miss_counts_but_an_ambiguous_one() {
        let cases = [
            (MissKind::NeverTried, true),
            (MissKind::AllFailed, true),
            (MissKind::OtherDevices, true),
            (MissKind::UnnamedOnly, true),
            (MissKind::OtherTargets, true),
            (MissKind::OtherToolchains, true),
            (MissKind::Ambiguous, false),
        ];
        for (kind, wanted) in cases {
            assert_eq!(tuning_would_help(kind), wanted, "{kind:?}");
        }
    }

    #[test]
    fn a_miss_gets_another_job_only_if_it_missed_after_the_last_one_ended() {
        assert!(wants_job(None, 0.0));
        // The job came into its state at time 10.
        let cases = [
            (JobState::Queued, 11.0, false),
            (JobState::Running, 11.0, false),
            (JobState::Parked, 11.0, false),
            (JobState::Done, 10.0, false),
            (JobState::Done, 11.0, true),
            (JobState::Cancelled, 9.0, false),
            (JobState::Cancelled, 11.0, true),
        ];
        for (state, missed_at, wanted) in cases {
            let last_job = Job {
                state,
                update_time: 10.0,
                ..job()
            };
            let wants = wants_job(Some(&last_job), missed_at);
            assert_eq!(wants, wanted, "{state:?}, missed at {missed_at}");
        }
    }

    #[test]
    fn a_repeated_request_gets_its_job_again_even_at_the_limit_of_leases() {
        // How many jobs the worker holds, the id that they were leased with, and the id now.
        let cases = [
            (0, "", "first", "next"),
            (1, "first", "first", "again"),
            (1, "first", "second", "next"),
            (1, "", "", "next"),
            (WORKER_LEASES - 1, "first", "second", "next"),
            (WORKER_LEASES, "first", "second", "nothing"),
            (WORKER_LEASES, "first", "first", "again"),
        ];
        for (held, leased_with, request_id, wanted) in cases {
            let leased = Job {
                lease_request: leased_with.into(),
                ..job()
            };
            let offered = match offer(&worker("a"), &vec![leased; held], request_id, 0.0) {
                Offer::Again(_) => "again",
                Offer::NextThatFits => "next",
                Offer::Probe => "probe",
                Offer::Nothing => "nothing",
            };
            assert_eq!(offered, wanted, "{held} held, {request_id:?}");
        }
    }

    /// The sample job, with one thing changed.
    fn job_with(field: &str, value: &str) -> Job {
        let workload = |tuner, variant| {
            let key = Key::parse(r#""123""#).unwrap();
            Workload::new(tuner, key, variant).unwrap().into()
        };
        let mut job = job();
        match field {
            "device" => job.need.device = Device::parse(value).unwrap(),
            "target" => job.need.target = Target::parse(value).unwrap().into(),
            "toolchain" => job.need.toolchain = value.into(),
            "tuner" => job.need.workload = workload(value, ""),
            "saved by" => job.need.workload = workload("meta_schedule", value),
            "cores" => job.terms.resources = cores(value),
            other => panic!("a job has no {other}"),
        }
        job
    }

    #[test]
    fn a_job_fits_a_worker_that_has_all_that_it_asks_for() {
        // It lists no targets, tuners or toolchains, and so takes any.
        let general = Worker {
            resources: cores("3"),
            ..worker("general")
        };
        let special = Worker {
            targets: vec![Target::parse("llvm").unwrap().into()],
            tuners: vec!["mine".into(), "meta_schedule".into()],
            toolchains: vec!["0.20".into()],
            ..general.clone()
        };
        let held = cores("1");

        // What the job asks for, and whether it fits the general and the special worker.
        let cases = [
            ("device", "Box", [true, true]),
            ("device", "", [true, true]),
            ("device", "rack", [false, false]),
            ("target", "llvm", [true, true]),
            ("target", "", [true, true]),
            ("target", "cuda", [true, false]),
            ("tuner", "yours", [true, false]),
            ("toolchain", "0.20", [true, true]),
            ("toolchain", "0.21", [true, false]),
            ("saved by", "0.20/structural", [true, true]),
            ("saved by", "0.21/structural", [true, false]),
            ("cores", "2", [true, true]),
            ("cores", "2001m", [false, false]),
        ];
        let mut fit_by_demand = HashMap::new();
        for (field, value, wanted) in cases {
            let job = job_with(field, value);
            let fit = [&general, &special].map(|worker| fits(worker, &held, &job));
            assert_eq!(fit, wanted, "{field} {value:?}");
            let fit_of_demand = *fit_by_demand.entry(demand(&job)).or_insert(fit);
            assert_eq!(fit, fit_of_demand, "the demand leaves out the {field}");
        }
    }

    /// Applies one event to a job. Leases begin at time 0, and last for 10 seconds.
    fn apply(job: &mut Job, event: &str) {
        let ending = match event {
            "lease" => return job.lease_to(&worker("a"), "lease id", "", 0.0),
            "wait" => return job.lapse(9.9),
            "expire" => return job.lapse(10.0),
            "cancel" => return job.cancel(1.0),
            "retry" => return job.retry(1.0),
            "finish" => Ending::Done,
            "fail" => Ending::Failed("it crashed".into()),
            "release" => Ending::Released,
            other => panic!("{other} is no event"),
        };
        job.end_lease("lease id", &ending, 1.0);
    }

    #[test]
    fn a_job_is_queued_again_until_its_leases_have_failed_too_often() {
        // What happens to a job that has two attempts, and its state and failures afterwards.
        let cases = [
            ("expire", JobState::Queued, 0),
            ("lease wait", JobState::Running, 0),
            ("lease finish", JobState::Done, 0),
            ("lease finish expire", JobState::Done, 0),
            ("lease release lease release", JobState::Queued, 0),
            ("lease expire", JobState::Queued, 1),
            ("lease expire finish", JobState::Queued, 1),
            ("lease fail", JobState::Queued, 1),
            ("lease fail fail", JobState::Queued, 1),
            ("lease fail lease finish", JobState::Done, 1),
            ("lease fail lease expire", JobState::Parked, 2),
            ("lease expire lease fail retry", JobState::Queued, 0),
            ("lease cancel finish", JobState::Cancelled, 0),
        ];
        for (events, state, failures) in cases {
            let mut job = job();
            for event in events.split(' ') {
                apply(&mut job, event);
            }
            assert_eq!(job.state, state, "{events}");
            assert_eq!(job.failures, failures, "{events}");
        }
    }

    #[test]
    fn a_rate_is_taken_over_a_minute_at_least_and_a_quarter_of_an_hour_at_most() {
        let sent = Activity {
            records: 30,
            failures: 0,
            since: 0.0,
        };
        for (seconds, wanted) in [(1.0, 30.0), (120.0, 15.0), (3600.0, 2.0)] {
            assert_eq!(records_per_minute(&sent, seconds), wanted);
        }
    }
}
