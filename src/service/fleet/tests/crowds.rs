//! Many workers and many jobs: what their calls share, and what they must not read.

use futures_util::future::join_all;
use tokio::task::unconstrained;

use super::*;
use crate::{
    model::{
        Device,
        fleet::{WaitCause, Worker},
    },
    service::fleet::samples::cores,
    store::tests::{open, recording::Recording},
};

const CROWD: usize = 40;

fn crowd() -> impl Iterator<Item = String> {
    (0..CROWD).map(|number| format!("w{number:02}"))
}

async fn register_crowd(fleet: &Fleet) {
    for name in crowd() {
        fleet.register_worker(worker(&name), 0.0).await.unwrap();
    }
}

/// Makes all the calls before any is answered.
async fn together<Call: Future>(calls: impl Iterator<Item = Call>) -> Vec<Call::Output> {
    unconstrained(join_all(calls)).await
}

fn count(recording: &Recording, part: &str) -> usize {
    let statements = recording.take().into_iter();
    statements.filter(|sent| sent.text.contains(part)).count()
}

async fn create(fleet: &Fleet, size: usize, change: impl FnOnce(&mut JobTerms)) -> Job {
    let mut terms = terms();
    change(&mut terms);
    fleet.create_job(&query(size), terms, 0.0).await.unwrap().0
}

async fn heartbeats_share_a_commit_that_another_server_sees(store: Store) {
    let service = service_with_jobs(store.clone(), CROWD).await;
    let fleet = &service.fleet;
    register_crowd(fleet).await;
    let mut jobs = Vec::new();
    for name in crowd() {
        jobs.push(lease(fleet, &name, 0.0).await.unwrap());
    }

    let recording = Recording::start();
    let renewed = together(jobs.iter().map(|job| renews(fleet, job, 9.0))).await;
    assert_eq!(renewed, [true; CROWD]);
    // Each transaction begins by looking for expired leases.
    assert_eq!(count(&recording, "expire_time <="), 1);

    let reopened = open(store.location().clone()).await;
    let other = Service::start(reopened, 1).await.unwrap();
    assert!(lease(&other.fleet, "a", 18.9).await.is_none());
    assert_eq!(state(&other.fleet, "w07", 18.9).await, WorkerState::Alive);
    assert_eq!(lease(&other.fleet, "a", 19.0).await.unwrap().failures, 1);
}

async fn each_heartbeat_of_a_round_has_its_own_time_and_reply(store: Store) {
    let service = service_with_jobs(store, 2).await;
    let fleet = &service.fleet;
    let of_a = lease(fleet, "a", 0.0).await.unwrap();
    let of_b = lease(fleet, "b", 0.0).await.unwrap();

    let sent = [
        ("a", &of_a, 5.0),
        ("nobody", &of_a, 5.0),
        ("a", &of_b, 5.0),
        ("b", &of_b, 8.0),
    ];
    let send = |(name, job, now): (&str, &Job, f64)| {
        fleet.heartbeat(name.into(), vec![job.lease.clone()], now)
    };
    let replies = together(sent.into_iter().map(send)).await;
    assert!(matches!(replies[1], Err(Error::NotFound(_))));
    let lost = replies.into_iter().flatten().collect_vec();
    assert_eq!(lost, [vec![], vec![of_b.lease.clone()], vec![]]);
    for (job, expire_time) in [(of_a, 15.0), (of_b, 18.0)] {
        let stored = fleet.job(job.id, 9.0).await.unwrap();
        assert_eq!(stored.expire_time, expire_time);
    }
}

async fn an_idle_workers_heartbeats_are_stored_as_its_timeout_needs(store: Store) {
    let service = service_with_jobs(store, 0).await;
    let fleet = &service.fleet;
    let patient = Worker {
        timeout: 60.0,
        ..worker("a")
    };
    fleet.register_worker(patient, 0.0).await.unwrap();

    let recording = Recording::start();
    for now in (2..=120).step_by(2).map(f64::from) {
        heartbeat_without_leases(fleet, "a", now).await;
        assert_eq!(state(fleet, "a", now + 48.0).await, WorkerState::Alive);
    }
    assert_eq!(count(&recording, "UPDATE workers"), 10);

    fleet.stop_worker("a".into(), 121.0).await.unwrap();
    heartbeat_without_leases(fleet, "a", 122.0).await;
    assert_eq!(state(fleet, "a", 122.0).await, WorkerState::Alive);
}

async fn idle_polls_share_their_reads_and_pass_over_jobs_that_do_not_fit(store: Store) {
    let service = service_with_jobs(store, 0).await;
    let fleet = &service.fleet;
    register_crowd(fleet).await;
    let too_large = |terms: &mut JobTerms| terms.resources = cores("2");
    create(fleet, 0, too_large).await;

    let recording = Recording::start();
    assert!(lease(fleet, "a", 1.0).await.is_none());
    let of_one_poll = recording.take().len();

    for size in 1..50 {
        create(fleet, size, too_large).await;
    }
    recording.take();
    let names = crowd().collect_vec();
    let leased = together(names.iter().map(|name| lease(fleet, name, 1.0))).await;
    assert!(leased.iter().all(Option::is_none));
    assert_eq!(recording.take().len(), of_one_poll);

    let worker = worker("a");
    let mut reading = fleet.store.fleet(1.0).await.unwrap();
    assert_eq!(reading.lines_for(&[&worker]).await.unwrap().len(), 1);
}

async fn jobs_of_different_lines_go_in_the_order_of_the_queue(store: Store) {
    let service = service_with_jobs(store, 0).await;
    let fleet = &service.fleet;
    // Each job's cores and priority. The third does not fit.
    let jobs = [("1", 0), ("0", 0), ("2", 9), ("1", 0), ("0", 5), ("1", 5)];
    for (size, (wanted, priority)) in jobs.into_iter().enumerate() {
        let change = |terms: &mut JobTerms| {
            (terms.resources, terms.priority) = (cores(wanted), priority);
        };
        create(fleet, size, change).await;
    }
    // The first job backs off from `a` while `b` could take it, and holds up none of its line.
    let first = lease(fleet, "a", 0.0).await.unwrap();
    let failure = Ending::Failed("it crashed".into());
    let failing = fleet.finish_job(first.id, first.lease, failure, 0.0);
    failing.await.unwrap();

    let mut order = vec![first.id];
    while let Some(job) = lease(fleet, "a", 1.0).await {
        order.push(finish(fleet, &job, 1.0).await.unwrap().id);
    }
    assert_eq!(order, [5, 6, 1, 2, 4]);
    assert_eq!(lease(fleet, "b", 1.0).await.unwrap().id, 5);
}

async fn a_few_workers_stand_for_all_that_are_alike(store: Store) {
    let service = service_with_jobs(store, 1).await;
    let fleet = &service.fleet;
    register_crowd(fleet).await;
    let elsewhere = Worker {
        device: Device::parse("rack").unwrap(),
        ..worker("x")
    };
    fleet.register_worker(elsewhere, 9.0).await.unwrap();
    for (name, now) in [("w11", 5.0), ("w22", 6.0), ("w33", 7.0)] {
        heartbeat_without_leases(fleet, name, now).await;
    }
    fleet.stop_worker("w33".into(), 8.0).await.unwrap();

    // Who has failed a job, the time, and the sample for that job.
    let cases = [
        ("", 9.0, "w22 x"),
        ("w22 w05", 9.0, "w05 w11 w22 x"),
        ("w22 w05", 15.0, "w22 x"),
        ("", 16.0, "x"),
    ];
    for (failed_by, now, wanted) in cases {
        let mut job = fleet.job(1, now).await.unwrap();
        job.failed_by = failed_by.split_whitespace().map(String::from).collect();
        let mut reading = fleet.store.fleet(now).await.unwrap();
        let sample = reading.live_sample(&[job]).await.unwrap();
        assert_eq!(sample.iter().map(|live| &live.name).join(" "), wanted);
    }
    for (now, wanted) in [(15.9, None), (16.0, Some(WaitCause::Device))] {
        let wait = fleet.job(1, now).await.unwrap().wait;
        assert_eq!(wait.map(|wait| wait.cause), wanted);
    }
}

on_both_engines!(
    heartbeats_share_a_commit_that_another_server_sees,
    each_heartbeat_of_a_round_has_its_own_time_and_reply,
    an_idle_workers_heartbeats_are_stored_as_its_timeout_needs,
    idle_polls_share_their_reads_and_pass_over_jobs_that_do_not_fit,
    jobs_of_different_lines_go_in_the_order_of_the_queue,
    a_few_workers_stand_for_all_that_are_alike,
);
