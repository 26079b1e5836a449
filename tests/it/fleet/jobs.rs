//! Making jobs, leasing them, and what happens when they fail.

use std::slice;

use serde_json::json;
use tonic::Code;

use super::*;
use crate::v1::finish_job_request::Ending;

fn with_priority(priority: i32, mut request: pb::CreateJobRequest) -> pb::CreateJobRequest {
    request.terms.as_mut().unwrap().priority = priority;
    request
}

/// Jobs that each ask for something that a two-core `box` for `llvm` and `mine` does not have.
fn jobs_that_do_not_fit() -> Vec<pb::CreateJobRequest> {
    let other_tuner = pb::WorkloadRef {
        tuner: "yours".into(),
        ..gemm(0).unwrap()
    };
    let mut jobs = vec![
        job(0, "rack", &[]),
        job(0, "box", &[("yarn.io/fpga", "1")]),
        pb::CreateJobRequest {
            target: "cuda".into(),
            ..job(0, "box", &[])
        },
        pb::CreateJobRequest {
            workload: Some(other_tuner),
            ..job(0, "box", &[])
        },
    ];
    // These are more than the server reads at a time.
    jobs.extend((100..140).map(|size| job(size, "box", &[("cpu", "2001m")])));
    jobs
}

#[tokio::test]
async fn a_worker_gets_the_most_urgent_job_that_fits_it() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let fleet = Fleet::of(&server);
        let gpu = ("nvidia.com/gpu", "1");
        let cores = ("cpu", "2");
        let rig = pb::RegisterWorkerRequest {
            targets: vec!["llvm".into()],
            tuners: vec!["Mine".into()],
            ..worker("rig", "box", &[cores, gpu])
        };
        fleet.register(rig).await;
        for request in jobs_that_do_not_fit() {
            fleet.create_job(request).await;
        }
        let minor_on_gpu = fleet
            .create_job(with_priority(-1, job(1, "BOX", &[gpu])))
            .await;
        let urgent_on_gpu = fleet
            .create_job(with_priority(5, job(2, "box", &[gpu])))
            .await;
        let usual_on_cores = fleet.create_job(job(3, "", &[cores])).await;

        let first = fleet.lease("rig").await.unwrap();
        let second = fleet.lease("rig").await.unwrap();
        assert_eq!(first.job.id, urgent_on_gpu);
        assert_eq!(second.job.id, usual_on_cores);
        assert!(fleet.lease("rig").await.is_none(), "its only GPU is held");

        fleet.finish(&first, None).await.unwrap();
        assert_eq!(fleet.lease("rig").await.unwrap().job.id, minor_on_gpu);
    }
}

#[tokio::test]
async fn a_job_that_keeps_failing_is_parked_and_all_of_it_survives_a_crash() {
    for db in Db::on_both_engines().await {
        let mut server = db.serve(&[]).await;
        Fleet::of(&server).register(worker("rig", "box", &[])).await;
        let command = ["jobs", "create", "--workload", GEMM, "--tuner", "mine"];
        let terms = ["--trials", "500", "--attempts", "2"];
        let create = || db.json(&[&command[..], &terms].concat()).exits(0).one();
        assert_eq!(create()["trials"], 500);
        assert_eq!(create()["id"], 1, "it is there already");

        // The error is too long to keep whole, and PostgreSQL cannot hold its NUL.
        let failure = || Ending::Error(format!("{}\nout of\0memory", "é".repeat(9000)));
        for (ending, state) in [
            (Ending::Release(true), pb::JobState::Queued),
            (failure(), pb::JobState::Queued),
            (failure(), pb::JobState::Parked),
        ] {
            let lease = Fleet::of(&server).lease("rig").await.unwrap();
            // Dropping a server kills it.
            drop(server);
            server = db.serve(&[]).await;

            let fleet = Fleet::of(&server);
            assert!(fleet.lease("rig").await.is_none());
            assert_eq!(fleet.finish(&lease, Some(ending)).await, Ok(state));
        }

        let fleet = Fleet::of(&server);
        assert!(fleet.lease("rig").await.is_none());
        let parked = db.run(&["jobs", "--state", "parked"]).exits(0);
        assert!(parked.stdout.contains("out of memory"));
        let open = db.json(&["jobs", "--state", "queued,running"]).exits(0);
        assert_eq!(open.stdout, "");

        let retried = db.json(&["jobs", "retry", "1"]).exits(0).one();
        assert_eq!(retried["state"], "queued");
        let lease = fleet.lease("rig").await.unwrap();
        db.run(&["jobs", "cancel", "1"]).exits(0);
        let lost = fleet.heartbeat("rig", slice::from_ref(&lease)).await;
        assert_eq!(lost, Ok(vec![lease.id.clone()]));
        let finished = fleet.finish(&lease, None).await;
        assert_eq!(finished, Err(Code::FailedPrecondition));
    }
}

#[tokio::test]
async fn asking_again_with_one_request_id_gives_one_lease() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let fleet = Fleet::of(&server);
    fleet.register(worker("rig", "box", &[])).await;
    for size in 1..=2 {
        fleet.create_job(job(size, "box", &[])).await;
    }

    let first = fleet.request_lease("rig", "once").await;
    let again = fleet.request_lease("rig", "once").await;

    assert_eq!(again, first);
    assert_eq!(fleet.lease("rig").await.unwrap().job.id, 2);
}

/// Runs `jobs create`, and gives the size of the workload of each job that it shows.
fn create_jobs(db: &Db, server: &Server, flags: &[&str]) -> Vec<u64> {
    let command = [&["jobs", "create", "--server", &server.address], flags].concat();
    let jobs = db.json(&command).exits(0).lines();
    let size = |job: &Value| job["workload"][1].as_u64().unwrap();
    jobs.iter().map(size).collect()
}

#[tokio::test]
async fn each_miss_gets_one_job_the_most_frequent_first() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let create = |flags: &[&str]| create_jobs(&db, &server, flags);
        for size in [1, 2, 2, 2, 3, 3] {
            server.best(gemm_query(size, "box")).await;
        }
        assert_eq!(create(&["--from-misses", "--top", "1"]), [2]);
        assert_eq!(create(&["--from-misses", "--min-count", "2"]), [3]);

        let misses = db.json(&["misses"]).lines();
        assert_eq!(column(&misses, "job_id"), json!([1, 2, null]));
        let id_prefix = &misses[2]["workload_id"].as_str().unwrap()[..8];
        let by_id = [
            "--workload",
            id_prefix,
            "--target",
            "llvm",
            "--device",
            "box",
        ];
        assert_eq!(create(&by_id), [1]);

        // A cancelled job is followed by another only once its lookup has missed again.
        db.run(&["jobs", "cancel", "1"]).exits(0);
        assert!(create(&["--from-misses"]).is_empty());
        server.best(gemm_query(2, "box")).await;
        assert_eq!(create(&["--from-misses"]), [2]);
        let retried = db.run(&["jobs", "retry", "1"]).exits(1);
        assert!(retried.stderr.contains("job 4 tunes the same"));
    }
}

#[tokio::test]
async fn a_new_job_does_not_take_the_name_of_another_databases_job() {
    for db in Db::on_both_engines().await {
        let record = serde_json::json!({
            "tunedb": 1, "tuner": "mine", "key": ["gemm", 64], "label": "t4", "source": "job-1",
            "config": {"tile": 8}, "costs": [0.1],
        });
        db.import(&[&db.write_new(record.to_string())]);

        db.run(&["jobs", "create", "--workload", GEMM, "--device", "a100"])
            .exits(0);

        let job = db.json(&["jobs"]).one();
        assert_eq!([&job["id"], &job["timed_trials"]], [2, 0]);
    }
}
