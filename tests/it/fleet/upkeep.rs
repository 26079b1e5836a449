//! Retries, limits and reasons as a caller sees them, and removing workers and misses.

use std::slice;

use serde_json::json;
use tonic::Code;

use super::*;
use crate::v1::finish_job_request::Ending;

async fn fail_next(fleet: &Fleet, worker: &str) -> Option<u64> {
    let lease = fleet.lease(worker).await?;
    let ending = Ending::Error("no GPU is visible".into());
    fleet.finish(&lease, Some(ending)).await.unwrap();
    Some(lease.job.id)
}

#[tokio::test]
async fn a_job_that_fits_nobody_names_the_first_thing_that_is_lacking() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let fleet = Fleet::of(&server);
        let command = ["jobs", "create", "--workload", GEMM, "--tuner", "mine"];
        let place = ["--device", "t4", "--target", "cuda", "--toolchain", "cc 2"];
        let created = db.run(&[&command[..], &place, &["--resource", "fpga=2"]].concat());
        assert!(created.exits(0).stdout.contains("no worker is alive"));

        let mut rig = pb::RegisterWorkerRequest {
            tuners: vec!["yours".into()],
            targets: vec!["llvm".into()],
            toolchains: vec!["cc 1".into()],
            ..worker("rig", "box", &[("fpga", "1")])
        };
        type Repair = fn(&mut pb::RegisterWorkerRequest);
        let steps: [(&str, &str, Repair); 5] = [
            ("tuner", "mine", |rig| rig.tuners.clear()),
            ("device", "t4", |rig| rig.device = "T4".into()),
            ("target", "cuda", |rig| rig.targets.clear()),
            ("toolchain", "cc 2", |rig| rig.toolchains.clear()),
            ("resources", "fpga=2", |rig| {
                rig.resources = amounts(&[("fpga", "2")]);
            }),
        ];
        for (wait, lacking, repair) in steps {
            fleet.register(rig.clone()).await;
            let job = db.json(&["jobs"]).exits(0).one();
            assert_eq!(job["wait"], wait);
            let reason = job["reason"].as_str().unwrap();
            assert!(reason.ends_with(&format!("{wait} {lacking}")), "{reason}");
            repair(&mut rig);
        }

        fleet.register(rig).await;
        let jobs = db.json(&["jobs"]).lines();
        assert_eq!(columns(&jobs, &["wait", "reason"]), json!([[null, null]]));
        assert!(fleet.lease("rig").await.is_some());
    }
}

#[tokio::test]
async fn a_retry_goes_to_another_worker_and_a_bad_one_is_set_aside_until_it_is_resumed() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let fleet = Fleet::of(&server);
    for name in ["bad", "good"] {
        fleet.register(worker(name, "box", &[])).await;
    }
    fleet.create_job(job(0, "box", &[])).await;
    assert_eq!(fail_next(&fleet, "bad").await, Some(1));
    assert_eq!(fail_next(&fleet, "bad").await, None);
    assert_eq!(db.json(&["jobs"]).one()["wait"], "backing_off");
    assert_eq!(fleet.lease("good").await.unwrap().job.id, 1);

    for size in 1..=5 {
        fleet.create_job(job(size, "box", &[])).await;
    }
    while fail_next(&fleet, "bad").await.is_some() {}
    let workers = db.json(&["workers"]).lines();
    assert_eq!(column(&workers, "state"), json!(["set_aside", "alive"]));
    assert!(db.run(&["workers"]).stdout.contains("no GPU is visible"));

    let resumed = db.json(&["workers", "resume", "bad"]).exits(0).one();
    assert_eq!(resumed["state"], "alive");
    assert_eq!(fleet.lease("bad").await.unwrap().job.id, 6);
}

#[tokio::test]
async fn a_time_limit_is_read_with_its_unit_and_checked() {
    let db = Db::new();
    let _server = db.serve(&[]).await;
    let create = |limit: &str| {
        let command = ["jobs", "create", "--workload", GEMM, "--tuner", "mine"];
        db.json(&[&command[..], &["--device", limit, "--time-limit", limit]].concat())
    };
    for (limit, seconds) in [("90", 90.0), ("30m", 1800.0), ("2h", 7200.0)] {
        assert_eq!(create(limit).exits(0).one()["time_limit"], seconds);
    }
    for wrong in ["0", "soon", "NaN"] {
        create(wrong).exits(2);
    }
    assert!(create("1e9").exits(1).stderr.contains("terms.time_limit"));
}

#[tokio::test]
async fn a_heartbeat_ends_a_job_that_is_past_its_budget_and_its_records_stay() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let fleet = Fleet::of(&server);
        fleet.register(worker("rig", "box", &[])).await;
        let mut request = job(64, "box", &[]);
        request.terms.as_mut().unwrap().trials = 2;
        fleet.create_job(request).await;
        let lease = fleet.lease("rig").await.unwrap();
        let submit = async |source: &str, tile| {
            let request = pb::SubmitRecordsRequest {
                source: source.into(),
                ..batch([fields(trial(tile, 0.5))])
            };
            server.records().submit_records(request).await.unwrap();
        };
        let lost = async || fleet.heartbeat("rig", slice::from_ref(&lease)).await;

        for (source, tile) in [("job-1", 1), ("another run", 2), ("job-1", 3)] {
            submit(source, tile).await;
        }
        assert_eq!(lost().await, Ok(Vec::new()));
        submit("job-1", 4).await;
        // A busy server may leave the count to a later heartbeat.
        let mut heartbeats = 0;
        while lost().await != Ok(vec![lease.id.clone()]) {
            heartbeats += 1;
            assert!(heartbeats < 20);
        }

        assert_eq!(db.json(&["jobs"]).one()["state"], "done");
        assert_eq!(fleet.finish(&lease, None).await, Ok(pb::JobState::Done));
        assert_eq!(db.json(&["records", "--source", "job-1"]).lines().len(), 3);
    }
}

#[tokio::test]
async fn a_meta_schedule_job_takes_its_workloads_only_target_or_is_refused() {
    for db in Db::on_both_engines().await {
        db.import(&[&data("meta-schedule")]);
        let first = &db.json(&["workloads"]).lines()[0];
        let workload = ["--workload", first["id"].as_str().unwrap()];
        let run = |command: &[&str]| db.json(&[command, &workload].concat());
        // A miss names a target too.
        run(&["best", "--target", "vulkan"]).exits(3);
        let refused = run(&["jobs", "create"]).exits(1);
        assert!(refused.stderr.contains("target: is required"));
        assert!(refused.stderr.contains("vulkan"));

        run(&["misses", "remove"]).exits(0);
        let one_of_two = ["--target", "llvm -mcpu=haswell", "--reason", "noisy"];
        db.run(&[&["retract"], &one_of_two[..]].concat()).exits(0);
        let job = run(&["jobs", "create"]).exits(0).one();
        assert_eq!(job["target"], run(&["records"]).lines()[0]["target"]);
    }
}

#[tokio::test]
async fn a_worker_that_stops_or_is_removed_gives_its_job_back() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let fleet = Fleet::of(&server);
        fleet.register(worker("rig", "box", &[])).await;
        fleet.create_job(job(1, "box", &[])).await;
        let jobs = || columns(&db.json(&["jobs"]).lines(), &["state", "failures", "wait"]);
        let given_back = json!([["queued", 0, "no_worker"]]);

        fleet.lease("rig").await.unwrap();
        let request = pb::StopWorkerRequest { name: "rig".into() };
        fleet.client().stop_worker(request).await.unwrap();
        assert_eq!(db.json(&["workers"]).one()["state"], "stopped");
        assert_eq!(jobs(), given_back);

        let lease = fleet.lease("rig").await.unwrap();
        assert_eq!(db.json(&["workers"]).one()["state"], "alive");
        db.run(&["workers", "remove", "rig"]).exits(0);
        assert_eq!(db.json(&["workers"]).exits(0).stdout, "");
        assert_eq!(jobs(), given_back);
        let finished = fleet.finish(&lease, None).await;
        assert_eq!(finished, Err(Code::FailedPrecondition));
        let again = db.run(&["workers", "remove", "rig"]).exits(1);
        assert!(again.stderr.contains("none is registered"));
    }
}

#[tokio::test]
async fn misses_are_removed_by_workload_name_or_device_and_all_only_if_asked() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        for (size, device) in [(1, "a"), (1, "b"), (2, "a"), (2, "b"), (3, "c")] {
            server.best(gemm_query(size, device)).await;
        }
        let misses = |words: &[&str]| {
            db.json(&[&["misses"], words, &["--server", &server.address]].concat())
        };
        let removed = |flags: &[&str]| {
            let reply = misses(&[&["remove"], flags].concat());
            reply.exits(0).one()["removed"].clone()
        };

        assert!(
            misses(&["remove"])
                .exits(1)
                .stderr
                .contains("all: is required")
        );
        assert_eq!(removed(&["--name", "conv"]), 0);
        assert_eq!(removed(&["--tuner", "yours"]), 0);
        assert_eq!(removed(&["--workload", r#"["gemm", 1]"#]), 2);
        assert_eq!(removed(&["--name", "gemm", "--device", "A"]), 1);
        assert_eq!(misses(&[]).lines().len(), 2);
        assert_eq!(removed(&["--all"]), 2);

        server.best(gemm_query(3, "c")).await;
        assert_eq!(column(&misses(&[]).lines(), "count"), json!([1]));
    }
}
