use serde_json::json;
use tonic::Code;

use super::*;

#[tokio::test]
async fn a_worker_gets_the_most_urgent_job_that_fits_it() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let mut fleet = fleet(&server);
        let has = worker("rig", "box", &[("cpu", "2"), ("nvidia.com/gpu", "1")]);
        let rig = pb::RegisterWorkerRequest {
            targets: vec!["llvm".into()],
            tuners: vec!["Mine".into()],
            ..has
        };
        fleet.register_worker(rig).await.unwrap();

        let other_tuner = gemm(0).map(|workload| pb::WorkloadRef {
            tuner: "yours".into(),
            ..workload
        });
        let unfit = [
            job(0, "rack", &[]),
            job(0, "box", &[("yarn.io/fpga", "1")]),
            pb::CreateJobRequest {
                target: "cuda".into(),
                ..job(0, "box", &[])
            },
            pb::CreateJobRequest {
                workload: other_tuner,
                ..job(0, "box", &[])
            },
        ];
        // More than are read at a time.
        for request in unfit
            .into_iter()
            .chain((100..140).map(|size| job(size, "box", &[("cpu", "2001m")])))
        {
            fleet.create_job(request).await.unwrap();
        }
        let mut ids = Vec::new();
        let (gpu, cpu) = ([("nvidia.com/gpu", "1")], [("cpu", "2")]);
        for (mut request, priority) in [
            (job(1, "BOX", &gpu), -1),
            (job(2, "box", &gpu), 5),
            (job(3, "", &cpu), 0),
        ] {
            request.terms.as_mut().unwrap().priority = priority;
            ids.push(
                fleet
                    .create_job(request)
                    .await
                    .unwrap()
                    .into_inner()
                    .job
                    .unwrap()
                    .id,
            );
        }
        let (first, second) = (
            lease(&fleet, "rig").await.unwrap(),
            lease(&fleet, "rig").await.unwrap(),
        );
        assert_eq!([first.0.id, second.0.id], ids[1..]);
        assert!(lease(&fleet, "rig").await.is_none(), "its only GPU is held");
        finish(&fleet, &first, None).await.unwrap();
        assert_eq!(lease(&fleet, "rig").await.unwrap().0.id, ids[0]);
    }
}

#[tokio::test]
async fn a_job_that_keeps_failing_is_parked_and_all_of_it_survives_a_crash() {
    for db in Db::on_both_engines().await {
        let mut server = db.serve(&[]).await;
        fleet(&server)
            .register_worker(worker("rig", "box", &[]))
            .await
            .unwrap();
        let create = [
            "jobs",
            "create",
            "--workload",
            GEMM,
            "--tuner",
            "mine",
            "--trials",
            "500",
            "--attempts",
            "2",
        ];
        assert_eq!(db.json(&create).exits(0).one()["trials"], 500);
        assert_eq!(
            db.json(&create).exits(0).one()["id"],
            1,
            "it is there already"
        );

        let failure = || Ending::Error(format!("{}\nout of\0memory", "é".repeat(9000)));
        let (queued, parked) = (pb::JobState::Queued, pb::JobState::Parked);
        for (ending, state) in [
            (Ending::Release(true), queued),
            (failure(), queued),
            (failure(), parked),
        ] {
            let held = lease(&fleet(&server), "rig").await.unwrap();
            drop(server);
            server = db.serve(&[]).await;
            assert!(lease(&fleet(&server), "rig").await.is_none());
            assert_eq!(
                finish(&fleet(&server), &held, Some(ending))
                    .await
                    .unwrap()
                    .state(),
                state
            );
        }
        assert!(lease(&fleet(&server), "rig").await.is_none());
        assert!(
            db.run(&["jobs", "--state", "parked"])
                .exits(0)
                .stdout
                .contains("out of memory")
        );
        assert_eq!(
            db.json(&["jobs", "--state", "queued,running"])
                .exits(0)
                .stdout,
            ""
        );

        assert_eq!(
            db.json(&["jobs", "retry", "1"]).exits(0).one()["state"],
            "queued"
        );
        let held = lease(&fleet(&server), "rig").await.unwrap();
        db.run(&["jobs", "cancel", "1"]).exits(0);
        let beat = pb::HeartbeatRequest {
            worker: "rig".into(),
            lease_ids: vec![held.1.clone()],
        };
        assert_eq!(
            fleet(&server)
                .heartbeat(beat)
                .await
                .unwrap()
                .into_inner()
                .lost_lease_ids,
            [&*held.1]
        );
        assert_eq!(
            finish(&fleet(&server), &held, None)
                .await
                .unwrap_err()
                .code(),
            Code::FailedPrecondition
        );
    }
}

#[tokio::test]
async fn asking_again_with_one_request_id_gives_one_lease() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let mut fleet = fleet(&server);
    fleet
        .register_worker(worker("rig", "box", &[]))
        .await
        .unwrap();
    for size in 1..=2 {
        fleet.create_job(job(size, "box", &[])).await.unwrap();
    }
    let request = pb::LeaseJobRequest {
        worker: "rig".into(),
        request_id: "once".into(),
    };
    let first = fleet.lease_job(request.clone()).await.unwrap().into_inner();
    assert_eq!(fleet.lease_job(request).await.unwrap().into_inner(), first);
    assert_eq!(lease(&fleet, "rig").await.unwrap().0.id, 2);
}

#[tokio::test]
async fn each_miss_gets_one_job_the_most_frequent_first() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let miss = async |size| {
            server
                .best(pb::GetBestRequest {
                    workload: gemm(size),
                    ..query("llvm", "box")
                })
                .await
        };
        for size in [1, 2, 2, 2, 3, 3] {
            miss(size).await;
        }
        let made = |flags: &[&str]| {
            let jobs = db
                .json(&[&["jobs", "create", "--server", &server.address], flags].concat())
                .exits(0)
                .lines();
            json!(
                jobs.iter()
                    .map(|job| &job["workload"][1])
                    .collect::<Vec<_>>()
            )
        };
        assert_eq!(made(&["--from-misses", "--top", "1"]), json!([2]));
        assert_eq!(made(&["--from-misses", "--min-count", "2"]), json!([3]));
        let misses = db.json(&["misses"]).lines();
        assert_eq!(
            json!(
                misses
                    .iter()
                    .map(|miss| &miss["job_id"])
                    .collect::<Vec<_>>()
            ),
            json!([1, 2, null])
        );
        let id = &misses[2]["workload_id"].as_str().unwrap()[..8];
        assert_eq!(
            made(&["--workload", id, "--target", "llvm", "--device", "box"]),
            json!([1])
        );

        db.run(&["jobs", "cancel", "1"]).exits(0);
        assert_eq!(made(&["--from-misses"]), json!([]));
        miss(2).await;
        assert_eq!(made(&["--from-misses"]), json!([2]));
        assert!(
            db.run(&["jobs", "retry", "1"])
                .exits(1)
                .stderr
                .contains("job 4 tunes the same")
        );
    }
}
