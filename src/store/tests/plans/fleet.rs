//! What workers ask, the counting of misses, and the fleet's lists.

use super::{
    contents::{MISSED, counted_misses, message, worker, workload},
    exceptions::*,
    lists::two_pages,
    operation::{Api, Operations, operation},
};
use crate::wire::pb::{self, finish_job_request::Ending};

pub async fn record(all: &mut Operations) {
    record_workers(all).await;
    record_jobs(all).await;
    record_lists(all).await;
}

/// Leases a job to a new worker, and begins the recording after that.
async fn begin_with_lease(api: &Api, worker: &str) -> pb::LeaseJobResponse {
    api.register(worker.into()).await;
    let lease = api.lease(worker.into()).await;
    api.begin_here();
    lease
}

async fn record_workers(all: &mut Operations) {
    let heartbeat = operation("a heartbeat").seeks(&["workers(name)"]);
    all.record(heartbeat, async |api| {
        let lease_ids = vec![begin_with_lease(api, "beating").await.lease_id];
        let request = message!(HeartbeatRequest {
            worker: "beating".into(),
            lease_ids
        });
        let reply = api.client.fleet().heartbeat(request).await.unwrap();
        assert!(reply.get_ref().lost_lease_ids.is_empty());
    })
    .await;

    let poll = operation("a poll that finds no job").seeks(&["workers(name)"]);
    all.record(poll, async |api| {
        let idle = message!(RegisterWorkerRequest {
            name: "idle".into(),
            device: "box-z".into()
        });
        api.client.fleet().register_worker(idle).await.unwrap();
        api.begin_here();
        assert_eq!(api.lease("idle".into()).await.job, None);
    })
    .await;

    let lease = operation("a lease").seeks(&["workers(name)", "jobs(id)"]);
    all.record(lease.pages(&["jobs"]), async |api| {
        api.register(worker(100)).await;
        api.begin_here();
        assert!(api.lease(worker(100)).await.job.is_some());
    })
    .await;
}

async fn record_jobs(all: &mut Operations) {
    for (name, worker, ending) in [
        ("a finished job", "finishing", None),
        ("a failed job", "failing", Some(Ending::Error("no".into()))),
    ] {
        let finish = operation(name).seeks(&["jobs(id)"]).pages(&["workers"]);
        all.record(finish, async |api| {
            let lease = begin_with_lease(api, worker).await;
            let id = lease.job.unwrap().id;
            let request = message!(FinishJobRequest {
                id,
                lease_id: lease.lease_id,
                ending
            });
            api.client.fleet().finish_job(request).await.unwrap();
        })
        .await;
    }

    let new_job = operation("a new job")
        .seeks(&["jobs(workload)"])
        .pages(&["workers"])
        .except(&[OPEN_JOBS]);
    all.record(new_job, async |api| {
        let request = message!(CreateJobRequest {
            workload: workload(9999),
            target: "llvm".into(),
            device: "box-a".into(),
            terms: Some(message!(JobTerms { trials: 8 })),
        });
        api.client.fleet().create_job(request).await.unwrap();
    })
    .await;

    let counting = operation("counting misses").except(&[EVERY_MISS]);
    all.record(counting, async |api| {
        let old_and_new = counted_misses(MISSED.end - 4..MISSED.end + 4);
        api.client
            .records()
            .batch_get_best(old_and_new)
            .await
            .unwrap();
    })
    .await;
}

async fn record_lists(all: &mut Operations) {
    let workers = operation("listing workers")
        .pages(&["workers", "activity"])
        .except(&[RUNNING_JOBS]);
    all.record(workers, async |api| {
        two_pages!(api.client.fleet(), list_workers, ListWorkersRequest {});
    })
    .await;

    let jobs = operation("listing jobs").pages(&["jobs", "workers"]);
    all.record(jobs, async |api| {
        two_pages!(api.client.fleet(), list_jobs, ListJobsRequest {});
    })
    .await;

    let misses = operation("listing misses")
        .pages(&["misses"])
        .except(&[DEVICES_OF_MISSES, FEW_ROWS]);
    all.record(misses, async |api| {
        two_pages!(api.client.fleet(), list_misses, ListMissesRequest {});
    })
    .await;
}
