//! What watches share, and that neither sharing nor later records change what they see.

use futures_util::future::join_all;
use itertools::Itertools;

use super::*;
use crate::{
    model::{Device, DeviceFilter, Filter, Key, Record, Target, TargetFilter},
    service::{IdOrKey, PurgeQuery, Service, Unwanted, WorkloadRef},
    store::{
        Amending, Amendment, Watched,
        tests::{Builder, ingest, on_both_engines, recording::Recording, run_to_end, trial},
    },
};

/// A revision, with the costs of the winner before it and after it.
type Change = (Revision, Option<f64>, Option<f64>);

async fn replay(service: &Service, query: RecordQuery, rank: Rank, until: i64) -> Vec<Change> {
    let (after, until) = (At::Revision(0), At::Revision(until));
    let started = service.watches.start(query, rank, &after, &until).await;
    let mut watch = started.unwrap();
    let cost = |record: &Option<Record>| record.as_ref()?.trial.costs.first().copied();
    let mut changes = Vec::new();
    while let Some(event) = watch.next().await.unwrap() {
        if let Some(change) = event.change {
            changes.push((
                change.revision,
                cost(&change.previous),
                cost(&change.record),
            ));
        }
    }
    changes
}

async fn replay_all(service: &Service, until: i64) -> Vec<Change> {
    replay(service, RecordQuery::default(), Rank::Lowest, until).await
}

/// Stores each batch as a revision, and then starts a service.
async fn service_after(store: &Store, revisions: &[&[Builder]]) -> Service {
    for trials in revisions {
        ingest(store, trials).await;
    }
    Service::start(store.clone(), 1).await.unwrap()
}

async fn many_watches_read_no_more_than_one(store: Store) {
    service_after(&store, &[&[trial(2.0)], &[trial(1.0)]]).await;
    let recording = Recording::start();
    let mut statements = Vec::new();
    // The first run fills the store's own caches.
    for watches in [1, 1, 100] {
        let service = service_after(&store, &[]).await;
        recording.take();
        for seen in join_all((0..watches).map(|_| replay_all(&service, 2))).await {
            assert_eq!(seen, [(1, None, Some(2.0)), (2, Some(2.0), Some(1.0))]);
        }
        statements.push(recording.take().len());
    }
    assert_eq!(statements[2], statements[1]);
}

async fn watches_that_ask_for_different_things_share_nothing(store: Store) {
    let service = service_after(&store, &[&[trial(1.0).label("a")]]).await;
    assert_eq!(replay_all(&service, 1).await.len(), 1);

    let narrowings: [fn(&mut RecordQuery); 8] = [
        |query| query.filter.tuner = "other".into(),
        |query| query.filter.name = "other".into(),
        |query| query.filter.toolchain = "other".into(),
        |query| query.filter.code = "other".into(),
        |query| query.filter.device = DeviceFilter::Unnamed,
        |query| query.filter.device = DeviceFilter::Named(Device::parse("b").unwrap().unwrap()),
        |query| {
            let target = Target::parse("cuda").unwrap();
            query.filter.target = Some(TargetFilter::Having(target.into()));
        },
        |query| {
            query.workload = Some(WorkloadRef {
                by: IdOrKey::Key(Key::parse("[0]").unwrap()),
                tuner: String::new(),
                variant: None,
            });
        },
    ];
    for narrow in narrowings {
        let mut query = RecordQuery::default();
        narrow(&mut query);
        let seen = replay(&service, query.clone(), Rank::Lowest, 1).await;
        assert_eq!(seen, [], "{query:?}");
    }
}

async fn a_purged_record_is_not_given_from_memory(store: Store) {
    let revisions: [&[Builder]; 2] = [&[trial(2.0).source("/bad")], &[trial(1.0)]];
    let service = service_after(&store, &revisions).await;
    assert_eq!(replay_all(&service, 2).await[1], (2, Some(2.0), Some(1.0)));

    retract(&store, "/bad").await;
    let purge = PurgeQuery {
        records: RecordQuery::default(),
        unwanted: Unwanted::Retracted,
        keep_top: 0,
        dry_run: false,
    };
    Box::pin(service.purges.purge(purge)).await.unwrap();

    let afresh = replay_all(&service_after(&store, &[]).await, 2).await;
    assert!(!afresh.contains(&(2, Some(2.0), Some(1.0))));
    assert_eq!(replay_all(&service, 2).await, afresh);
}

async fn retract(store: &Store, source: &str) {
    let filter = Filter {
        source: source.into(),
        ..Filter::default()
    };
    let reason = "a mistake".into();
    run_to_end(store, Amending::new(filter, Amendment::Retract { reason })).await;
}

async fn later_records_are_not_searched_and_change_no_replay(store: Store) {
    // Two setups share the batches, and the first record of each wins.
    let on = |target, cost| trial(cost).target(target);
    let first = [on("llvm", 5.0), on("cuda", 6.0), on("llvm", 7.0)];
    let second = [on("cuda", 4.0), on("llvm", 3.0)];
    let wanted = [
        (1, None, Some(5.0)),
        (1, None, Some(6.0)),
        (2, Some(5.0), Some(3.0)),
        (2, Some(6.0), Some(4.0)),
    ];
    let faster = |step| ["llvm", "cuda"].map(|target| on(target, 1.0 / f64::from(step)));
    let later = (1..100).flat_map(faster).collect_vec();
    service_after(&store, &[&first, &second, &later]).await;

    let recording = Recording::start();
    for is_retracted in [false, true] {
        if is_retracted {
            retract(&store, first[0].source).await;
        }
        for rank in [Rank::Lowest, Rank::Median, Rank::Stable] {
            let service = service_after(&store, &[]).await;
            recording.take();
            let seen = replay(&service, RecordQuery::default(), rank, 2).await;
            assert_eq!(seen, wanted, "{rank:?}, retracted: {is_retracted}");

            let mut scans = recording.take();
            scans.retain(|scan| scan.text.contains("unmoved") && !scan.text.contains("config IN"));
            assert!(!scans.is_empty());
            assert!(scans.iter().all(|scan| scan.text.contains("r.seq BETWEEN")));
        }
    }
}

async fn a_large_revision_is_paged_in_the_order_of_its_workloads(store: Store) {
    let of_size = |size: u32| trial(1.0).key(&format!("[{size}]"));
    let sizes = (0..1100).map(of_size).collect_vec();
    // The last position of the large revision shares a page with those of the next.
    ingest(&store, &sizes[..10]).await;
    ingest(&store, &sizes[10..1090]).await;
    ingest(&store, &sizes[1090..]).await;

    let filter = Filter::default();
    let page = |after, limit| store.feed_positions(&Watched::All, &filter, after, 3, limit);
    let whole = page(FeedPosition::end_of(0), 2000).await.unwrap();
    assert_eq!(whole.len(), sizes.len());
    for start in [4, 9, 10, 500, 1080, 1089, 1095] {
        let wanted = whole[start + 1..].iter().take(16).copied().collect_vec();
        assert_eq!(page(whole[start], 16).await.unwrap(), wanted, "{start}");
    }
}

on_both_engines!(
    many_watches_read_no_more_than_one,
    watches_that_ask_for_different_things_share_nothing,
    a_purged_record_is_not_given_from_memory,
    later_records_are_not_searched_and_change_no_replay,
    a_large_revision_is_paged_in_the_order_of_its_workloads,
);
