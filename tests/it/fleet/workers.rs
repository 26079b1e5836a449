//! Registering workers, their resources, and what is shown of them.

use serde_json::json;
use tonic::Code;

use super::*;

#[tokio::test]
async fn a_fresh_worker_has_two_resources_and_others_are_set_by_name() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let fleet = Fleet::of(&server);
        let fresh = fleet.register(worker("rig", "t4", &[])).await;
        assert_eq!(fresh.resources, amounts(&[("cpu", "0"), ("memory", "0")]));

        let set = |amounts: &[&str]| db.run(&[&["workers", "set", "rig"], amounts].concat());
        set(&[
            "nvidia.com/gpu=2",
            "yarn.io/fpga=1",
            "memory=1.5Gi",
            "cpu=0.5",
        ])
        .exits(0);
        set(&["yarn.io/fpga=0"]).exits(0);
        for (amount, cause) in [
            ("nvidia.com/gpu=1.5", "whole"),
            ("memory=4GB", "suffix"),
            ("cpu=-1", "negative"),
        ] {
            let refused = set(&[amount]).exits(1);
            assert!(refused.stderr.contains(cause), "{amount}");
        }

        let listed = db.json(&["workers"]).exits(0).one();
        assert_eq!(
            listed["resources"],
            json!({"cpu": "500m", "memory": "1536Mi", "nvidia.com/gpu": "2"})
        );
        assert_eq!(listed["state"], "alive");
        assert_eq!(listed["device"], "t4");

        assert_eq!(fleet.heartbeat("stranger", &[]).await, Err(Code::NotFound));
        let snapshot = db.json(&["snapshot", "create", "now"]).one();
        assert_eq!(snapshot["revision"], 0, "workers make no revision");
    }
}

/// Submits a trial for each cost in a worker's name. Their tiles count up from `first_tile`.
async fn submit_as(server: &Server, worker: &str, first_tile: u64, costs: [f64; 3]) {
    let trials = (first_tile..).zip(costs);
    let request = pb::SubmitRecordsRequest {
        worker: worker.into(),
        ..batch(trials.map(|(tile, cost)| fields(trial(tile, cost))))
    };
    server.records().submit_records(request).await.unwrap();
}

#[tokio::test]
async fn workers_show_what_they_hold_and_who_sends_only_failures() {
    const FAILED: f64 = 1e9;
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let fleet = Fleet::of(&server);
        fleet.register(worker("good", "box", &[("cpu", "4")])).await;
        fleet.create_job(job(1, "box", &[("cpu", "1500m")])).await;
        fleet.lease("good").await.unwrap();
        for _resend in 0..2 {
            submit_as(&server, "good", 10, [0.1, 0.2, FAILED]).await;
        }
        submit_as(&server, "sick", 20, [FAILED; 3]).await;

        let listed = db.json(&["workers", "--server", &server.address]);
        let listed = listed.exits(0).lines();
        let names = [
            "name",
            "state",
            "job_ids",
            "records",
            "failures",
            "only_failures",
        ];
        assert_eq!(
            columns(&listed, &names),
            json!([
                ["good", "alive", [1], 3, 1, false],
                ["sick", "unregistered", [], 3, 3, true]
            ])
        );
        assert_eq!(listed[0]["held"]["cpu"], "1500m");
        let rate = listed[0]["records_per_minute"].as_f64().unwrap();
        assert!((1.0..=3.0).contains(&rate));

        let table = db.run(&["workers"]).stdout;
        assert_eq!(table.matches("sends only failures").count(), 1);
    }
}

async fn announces_fleet(server: &Server) -> bool {
    let request = pb::GetServerInfoRequest {};
    let info = server.catalog().get_server_info(request).await.unwrap();
    info.into_inner().capabilities.contains(&"fleet".into())
}

#[tokio::test]
async fn with_the_fleet_off_records_flow_and_nothing_is_counted() {
    let db = Db::new();
    let server = db.serve(&["--no-fleet"]).await;
    assert!(!announces_fleet(&server).await);

    let mut client = Fleet::of(&server).client();
    let registered = client.register_worker(worker("rig", "", &[])).await;
    assert_eq!(registered.unwrap_err().code(), Code::Unimplemented);
    let jobs = db.run(&["jobs", "--server", &server.address]).exits(1);
    assert!(jobs.stderr.contains("--no-fleet"));

    let submitted = server.submit([fields(trial(1, 0.5))]).await;
    assert_eq!(outcomes(&submitted), [pb::Outcome::Added]);
    assert!(!server.best(query("cuda", "t4")).await.found());
    server.stop().await;

    assert_eq!(db.json(&["misses"]).exits(0).stdout, "");
    assert!(announces_fleet(&db.serve(&[]).await).await);
}
