//! A record is stored once, comes back exactly, and keeps its first label.

use std::collections::HashSet;

use super::*;
use crate::{
    model::{Repeats, Verdict},
    store::ingest::TRUSTED_AFTER,
};

on_both_engines!(
    a_trial_comes_back_exactly,
    a_resent_batch_is_stored_once,
    a_duplicate_is_found_after_many_new_records,
    failed_and_untimed_trials_rank_last,
    a_label_is_added_kept_or_reported,
    a_second_label_on_a_record_with_no_timestamp_is_another_device,
    a_dry_run_leaves_nothing_behind,
);

async fn a_trial_comes_back_exactly(store: Store) {
    let trials = [
        trial(1.0).with(|trial| {
            trial.costs = vec![2.0, 2.23, 0.23, 0.123, 0.234, 0.123];
            trial.trial_time = Some(2.3);
        }),
        trial(0.0).with(|trial| {
            trial.timestamp = Some(0.0);
            trial.error_text = "a NUL \0 and 'quotes'".into();
        }),
        trial(2.0).with(|trial| {
            trial.costs = vec![f64::NAN, f64::INFINITY];
            trial.timestamp = Some(f64::NAN);
            trial.error_no = -3;
        }),
    ];
    let (_, revision) = ingest(&store, &trials).await;

    let stored = scan(&store, Filter::default(), ScanOrder::STORED, revision).await;
    assert_eq!(stored.len(), 3);
    for (record, sent) in stored.iter().zip(&trials) {
        // They are compared as text, because NaN is not equal to itself.
        assert_eq!(format!("{:?}", record.trial), format!("{:?}", sent.trial));
        assert_eq!(record.id, sent.build().measurement.id);
        assert_eq!(record.source.name, "/logs/a.log");
        assert_eq!(record.line, 7);
    }
}

async fn a_resent_batch_is_stored_once(store: Store) {
    let first = ingest(&store, &[trial(1.0), trial(2.0), trial(1.0)]).await;
    assert_eq!(first, ("AAD".into(), 1));

    let resent = ingest(&store, &[trial(2.0), trial(1.0)]).await;
    assert_eq!(resent, ("DD".into(), 1), "a resend makes no revision");

    let measured_again = trial(1.0).with(|trial| trial.timestamp = Some(2.0));
    let later = ingest(&store, &[trial(1.0), measured_again]).await;
    assert_eq!(later, ("DA".into(), 2));
    assert_eq!(costs(&store, Filter::default(), 2).await, [1.0, 2.0, 1.0]);
}

async fn a_duplicate_is_found_after_many_new_records(store: Store) {
    let mut writer = store.writer();
    writer.new_in_a_row = TRUSTED_AFTER;
    let [first, second] = [trial(1.0), trial(2.0).key("[1]")].map(|trial| trial.build());
    writer.ingest(&[&first], 0.0, false).await.unwrap();
    assert_eq!(writer.new_in_a_row, TRUSTED_AFTER + 1);

    // The first try makes the second record's workload, and is then rolled back.
    let (outcomes, commit) = writer.ingest(&[&second, &first], 0.0, false).await.unwrap();

    use IngestOutcome::{Added, Duplicate};
    assert!(matches!(outcomes[..], [Added(_), Duplicate(_)]));
    assert_eq!((commit.revision, writer.new_in_a_row), (2, 0));
    assert_eq!(costs(&store, Filter::default(), 2).await, [1.0, 2.0]);
}

async fn failed_and_untimed_trials_rank_last(store: Store) {
    let failed = trial(-1.0);
    let untimed = trial(9.0).with(|trial| trial.verdict = Verdict::Untimed);
    let tie = trial(0.01).with(|trial| trial.timestamp = Some(2.0));
    let trials = [
        failed,
        untimed,
        trial(0.1),
        trial(0.3),
        trial(0.01),
        tie,
        trial(0.4),
    ];
    ingest(&store, &trials).await;

    let ranked = scan(&store, Filter::default(), ScanOrder::RANKED, 1).await;
    assert_eq!(costs_of(&ranked), [0.01, 0.01, 0.1, 0.3, 0.4, 9.0, -1.0]);

    let lookup = ranked[0].setup.workload.key.lookup_hash();
    let bests = &store.workload_bests(&[lookup]).await.unwrap()[&lookup];
    let [best] = &bests.series_bests[..] else {
        panic!("{bests:?}")
    };
    let timestamp = best.record.trial.timestamp;
    assert_eq!(timestamp, Some(1.0), "the first keeps a tie");
    let twice = Repeats {
        timed: 2,
        failed: 0,
    };
    assert_eq!(best.lead.unwrap().repeats, twice);
}

/// Each device at the head with its number of records, as `name=records`.
async fn records_by_device(store: &Store) -> Vec<String> {
    let head = store.head().await.unwrap();
    let mut described = Vec::new();
    for counts in store.devices(head, None, 10).await.unwrap() {
        let name = counts.device.as_ref().map_or("", Device::name);
        described.push(format!("{name}={}", counts.records));
    }
    described
}

async fn a_label_is_added_kept_or_reported(store: Store) {
    ingest(&store, &[trial(1.0), trial(2.0)]).await;

    let respelt = trial(1.0)
        .target("llvm -keys=cpu ")
        .with(|trial| trial.original = "other text".into());
    let labelled = ingest(&store, &[respelt.label("Box")]).await;
    assert_eq!(labelled, ("R".into(), 2));

    let resent = ["", "BOX", "other"].map(|label| trial(1.0).label(label));
    assert_eq!(ingest(&store, &resent).await, ("DDC".into(), 2));

    let in_one_batch = ["", "box", "other"].map(|label| trial(3.0).label(label));
    let (outcomes, _) = ingest(&store, &in_one_batch).await;
    assert_eq!(outcomes, "ARC");

    assert_eq!(records_by_device(&store).await, ["=1", "Box=2"]);
    let stored = scan(&store, Filter::default(), ScanOrder::STORED, 3).await;
    assert_eq!(stored[0].trial, trial(1.0).trial, "it keeps its own text");
}

async fn a_second_label_on_a_record_with_no_timestamp_is_another_device(store: Store) {
    let on = |label| trial(1.0).with(|trial| trial.timestamp = None).label(label);

    let (outcomes, _) = ingest(&store, &["", "a", "b", "b"].map(on)).await;
    assert_eq!(outcomes, "ARAD");
    let (outcomes, _) = ingest(&store, &["c", "a", "b", ""].map(on)).await;
    assert_eq!(outcomes, "ADDD");

    assert_eq!(records_by_device(&store).await, ["a=1", "b=1", "c=1"]);
    let stored = scan(&store, Filter::default(), ScanOrder::STORED, 2).await;
    let ids: HashSet<_> = stored.iter().map(|record| record.id).collect();
    assert_eq!(ids.len(), 3);
}

async fn a_dry_run_leaves_nothing_behind(store: Store) {
    let mut writer = store.writer();
    let record = trial(1.0).build();
    for (dry_run, revision) in [(true, 0), (false, 1)] {
        let (outcomes, commit) = writer.ingest(&[&record], 0.0, dry_run).await.unwrap();
        assert!(matches!(outcomes[..], [IngestOutcome::Added(_)]));
        assert_eq!(commit.revision, revision);
    }
    assert_eq!(costs(&store, Filter::default(), 1).await, [1.0]);
}
