//! Faults of the writer, which cannot be caused from outside the process.

use std::{sync::Arc, time::Duration};

use tokio::{sync::Notify, time::timeout};

use super::{FaultKind, Health};
use crate::{
    service::Service,
    store::{self, Store, tests::on_both_engines},
};

on_both_engines!(
    a_dead_writer_is_reported,
    a_stuck_writer_is_reported_until_it_goes_on,
    a_test_write_changes_nothing,
);

async fn followed(store: Store, stuck_after: Duration) -> Arc<Health> {
    let health = Service::start(store, 0).await.unwrap().health;
    let following = health.clone();
    tokio::spawn(async move { following.follow_writes(stuck_after).await });
    health
}

/// Waits until the server is serving, or is not, and gives the fault then.
async fn fault_when(health: &Health, is_serving: bool) -> Option<FaultKind> {
    let mut serving = health.subscribe();
    let turned = serving.wait_for(|serving| *serving == is_serving);
    let turned = timeout(Duration::from_secs(60), turned).await.is_ok();
    assert!(turned, "it stays at {:?}", health.fault());
    health.fault().map(|fault| fault.kind)
}

async fn a_dead_writer_is_reported(store: Store) {
    async fn bug() -> store::Result<()> {
        panic!("this test kills the writer")
    }
    let health = followed(store, Duration::from_secs(600)).await;

    let fatal = health.writes.run_urgent((), |_, ()| Box::pin(bug()));
    fatal.await.unwrap_err();

    let fault = fault_when(&health, false).await;
    assert_eq!(fault, Some(FaultKind::WriterDead));
    assert!(health.answers_reads());
}

async fn a_stuck_writer_is_reported_until_it_goes_on(store: Store) {
    let health = followed(store, Duration::from_millis(500)).await;
    let release = Arc::new(Notify::new());
    let stuck = health.writes.run_urgent(release.clone(), |_, release| {
        Box::pin(async move {
            release.notified().await;
            Ok(())
        })
    });
    let noticed = async {
        let fault = fault_when(&health, false).await;
        release.notify_one();
        fault
    };

    let (outcome, fault) = tokio::join!(stuck, noticed);

    outcome.unwrap();
    assert_eq!(fault, Some(FaultKind::WriterStuck));
    assert_eq!(fault_when(&health, true).await, None);
}

async fn a_test_write_changes_nothing(store: Store) {
    let mut writer = store.writer();
    for _ in 0..2 {
        writer.test_writing().await.unwrap();
    }
    assert_eq!(store.head().await.unwrap(), 0);
}
