//! What a write makes the next question about likeness read.

use itertools::iproduct;

use super::*;
use crate::{
    model::Target,
    store::{
        NewRecord,
        tests::{Builder, on_both_engines, recording::Recording, trial},
    },
};

const DEVICES: [&str; 3] = ["asker", "first", "second"];

async fn write(store: &Store, freshness: &Freshness, trials: &[Builder]) {
    let records = trials.iter().map(Builder::build).collect_vec();
    let records: Vec<&NewRecord> = records.iter().collect();
    let (_, commit) = store.writer().ingest(&records, 0.0, false).await.unwrap();
    freshness.committed(&commit).await;
}

fn timing(key: &str, device: &'static str, cost: f64) -> Builder {
    trial(cost)
        .key(key)
        .label(device)
        .with(|trial| trial.timestamp = None)
}

async fn only_the_series_that_a_write_changed_are_read_again(store: Store) {
    let freshness = Arc::new(Freshness::new(&store, 0));
    let distances = Distances::new(&store, &freshness);
    let machines = DEVICES.map(|name| Machine {
        target: Target::parse("llvm").unwrap().into(),
        device: Device::parse(name).unwrap(),
    });
    let shared = iproduct!(["[1]", "[2]"], DEVICES, [1.0, 2.0, 3.0]);
    let shared = shared.map(|(key, device, cost)| timing(key, device, cost));

    // The write, and how many statements and how many series' records are then read.
    let cases = [
        (shared.collect_vec(), None, 6),
        (vec![timing("[1]", "elsewhere", 4.0)], Some(0), 0),
        (vec![timing("[3]", "first", 4.0)], Some(1), 0),
        (vec![timing("[1]", "first", 5.0)], Some(2), 1),
        (vec![timing("[2]", "asker", 5.0)], Some(3), 1),
    ];
    let recording = Recording::start();
    for (case, (trials, statements, series)) in cases.into_iter().enumerate() {
        write(&store, &freshness, &trials).await;
        recording.take();

        let found = distances.likenesses(&machines[0], &machines[1..], freshness.seen());
        assert!(
            found
                .await
                .unwrap()
                .iter()
                .all(|it| it.distance == Some(0.0))
        );

        let read = recording.take();
        let of_records = read.iter().filter(|it| it.text.contains("FROM records"));
        assert_eq!(of_records.count(), series, "case {case}");
        assert!(
            statements.is_none_or(|count| count == read.len()),
            "{read:?}"
        );
    }
}

on_both_engines!(only_the_series_that_a_write_changed_are_read_again);
