//! Submits, imports, and the steps of long changes.

use super::{
    contents::{LOG, UNTIMED, message, of_source, of_workload, run, worker},
    exceptions::*,
    operation::{Operations, operation},
};
use crate::wire::pb::purge_records_request::Unwanted;

/// The index that tells whether a record is stored already.
const BY_IDENTITY: &[&str] = &["records(workload, config, hash)"];

pub async fn record(all: &mut Operations) {
    record_long_changes(all).await;
    // These come after a purge, so they look for tombstones too.
    record_new_records(all).await;
}

async fn record_new_records(all: &mut Operations) {
    let one = operation("submitting one record").seeks(&["setups(digest)"]);
    all.record(one, async |api| {
        let mut run = run("box-a-2", "box-a", 101..102, 30..31);
        run.worker = worker(2);
        api.submit(run).await;
    })
    .await;

    let batch = operation("submitting new workloads").seeks(&["workloads(id)"]);
    all.record(batch, async |api| {
        api.submit(run("new", "box-a", 5000..5032, 0..2)).await;
    })
    .await;

    let again = operation("submitting records again")
        .seeks(BY_IDENTITY)
        .pages(&["records"]);
    all.record(again, async |api| {
        api.submit(run("new", "box-a", 5000..5032, 0..2)).await;
        api.submit(run("untimed", "box-a", UNTIMED, 1..2)).await;
    })
    .await;

    all.record(operation("importing a new file"), async |api| {
        assert_eq!(api.import("/logs/new.log", 200..500).await.added, 600);
    })
    .await;

    let rewritten = operation("importing a rewritten file")
        .seeks(BY_IDENTITY)
        .except(&[FEW_ROWS]);
    all.record(rewritten, async |api| {
        assert_eq!(api.import(LOG, 100..200).await.added, 100);
    })
    .await;
}

async fn record_long_changes(all: &mut Operations) {
    let relabel = operation("relabelling a source")
        .pages(&["records"])
        .except(&[SOURCES_OF_FILTER, END_OF_STRETCH]);
    all.record(relabel, async |api| {
        let (filter, device) = (of_source("box-b-5"), "box-e".into());
        let request = message!(RelabelRecordsRequest { filter, device });
        let reply = api.client.records().relabel_records(request).await.unwrap();
        assert_eq!(reply.get_ref().relabelled, Some(80));
    })
    .await;

    let retract = operation("retracting and restoring a workload").seeks(&["records(series)"]);
    all.record(retract, async |api| {
        let mut records = api.client.records();
        let (filter, reason) = (of_workload(3), "wrong".into());
        let request = message!(RetractRecordsRequest { filter, reason });
        records.retract_records(request).await.unwrap();
        let request = message!(RestoreRecordsRequest {
            filter: of_workload(3)
        });
        let reply = records.restore_records(request).await.unwrap();
        assert!(reply.get_ref().restored() > 0);
    })
    .await;

    let revert = operation("reverting a revision")
        .seeks(&["moves(until)"])
        .pages(&["revisions"])
        .except(&[FEW_ROWS]);
    all.record(revert, async |api| {
        let revision = api
            .submit(run("mistake", "box-a", 200..400, 7..8))
            .await
            .revision;
        api.begin_here();
        let request = message!(RevertRevisionRequest { revision });
        let reply = api.client.admin().revert_revision(request).await.unwrap();
        assert_eq!(reply.get_ref().retracted, Some(200));
    })
    .await;

    let purge = operation("purging retracted records")
        .pages(&["records"])
        .except(&[SWEEP]);
    all.record(purge, async |api| {
        let request = message!(PurgeRecordsRequest {
            unwanted: Some(Unwanted::Retracted(true))
        });
        let reply = api.client.admin().purge_records(request).await.unwrap();
        assert_eq!(reply.get_ref().purged, Some(200));
    })
    .await;
}
