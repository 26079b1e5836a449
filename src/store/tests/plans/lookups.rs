//! Lookups, and the polls by which a server follows its database.

use super::{
    contents::{EARLIER, NEW_TOOLCHAIN, SEARCHED, UNTIMED, config, message, query, run, workload},
    operation::{Api, Operations, operation},
};
use crate::{
    model::{Role, TokenHash},
    wire::pb::{self, workload_ref::By},
};

/// The way from a key to the best record of each series.
const TO_BESTS: &[&str] = &["workloads(lookup)", "series(workload)", "records(series)"];

async fn best(api: &Api, query: pb::GetBestRequest) -> pb::Record {
    let answer = api.client.records().get_best(query).await.unwrap();
    let answer = answer.into_inner();
    answer.record.expect(&answer.reason)
}

pub async fn record(all: &mut Operations) {
    record_bests(all).await;
    record_other_questions(all).await;
    record_polls(all).await;
}

async fn record_bests(all: &mut Operations) {
    let lookup = operation("a lookup").seeks(TO_BESTS);
    all.record(lookup, async |api| {
        best(api, query(100, "box-a")).await;
        best(api, query(UNTIMED.start, "box-a")).await;
    })
    .await;

    let by_id = operation("a lookup by id").seeks(&["workloads(id)"]);
    all.record(by_id, async |api| {
        let id = best(api, query(100, "box-a")).await.workload_id;
        let mut query = query(100, "box-a");
        query.workload = Some(message!(WorkloadRef {
            by: Some(By::Id(id[..12].into()))
        }));
        query.include_tensors = true;
        best(api, query).await;
    })
    .await;

    let batch = operation("a batch of lookups").seeks(TO_BESTS);
    all.record(batch, async |api| {
        let queries = (100..300).map(|size| query(size, "box-a")).collect();
        let batch = message!(BatchGetBestRequest { queries });
        api.client.records().batch_get_best(batch).await.unwrap();
    })
    .await;

    let ranked = operation("a lookup among toolchains, by each rank").seeks(TO_BESTS);
    all.record(ranked, async |api| {
        for rank in [pb::Rank::Lowest, pb::Rank::Median, pb::Rank::Stable] {
            for toolchain in ["", NEW_TOOLCHAIN] {
                let mut query = query(1, "box-a");
                query.set_rank(rank);
                query.toolchain = toolchain.into();
                best(api, query).await;
            }
        }
    })
    .await;

    let pinned = operation("a lookup at an earlier revision").seeks(&["moves(series)"]);
    all.record(pinned, async |api| {
        let mut query = query(410, "box-b");
        query.at = EARLIER.into();
        best(api, query).await;
    })
    .await;

    let closest = operation("a lookup that borrows from the closest device").seeks(TO_BESTS);
    all.record(closest, async |api| {
        let mut query = query(30, "box-c");
        query.set_policy(pb::Policy::Closest);
        best(api, query.clone()).await;
        api.submit(run("later", "box-c", 0..1, 20..21)).await;
        best(api, query).await;
    })
    .await;

    let miss = operation("a lookup that misses").seeks(&["workloads(lookup)"]);
    all.record(miss, async |api| {
        for query in [query(9999, "box-a"), query(100, "box-z")] {
            let answer = api.client.records().get_best(query).await.unwrap();
            assert_eq!(answer.get_ref().found, Some(false));
        }
    })
    .await;
}

async fn record_other_questions(all: &mut Operations) {
    let of_few = operation("finding measured configs").seeks(&["records(series)"]);
    let of_many = operation("finding those of a long search").seeks(&["records(workload, config)"]);
    for (measured, size) in [(of_few, 1), (of_many, SEARCHED)] {
        all.record(measured, async |api| {
            let request = message!(FindMeasuredRequest {
                workload: workload(size),
                device: "box-a".into(),
                configs_json: (0..8).map(config).collect(),
            });
            api.client.records().find_measured(request).await.unwrap();
        })
        .await;
    }

    let described = operation("describing a workload").seeks(&["series(workload)"]);
    all.record(described, async |api| {
        let request = message!(GetWorkloadRequest {
            workload: workload(1)
        });
        api.client.catalog().get_workload(request).await.unwrap();
    })
    .await;
}

async fn record_polls(all: &mut Operations) {
    all.record(operation("checking an unknown token"), async |api| {
        let access = &api.service.access;
        access.create_token("", Role::Read).await.unwrap();
        api.begin_here();
        let unknown = Some(TokenHash::of("unknown"));
        assert!(access.authorize(unknown, Role::Read).await.is_err());
    })
    .await;

    // Only a poll can tell the first server's watch of the second server's write.
    let (watcher, writer) = (Api::start(&all.location), Api::start(&all.location));
    let (watcher, writer) = (watcher.await, writer.await);
    let mut records = watcher.client.records();
    let watch = records.watch_best(message!(WatchBestRequest {})).await;
    let mut changes = watch.unwrap().into_inner();
    writer.submit(run("later", "box-a", 100..101, 20..21)).await;
    while changes.message().await.unwrap().unwrap().change.is_none() {}
    writer.service.stop().await;
    watcher.service.stop().await;

    let poll = operation("polling the head").seeks(&["changes(revision)"]);
    all.add(poll, watcher.recording.take_polls());
}
