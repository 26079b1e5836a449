//! Reads that take many statements give what one statement would.

use itertools::Itertools;

use super::*;
use crate::{
    model::{RunList, WorkloadId},
    store::{AmendOutcome, Amending, Amendment, Error, Hiding, Selection},
};

on_both_engines!(
    a_long_list_of_workloads_chooses_the_same_in_every_stretch,
    a_long_list_of_workloads_notices_a_purge,
    large_series_are_visited_in_stored_order,
    a_source_is_counted_in_all_the_stretches_that_it_spans,
);

fn trial_of(workload: u32, cost: u32) -> Builder {
    trial(cost.into()).key(&format!(r#"["gemm", {workload}]"#))
}

fn filter_of(workloads: impl Iterator<Item = u32>) -> Filter {
    let id_of = |workload| -> WorkloadId {
        let record = trial_of(workload, 1).build();
        record.measurement.setup.workload.id
    };
    filter(|filter| filter.workloads = Some(workloads.map(id_of).collect()))
}

fn retraction() -> Amendment {
    let reason = "wrong".into();
    Amendment::Retract { reason }
}

async fn a_long_list_of_workloads_chooses_the_same_in_every_stretch(store: Store) {
    // A whole stretch in the middle has no chosen workload.
    let chosen = || (1..=3400).filter(|number| !(700..2900).contains(number) && number % 9 > 0);
    let first_round = (1..=3400).map(|number| trial_of(number, number));
    let second_round = (1..=50).map(|number| trial_of(number, 5000 + number));
    let (_, revision) = ingest(&store, &first_round.chain(second_round).collect_vec()).await;
    let again = chosen().take_while(|&number| number <= 50);
    let expected = chosen().chain(again.map(|number| 5000 + number));
    let expected = expected.map(f64::from).collect_vec();

    let selection = store.select(filter_of(chosen()), revision).await.unwrap();
    assert!(selection.names_many_workloads());
    let (mut after, mut series) = (0, 0);
    loop {
        let page = store.series_after(&selection, after, 300).await.unwrap();
        let Some(last) = page.last() else { break };
        (after, series) = (last.workload, series + page.len());
    }
    assert_eq!(series, chosen().count());

    let retracted = run_to_end(&store, Amending::new(filter_of(chosen()), retraction())).await;
    assert_eq!(retracted, AmendOutcome::Changed(expected.len() as u64));
    assert_eq!(costs(&store, filter_of(chosen()), revision).await, expected);
    assert!(
        costs(&store, filter_of(chosen()), revision + 1)
            .await
            .is_empty()
    );
}

async fn a_long_list_of_workloads_notices_a_purge(store: Store) {
    let trials = (1..=1100).map(|number| trial_of(number, number));
    let (_, revision) = ingest(&store, &trials.collect_vec()).await;
    run_to_end(&store, Hiding::new(&RunList::from_iter([1100]), revision)).await;
    let mut sweep = store.due_sweep(3).await.unwrap().unwrap();
    while let Some(page) = sweep.next_page(&store).await.unwrap() {
        store.writer().delete_hidden(&page).await.unwrap();
    }

    let selection = store.select(filter_of(1..=1100), revision).await.unwrap();
    let page = store.record_refs(&selection, ScanOrder::STORED, 10).await;
    assert!(matches!(page, Err(Error::Purged(_))));
    assert_eq!(
        costs(&store, filter_of(1..=1099), revision).await.len(),
        1099
    );
}

async fn large_series_are_visited_in_stored_order(store: Store) {
    // The later a record, the faster, so that ranked order is the reverse of stored order.
    let label = |number: u32| {
        if number.is_multiple_of(50) {
            "small"
        } else {
            "large"
        }
    };
    let trials = (1..=10_400).map(|number| trial_of(1, 20_000 - number).label(label(number)));
    let (_, revision) = ingest(&store, &trials.collect_vec()).await;
    let everything = Selection::everything(revision);
    let first = store.record_refs(&everything, ScanOrder::STORED, 50).await;
    let series = store.series_for(&first.unwrap()).await.unwrap();

    let both = Selection::of_series(series.values().map(Arc::as_ref), revision);
    let mut seqs = Vec::new();
    let visiting = store.for_each_ref(&both, |record| seqs.push(record.seq));
    visiting.await.unwrap();

    assert_eq!(seqs, Vec::from_iter(1..=10_400));
}

async fn a_source_is_counted_in_all_the_stretches_that_it_spans(store: Store) {
    let source = |number: u32| ["even", "odd"][number as usize % 2];
    let trials = (1..=20_011).map(|number| trial_of(1, number).source(source(number)));
    let (_, revision) = ingest(&store, &trials.collect_vec()).await;
    let odd = filter(|filter| filter.source = "odd".into());
    run_to_end(&store, Amending::new(odd, retraction())).await;

    let counts_at = async |revision| {
        let selection = Selection::everything(revision);
        let tally = store.tally_sources(&selection).await.unwrap();
        let counts = store.source_counts(&selection, &tally, None, 9).await;
        let counts = counts.unwrap().into_iter();
        counts
            .map(|one| format!("{} {}", one.name, one.records))
            .join(", ")
    };
    assert_eq!(counts_at(revision).await, "even 10005, odd 10006");
    assert_eq!(counts_at(revision + 1).await, "even 10005");
}
