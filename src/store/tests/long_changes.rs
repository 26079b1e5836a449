//! A change of several transactions is seen whole or not at all, wherever it is given up.

use itertools::Itertools;
use tokio_util::sync::CancellationToken;

use super::{history::view, *};
use crate::model::DeviceFilter;
use crate::store::{
    AmendOutcome, Amending, Amendment, Error, NextRevision, Snapshot, StoreWriter, sql::sql,
};

on_both_engines!(
    readers_see_nothing_before_the_last_transaction,
    a_change_that_is_given_up_at_any_point_leaves_no_trace,
    another_process_waits_for_a_live_change_and_takes_over_from_a_frozen_one,
    a_rehearsal_counts_what_the_change_would,
    a_change_that_is_cancelled_goes_no_further,
    a_sparse_change_searches_a_stretch_of_numbers_in_each_step,
);

/// A little more than one page.
const RECORDS: u32 = 4200;

/// Stores them as revision 1, with the best one first.
async fn fill(store: &Store) {
    let trials = (1..=RECORDS).map(|cost| trial(cost.into()).label("old"));
    ingest(store, &trials.collect_vec()).await;
}

fn relabelling() -> Amending {
    let everything = filter(|by| by.source = "/logs/a.log".into());
    Amending::new(everything, Amendment::Relabel(device("new")))
}

/// What is read without naming a revision.
async fn present(store: &Store) -> String {
    let lookup = trial(1.0)
        .build()
        .measurement
        .setup
        .workload
        .key
        .lookup_hash();
    let bests = store.workload_bests(&[lookup]).await.unwrap();
    let bests = bests[&lookup].series_bests.iter();
    let bests = bests.map(|best| (best.reference.cost, best.record.device.clone()));
    let devices = store.device_names(10).await.unwrap();
    let head = store.head().await.unwrap();
    format!("{:?} {devices:?} at {head}", bests.collect_vec())
}

/// Every column that a change may touch, but for the number of the last row.
async fn rows(store: &Store) -> Vec<String> {
    let query = sql!(
        "SELECT concat_ws(' ', seq, series, since) FROM records
         UNION ALL SELECT concat_ws(' ', seq, records, failures, changed, last_turn, last_time)
                   FROM series WHERE records <> 0 OR last_turn <> 0
         UNION ALL SELECT concat_ws(' ', record, until) FROM moves
         UNION ALL SELECT concat_ws(' ', revision, series, records) FROM changes
         UNION ALL SELECT concat_ws(' ', revision, claim) FROM head
         ORDER BY 1"
    );
    store.read_column(query).await.unwrap()
}

async fn take_back(writer: &mut StoreWriter) {
    loop {
        match writer.free_next_revision().await.unwrap() {
            NextRevision::Free => return,
            NextRevision::BeingFreed => {}
            NextRevision::Claimed => panic!("the claim was taken for a live one"),
        }
    }
}

async fn readers_see_nothing_before_the_last_transaction(store: Store) {
    fill(&store).await;
    let before = (present(&store).await, view(&store, 1).await);

    let mut writer = store.writer();
    let mut run = ChangeInProgress::new(relabelling());
    let mut unseen_transactions = 0;
    let (outcome, commit) = loop {
        if let Some(ended) = writer.advance(&mut run).await.unwrap() {
            break ended;
        }
        unseen_transactions += 1;
        assert!(before == (present(&store).await, view(&store, 1).await));
    };

    assert!(unseen_transactions >= 2);
    assert_eq!(outcome, AmendOutcome::Changed(RECORDS.into()));
    assert_eq!((commit.revision, commit.changed_lookups.len()), (2, 1));
    assert!(view(&store, 1).await == before.1);
    assert!(view(&store, 2).await == before.1.replace("old", "new"));
    let renamed = before.0.replace("old", "new").replace("at 1", "at 2");
    assert_eq!(present(&store).await, renamed);
    let turns = sql!("SELECT last_turn FROM series ORDER BY seq");
    let turns: Vec<i64> = store.read_column(turns).await.unwrap();
    assert_eq!(turns, [0, RECORDS.into()]);
}

async fn a_change_that_is_given_up_at_any_point_leaves_no_trace(store: Store) {
    fill(&store).await;
    let before = (present(&store).await, rows(&store).await);

    let mut writer = store.writer();
    for transactions in 1.. {
        let mut run = ChangeInProgress::new(relabelling());
        for _ in 0..transactions {
            if writer.advance(&mut run).await.unwrap().is_some() {
                assert!(transactions > 3);
                return;
            }
        }
        drop(run);

        while writer.free_next_revision().await.unwrap() == NextRevision::BeingFreed {
            assert_eq!(present(&store).await, before.0);
        }
        assert!(rows(&store).await == before.1, "after {transactions}");
    }
}

async fn another_process_waits_for_a_live_change_and_takes_over_from_a_frozen_one(store: Store) {
    fill(&store).await;
    let before = rows(&store).await;
    let mut owner = store.writer();
    let mut run = ChangeInProgress::new(relabelling());
    owner.advance(&mut run).await.unwrap();

    let other_store = open(store.location().clone()).await;
    let mut other = other_store.writer();
    let record = trial(0.5).build();
    let refused = other.ingest(&[&record], STORED_AT, false).await;
    assert!(matches!(refused, Err(Error::Busy)));
    let next = other.free_next_revision().await.unwrap();
    assert_eq!(next, NextRevision::Claimed);
    // A write that makes no revision goes through.
    let snapshot = Snapshot {
        name: "meanwhile".into(),
        revision: 1,
        create_time: STORED_AT,
    };
    other.create_snapshot(&snapshot).await.unwrap();

    let an_hour_ago = sql!("UPDATE head SET claim_time = claim_time - 3600");
    let mut write = other.begin().await.unwrap();
    an_hour_ago.execute(&mut write.transaction).await.unwrap();
    write.commit().await.unwrap();
    take_back(&mut other).await;

    let woken = owner.advance(&mut run).await;
    assert!(matches!(woken, Err(Error::Unavailable(_))));
    assert!(rows(&store).await == before);
    let (_, commit) = other.ingest(&[&record], STORED_AT, false).await.unwrap();
    assert_eq!(commit.revision, 2);
}

async fn a_rehearsal_counts_what_the_change_would(store: Store) {
    fill(&store).await;
    ingest(&store, &[trial(0.5).label("NEW")]).await;

    let rehearsed = relabelling().rehearse(&store, 2).await.unwrap();

    assert_eq!(rehearsed, AmendOutcome::Changed(RECORDS.into()));
    assert_eq!(run_to_end(&store, relabelling()).await, rehearsed);
}

#[tokio::test]
async fn a_backup_takes_a_long_change_though_it_has_no_wal() {
    let folder = tempfile::tempdir().unwrap();
    let original = open(Location::File(folder.path().join("original"))).await;
    fill(&original).await;
    let path = folder.path().join("backup");
    original.copy_to(&path).await.unwrap();
    let backup = Store::open(&Location::File(path), OpenMode::Existing).await;

    let outcome = run_to_end(&backup.unwrap(), relabelling()).await;

    assert_eq!(outcome, AmendOutcome::Changed(RECORDS.into()));
}

async fn a_sparse_change_searches_a_stretch_of_numbers_in_each_step(store: Store) {
    for cost in [1.0, 2.0, 3.0] {
        ingest(&store, &[trial(cost).label("old")]).await;
        let skip_numbers = sql!("UPDATE head SET last_seq = last_seq + 1000000");
        let mut writer = store.writer();
        let mut write = writer.begin().await.unwrap();
        skip_numbers.execute(&mut write.transaction).await.unwrap();
        write.commit().await.unwrap();
    }
    let mut writer = store.writer();
    let mut run = ChangeInProgress::new(relabelling());

    writer.advance(&mut run).await.unwrap();
    let moved = store.read_number(sql!("SELECT count(*) FROM moves")).await;
    assert_eq!(moved.unwrap(), 1);

    while writer.advance(&mut run).await.unwrap().is_none() {}
    let on_new = filter(|by| by.device = DeviceFilter::Named(device("new")));
    assert_eq!(costs(&store, on_new, 4).await, [1.0, 2.0, 3.0]);
}

async fn a_change_that_is_cancelled_goes_no_further(store: Store) {
    ingest(&store, &[trial(1.0).label("old")]).await;
    let cancelled = CancellationToken::new();
    let mut run = ChangeInProgress::new(relabelling()).until(cancelled.clone());
    let mut writer = store.writer();

    // The first future starts, and must wait for the database. The second then cancels it.
    let (ended, ()) = tokio::join!(biased; writer.advance(&mut run), async { cancelled.cancel() });

    assert!(ended.unwrap().is_none());
    assert_eq!(store.head().await.unwrap(), 1);
}
