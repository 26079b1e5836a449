use super::*;
use crate::model::{DeviceFilter, Status, TargetFilter, Verdict};

on_both_engines!(
    a_trial_comes_back_exactly,
    a_resent_batch_is_stored_once,
    failed_and_untimed_trials_rank_last,
    a_label_is_added_kept_or_reported,
    a_second_label_on_a_record_with_no_timestamp_is_another_device,
    a_dry_run_leaves_nothing_behind,
    filters_choose_the_same_records,
    a_filter_over_many_series_is_tested_record_by_record,
);

async fn a_trial_comes_back_exactly(store: Store) {
    let trials = [
        trial(1.0).with(|t| {
            (t.costs, t.trial_time) = (vec![2.0, 2.23, 0.23, 0.123, 0.234, 0.123], Some(2.3))
        }),
        trial(0.0)
            .with(|t| (t.timestamp, t.error_text) = (Some(0.0), "a NUL \0 and 'quotes'".into())),
        trial(2.0).with(|t| {
            (t.costs, t.timestamp, t.error_no) = (vec![f64::NAN, f64::INFINITY], Some(f64::NAN), -3)
        }),
    ];
    let (_, revision) = ingest(&store, &trials).await;
    let stored = scan(&store, Filter::default(), ScanOrder::STORED, revision).await;
    assert_eq!(stored.len(), 3);
    for (record, sent) in stored.iter().zip(&trials) {
        assert_eq!(format!("{:?}", record.trial), format!("{:?}", sent.trial));
        assert_eq!(
            (record.id, &*record.source.name, record.line),
            (sent.build().measurement.id, "/logs/a.log", 7)
        );
    }
}

async fn a_resent_batch_is_stored_once(store: Store) {
    assert_eq!(
        ingest(&store, &[trial(1.0), trial(2.0), trial(1.0)]).await,
        ("AAD".into(), 1)
    );
    assert_eq!(
        ingest(&store, &[trial(2.0), trial(1.0)]).await,
        ("DD".into(), 1),
        "a resend makes no revision"
    );
    let again = trial(1.0).with(|t| t.timestamp = Some(2.0));
    assert_eq!(ingest(&store, &[trial(1.0), again]).await, ("DA".into(), 2));
    assert_eq!(costs(&store, Filter::default(), 2).await, [1.0, 2.0, 1.0]);
}

async fn failed_and_untimed_trials_rank_last(store: Store) {
    let untimed = trial(9.0).with(|t| t.verdict = Verdict::Untimed);
    let tie = trial(0.01).with(|t| t.timestamp = Some(2.0));
    ingest(
        &store,
        &[
            trial(-1.0),
            untimed,
            trial(0.1),
            trial(0.3),
            trial(0.01),
            tie,
            trial(0.4),
        ],
    )
    .await;

    let ranked = scan(&store, Filter::default(), ScanOrder::RANKED, 1).await;
    assert_eq!(
        ranked
            .iter()
            .map(|record| record.trial.costs[0])
            .collect::<Vec<_>>(),
        [0.01, 0.01, 0.1, 0.3, 0.4, 9.0, -1.0]
    );
    let lookup = ranked[0].setup.workload.key.lookup_hash();
    let standings = &store.workload_bests(&[lookup]).await.unwrap()[&lookup];
    let [leader] = &standings.series_bests[..] else {
        panic!("{standings:?}")
    };
    assert_eq!(
        (leader.record.trial.timestamp, leader.repeats),
        (
            Some(1.0),
            Some(crate::model::Repeats {
                timed: 2,
                failed: 0
            })
        ),
        "the first keeps a tie"
    );
}

async fn devices(store: &Store) -> Vec<(String, u64)> {
    let devices = store
        .devices(store.head().await.unwrap(), None, 10)
        .await
        .unwrap();
    devices
        .into_iter()
        .map(|tally| {
            (
                tally
                    .device
                    .map(|device| device.to_string())
                    .unwrap_or_default(),
                tally.records,
            )
        })
        .collect()
}

async fn a_label_is_added_kept_or_reported(store: Store) {
    ingest(&store, &[trial(1.0), trial(2.0)]).await;
    let respelt = Builder {
        target: "llvm -keys=cpu ",
        ..trial(1.0)
    }
    .with(|t| t.original = "other text".into());
    assert_eq!(
        ingest(&store, &[respelt.label("Box")]).await,
        ("R".into(), 2)
    );
    assert_eq!(
        ingest(
            &store,
            &[
                trial(1.0),
                trial(1.0).label("BOX"),
                trial(1.0).label("other")
            ]
        )
        .await,
        ("DDC".into(), 2)
    );
    assert_eq!(
        ingest(
            &store,
            &[
                trial(3.0),
                trial(3.0).label("box"),
                trial(3.0).label("other")
            ]
        )
        .await
        .0,
        "ARC"
    );
    assert_eq!(devices(&store).await, [("".into(), 1), ("Box".into(), 2)]);
    assert_eq!(
        scan(&store, Filter::default(), ScanOrder::STORED, 3).await[0].trial,
        trial(1.0).trial
    );
}

async fn a_second_label_on_a_record_with_no_timestamp_is_another_device(store: Store) {
    let on = |label| trial(1.0).with(|t| t.timestamp = None).label(label);
    assert_eq!(
        ingest(&store, &[on(""), on("a"), on("b"), on("b")]).await.0,
        "ARAD"
    );
    assert_eq!(
        ingest(&store, &[on("c"), on("a"), on("b"), on("")]).await.0,
        "ADDD"
    );
    assert_eq!(
        devices(&store).await,
        [("a".into(), 1), ("b".into(), 1), ("c".into(), 1)]
    );
    let ids: std::collections::HashSet<_> = scan(&store, Filter::default(), ScanOrder::STORED, 2)
        .await
        .iter()
        .map(|record| record.id)
        .collect();
    assert_eq!(ids.len(), 3);
}

async fn a_dry_run_leaves_nothing_behind(store: Store) {
    let (mut writer, arrival) = (store.writer(), trial(1.0).build());
    for (dry_run, revision) in [(true, 0), (false, 1)] {
        let (outcomes, commit) = writer.ingest(&[&arrival], 0.0, dry_run).await.unwrap();
        assert_eq!(
            (outcomes, commit.revision),
            (vec![IngestOutcome::Added(arrival.measurement.id)], revision)
        );
    }
    assert_eq!(costs(&store, Filter::default(), 1).await, [1.0]);
}

async fn filters_choose_the_same_records(store: Store) {
    let trials = [
        trial(1.0),
        Builder {
            key: r#"["Conv_2d", 1]"#.into(),
            source: "/logs/old/a.log",
            ..trial(2.0)
        }
        .label("V100"),
        Builder {
            key: r#"["convx2d", 1]"#.into(),
            target: "llvm -mcpu=znver3",
            source: "/Logs/b.log",
            ..trial(3.0)
        },
        trial(4.0).with(|t| (t.error_no, t.timestamp) = (1, None)),
    ];
    ingest(&store, &trials).await;
    let all = Filter::default;
    let llvm = || Arc::new(Target::parse("llvm").unwrap());
    let cases = [
        (
            Filter {
                name: "CONV_".into(),
                ..all()
            },
            &[2.0][..],
        ),
        (
            Filter {
                tuner: "other".into(),
                ..all()
            },
            &[],
        ),
        (
            Filter {
                device: DeviceFilter::Named(Device::parse("v100").unwrap().unwrap()),
                ..all()
            },
            &[2.0],
        ),
        (
            Filter {
                device: DeviceFilter::Unnamed,
                ..all()
            },
            &[1.0, 3.0, 4.0],
        ),
        (
            Filter {
                target: Some(TargetFilter::Having(llvm())),
                ..all()
            },
            &[1.0, 2.0, 3.0, 4.0],
        ),
        (
            Filter {
                target: Some(TargetFilter::Exactly(llvm())),
                ..all()
            },
            &[1.0, 2.0, 4.0],
        ),
        (
            Filter {
                source: "/logs".into(),
                ..all()
            },
            &[1.0, 2.0, 4.0],
        ),
        (
            Filter {
                source: "old/a.log".into(),
                ..all()
            },
            &[2.0],
        ),
        (
            Filter {
                source: ".log".into(),
                ..all()
            },
            &[],
        ),
        (
            Filter {
                ids: vec![trials[2].build().measurement.id],
                ..all()
            },
            &[3.0],
        ),
        (
            Filter {
                status: Some(Status::Failed),
                ..all()
            },
            &[4.0],
        ),
        (
            Filter {
                since: Some(100.0),
                ..all()
            },
            &[4.0],
        ),
        (
            Filter {
                until: Some(100.0),
                ..all()
            },
            &[1.0, 2.0, 3.0],
        ),
    ];
    for (filter, expected) in cases {
        assert_eq!(
            costs(&store, filter.clone(), 1).await,
            expected,
            "{filter:?}"
        );
    }
}

async fn a_filter_over_many_series_is_tested_record_by_record(store: Store) {
    let named = |n: u32| Builder {
        key: format!(
            r#"["{}", {n}]"#,
            if n.is_multiple_of(4) { "conv" } else { "gemm" }
        ),
        ..trial(n.into())
    };
    ingest(&store, &(1..=1400).map(named).collect::<Vec<_>>()).await;
    let expected: Vec<f64> = (1..=1400).filter(|n| n % 4 != 0).map(f64::from).collect();
    assert_eq!(
        costs(
            &store,
            Filter {
                name: "gemm".into(),
                ..Filter::default()
            },
            1
        )
        .await,
        expected
    );
}
