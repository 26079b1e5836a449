//! What is kept for later pages is used again, but never once it is out of date.

use std::sync::Arc;

use itertools::Itertools;

use super::*;
use crate::{
    model::{Key, RepeatedCount, Revision, Search},
    store::{
        ScanOrder,
        tests::{Builder, ingest, on_both_engines, open, recording::Recording, trial},
    },
};

on_both_engines!(
    later_pages_follow_a_suite_that_is_replaced,
    later_pages_of_sources_count_no_record_again,
    a_comparison_is_browsed_again_until_a_side_or_its_suite_changes,
    the_coverage_follows_each_revision,
    many_places_take_no_more_statements_than_few,
);

/// It has connections of its own, so that the test can go on writing to the store.
async fn serve(store: &Store) -> Service {
    let own = open(store.location().clone()).await;
    Service::start(own, 1).await.unwrap()
}

fn key(workload: u32) -> String {
    format!(r#"["gemm", {workload}]"#)
}

fn trial_of(workload: u32, cost: u32) -> Builder {
    trial(cost.into()).key(&key(workload))
}

/// Makes or replaces the suite `net`, from workloads and their counts.
async fn save_suite(service: &Service, counts: &[(u32, u64)]) {
    let entry = |&(workload, count): &(u32, u64)| NewSuiteEntry {
        workload: WorkloadRef {
            by: IdOrKey::Key(Key::parse(&key(workload)).unwrap()),
            tuner: "mine".into(),
            variant: None,
        },
        count,
        target: Arc::default(),
        code: String::new(),
        name: String::new(),
        position: String::new(),
    };
    let list = SuiteOrigin::List(counts.iter().map(entry).collect(), RepeatedCount::Sum);
    service.suites.create("net", list, true).await.unwrap();
}

fn of_suite() -> RecordQuery {
    RecordQuery {
        suite: "net".into(),
        ..RecordQuery::default()
    }
}

fn count_reading(recording: &Recording, table: &str) -> usize {
    let statements = recording.take().into_iter();
    statements.filter(|one| one.text.contains(table)).count()
}

async fn later_pages_follow_a_suite_that_is_replaced(store: Store) {
    let trials = (1..=4).map(|number| trial_of(number, number)).collect_vec();
    let (_, first) = ingest(&store, &trials).await;
    let (_, second) = ingest(&store, &[trial_of(5, 5)]).await;
    let service = serve(&store).await;
    let later_page = async |revision: Revision| {
        let order = ScanOrder::Stored { after: 1 };
        let page = service.records.list(of_suite(), revision, order, 9).await;
        let records = page.unwrap().records.into_iter();
        records.map(|listed| listed.reference.cost).collect_vec()
    };
    save_suite(&service, &[(1, 1), (2, 1), (5, 1)]).await;

    let recording = Recording::start();
    for _ in 0..3 {
        assert_eq!(later_page(first).await, [2.0]);
    }
    assert_eq!(count_reading(&recording, "suite_entries"), 1);
    assert_eq!(later_page(second).await, [2.0, 5.0]);

    save_suite(&service, &[(3, 1)]).await;
    assert_eq!(later_page(second).await, [3.0]);
    service.stop().await;
}

async fn later_pages_of_sources_count_no_record_again(store: Store) {
    let trials = [(1, "c"), (2, "a"), (3, "b"), (4, "c")];
    let trials = trials.map(|(cost, source)| trial_of(1, cost).source(source));
    let (_, first) = ingest(&store, &trials).await;
    let (_, second) = ingest(&store, &[trial_of(1, 5).source("c")]).await;
    let service = serve(&store).await;
    let page = async |revision, after| {
        let everything = RecordQuery::default();
        let page = service.inventory.sources(everything, revision, after, 1);
        let source = page.await.unwrap().remove(0);
        format!("{} {}", source.name, source.records)
    };
    assert_eq!(page(first, None).await, "a 1");

    let recording = Recording::start();
    assert_eq!(page(first, Some("a")).await, "b 1");
    assert_eq!(page(first, Some("b")).await, "c 2");
    assert_eq!(count_reading(&recording, "FROM records"), 0);
    assert_eq!(page(second, Some("b")).await, "c 3");
    service.stop().await;
}

async fn a_comparison_is_browsed_again_until_a_side_or_its_suite_changes(store: Store) {
    ingest(&store, &[trial_of(1, 8)]).await;
    ingest(&store, &[trial_of(1, 4)]).await;
    let service = serve(&store).await;
    let browse = async || {
        let query = CompareQuery {
            axis: Axis::At,
            before: "1".into(),
            after: "moved".into(),
            records: of_suite(),
            at: At::Latest,
            threshold: DEFAULT_THRESHOLD,
            rank: Rank::Lowest,
        };
        service.comparisons.browse(query).await.unwrap()
    };
    let revisions = &service.revisions;
    save_suite(&service, &[(1, 1)]).await;
    let named = revisions.create_snapshot("moved", &At::Latest).await;
    named.unwrap();
    let first = browse().await;
    assert_eq!(first.summary.total_after, 4.0);

    ingest(&store, &[trial_of(1, 2)]).await;
    assert!(Arc::ptr_eq(&first, &browse().await));

    revisions.delete_snapshot("moved").await.unwrap();
    let third = At::parse("3").unwrap();
    revisions.create_snapshot("moved", &third).await.unwrap();
    assert_eq!(browse().await.summary.total_after, 2.0);

    save_suite(&service, &[(1, 10)]).await;
    assert_eq!(browse().await.summary.total_after, 20.0);
    service.stop().await;
}

async fn the_coverage_follows_each_revision(store: Store) {
    let service = serve(&store).await;
    for workloads in 1..=2 {
        ingest(&store, &[trial_of(workloads, 1)]).await;
        let matrix = service.survey.matrix(&Search::default(), now()).await;
        let tuned = matrix.unwrap().operators[0].total().tuned;
        assert_eq!(tuned, u64::from(workloads));
    }
    service.stop().await;
}

async fn many_places_take_no_more_statements_than_few(store: Store) {
    // Each config is timed twice, so that no winner is known without its place's history.
    let trials_of = |workload| {
        let timed = |(cost, tile): (u32, u32)| {
            trial_of(workload, cost).with(|trial| trial.config = tile.to_string())
        };
        [(1, 1), (9, 1), (3, 2), (4, 2)].map(timed)
    };
    let mut statements = Vec::new();
    for places in [5, 50] {
        ingest(&store, &(1..=places).flat_map(trials_of).collect_vec()).await;
        let revision = store.head().await.unwrap();
        let service = serve(&store).await;
        let recording = Recording::start();

        let query = LeadersQuery {
            records: RecordQuery::default(),
            only_doubtful: false,
            top: 2,
            toolchain: String::new(),
        };
        let start = PlacePosition {
            workload: 0,
            series: 0,
        };
        let page = service.leaders.list(&query, start, 99, revision).await;
        let leaders = page.unwrap().places.into_iter();
        let ids = leaders.flat_map(|place| place.records).unique();
        assert_eq!(ids.count(), 2 * places as usize);

        let query = CompareQuery {
            axis: Axis::At,
            before: "latest".into(),
            after: "latest".into(),
            records: RecordQuery::default(),
            at: At::Latest,
            threshold: DEFAULT_THRESHOLD,
            rank: Rank::Median,
        };
        let comparison = service.comparisons.compare(query).await.unwrap();
        assert_eq!(comparison.summary.total_after, 3.5 * f64::from(places));

        let query = PurgeQuery {
            records: RecordQuery::default(),
            unwanted: Unwanted::OlderThan { seconds: 1.0 },
            keep_top: 1,
            dry_run: true,
        };
        let purged = service.purges.purge(query).await.unwrap();
        assert_eq!(purged.kept.as_best, 4 * u64::from(places));
        statements.push(count_reading(&recording, "FROM records r"));
        service.stop().await;
    }
    assert_eq!(statements[0], statements[1]);
}
