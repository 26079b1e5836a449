//! All the names of a device are one device, in every read, from the revision that joins them.

use super::*;
use crate::v1 as pb;

const DEVICE_COLUMNS: &[&str] = &["device", "records", "workloads", "aliases"];

#[tokio::test]
async fn a_space_and_an_underscore_name_one_device() {
    for db in Db::on_both_engines().await {
        let spaced = (64, "NVIDIA H200", 8, 0.002);
        store(&db, &[spaced, (64, "nvidia_h200", 16, 0.001)]);

        assert_eq!(best_tile(&db, 64, "NVIDIA H200", &[]), Some(16));
        assert_eq!(
            rows(&db, &["devices"], DEVICE_COLUMNS),
            json!([["NVIDIA H200", 2, 1, []]])
        );
        let on_device = ["records", "--device", "NVIDIA_H200"];
        assert_eq!(
            rows(&db, &on_device, &["device"]),
            json!([["NVIDIA H200"], ["nvidia_h200"]]),
            "each record keeps its spelling"
        );
        let again = store(&db, &[(64, "NVIDIA_H200", 8, 0.002)]);
        assert_eq!(again["duplicates"], 1);

        let respell = ["relabel", "--tuner", "mine", "--device"];
        db.run(&[&respell[..], &["NVIDIA H200"]].concat()).exits(0);
        assert_eq!(
            rows(&db, &on_device, &["device"]),
            json!([["NVIDIA H200"], ["NVIDIA H200"]])
        );
    }
}

#[tokio::test]
async fn an_alias_is_one_revision_and_is_transitive() {
    for db in Db::on_both_engines().await {
        let trials = [(64, "a", 1, 0.3), (64, "b", 2, 0.2), (64, "c", 3, 0.1)];
        store(&db, &[&trials[..], &[(8, "b", 4, 0.1)]].concat());

        assert_eq!(
            alias(&db, "b", "c"),
            json!({"device": "b", "aliases": ["c"], "changed": true, "revision": 2})
        );
        alias(&db, "no records", "a");
        alias(&db, "A", "c");
        let again = alias(&db, "b", "NO_RECORDS");
        assert_eq!(
            (&again["changed"], &again["revision"]),
            (&json!(false), &json!(4))
        );

        for (revision, tile) in [("1", 1), ("3", 1), ("4", 3)] {
            assert_eq!(best_tile(&db, 64, "a", &["--at", revision]), Some(tile));
        }
        assert_eq!(best_tile(&db, 8, "no records", &[]), Some(4));
        assert_eq!(
            rows(&db, &["devices"], DEVICE_COLUMNS),
            json!([["no records", 4, 2, ["a", "b", "c"]]])
        );
        assert_eq!(
            rows(&db, &["devices", "--at", "2"], DEVICE_COLUMNS),
            json!([["a", 1, 1, []], ["b", 3, 2, ["c"]]])
        );
        let workloads = ["workloads", "--device", "a"];
        assert_eq!(
            rows(&db, &workloads, &["records", "devices"]),
            json!([[3, ["no records"]], [1, ["no records"]]])
        );
        let winners = ["export", "--format", "tunedb", "--best", "--device", "c"];
        assert_eq!(db.run(&winners).exits(0).lines().len(), 2);

        let again = store(&db, &[(64, "b", 1, 0.3)]);
        assert_eq!(again["duplicates"], 1, "it is stored under another name");
    }
}

#[tokio::test]
async fn a_name_that_is_parted_takes_its_records_and_leaves_the_others_joined() {
    for db in Db::on_both_engines().await {
        store(
            &db,
            &[(64, "a", 1, 0.3), (64, "b", 2, 0.1), (64, "c", 3, 0.2)],
        );
        alias(&db, "a", "b");
        alias(&db, "b", "c");

        assert_eq!(unalias(&db, "B")["revision"], 4);
        assert_eq!(unalias(&db, "b")["changed"], false);

        assert_eq!(
            rows(&db, &["devices"], DEVICE_COLUMNS),
            json!([["a", 2, 1, ["c"]], ["b", 1, 1, []]])
        );
        assert_eq!(best_tile(&db, 64, "a", &[]), Some(3));
        assert_eq!(best_tile(&db, 64, "a", &["--at", "3"]), Some(2));
    }
}

#[test]
fn an_alias_needs_two_names_and_takes_no_revision() {
    let db = Db::new();
    store(&db, &[(64, "a", 1, 0.3)]);
    let too_long = "x".repeat(300);
    for name in ["", "unknown", &too_long] {
        let refused = db.run(&["devices", "alias", "a", name]).exits(1);
        assert!(refused.stderr.contains("alias"), "{}", refused.stderr);
    }
    db.run(&["devices", "--at", "1", "alias", "a", "b"])
        .exits(1);
    db.run(&["devices", "alias", "a"]).exits(2);
}

#[tokio::test]
async fn devices_are_paged_and_covered_under_their_main_names() {
    for db in Db::on_both_engines().await {
        store(
            &db,
            &[(64, "a", 1, 0.3), (64, "m", 2, 0.1), (64, "z", 3, 0.2)],
        );
        alias(&db, "z", "a");
        let mut server = db.serve(&[]).await;

        let mut request = pb::ListDevicesRequest {
            page_size: 1,
            ..Default::default()
        };
        for (name, records) in [("m", 1), ("z", 2)] {
            let page = server.catalog().list_devices(request.clone()).await;
            let page = page.unwrap().into_inner();
            assert_eq!(
                (&*page.devices[0].name, page.devices[0].records),
                (name, records)
            );
            request.page_token = page.next_page_token;
        }
        assert_eq!(request.page_token, "");

        let request = pb::GetWorkloadRequest {
            workload: workload(GEMM),
            at: String::new(),
        };
        let reply = server.catalog().get_workload(request).await.unwrap();
        let joined = &reply.get_ref().coverage[0];
        assert_eq!(
            (&*joined.device, joined.records, joined.best_cost),
            ("z", 2, Some(0.2))
        );

        let url = http_url(&mut server);
        let text = |path| visible_text(&get(&url, path, "").1);
        assert!(
            text("/").contains("Operator m z (also a) gemm 1 1"),
            "{}",
            text("/")
        );
        assert!(text("/workloads?device=a").contains("mine 2 0 z (also a)"));
        assert!(text("/workloads?device=a&state=failed").contains("Nothing matches"));
    }
}

#[tokio::test]
async fn the_cache_and_the_watches_of_another_server_see_an_alias() {
    for db in Db::on_both_engines().await {
        store(&db, &[(64, "a", 1, 0.3), (64, "b", 2, 0.1)]);
        let server = db.serve(&[]).await;
        assert_eq!(tile(&server.best(query("", "a")).await), Some(1));
        let request = pb::WatchBestRequest {
            device: "a".into(),
            after: "1".into(),
            ..Default::default()
        };
        let mut watch = server
            .records()
            .watch_best(request)
            .await
            .unwrap()
            .into_inner();
        // The revision of the next change, and the config that wins from then on.
        let mut next_change = async || loop {
            if let Some(change) = watch.message().await.unwrap().unwrap().change {
                let config = change.record.unwrap().config_json;
                break (change.revision, json_lines(&config)[0]["tile"].as_u64());
            }
        };

        alias(&db, "a", "b");
        store(&db, &[(64, "b", 3, 0.05)]);
        assert_eq!(next_change().await, (2, Some(2)));
        assert_eq!(next_change().await, (3, Some(3)));
        assert_eq!(tile(&server.best(query("", "a")).await), Some(3));

        unalias(&db, "b");
        assert_eq!(next_change().await, (4, Some(1)));
        assert_eq!(tile(&server.best(query("", "a")).await), Some(1));
    }
}
