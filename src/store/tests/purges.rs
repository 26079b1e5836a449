//! What comes between a purge's plan, its revision and its sweep.

use itertools::Itertools;

use super::*;
use crate::{
    model::{RunList, Verdict},
    store::{Amending, Amendment, Error, Hidden, Hiding, Selection, Snapshot, sql::sql},
};

on_both_engines!(
    a_record_that_has_changed_since_the_plan_is_left,
    a_snapshot_that_was_made_since_the_plan_stops_the_purge,
    no_snapshot_is_made_while_records_are_being_hidden,
    records_stay_out_before_and_after_a_sweep_that_runs_twice,
);

/// A plan to purge every visible record.
async fn hiding_all(store: &Store) -> Hiding {
    let revision = store.head().await.unwrap();
    let mut records = RunList::default();
    let everything = Selection::everything(revision);
    let reading = store.for_each_ref(&everything, |record| records.push(record.seq));
    reading.await.unwrap();
    Hiding::new(&records, revision)
}

fn snapshot_of(revision: Revision) -> Snapshot {
    Snapshot {
        name: "v1".into(),
        revision,
        create_time: 0.0,
    }
}

async fn a_record_that_has_changed_since_the_plan_is_left(store: Store) {
    let choice = |tile: f64| trial(tile).with(|trial| trial.verdict = Verdict::Untimed);
    let trials = [trial(1.0), trial(2.0), choice(3.0), choice(4.0)];
    ingest(&store, &trials).await;
    let hiding = hiding_all(&store).await;

    let sent_again = [trial(1.0).label("box"), choice(3.0)];
    assert_eq!(ingest(&store, &sent_again).await.0, "RD");

    assert_eq!(run_to_end(&store, hiding).await, Hidden::Records(2));
    let left = scan(&store, Filter::default(), ScanOrder::STORED, 3).await;
    assert_eq!(left.iter().map(|record| record.seq).collect_vec(), [1, 3]);
}

async fn a_snapshot_that_was_made_since_the_plan_stops_the_purge(store: Store) {
    ingest(&store, &[trial(1.0)]).await;
    let hiding = hiding_all(&store).await;
    let created = store.writer().create_snapshot(&snapshot_of(1)).await;
    created.unwrap();

    assert_eq!(run_to_end(&store, hiding).await, Hidden::NeededBySnapshot);
    assert_eq!(store.head().await.unwrap(), 1);
    assert_eq!(costs(&store, Filter::default(), 1).await, [1.0]);
}

async fn no_snapshot_is_made_while_records_are_being_hidden(store: Store) {
    let trials = (1..=2100).map(|cost| trial(cost.into()));
    ingest(&store, &trials.collect_vec()).await;
    let mut run = ChangeInProgress::new(hiding_all(&store).await);
    let mut writer = store.writer();

    let mut steps = 0;
    while writer.advance(&mut run).await.unwrap().is_none() {
        steps += 1;
        let refused = writer.create_snapshot(&snapshot_of(1)).await;
        assert!(matches!(refused, Err(Error::Busy)), "{refused:?}");
        assert_eq!(costs(&store, Filter::default(), 1).await.len(), 2100);
    }

    assert!(steps > 1);
    let refused = writer.create_snapshot(&snapshot_of(1)).await;
    assert!(matches!(refused, Err(Error::Purged(_))), "{refused:?}");
}

async fn records_stay_out_before_and_after_a_sweep_that_runs_twice(store: Store) {
    let junk = [trial(1.0), trial(2.0).label("box")];
    ingest(&store, &junk).await;
    let hiding = Hiding::new(&RunList::from_iter([1, 2]), 2);
    let reason = "junk".into();
    let of_the_log = filter(|by| by.source = "/logs/a.log".into());
    let retracting = Amending::new(of_the_log, Amendment::Retract { reason });
    run_to_end(&store, retracting).await;
    run_to_end(&store, hiding).await;
    assert_eq!(ingest(&store, &junk).await, ("DD".into(), 3));

    let mut sweep = store.due_sweep(3).await.unwrap().unwrap();
    let page = sweep.next_page(&store).await.unwrap().unwrap();
    for _ in 0..2 {
        store.writer().delete_hidden(&page).await.unwrap();
    }
    assert!(sweep.next_page(&store).await.unwrap().is_none());
    store.writer().end_sweep(sweep.purge).await.unwrap();

    assert!(store.due_sweep(3).await.unwrap().is_none());
    let rows = sql!("SELECT count(*) FROM records");
    assert_eq!(store.read_number(rows).await.unwrap(), 0);
    assert_eq!(ingest(&store, &junk).await, ("DD".into(), 3));
}
