use serde_json::json;
use tonic::Code;

use super::*;

#[tokio::test]
async fn a_fresh_worker_has_two_resources_and_others_are_set_by_name() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let fresh = fleet(&server)
            .register_worker(worker("rig", "t4", &[]))
            .await
            .unwrap()
            .into_inner()
            .worker;
        assert_eq!(
            fresh.unwrap().resources,
            amounts(&[("cpu", "0"), ("memory", "0")])
        );

        db.run(&[
            "workers",
            "set",
            "rig",
            "nvidia.com/gpu=2",
            "yarn.io/fpga=1",
            "memory=1.5Gi",
            "cpu=0.5",
        ])
        .exits(0);
        db.run(&["workers", "set", "rig", "yarn.io/fpga=0"])
            .exits(0);
        for (amount, cause) in [
            ("nvidia.com/gpu=1.5", "whole"),
            ("memory=4GB", "suffix"),
            ("cpu=-1", "negative"),
        ] {
            assert!(
                db.run(&["workers", "set", "rig", amount])
                    .exits(1)
                    .stderr
                    .contains(cause),
                "{amount}"
            );
        }
        let listed = db.json(&["workers"]).exits(0).one();
        assert_eq!(
            listed["resources"],
            json!({"cpu": "500m", "memory": "1536Mi", "nvidia.com/gpu": "2"})
        );
        assert_eq!(
            (&listed["state"], &listed["device"]),
            (&json!("alive"), &json!("t4"))
        );

        let stranger = pb::HeartbeatRequest {
            worker: "stranger".into(),
            ..Default::default()
        };
        assert_eq!(
            fleet(&server).heartbeat(stranger).await.unwrap_err().code(),
            Code::NotFound
        );
        assert_eq!(db.json(&["snapshot", "create", "now"]).one()["revision"], 0);
    }
}

#[tokio::test]
async fn workers_show_what_they_hold_and_who_sends_only_failures() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        fleet(&server)
            .register_worker(worker("good", "box", &[("cpu", "4")]))
            .await
            .unwrap();
        fleet(&server)
            .create_job(job(1, "box", &[("cpu", "1500m")]))
            .await
            .unwrap();
        lease(&fleet(&server), "good").await.unwrap();
        // The second batch of `good` is a resend.
        for (name, costs) in [
            ("good", [0.1, 0.2, 1e9]),
            ("good", [0.1, 0.2, 1e9]),
            ("sick", [1e9; 3]),
        ] {
            let items = (name.as_bytes()[0].into()..)
                .zip(costs)
                .map(|(tile, cost)| fields(trial(tile, cost)));
            let request = pb::SubmitRecordsRequest {
                worker: name.into(),
                ..batch(items)
            };
            server.records().submit_records(request).await.unwrap();
        }
        let listed = db
            .json(&["workers", "--server", &server.address])
            .exits(0)
            .lines();
        let columns = [
            "name",
            "state",
            "job_ids",
            "records",
            "failures",
            "only_failures",
        ];
        let rows: Vec<_> = listed
            .iter()
            .map(|worker| columns.map(|column| &worker[column]))
            .collect();
        assert_eq!(
            json!(rows),
            json!([
                ["good", "alive", [1], 3, 1, false],
                ["sick", "unregistered", [], 3, 3, true]
            ])
        );
        assert_eq!(listed[0]["held"]["cpu"], "1500m");
        assert!((1.0..=3.0).contains(&listed[0]["records_per_minute"].as_f64().unwrap()));
        assert_eq!(
            db.run(&["workers"])
                .stdout
                .matches("sends only failures")
                .count(),
            1
        );
    }
}

#[tokio::test]
async fn with_the_fleet_off_records_flow_and_nothing_is_counted() {
    let db = Db::new();
    let capabilities = async |server: &Server| {
        server
            .catalog()
            .get_server_info(pb::GetServerInfoRequest {})
            .await
            .unwrap()
            .into_inner()
            .capabilities
    };
    let server = db.serve(&["--no-fleet"]).await;
    assert!(!capabilities(&server).await.contains(&"fleet".into()));
    assert_eq!(
        fleet(&server)
            .register_worker(worker("rig", "", &[]))
            .await
            .unwrap_err()
            .code(),
        Code::Unimplemented
    );
    assert!(
        db.run(&["jobs", "--server", &server.address])
            .exits(1)
            .stderr
            .contains("--no-fleet")
    );
    assert_eq!(
        outcomes(&server.submit([fields(trial(1, 0.5))]).await),
        [pb::Outcome::Added]
    );
    assert!(!server.best(query("cuda", "t4")).await.found());
    server.stop().await;

    assert_eq!(db.json(&["misses"]).exits(0).stdout, "");
    assert!(
        capabilities(&db.serve(&[]).await)
            .await
            .contains(&"fleet".into())
    );
}
