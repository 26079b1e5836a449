//! Bad workers beside good ones, and bad jobs among good ones.

use super::*;
use crate::{
    model::fleet::{WaitCause, Worker},
    service::fleet::samples::cores,
};

const CAUSE: &str = "no GPU is visible";

/// A service with this many jobs, and with workers that stay alive for an hour.
async fn service_with(store: Store, workers: &[&str], jobs: usize, attempts: u32) -> Service {
    let service = Service::start(store, 1).await.unwrap();
    for name in workers {
        register(&service.fleet, name, 0.0).await;
    }
    for size in 0..jobs {
        let terms = JobTerms {
            attempts,
            ..terms()
        };
        let created = service.fleet.create_job(&query(size), terms, 0.0).await;
        created.unwrap();
    }
    service
}

async fn register(fleet: &Fleet, name: &str, now: f64) {
    let worker = Worker {
        timeout: 3600.0,
        ..worker(name)
    };
    fleet.register_worker(worker, now).await.unwrap();
}

/// Fails the worker's next job, if it gets one.
async fn fail_next(fleet: &Fleet, worker: &str, cause: &str, now: f64) -> Option<Job> {
    let job = lease(fleet, worker, now).await?;
    let ending = Ending::Failed(format!("Traceback:\n{cause}"));
    let failed = fleet.finish_job(job.id, job.lease, ending, now).await;
    Some(failed.unwrap())
}

/// Fails every job that the worker gets, and counts them.
async fn fail_all(fleet: &Fleet, worker: &str, now: f64) -> usize {
    let mut failed = 0;
    while fail_next(fleet, worker, CAUSE, now).await.is_some() {
        failed += 1;
    }
    failed
}

async fn finish_all(fleet: &Fleet, worker: &str, now: f64) {
    while let Some(job) = lease(fleet, worker, now).await {
        finish(fleet, &job, now).await.unwrap();
    }
}

async fn jobs_in(fleet: &Fleet, state: JobState, now: f64) -> Vec<Job> {
    let all = Search::default();
    let listed = fleet.jobs(&all, &[state], i64::MAX, 100, now).await;
    listed.unwrap()
}

async fn a_worker_that_fails_everything_is_set_aside_and_costs_no_job(store: Store) {
    // One failure parks these jobs.
    let service = service_with(store, &["bad", "good"], 9, 1).await;
    let fleet = &service.fleet;
    lease(fleet, "good", 1.0).await.unwrap();

    assert_eq!(fail_all(fleet, "bad", 1.0).await, 5);

    let bad = fleet.worker("bad", 1.0).await.unwrap();
    assert_eq!(bad.state, Some(WorkerState::SetAside));
    let reason = bad.registered.unwrap().standing.reason().unwrap();
    assert!(reason.contains("5 jobs") && reason.ends_with(CAUSE));
    let queued = jobs_in(fleet, JobState::Queued, 1.0).await;
    assert_eq!(queued.iter().map(|job| job.failures).collect_vec(), [0; 8]);

    fleet.stop_worker("good".into(), 2.0).await.unwrap();
    let wait = fleet.job(9, 2.0).await.unwrap().wait.unwrap();
    assert_eq!(wait.cause, WaitCause::SetAside);
    assert!(wait.reason.ends_with("bad"));
}

async fn a_worker_that_is_set_aside_is_probed_ever_more_rarely_until_it_works(store: Store) {
    let service = service_with(store, &["bad", "good"], 12, 1).await;
    let fleet = &service.fleet;
    fail_all(fleet, "bad", 1.0).await;

    for probe_time in [61.0, 121.0, 241.0] {
        assert_eq!(fail_all(fleet, "bad", probe_time - 1.0).await, 0);
        assert_eq!(fail_all(fleet, "bad", probe_time).await, 1);
    }
    // Starting again brings a probe at once, and no more than that.
    register(fleet, "bad", 250.0).await;
    assert_eq!(fail_all(fleet, "bad", 250.0).await, 1);
    assert_eq!(jobs_in(fleet, JobState::Queued, 250.0).await.len(), 12);

    let probe = lease(fleet, "bad", 500.0).await.unwrap();
    assert_eq!(probe.id, 10, "it is the first that it has not failed");
    finish(fleet, &probe, 500.0).await.unwrap();
    assert_eq!(state(fleet, "bad", 500.0).await, WorkerState::Alive);
}

async fn bad_jobs_are_parked_and_set_no_worker_aside(store: Store) {
    let workers = ["a", "b", "c", "d", "e"];
    let service = service_with(store, &workers, 12, 3).await;
    let fleet = &service.fleet;

    for round in 0..8 {
        for worker in workers {
            let now = f64::from(round);
            fail_next(fleet, worker, CAUSE, now).await;
            assert_eq!(state(fleet, worker, now).await, WorkerState::Alive);
        }
    }

    assert_eq!(jobs_in(fleet, JobState::Parked, 8.0).await.len(), 12);
}

async fn a_worker_is_back_as_soon_as_another_fails_the_same_job(store: Store) {
    let service = service_with(store, &["a", "b"], 6, 3).await;
    let fleet = &service.fleet;
    fail_all(fleet, "a", 1.0).await;
    assert_eq!(state(fleet, "a", 1.0).await, WorkerState::SetAside);

    fail_next(fleet, "b", CAUSE, 2.0).await.unwrap();

    assert_eq!(state(fleet, "a", 2.0).await, WorkerState::Alive);
}

async fn bad_workers_that_outnumber_the_attempts_park_no_job(store: Store) {
    let bad = ["x", "y", "z"];
    let service = service_with(store, &["good", "x", "y", "z"], 10, 3).await;
    let fleet = &service.fleet;
    let long_job = lease(fleet, "good", 0.0).await.unwrap();
    // Each shows what it is on a job of its own.
    let mut first_jobs = Vec::new();
    for worker in bad {
        first_jobs.push(lease(fleet, worker, 0.0).await.unwrap());
    }
    for job in first_jobs {
        let ending = Ending::Failed(CAUSE.into());
        let failed = fleet.finish_job(job.id, job.lease, ending, 0.0).await;
        failed.unwrap();
    }

    for now in [1.0, 1000.0, 2000.0] {
        for worker in bad.iter().cycle().take(30) {
            fail_next(fleet, worker, CAUSE, now).await;
        }
    }
    finish(fleet, &long_job, 2000.0).await.unwrap();
    finish_all(fleet, "good", 2000.0).await;

    assert_eq!(jobs_in(fleet, JobState::Done, 2000.0).await.len(), 10);
    assert_eq!(state(fleet, "x", 2000.0).await, WorkerState::SetAside);
}

async fn a_lone_worker_is_set_aside_only_if_many_jobs_fail_alike(store: Store) {
    let service = service_with(store, &["a"], 25, 1).await;
    let fleet = &service.fleet;
    for number in 0..12 {
        let cause = format!("kernel {number} does not compile");
        fail_next(fleet, "a", &cause, 1.0).await.unwrap();
    }

    assert_eq!(fail_all(fleet, "a", 1.0).await, 10);

    assert_eq!(state(fleet, "a", 1.0).await, WorkerState::SetAside);
    assert_eq!(jobs_in(fleet, JobState::Parked, 1.0).await.len(), 12);
    // If those ten were bad jobs after all, they do not set it aside twice.
    fleet.resume_worker("a".into(), 2.0).await.unwrap();
    assert_eq!(fail_all(fleet, "a", 100.0).await, 13);
    assert_eq!(state(fleet, "a", 100.0).await, WorkerState::Alive);
}

async fn one_outage_is_one_strike_however_many_leases_it_ends(store: Store) {
    let service = service_with(store, &["other"], 6, 3).await;
    let fleet = &service.fleet;
    let large = Worker {
        resources: cores("6"),
        ..worker("large")
    };
    fleet.register_worker(large, 0.0).await.unwrap();
    while lease(fleet, "large", 0.0).await.is_some() {}

    heartbeat_without_leases(fleet, "large", 11.0).await;

    let large = fleet.worker("large", 11.0).await.unwrap();
    assert_eq!(large.registered.unwrap().standing.strikes.len(), 1);
    assert_eq!(jobs_in(fleet, JobState::Queued, 11.0).await.len(), 6);
}

on_both_engines!(
    a_worker_that_fails_everything_is_set_aside_and_costs_no_job,
    a_worker_that_is_set_aside_is_probed_ever_more_rarely_until_it_works,
    bad_jobs_are_parked_and_set_no_worker_aside,
    a_worker_is_back_as_soon_as_another_fails_the_same_job,
    bad_workers_that_outnumber_the_attempts_park_no_job,
    a_lone_worker_is_set_aside_only_if_many_jobs_fail_alike,
    one_outage_is_one_strike_however_many_leases_it_ends,
);
