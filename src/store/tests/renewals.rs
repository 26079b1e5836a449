//! The untimed record that arrived last has the latest turn. Two codes may have equal values.

use itertools::Itertools;

use super::*;
use crate::{
    model::Verdict,
    store::{Amending, Amendment},
};

on_both_engines!(
    an_untimed_record_that_comes_again_takes_the_lead,
    only_visible_records_of_one_device_are_rivals,
    equal_values_under_two_file_codes_are_two_records,
);

fn untimed(tile: u8) -> Builder {
    trial(tile.into()).with(|trial| trial.verdict = Verdict::Untimed)
}

/// The tiles of the visible records, from the earliest turn to the latest.
async fn by_turn(store: &Store, revision: Revision) -> Vec<f64> {
    let records = scan(store, Filter::default(), ScanOrder::STORED, revision).await;
    let sorted = records.into_iter().sorted_by_key(|record| record.turn);
    costs_of(&sorted.collect_vec())
}

async fn an_untimed_record_that_comes_again_takes_the_lead(store: Store) {
    // A batch, its outcomes, the revision afterwards, and the order of turns then.
    let steps: [(&[u8], _, _, &[f64]); 7] = [
        (&[1, 2, 1], "AAD", 1, &[2.0, 1.0]),
        (&[1, 2, 1], "DDD", 1, &[2.0, 1.0]),
        (&[2], "D", 2, &[1.0, 2.0]),
        (&[1, 3], "DA", 3, &[2.0, 1.0, 3.0]),
        (&[1, 3], "DD", 3, &[2.0, 1.0, 3.0]),
        (&[2, 3], "DD", 4, &[1.0, 2.0, 3.0]),
        (&[4, 1], "AD", 5, &[2.0, 3.0, 4.0, 1.0]),
    ];
    for (tiles, outcomes, revision, _) in steps {
        let batch = tiles.iter().copied().map(untimed).collect_vec();
        assert_eq!(ingest(&store, &batch).await, (outcomes.into(), revision));
    }
    for (_, _, revision, order) in steps {
        assert_eq!(by_turn(&store, revision).await, order, "at {revision}");
    }
    let touched = store.changed_lookups(1, 2, 10).await.unwrap();
    assert_eq!(touched.len(), 1, "a renewal is in the feed");
}

async fn only_visible_records_of_one_device_are_rivals(store: Store) {
    let first = [untimed(1).label("NVIDIA H200")];
    ingest(&store, &first).await;
    let no_rivals = [
        untimed(2).label("A100"),
        untimed(3).label("NVIDIA H200").key(r#"["gemm", 128]"#),
        trial(4.0).label("NVIDIA H200"),
    ];
    ingest(&store, &no_rivals).await;
    assert_eq!(ingest(&store, &first).await, ("D".into(), 2));

    let respelt = [untimed(5).label("nvidia_h200").source("/logs/b.log")];
    ingest(&store, &respelt).await;
    assert_eq!(ingest(&store, &first).await, ("D".into(), 4));

    let second_log = filter(|filter| filter.source = "/logs/b.log".into());
    let reason = "wrong".to_owned();
    let retract = Amendment::Retract { reason };
    run_to_end(&store, Amending::new(second_log, retract)).await;
    assert_eq!(ingest(&store, &respelt).await, ("D".into(), 5));
}

async fn equal_values_under_two_file_codes_are_two_records(store: Store) {
    let under = |code: &str| {
        let mut record = trial(1.0).label("a100").build();
        let Measurement { setup, trial, .. } = record.measurement;
        let parts = SetupParts {
            file_code: code.into(),
            context: Some(crate::model::Context::new(code).unwrap()),
            ..SetupParts::clone(&setup)
        };
        record.measurement = Measurement::new(Setup::new(parts).unwrap(), trial).unwrap();
        record
    };
    let records = ["old", "new", "new", "old", ""].map(under);
    let mut writer = store.writer();
    let (outcomes, _) = writer
        .ingest(&records.each_ref(), 0.0, false)
        .await
        .unwrap();

    let seqs = outcomes.iter().map(|outcome| outcome.record().seq);
    itertools::assert_equal(seqs, [1, 2, 2, 1, 1]);
    let stored = scan(&store, Filter::default(), ScanOrder::STORED, 1).await;
    itertools::assert_equal(
        stored.iter().map(|record| &record.setup.code),
        ["old", "new"],
    );
    assert_eq!(stored[0].id, records[0].measurement.id);
    assert_ne!(stored[1].id, stored[0].id);
}
