//! The pages of exports, datasets and comparisons, and the steps of watches.

use tonic::{Response, Status, Streaming};

use super::{
    contents::{
        EARLIER, LOG, NEW_TOOLCHAIN, OLD_TOOLCHAIN, message, of_device, of_source, of_workload,
        run, workload,
    },
    exceptions::*,
    operation::{Operations, operation},
};
use crate::wire::pb;

/// Winners are found a page of workloads at a time, from pages of their records.
const BY_WORKLOAD: &[&str] = &["workloads", "records"];

async fn read_to_end<T>(reply: Result<Response<Streaming<T>>, Status>) {
    let mut stream = reply.unwrap().into_inner();
    assert!(stream.message().await.unwrap().is_some());
    while stream.message().await.unwrap().is_some() {}
}

pub async fn record(all: &mut Operations) {
    record_exports(all).await;
    record_comparisons(all).await;
    record_watches(all).await;
}

async fn record_exports(all: &mut Operations) {
    let everything = operation("exporting everything").pages(&["records"]);
    let workload = operation("exporting a workload").seeks(&["records(series)"]);
    let file = operation("exporting a file").pages(&["records"]).except(&[
        SERIES_OF_FILTER,
        SOURCES_OF_FILTER,
        FEW_ROWS,
    ]);
    let bests = operation("exporting a device's best records")
        .pages(BY_WORKLOAD)
        .except(&[SERIES_OF_FILTER]);
    for (operation, format, filter, best) in [
        (everything, "tunedb", None, false),
        (workload, "tunedb", of_workload(1), false),
        (file, "autotvm", of_source(LOG), false),
        (bests, "tunedb", of_device("box-a"), true),
    ] {
        all.record(operation, async |api| {
            let request = message!(ExportLogRequest {
                format: format.into(),
                filter,
                best
            });
            read_to_end(api.client.records().export_log(request).await).await;
        })
        .await;
    }

    let dataset = operation("streaming a dataset")
        .pages(&["records"])
        .except(&[SERIES_OF_FILTER]);
    all.record(dataset, async |api| {
        let request = message!(StreamDatasetRequest {
            filter: of_device("box-a")
        });
        read_to_end(api.client.learning().stream_dataset(request).await).await;
    })
    .await;
}

async fn record_comparisons(all: &mut Operations) {
    let devices = operation("comparing devices")
        .pages(BY_WORKLOAD)
        .except(&[SERIES_OF_FILTER]);
    let toolchains = operation("comparing toolchains")
        .pages(BY_WORKLOAD)
        .except(&[SERIES_OF_FILTER]);
    let revisions = operation("comparing revisions")
        .pages(BY_WORKLOAD)
        .except(&[FEW_ROWS]);
    for (operation, axis, before, after) in [
        (devices, pb::Axis::Device, "box-b", "box-c"),
        (
            toolchains,
            pb::Axis::Toolchain,
            OLD_TOOLCHAIN,
            NEW_TOOLCHAIN,
        ),
        (revisions, pb::Axis::At, "2", EARLIER),
    ] {
        all.record(operation, async |api| {
            let (axis, before, after) = (axis.into(), before.into(), after.into());
            let request = message!(CompareWinnersRequest {
                axis,
                before,
                after
            });
            read_to_end(api.client.catalog().compare_winners(request).await).await;
        })
        .await;
    }
}

async fn record_watches(all: &mut Operations) {
    let replay = operation("replaying a watch")
        .seeks(&["changes(revision)"])
        .pages(&["revisions"])
        .except(&[EVERY_GAP, FEW_ROWS]);
    all.record(replay, async |api| {
        let request = message!(WatchBestRequest {
            after: "2".into(),
            until: "3".into()
        });
        read_to_end(api.client.records().watch_best(request).await).await;
    })
    .await;

    let step = operation("a step of a watch")
        .seeks(&["changes(revision)"])
        .pages(&["revisions"]);
    all.record(step, async |api| {
        let request = message!(WatchBestRequest {
            workload: workload(2)
        });
        let watch = api.client.records().watch_best(request).await;
        let mut changes = watch.unwrap().into_inner();
        api.submit(run("later", "box-a", 2..3, 20..21)).await;
        while changes.message().await.unwrap().unwrap().change.is_none() {}
    })
    .await;
}
