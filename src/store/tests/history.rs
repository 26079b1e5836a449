use super::*;
use crate::{
    model::DeviceFilter,
    store::{AmendOutcome, Amendment, Snapshot},
};

on_both_engines!(
    a_revision_reads_the_same_for_ever,
    a_retracted_record_stays_hidden_when_sent_again,
    concurrent_writers_take_revisions_in_turn,
    a_snapshot_name_is_given_once,
    the_latest_attachment_counts,
);

/// All that can be read at a revision.
async fn view(store: &Store, revision: Revision) -> String {
    let records = scan(store, Filter::default(), ScanOrder::RANKED, revision).await;
    let records: Vec<_> = records
        .iter()
        .map(|record| {
            (
                record.trial.costs[0],
                record.device.as_ref().map(Device::name),
            )
        })
        .collect();
    let workload = trial(1.0).build().measurement.setup.workload.clone();
    let lookup = workload.key.lookup_hash();
    let standings = store
        .earlier_workload_bests(
            &store.workload_bests(&[lookup]).await.unwrap()[&lookup],
            revision,
        )
        .await
        .unwrap();
    let leaders: Vec<_> = standings
        .series_bests
        .iter()
        .map(|leader| leader.reference.cost)
        .collect();
    let tallies = store
        .series_counts(&[workload.id], &DeviceFilter::Any, revision)
        .await
        .unwrap();
    let tallies: Vec<_> = tallies.iter().map(|tally| tally.records).collect();
    let workloads = store
        .workloads(&Filter::default(), revision, 0, 10)
        .await
        .unwrap()
        .len();
    let devices = store.devices(revision, None, 10).await.unwrap().len();
    format!("{records:?} leaders {leaders:?} counts {tallies:?}, {workloads} on {devices}")
}

async fn amend(store: &Store, source: &str, amendment: Amendment) -> u64 {
    let (outcome, _) = store
        .writer()
        .amend(
            &Filter {
                source: source.into(),
                ..Filter::default()
            },
            &amendment,
            false,
        )
        .await
        .unwrap();
    let AmendOutcome::Changed(count) = outcome else {
        panic!("{outcome:?}")
    };
    count
}

fn retract() -> Amendment {
    Amendment::Retract {
        reason: "a hot room".into(),
    }
}

async fn a_revision_reads_the_same_for_ever(store: Store) {
    let relabel = |name| Amendment::Relabel(Device::parse(name).unwrap().unwrap());
    ingest(&store, &[trial(2.0), trial(3.0)]).await;
    ingest(
        &store,
        &[Builder {
            source: "/logs/b.log",
            ..trial(1.0)
        }],
    )
    .await;
    assert_eq!(amend(&store, "a.log", relabel("x")).await, 2);
    assert_eq!(amend(&store, "a.log", relabel("X")).await, 0);
    assert_eq!(amend(&store, "/logs", retract()).await, 3);
    assert_eq!(amend(&store, "a.log", Amendment::Restore).await, 2);
    assert_eq!(amend(&store, "/logs", relabel("y")).await, 2);

    let expected = [
        "[] leaders [] counts [], 0 on 0",
        "[(2.0, None), (3.0, None)] leaders [2.0] counts [2], 1 on 1",
        "[(1.0, None), (2.0, None), (3.0, None)] leaders [1.0] counts [3], 1 on 1",
        r#"[(1.0, None), (2.0, Some("x")), (3.0, Some("x"))] leaders [1.0, 2.0] counts [1, 2], 1 on 2"#,
        "[] leaders [] counts [], 0 on 0",
        r#"[(2.0, Some("x")), (3.0, Some("x"))] leaders [2.0] counts [2], 1 on 1"#,
        r#"[(2.0, Some("y")), (3.0, Some("y"))] leaders [2.0] counts [2], 1 on 1"#,
    ];
    assert_eq!(store.head().await.unwrap(), 6);
    for (revision, expected) in (0..).zip(expected) {
        assert_eq!(
            view(&store, revision).await,
            expected,
            "revision {revision}"
        );
    }
}

async fn a_retracted_record_stays_hidden_when_sent_again(store: Store) {
    ingest(&store, &[trial(1.0)]).await;
    amend(&store, "a.log", retract()).await;
    assert_eq!(
        ingest(&store, &[trial(1.0), trial(1.0).label("box")]).await,
        ("DD".into(), 2)
    );
    assert_eq!(costs(&store, Filter::default(), 2).await, [0.0; 0]);
    assert_eq!(
        costs(
            &store,
            Filter {
                retracted: true,
                ..Filter::default()
            },
            2
        )
        .await,
        [1.0]
    );
    assert_eq!(store.retraction_reason(2).await.unwrap(), "a hot room");
}

async fn concurrent_writers_take_revisions_in_turn(store: Store) {
    let write = async |first: u32| {
        let mut writer = open(store.location().clone()).await.writer();
        let mut revisions = Vec::new();
        for cost in first..first + 20 {
            let (arrival, started) = (trial(cost.into()).build(), std::time::Instant::now());
            revisions.push(loop {
                match writer.ingest(&[&arrival], 0.0, false).await {
                    Ok((_, commit)) => break commit.revision,
                    Err(error) => assert!(writer.should_retry(&error, started), "{error}"),
                }
            });
        }
        revisions
    };
    let (a, b, c) = tokio::join!(write(100), write(200), write(300));
    let mut revisions = [a, b, c].concat();
    revisions.sort();
    assert_eq!(revisions, (1..=60).collect::<Vec<_>>());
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
    assert_eq!(
        store.snapshots("", 10).await.unwrap(),
        [named("B", 2), named("a", 1)]
    );
    assert_eq!(store.snapshot("A").await.unwrap(), None);
}

async fn the_latest_attachment_counts(store: Store) {
    let (mut writer, id) = (store.writer(), crate::model::WorkloadId(u64::MAX));
    for (tensors, revision) in [(b"one", 1), (b"one", 1), (b"two", 2), (b"one", 3)] {
        assert_eq!(writer.attach(id, tensors).await.unwrap().revision, revision);
    }
    assert_eq!(store.attachment(id, 0).await.unwrap(), None);
    assert_eq!(store.attachment(id, 2).await.unwrap().unwrap(), b"two");
}
