//! Which series each statement reads, and that every way of counting repeats agrees.

use itertools::iproduct;

use super::*;
use crate::{
    model::{Device, Measurement, Setup, SetupParts},
    store::{
        NewRecord,
        tests::{ingest, on_both_engines, trial},
    },
};

fn lookup() -> LookupHash {
    let record = trial(1.0).build();
    record.measurement.setup.workload.key.lookup_hash()
}

fn versioned(device: &'static str, toolchain: u32, code: u32) -> NewRecord {
    let plain = trial(1.0)
        .label(device)
        .with(|trial| trial.timestamp = None)
        .build();
    let parts = SetupParts {
        toolchain: format!("cc {toolchain}"),
        code: format!("v{code}"),
        ..SetupParts::clone(&plain.measurement.setup)
    };
    let measurement = Measurement::new(Setup::new(parts).unwrap(), plain.measurement.trial);
    NewRecord {
        measurement: measurement.unwrap(),
        ..plain
    }
}

async fn a_part_has_few_series_however_many_the_workload_has(store: Store) {
    let all = iproduct!(["a", "b"], 0..10, 0..10);
    let records = all
        .map(|(device, cc, code)| versioned(device, cc, code))
        .collect_vec();
    let records = records.iter().collect_vec();
    store.writer().ingest(&records, 1.0, false).await.unwrap();
    let small = store.bests_of_small_workloads(&[lookup()]).await.unwrap();
    assert!(small.is_empty());

    // What is asked, and the series that can answer it.
    let cases = [("cc 3", "v4", 1), ("cc 3", "", 1), ("", "v4", 10)];
    for (toolchain, code, answering) in cases {
        let part = WorkloadPart {
            lookup: lookup(),
            device_names: Vec::from_iter(Device::parse("a").unwrap()),
            toolchain: toolchain.into(),
            code: code.into(),
        };
        let bests = store.bests_of_part(&part).await.unwrap().unwrap();

        let answers = |series: &&Arc<Series>| {
            series.setup.code == if code.is_empty() { "v9" } else { code }
                && (toolchain.is_empty() || series.setup.toolchain == toolchain)
        };
        assert_eq!(bests.all_series.iter().filter(answers).count(), answering);
        assert!(bests.all_series.len() <= answering + 3 && bests.is_narrowed);
    }
}

async fn repeats_are_counted_in_series_of_any_size(store: Store) {
    // How often each device has timed the best config, and how many other configs it has.
    let series = [("small", 2, 5), ("large", 3, 50), ("repeated", 300, 50)];
    for (count, (device, repeats, others)) in (1..).zip(series) {
        let timing = |(number, cost)| {
            trial(cost)
                .label(device)
                .with(|trial| trial.timestamp = Some(f64::from(1000 * count + number)))
        };
        let costs = std::iter::repeat_n(0.5, repeats).chain((1..=others).map(f64::from));
        ingest(&store, &(0..).zip(costs).map(timing).collect_vec()).await;

        let bests = &store.workload_bests(&[lookup()]).await.unwrap()[&lookup()];
        let timed = bests
            .series_bests
            .iter()
            .map(|best| best.lead.unwrap().repeats.timed);
        assert_eq!(timed.collect_vec(), [2, 3, 300][..count as usize]);
    }
}

on_both_engines!(
    a_part_has_few_series_however_many_the_workload_has,
    repeats_are_counted_in_series_of_any_size,
);
