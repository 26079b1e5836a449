//! What the API cannot show quickly, such as the rules that depend on time. Each test runs on both engines.

use std::sync::Arc;

use crate::{
    model::{
        Device, Key, Search,
        fleet::{Ending, Job, JobState, JobTerms, Resources, Worker},
        limits::MISSES,
    },
    service::{At, BestQuery, Error, IdOrKey, Policy, Rank, Service, WorkloadRef},
    store::{MissFilter, Store, tests::on_both_engines},
};

const DAY: f64 = 86_400.0;

fn query(size: usize) -> BestQuery {
    let by = IdOrKey::Key(Key::parse(&format!(r#"["gemm", {size}]"#)).unwrap());
    BestQuery {
        workload: WorkloadRef {
            by,
            tuner: "mine".into(),
            variant: None,
        },
        target: Arc::default(),
        label: Device::parse("box").unwrap(),
        toolchain: String::new(),
        policy: Policy::Own,
        rank: Rank::Lowest,
    }
}

/// Each job takes a worker's one core, and is parked by its second failure.
fn terms() -> JobTerms {
    JobTerms {
        trials: 8,
        priority: 0,
        resources: Resources::parse([("cpu", "1")]).unwrap(),
        attempts: 2,
    }
}

/// At time 0: `jobs` jobs, and the workers `a` and `b`, whose timeout is 10 seconds.
async fn fleet(store: Store, jobs: usize) -> Service {
    let service = Service::start(store, 1).await.unwrap();
    for name in ["a", "b"] {
        service
            .fleet
            .register_worker(worker(name), 0.0)
            .await
            .unwrap();
    }
    for size in 0..jobs {
        service
            .fleet
            .create_job(&query(size), terms(), 0.0)
            .await
            .unwrap();
    }
    service
}

fn worker(name: &str) -> Worker {
    Worker {
        name: name.into(),
        device: Device::parse("BOX").unwrap(),
        targets: Vec::new(),
        tuners: Vec::new(),
        toolchains: Vec::new(),
        resources: terms().resources,
        timeout: 10.0,
        heartbeat_time: 0.0,
    }
}

async fn lease(service: &Service, worker: &str, now: f64) -> Option<Job> {
    service
        .fleet
        .lease_job(worker.into(), String::new(), now)
        .await
        .unwrap()
        .map(|lease| lease.job)
}

async fn keeps(service: &Service, job: &Job, now: f64) -> bool {
    service
        .fleet
        .heartbeat(job.worker.clone(), vec![job.lease.clone()], now)
        .await
        .unwrap()
        .is_empty()
}

async fn a_lease_lasts_while_heartbeats_name_it(store: Store) {
    let service = fleet(store, 1).await;
    let first = lease(&service, "a", 1.0).await.unwrap();
    assert!(keeps(&service, &first, 10.0).await);
    assert!(lease(&service, "b", 19.9).await.is_none());
    assert!(service.fleet.worker("a", 19.9).await.unwrap().alive);
    service
        .fleet
        .heartbeat("a".into(), Vec::new(), 19.9)
        .await
        .unwrap();

    let second = lease(&service, "b", 20.0).await.unwrap();
    assert_eq!(
        (second.id, second.failures, &*second.error),
        (first.id, 1, "the heartbeats of a stopped")
    );
    assert!(!keeps(&service, &first, 21.0).await);
    let stale = service
        .fleet
        .finish_job(first.id, first.lease, Ending::Done, 21.0)
        .await;
    assert!(matches!(stale, Err(Error::Precondition(_))), "{stale:?}");
    for _retry in 0..2 {
        let done = service
            .fleet
            .finish_job(second.id, second.lease.clone(), Ending::Done, 22.0)
            .await
            .unwrap();
        assert_eq!((done.state, &*done.worker), (JobState::Done, "b"));
    }
    assert!(!service.fleet.worker("a", 31.0).await.unwrap().alive);
    assert_eq!(service.revisions.resolve(&At::Latest).await.unwrap(), 0);
}

async fn reads_show_an_expired_lease_as_ended(store: Store) {
    let service = fleet(store, 1).await;
    for (leased, afterwards) in [(0.0, JobState::Queued), (10.0, JobState::Parked)] {
        lease(&service, "a", leased).await.unwrap();
        for (now, wanted) in [
            (leased + 9.0, JobState::Running),
            (leased + 10.0, afterwards),
        ] {
            for state in JobState::ALL {
                let listed = service
                    .fleet
                    .jobs(&Search::default(), &[state], i64::MAX, 10, now)
                    .await
                    .unwrap();
                let states: Vec<_> = listed.iter().map(|job| job.state).collect();
                assert_eq!(states, (state == wanted).then_some(wanted).as_slice());
            }
            assert_eq!(
                service
                    .fleet
                    .worker("a", now)
                    .await
                    .unwrap()
                    .job_ids
                    .is_empty(),
                wanted != JobState::Running
            );
        }
    }
    assert!(lease(&service, "b", 30.0).await.is_none());
    assert_eq!(service.fleet.retry_job(1, 30.0).await.unwrap().failures, 0);
    assert!(lease(&service, "b", 30.0).await.is_some());
}

async fn a_server_with_a_slow_clock_cannot_revive_a_lease(store: Store) {
    let service = fleet(store, 1).await;
    let first = lease(&service, "a", 0.0).await.unwrap();
    assert!(
        service
            .fleet
            .finish_job(first.id, first.lease.clone(), Ending::Done, 10.0)
            .await
            .is_err()
    );
    assert!(!keeps(&service, &first, 9.0).await);
    assert!(
        service
            .fleet
            .finish_job(first.id, first.lease, Ending::Done, 9.0)
            .await
            .is_err()
    );
}

async fn misses_take_bounded_room_and_the_frequent_stay(store: Store) {
    let service = fleet(store, 0).await;
    let missed = service.best.answer(&query(0), &At::Latest).await.unwrap();
    for size in [0, 0].into_iter().chain(0..MISSES + 50) {
        service.fleet.count_lookup(&query(size), &missed);
        if size % 4000 == 3999 {
            service.fleet.flush_counts(crate::service::now()).await;
        }
    }
    let (all, now) = (MissFilter::default(), crate::service::now());
    service.fleet.flush_counts(now).await;
    let kept = service
        .store
        .fleet(now)
        .await
        .unwrap()
        .misses(&all, 2 * MISSES)
        .await
        .unwrap();
    assert_eq!(
        (
            kept.len(),
            kept[0].lookups,
            kept[0].need.workload.key.json()
        ),
        (MISSES, 3, r#"["gemm", 0]"#)
    );
}

async fn workers_that_have_long_been_silent_are_forgotten(store: Store) {
    let service = fleet(store, 0).await;
    service
        .fleet
        .heartbeat("b".into(), Vec::new(), 2.0 * DAY)
        .await
        .unwrap();
    service
        .fleet
        .register_worker(worker("c"), 8.0 * DAY)
        .await
        .unwrap();
    let listed = service.fleet.workers(&[], "", 10, 8.0 * DAY).await.unwrap();
    assert_eq!(
        listed
            .iter()
            .map(|status| (&*status.name, status.alive))
            .collect::<Vec<_>>(),
        [("b", false), ("c", true)]
    );
}

on_both_engines!(
    a_lease_lasts_while_heartbeats_name_it,
    reads_show_an_expired_lease_as_ended,
    a_server_with_a_slow_clock_cannot_revive_a_lease,
    misses_take_bounded_room_and_the_frequent_stay,
    workers_that_have_long_been_silent_are_forgotten,
);
