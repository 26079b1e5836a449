//! Bans: what they cover, what the commands say, and that they have a history.

use serde_json::{Value, json};
use tonic::Code;

use crate::{support::*, v1 as pb};

const TILE_8: &str = r#"{"tile": 8}"#;

/// Imports trials of the tuner `mine`, each from its key, device, tile and cost.
fn import(db: &Db, trials: &[(&str, &str, u64, f64)]) {
    let line = |&(key, device, tile, cost): &(&str, &str, u64, f64)| {
        let key: Value = serde_json::from_str(key).unwrap();
        let record = json!({"tunedb": 1, "tuner": "mine", "key": key, "label": device,
                            "config": {"tile": tile}, "costs": [cost]});
        format!("{record}\n")
    };
    db.import(&[&db.write_new(trials.iter().map(line).collect::<String>())]);
}

/// Tile 8 is the fastest on the devices `a` and `b`.
fn import_two_devices(db: &Db) {
    import(
        db,
        &[
            (GEMM, "a", 8, 0.1),
            (GEMM, "a", 16, 0.2),
            (GEMM, "b", 8, 0.3),
            (GEMM, "b", 16, 0.4),
        ],
    );
}

fn ban(db: &Db, scope: [&str; 2], config: &str) -> Ran {
    let [flag, value] = scope;
    db.json(&[
        "ban",
        flag,
        value,
        "--config",
        config,
        "--reason",
        "wrong output",
    ])
    .exits(0)
}

fn unban(db: &Db, scope: [&str; 2], config: &str) -> Ran {
    let [flag, value] = scope;
    db.json(&["unban", flag, value, "--config", config])
        .exits(0)
}

fn best_tile(db: &Db, key: &str, device: &str, at: &str) -> Value {
    let answer = db
        .json(&["best", "--workload", key, "--device", device, "--at", at])
        .one();
    answer["record"]["config"]["tile"].clone()
}

#[tokio::test]
async fn a_ban_holds_on_every_device_whatever_is_measured_later() {
    for db in Db::on_both_engines().await {
        import_two_devices(&db);

        let banned = ban(&db, ["--workload", GEMM], r#"{ "tile": 8.0 }"#);
        assert_eq!(
            banned.one(),
            json!({"added": true, "workloads": 1, "records": 2, "revision": 2})
        );
        assert_eq!(banned.stderr, "");
        import(&db, &[(GEMM, "a", 8, 0.05), (GEMM, "c", 8, 0.05)]);

        assert_eq!(best_tile(&db, GEMM, "a", ""), 16);
        assert_eq!(best_tile(&db, GEMM, "b", ""), 16);
        assert_eq!(best_tile(&db, GEMM, "c", ""), Value::Null);

        let lifted = unban(&db, ["--workload", GEMM], TILE_8).one();
        assert_eq!(
            lifted,
            json!({"lifted": 1, "workloads": 1, "records": 4, "revision": 4})
        );
        for (at, tile, bans) in [("1", 8, 0), ("2", 16, 1), ("3", 16, 1), ("4", 8, 0)] {
            assert_eq!(best_tile(&db, GEMM, "b", at), tile, "at {at}");
            assert_eq!(
                db.json(&["bans", "--at", at]).lines().len(),
                bans,
                "at {at}"
            );
        }
    }
}

#[tokio::test]
async fn a_cached_answer_and_a_watch_see_a_ban_and_its_lifting() {
    for db in Db::on_both_engines().await {
        import_two_devices(&db);
        let server = db.serve(&[]).await;
        let remotely = |command: &[&str]| {
            let flags = [
                "--name",
                "gemm",
                "--config",
                TILE_8,
                "--server",
                &server.address,
            ];
            db.run(&[command, &flags].concat()).exits(0)
        };
        assert_eq!(tile(&server.best(query("", "a")).await), Some(8));

        let banned = remotely(&["ban", "--reason", "wrong output"]);
        assert_eq!(
            banned.stdout,
            "banned at revision 2: 2 stored records of 1 workload\n"
        );
        assert_eq!(tile(&server.best(query("", "a")).await), Some(16));
        remotely(&["unban"]);
        assert_eq!(tile(&server.best(query("", "a")).await), Some(8));

        let changes = db
            .json(&["watch", "--device", "b", "--after", "1", "--until", "3"])
            .lines();
        let tiles: Vec<_> = changes
            .iter()
            .map(|change| &change["record"]["config"]["tile"])
            .collect();
        assert_eq!(tiles, [16, 8]);
    }
}

#[tokio::test]
async fn a_ban_covers_workloads_that_are_stored_later() {
    for db in Db::on_both_engines().await {
        let (batched, fft, other_fft) =
            (r#"["Batched_GEMM", 8]"#, r#"["fft", 8]"#, r#"["fft", 9]"#);
        import(&db, &[(r#"["scan", 1]"#, "a", 8, 0.1)]);
        for scope in [["--name", "d_gem"], ["--workload", fft]] {
            let banned = ban(&db, scope, TILE_8);
            assert_eq!(banned.one()["workloads"], 0);
            assert!(
                banned.stderr.contains("warning: no such workload"),
                "{banned:?}"
            );
        }

        for (key, tile) in [(batched, 16), (fft, 16), (other_fft, 8), (GEMM, 8)] {
            import(&db, &[(key, "a", 8, 0.1), (key, "a", 16, 0.2)]);
            assert_eq!(best_tile(&db, key, "a", ""), tile, "{key}");
        }

        let listed = db.json(&["bans"]).lines();
        assert_eq!(listed[0]["name"], "d_gem");
        let by_key = json!({"workload": ["fft", 8], "tuner": null, "variant": null, "name": null,
                            "config": {"tile": 8}, "reason": "wrong output", "revision": 3});
        assert_eq!(listed[1], by_key);

        // The workload has an id by now, which names the same ban.
        let workload = db.json(&["best", "--workload", fft]).one();
        let id = workload["record"]["workload_id"].as_str().unwrap();
        assert_eq!(ban(&db, ["--workload", id], TILE_8).one()["added"], false);
        assert_eq!(unban(&db, ["--workload", id], TILE_8).one()["lifted"], 1);
        assert_eq!(best_tile(&db, fft, "a", ""), 8);
    }
}

#[test]
fn repeating_changes_nothing_and_a_likely_mistake_is_warned_of() {
    let db = Db::new();
    import_two_devices(&db);
    ban(&db, ["--name", "gemm"], TILE_8);

    let again = ban(&db, ["--name", "GEMM"], r#"{"tile":8.0}"#).one();
    assert_eq!(
        again,
        json!({"added": false, "workloads": 1, "records": 2, "revision": 2})
    );

    let by_workload = unban(&db, ["--workload", GEMM], TILE_8);
    assert_eq!(by_workload.one()["lifted"], 0);
    assert_eq!(by_workload.one()["revision"], 2);
    assert!(by_workload.stderr.contains("warning: no such ban"));
    assert!(
        by_workload
            .stderr
            .contains(r#"still banned for names with "gemm""#)
    );

    let mistyped = ban(&db, ["--workload", GEMM], r#"{"tiles": 8}"#);
    assert!(
        mistyped
            .stderr
            .contains("warning: no stored record has this config")
    );
}

#[test]
fn an_autotvm_config_is_banned_by_its_knobs_alone() {
    let db = Db::new();
    db.import(&[&text(&repo("examples/gpus.log"))]);
    let best = || {
        db.json(&["best", "--workload", "bb98", "--device", "t4"])
            .one()
    };
    let mut config = best()["record"]["config"].clone();
    let knobs = config["entity"].clone();
    config["index"] = json!(-7);

    let banned = ban(&db, ["--workload", "bb98"], &config.to_string());
    assert_eq!(banned.stderr, "");
    assert_ne!(best()["record"]["config"]["entity"], knobs);

    unban(&db, ["--workload", "bb98"], &knobs.to_string());
    assert_eq!(best()["record"]["config"]["entity"], knobs);
}

fn request(tile: usize) -> pb::BanConfigRequest {
    pb::BanConfigRequest {
        workload: None,
        name: "gemm".into(),
        config_json: format!(r#"{{"tile": {tile}}}"#),
        reason: "wrong output".into(),
    }
}

#[tokio::test]
async fn a_bad_request_is_refused_with_the_field_at_fault() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let changed = |change: fn(&mut pb::BanConfigRequest)| {
        let mut request = request(8);
        change(&mut request);
        request
    };
    let cases = [
        (
            changed(|ban| ban.name = " ".into()),
            "workload: is required",
        ),
        (
            changed(|ban| ban.workload = workload(GEMM)),
            "name: cannot go",
        ),
        (changed(|ban| ban.reason.clear()), "reason: is required"),
        (
            changed(|ban| ban.config_json.clear()),
            "config_json: is required",
        ),
        (
            changed(|ban| ban.config_json = "{tile: 8}".into()),
            "config_json: is not valid JSON",
        ),
        (
            changed(|ban| ban.config_json = "1".repeat(65_537)),
            "config_json: has 65537 bytes",
        ),
    ];
    for (request, start) in cases {
        let status = server.records().ban_config(request).await.unwrap_err();
        assert_eq!(status.code(), Code::InvalidArgument);
        assert!(status.message().starts_with(start), "{status}");
    }
    let unknown_id = db.run(&[
        "ban",
        "--workload",
        "abc",
        "--config",
        "1",
        "--reason",
        "no",
    ]);
    assert!(
        unknown_id
            .exits(1)
            .stderr
            .contains("none is stored with this id")
    );
    db.run(&["ban", "--config", "1", "--reason", "no"]).exits(2);
}

#[tokio::test]
async fn only_so_many_bans_are_in_force_and_all_are_listed() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    for tile in 0..1000 {
        server.records().ban_config(request(tile)).await.unwrap();
    }

    let status = server
        .records()
        .ban_config(request(1000))
        .await
        .unwrap_err();
    assert_eq!(status.code(), Code::FailedPrecondition);
    assert!(status.message().contains("limit of 1000 bans"));
    server.records().ban_config(request(999)).await.unwrap();

    unban(&db, ["--name", "gemm"], r#"{"tile": 0}"#);
    server.records().ban_config(request(1000)).await.unwrap();
    let listed = db.json(&["bans"]).lines();
    let tiles = listed
        .iter()
        .map(|ban| ban["config"]["tile"].as_u64().unwrap());
    assert!(tiles.eq(1..=1000));
}
