//! Revisions are made in turn, and each reads the same for ever.

use std::time::Instant;

use itertools::Itertools;

use super::*;
use crate::{
    model::{DeviceFilter, WorkloadId},
    store::{AmendOutcome, Amending, Amendment, Snapshot},
};

on_both_engines!(
    a_revision_reads_the_same_for_ever,
    a_retracted_record_stays_hidden_when_sent_again,
    a_file_name_that_fits_two_folders_amends_nothing,
    concurrent_writers_take_revisions_in_turn,
    a_snapshot_name_is_given_once,
    the_latest_attachment_counts,
);

/// All that can be read at a revision: the ranked records, each series' best and count, and how
/// many workloads there are on how many devices.
pub(super) async fn view(store: &Store, revision: Revision) -> String {
    let all = Filter::default();
    let ranked = scan(store, all.clone(), ScanOrder::RANKED, revision).await;
    let describe = |record: &Record| match &record.device {
        Some(device) => format!("{} on {device}", record.trial.costs[0]),
        None => record.trial.costs[0].to_string(),
    };
    let records = ranked.iter().map(describe).join(", ");

    let workload = trial(1.0).build().measurement.setup.workload.clone();
    let lookup = workload.key.lookup_hash();
    let latest = &store.workload_bests(&[lookup]).await.unwrap()[&lookup];
    let bests = store.earlier_workload_bests(latest, revision).await;
    let bests = bests.unwrap().series_bests;
    let bests = bests.iter().map(|best| best.reference.cost).join(", ");

    let ids = [workload.id];
    let counts = store.series_counts(&ids, &DeviceFilter::Any, revision);
    let counts = counts.await.unwrap();
    let counts = counts.iter().map(|series| series.records).join(", ");

    let workloads = store.workloads(&all, revision, 0, 10).await.unwrap().len();
    let devices = store.devices(revision, None, 10).await.unwrap().len();
    format!("[{records}] bests [{bests}] counts [{counts}], {workloads} on {devices}")
}

async fn amend(store: &Store, source: &str, amendment: Amendment) -> AmendOutcome {
    let from_source = filter(|by| by.source = source.into());
    run_to_end(store, Amending::new(from_source, amendment)).await
}

fn retract() -> Amendment {
    let reason = "a hot room".into();
    Amendment::Retract { reason }
}

async fn a_revision_reads_the_same_for_ever(store: Store) {
    ingest(&store, &[trial(2.0), trial(3.0)]).await;
    ingest(&store, &[trial(1.0).source("/logs/b.log")]).await;
    let amendments = [
        ("a.log", Amendment::Relabel(device("x")), 2),
        ("a.log", Amendment::Relabel(device("X")), 0),
        ("/logs", retract(), 3),
        ("a.log", Amendment::Restore, 2),
        ("/logs", Amendment::Relabel(device("y")), 2),
    ];
    for (source, amendment, changed) in amendments {
        let outcome = amend(&store, source, amendment.clone()).await;
        assert_eq!(outcome, AmendOutcome::Changed(changed), "{amendment:?}");
    }

    let views = [
        "[] bests [] counts [], 0 on 0",
        "[2, 3] bests [2] counts [2], 1 on 1",
        "[1, 2, 3] bests [1] counts [3], 1 on 1",
        "[1, 2 on x, 3 on x] bests [1, 2] counts [1, 2], 1 on 2",
        "[] bests [] counts [], 0 on 0",
        "[2 on x, 3 on x] bests [2] counts [2], 1 on 1",
        "[2 on y, 3 on y] bests [2] counts [2], 1 on 1",
    ];
    assert_eq!(store.head().await.unwrap(), 6);
    for (revision, expected) in (0..).zip(views) {
        let found = view(&store, revision).await;
        assert_eq!(found, expected, "revision {revision}");
    }
}

async fn a_retracted_record_stays_hidden_when_sent_again(store: Store) {
    ingest(&store, &[trial(1.0)]).await;
    amend(&store, "a.log", retract()).await;

    let resent = ingest(&store, &[trial(1.0), trial(1.0).label("box")]).await;
    assert_eq!(resent, ("DD".into(), 2));
    assert!(costs(&store, Filter::default(), 2).await.is_empty());
    let retracted = filter(|by| by.retracted = true);
    assert_eq!(costs(&store, retracted, 2).await, [1.0]);
    assert_eq!(store.retraction_reason(2).await.unwrap(), "a hot room");
}

async fn a_file_name_that_fits_two_folders_amends_nothing(store: Store) {
    let trials = [trial(1.0).source("/y/a.log"), trial(2.0).source("/x/a.log")];
    ingest(&store, &trials).await;

    let both = vec!["/x/a.log".into(), "/y/a.log".into()];
    let outcome = amend(&store, "a.log", retract()).await;
    assert_eq!(outcome, AmendOutcome::AmbiguousSource(both));
    assert_eq!(store.head().await.unwrap(), 1);

    let outcome = amend(&store, "x/a.log", retract()).await;
    assert_eq!(outcome, AmendOutcome::Changed(1));
}

/// Stores 20 records one at a time, as a process of its own would. Gives their revisions.
async fn write_apart(store: &Store, first_cost: u32) -> Vec<Revision> {
    let mut writer = open(store.location().clone()).await.writer();
    let mut revisions = Vec::new();
    for cost in first_cost..first_cost + 20 {
        let record = trial(cost.into()).build();
        let started = Instant::now();
        let commit = loop {
            match writer.ingest(&[&record], 0.0, false).await {
                Ok((_, commit)) => break commit,
                Err(error) => assert!(writer.should_retry(&error, started), "{error}"),
            }
        };
        revisions.push(commit.revision);
    }
    revisions
}

async fn concurrent_writers_take_revisions_in_turn(store: Store) {
    let writers = [100, 200, 300].map(|first_cost| write_apart(&store, first_cost));
    let mut revisions = futures_util::future::join_all(writers).await.concat();

    revisions.sort();
    assert_eq!(revisions, Vec::from_iter(1..=60));
    assert_eq!(costs(&store, Filter::default(), 30).await.len(), 30);
    assert_eq!(store.changed_lookups(59, 60, 10).await.unwrap().len(), 1);
}

async fn a_snapshot_name_is_given_once(store: Store) {
    let named = |name: &str, revision| Snapshot {
        name: name.into(),
        revision,
        create_time: 5.0,
    };
    let mut writer = store.writer();
    for (new, kept) in [(named("a", 1), 1), (named("a", 2), 1), (named("B", 2), 2)] {
        assert_eq!(writer.create_snapshot(&new).await.unwrap().revision, kept);
    }

    let listed = store.snapshots("", 10).await.unwrap();
    assert_eq!(listed, [named("B", 2), named("a", 1)]);
    assert_eq!(store.snapshot("A").await.unwrap(), None);
}

async fn the_latest_attachment_counts(store: Store) {
    let mut writer = store.writer();
    let id = WorkloadId(u64::MAX);
    for (tensors, revision) in [(b"one", 1), (b"one", 1), (b"two", 2), (b"one", 3)] {
        assert_eq!(writer.attach(id, tensors).await.unwrap().revision, revision);
    }
    assert_eq!(store.attachment(id, 0).await.unwrap(), None);
    assert_eq!(store.attachment(id, 2).await.unwrap().unwrap(), b"two");
}
