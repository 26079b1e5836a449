//! What the API cannot show quickly, such as the rules that depend on time.
//!
//! Each test runs on both engines.

mod bad_members;
mod crowds;
mod sweeps;

use itertools::Itertools;

use super::{
    Fleet,
    samples::{query, terms, worker},
};
use crate::{
    model::{
        Search,
        fleet::{Ending, Job, JobState, JobTerms, WorkerState},
    },
    service::{At, Error, Result, Service},
    store::{Store, tests::on_both_engines},
};

const DAY: f64 = 86_400.0;

/// A service that has the workers `a` and `b` and this many jobs, all from time 0.
async fn service_with_jobs(store: Store, jobs: usize) -> Service {
    let service = Service::start(store, 1).await.unwrap();
    let fleet = &service.fleet;
    for name in ["a", "b"] {
        fleet.register_worker(worker(name), 0.0).await.unwrap();
    }
    for size in 0..jobs {
        fleet.create_job(&query(size), terms(), 0.0).await.unwrap();
    }
    service
}

async fn lease(fleet: &Fleet, worker: &str, now: f64) -> Option<Job> {
    let lease = fleet.lease_job(worker.into(), String::new(), now).await;
    lease.unwrap().map(|lease| lease.job)
}

/// Sends a heartbeat that names the job's lease, and says whether the lease was renewed.
async fn renews(fleet: &Fleet, job: &Job, now: f64) -> bool {
    let lease_ids = vec![job.lease.clone()];
    let lost = fleet.heartbeat(job.worker.clone(), lease_ids, now).await;
    lost.unwrap().is_empty()
}

async fn heartbeat_without_leases(fleet: &Fleet, worker: &str, now: f64) {
    let lost = fleet.heartbeat(worker.into(), Vec::new(), now).await;
    assert!(lost.unwrap().is_empty());
}

async fn state(fleet: &Fleet, worker: &str, now: f64) -> WorkerState {
    fleet.worker(worker, now).await.unwrap().state.unwrap()
}

async fn finish(fleet: &Fleet, job: &Job, now: f64) -> Result<Job> {
    let lease_id = job.lease.clone();
    fleet.finish_job(job.id, lease_id, Ending::Done, now).await
}

/// Checks that the one job is listed under `wanted` alone, and that `a` holds it only if it runs.
async fn assert_shown_as(fleet: &Fleet, wanted: JobState, now: f64) {
    for state in JobState::ALL {
        let listed = fleet
            .jobs(&Search::default(), &[state], i64::MAX, 10, now)
            .await;
        let states = listed.unwrap().iter().map(|job| job.state).collect_vec();
        if state == wanted {
            assert_eq!(states, [wanted]);
        } else {
            assert_eq!(states, []);
        }
    }
    let held = fleet.worker("a", now).await.unwrap().job_ids;
    assert_eq!(held.is_empty(), wanted != JobState::Running);
}

async fn a_lease_lasts_while_heartbeats_name_it(store: Store) {
    let service = service_with_jobs(store, 1).await;
    let fleet = &service.fleet;
    let first = lease(fleet, "a", 1.0).await.unwrap();
    assert!(renews(fleet, &first, 10.0).await);
    assert!(lease(fleet, "b", 19.9).await.is_none());
    assert_eq!(state(fleet, "a", 19.9).await, WorkerState::Alive);
    heartbeat_without_leases(fleet, "a", 19.9).await;

    let second = lease(fleet, "b", 20.0).await.unwrap();
    assert_eq!(second.id, first.id);
    assert_eq!(second.failures, 1);
    assert_eq!(second.error, "the heartbeats of a stopped");
    assert!(!renews(fleet, &first, 21.0).await);
    let stale = finish(fleet, &first, 21.0).await;
    assert!(matches!(stale, Err(Error::Precondition(_))), "{stale:?}");

    for _retry in 0..2 {
        let done = finish(fleet, &second, 22.0).await.unwrap();
        assert_eq!(done.state, JobState::Done);
        assert_eq!(done.worker, "b");
    }
    assert_eq!(state(fleet, "a", 31.0).await, WorkerState::Silent);
    assert_eq!(service.revisions.resolve(&At::Latest).await.unwrap(), 0);
}

async fn reads_show_an_expired_lease_as_ended(store: Store) {
    let service = service_with_jobs(store, 1).await;
    let fleet = &service.fleet;
    for (leased_at, afterwards) in [(0.0, JobState::Queued), (11.0, JobState::Parked)] {
        lease(fleet, "a", leased_at).await.unwrap();
        assert_shown_as(fleet, JobState::Running, leased_at + 9.0).await;
        assert_shown_as(fleet, afterwards, leased_at + 10.0).await;
    }
    assert!(lease(fleet, "b", 30.0).await.is_none());
    assert_eq!(fleet.retry_job(1, 30.0).await.unwrap().failures, 0);
    assert!(lease(fleet, "b", 30.0).await.is_some());
}

async fn a_server_with_a_slow_clock_cannot_revive_a_lease(store: Store) {
    let service = service_with_jobs(store, 1).await;
    let fleet = &service.fleet;
    let job = lease(fleet, "a", 0.0).await.unwrap();
    assert!(finish(fleet, &job, 10.0).await.is_err());

    assert!(!renews(fleet, &job, 9.0).await);
    assert!(finish(fleet, &job, 9.0).await.is_err());
}

async fn no_heartbeat_renews_a_lease_past_its_time_limit(store: Store) {
    let service = service_with_jobs(store, 0).await;
    let fleet = &service.fleet;
    let terms = JobTerms {
        time_limit: Some(20.0),
        ..terms()
    };
    fleet.create_job(&query(0), terms, 0.0).await.unwrap();

    // Each attempt has the whole of the limit.
    for (worker, start, afterwards) in [("a", 1.0, JobState::Queued), ("b", 30.0, JobState::Parked)]
    {
        let job = lease(fleet, worker, start).await.unwrap();
        for seconds in [8.0, 16.0, 19.9] {
            assert!(renews(fleet, &job, start + seconds).await);
        }
        let ended = fleet.job(job.id, start + 20.0).await.unwrap();
        assert_eq!(ended.state, afterwards);
        assert_eq!(ended.error, "it passed its time limit of 20 s");
        assert!(!renews(fleet, &job, start + 20.0).await);
        assert!(finish(fleet, &job, start + 20.0).await.is_err());
    }
}

async fn workers_that_have_long_been_silent_are_forgotten(store: Store) {
    let service = service_with_jobs(store, 0).await;
    let fleet = &service.fleet;
    heartbeat_without_leases(fleet, "b", 2.0 * DAY).await;

    fleet.register_worker(worker("c"), 8.0 * DAY).await.unwrap();

    let listed = fleet.workers(&[], "", 10, 8.0 * DAY).await.unwrap();
    let alive = listed.iter().map(|status| {
        (
            status.name.as_str(),
            status.state == Some(WorkerState::Alive),
        )
    });
    assert_eq!(alive.collect_vec(), [("b", false), ("c", true)]);
}

on_both_engines!(
    a_lease_lasts_while_heartbeats_name_it,
    reads_show_an_expired_lease_as_ended,
    a_server_with_a_slow_clock_cannot_revive_a_lease,
    no_heartbeat_renews_a_lease_past_its_time_limit,
    workers_that_have_long_been_silent_are_forgotten,
);
