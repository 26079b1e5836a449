//! Judging a selection page by page finds the winners that judging it whole would.

use std::collections::BTreeSet;

use super::*;
use crate::{
    model::{Filter, Key, Measurement, Setup, SetupParts},
    store::{
        Store,
        tests::{ingest, on_both_engines, trial},
    },
};

on_both_engines!(
    each_place_has_one_winner_however_its_records_are_spread,
    the_spellings_of_a_workload_share_a_page,
);

/// The winners' costs, and the number of pages.
async fn winning_costs(store: &Store, filter: Filter, revision: Revision) -> (Vec<u32>, usize) {
    let selection = store.select(filter, revision).await.unwrap();
    let mut pages = ContenderPages::new(store, &selection);
    let mut costs = Vec::new();
    let mut count = 0;
    while let Some(page) = pages.next().await.unwrap() {
        let found = winners(store, &page, Rank::Lowest).await.unwrap();
        costs.extend(found.iter().map(|winner| winner.cost().unwrap() as u32));
        count += 1;
    }
    costs.sort_unstable();
    (costs, count)
}

async fn each_place_has_one_winner_however_its_records_are_spread(store: Store) {
    // Three spellings of one target make three series in one place, so pages would cut workloads.
    let spellings = ["llvm", "llvm -keys=cpu", r#"{"kind": "llvm"}"#];
    let mut trials = Vec::new();
    for (round, target) in (0..).zip(spellings) {
        for number in 1..=700_u32 {
            let cost = 10 * number + (number + round) % 3;
            let key = format!(r#"["gemm", {number}]"#);
            let source = ["first", "later", "later"][round as usize];
            trials.push(trial(cost.into()).key(&key).target(target).source(source));
        }
    }
    let (_, revision) = ingest(&store, &trials).await;
    ingest(&store, &[trial(1.0).key(r#"["gemm", 5]"#)]).await;

    let (costs, pages) = winning_costs(&store, Filter::default(), revision).await;
    assert_eq!(costs, Vec::from_iter((1..=700).map(|number| 10 * number)));
    assert!(pages > 2);

    let later = Filter {
        source: "later".into(),
        ..Filter::default()
    };
    let best_of_later = |number: u32| 10 * number + u32::from(number.is_multiple_of(3));
    let (costs, _) = winning_costs(&store, later, revision).await;
    assert_eq!(costs, Vec::from_iter((1..=700).map(best_of_later)));
}

async fn the_spellings_of_a_workload_share_a_page(store: Store) {
    let spelt = |block_shape: &str, cost: f64| {
        let key = format!(r#"["E=8,N=64,block_shape=[{block_shape}]", 1]"#);
        let workload = Workload::new("vllm_moe", Key::parse(&key).unwrap(), "").unwrap();
        let setup = Setup::new(SetupParts::of(workload)).unwrap();
        let mut record = trial(cost).build();
        record.measurement = Measurement::new(setup, record.measurement.trial).unwrap();
        record
    };
    let between = (10..1200_u32).map(|cost| trial(cost.into()).key(&cost.to_string()).build());
    let mut records = vec![spelt("128,128", 2.0)];
    records.extend(between);
    records.push(spelt("128, 128", 1.0));
    let mut writer = store.writer();
    let ingested = writer.ingest(&Vec::from_iter(&records), 1.0, false).await;
    let (_, commit) = ingested.unwrap();

    let (costs, _) = winning_costs(&store, Filter::default(), commit.revision).await;

    let expected = BTreeSet::from_iter((10..1200).chain([1]));
    assert_eq!(costs, Vec::from_iter(expected));
}
