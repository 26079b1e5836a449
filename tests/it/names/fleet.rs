//! Misses, jobs and workers take all the names of a device as one.

use super::*;
use crate::v1::{self as pb, fleet_service_client::FleetServiceClient};

const MISS_COLUMNS: &[&str] = &["workload", "device", "count"];

fn miss(db: &Db, size: u64, device: &str, times: usize) {
    for _ in 0..times {
        assert_eq!(best_tile(db, size, device, &[]), None);
    }
}

fn create_job(db: &Db, device: &str) -> Value {
    let job = ["jobs", "create", "--tuner", "mine", "--workload", GEMM];
    let created = db.json(&[&job[..], &["--device", device]].concat());
    created.exits(0).one()["id"].clone()
}

#[tokio::test]
async fn misses_are_added_up_across_names_until_a_record_under_any_fills_them() {
    for db in Db::on_both_engines().await {
        store(&db, &[(1, "other", 1, 0.1)]);
        miss(&db, 64, "rig 1", 2);
        miss(&db, 64, "RIG_1", 1);
        miss(&db, 64, "t4", 1);
        miss(&db, 8, "t4", 3);
        alias(&db, "t4", "rig_1");

        let joined = json!([[["gemm", 64], "rig 1", 4], [["gemm", 8], "t4", 3]]);
        assert_eq!(rows(&db, &["misses"], MISS_COLUMNS), joined);
        assert_eq!(
            rows(&db, &["misses", "--device", "rig_1"], MISS_COLUMNS),
            joined
        );

        let server = db.serve(&[]).await;
        let mut fleet = FleetServiceClient::new(server.channel.clone());
        let mut request = pb::ListMissesRequest {
            page_size: 1,
            ..Default::default()
        };
        for count in [4, 3] {
            let page = fleet
                .list_misses(request.clone())
                .await
                .unwrap()
                .into_inner();
            assert_eq!(page.misses[0].count, count);
            request.page_token = page.next_page_token;
        }
        assert_eq!(request.page_token, "");

        unalias(&db, "t4");
        assert_eq!(
            rows(&db, &["misses", "--device", "t4"], &["count"]),
            json!([[3], [1]])
        );
        alias(&db, "t4", "rig_1");
        store(&db, &[(64, "t4", 1, 0.1)]);
        assert_eq!(
            rows(&db, &["misses"], MISS_COLUMNS),
            json!([[["gemm", 8], "t4", 3]])
        );
    }
}

#[tokio::test]
async fn a_device_has_one_open_job_which_a_worker_of_any_name_takes() {
    for db in Db::on_both_engines().await {
        store(&db, &[(1, "other", 1, 0.1)]);
        let server = db.serve(&[]).await;
        let mut fleet = FleetServiceClient::new(server.channel.clone());
        let worker = pb::RegisterWorkerRequest {
            name: "worker".into(),
            device: "rig-1".into(),
            ..Default::default()
        };
        fleet.register_worker(worker).await.unwrap();
        let mut lease = async || {
            let request = pb::LeaseJobRequest {
                worker: "worker".into(),
                request_id: String::new(),
            };
            let reply = fleet.lease_job(request).await.unwrap();
            reply.into_inner().job.map(|job| job.id)
        };

        assert_eq!(create_job(&db, "Tesla T4"), 1);
        assert_eq!(create_job(&db, "tesla_t4"), 1);
        assert_eq!(lease().await, None);

        alias(&db, "rig-1", "Tesla_T4");
        assert_eq!(create_job(&db, "rig-1"), 1);
        miss(&db, 64, "rig-1", 1);
        assert_eq!(rows(&db, &["misses"], &["job_id"]), json!([[1]]));
        assert_eq!(lease().await, Some(1));
    }
}

#[tokio::test]
async fn a_miss_that_names_a_code_stays_until_that_code_is_tuned() {
    for db in Db::on_both_engines().await {
        let tune = |code: &str| {
            let record = json!({
                "tunedb": 1, "tuner": "mine", "key": ["gemm", 64], "label": "t4", "code": code,
                "config": {"tile": 8}, "costs": [0.1],
            });
            db.import(&[&db.write("coded.jsonl", format!("{record}\n"))]);
        };
        tune("v1");
        for code in ["v2", "v2", "v3"] {
            assert_eq!(best_tile(&db, 64, "t4", &["--code", code]), None);
        }
        let columns = ["code", "count", "miss"];
        assert_eq!(
            rows(&db, &["misses"], &columns),
            json!([["v2", 2, "other_code"], ["v3", 1, "other_code"]])
        );
        let jobs = ["jobs", "create", "--from-misses"];
        assert_eq!(rows(&db, &jobs, &["code"]), json!([["v2"], ["v3"]]));

        tune("v2");
        assert_eq!(rows(&db, &["misses"], &["code"]), json!([["v3"]]));
    }
}
