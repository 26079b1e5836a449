//! Suggestions, profiles, datasets and the dashboard obey bans, failures, toolchains and codes.

use serde_json::json;

use super::*;

const SMALL_GEMM: &str = r#"["gemm", 32]"#;

fn coded(code: &str, device: &str, tile: u64, cost: f64) -> pb::RecordFields {
    pb::RecordFields {
        code: code.into(),
        ..trial_on(device, tile, cost)
    }
}

/// Stores each trial as measured after the one before.
async fn store(server: &Server, trials: impl IntoIterator<Item = pb::RecordFields>) {
    let timed = |(time, trial): (u32, _)| pb::RecordFields {
        timestamp: Some(time.into()),
        ..trial
    };
    server
        .submit((1..).zip(trials).map(timed).map(fields))
        .await;
}

/// Through the server, so that it knows of the ban at once.
fn ban(db: &Db, server: &Server, key: &str, config: &Value) {
    let config = config.to_string();
    let ban = [
        "ban",
        "--workload",
        key,
        "--config",
        &config,
        "--reason",
        "gives <b>NaN</b>",
    ];
    db.run(&[&ban[..], &["--server", &server.address]].concat())
        .exits(0);
}

fn suggestions(db: &Db, key: &str, flags: &[&str]) -> Vec<Value> {
    db.json(&[&["suggest", "--workload", key], flags].concat())
        .lines()
}

fn suggested_tiles(db: &Db, key: &str, flags: &[&str]) -> Vec<Value> {
    column(&suggestions(db, key, flags), "/config/tile")
}

/// On `box`, tile 1 is banned, tile 2 has failed since, and tile 3 is slower under a new compiler.
/// So tile 4 wins, with the fourth lowest time.
async fn store_misleading_times(db: &Db, server: &Server) {
    let under = |toolchain: &str, tile, cost| pb::RecordFields {
        toolchain: toolchain.into(),
        ..trial_on("box", tile, cost)
    };
    let trials = [
        under("old", 1, 0.125),
        under("old", 2, 0.25),
        under("old", 3, 0.5),
        under("old", 4, 1.0),
        under("old", 2, FAILED),
        under("old", 2, FAILED),
        under("new", 3, 4.0),
    ];
    store(server, trials).await;
    ban(db, server, GEMM, &json!({"tile": 1}));
}

#[tokio::test]
async fn only_records_that_could_win_are_lent_to_another_device_or_shape() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        store_misleading_times(&db, &server).await;

        for (key, device) in [(GEMM, "new"), (SMALL_GEMM, "box"), (SMALL_GEMM, "new")] {
            let lent = suggestions(&db, key, &["--device", device]);
            assert_eq!(column(&lent, "/config/tile"), [4, 3], "{key} on {device}");
            assert_eq!(column(&lent, "/slowdown"), [1.0, 4.0]);
        }
        let before_the_ban = ["--device", "new", "--at", "1"];
        assert_eq!(suggested_tiles(&db, GEMM, &before_the_ban), [1, 4, 3]);
    }
}

#[tokio::test]
async fn a_config_that_is_refitted_into_a_banned_one_is_not_suggested() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let knobs = |factor: u64| json!({"index": 0, "entity": [["tile_y", "sp", [-1, factor]]]});
    server
        .submit([
            dense_trial(48, &knobs(48), 0.1),
            dense_trial(48, &knobs(3), 0.2),
        ])
        .await;
    let key = r#"["dense.mali", ["TENSOR", [20, 64], "float32"], ["TENSOR", [32, 64], "float32"]]"#;
    let configs = || column(&suggestions(&db, key, &["--device", "box"]), "/config");
    let before = configs();
    assert_eq!(before[0]["entity"], knobs(20)["entity"]);

    ban(&db, &server, key, &knobs(20));

    assert_eq!(configs(), before[1..]);
}

#[tokio::test]
async fn other_codes_configs_are_suggested_as_not_yet_tried() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let trials = [
            coded("v1", "box", 1, 0.25),
            coded("v1", "box", 2, 0.5),
            coded("v1", "box", 3, 1.0),
            coded("v2", "box", 2, 8.0),
        ];
        store(&server, trials).await;

        // With no code, the one that was stored last is the device's own.
        for flags in [
            &["--device", "box"][..],
            &["--device", "box", "--code", "v2"],
        ] {
            let lent = suggestions(&db, GEMM, flags);
            assert_eq!(column(&lent, "/config/tile"), [1, 3]);
            assert_eq!(column(&lent, "/origin"), ["other_code"; 2]);
            assert_eq!(column(&lent, "/record/code"), ["v1"; 2]);
        }
        let mut for_new_code = suggested_tiles(&db, GEMM, &["--device", "box", "--code", "v3"]);
        for_new_code.sort_by_key(Value::as_u64);
        assert_eq!(for_new_code, [1, 2, 3]);

        // Another device borrows one code, whose times are compared only with each other.
        let lent = suggestions(&db, GEMM, &["--device", "new"]);
        assert_eq!(column(&lent, "/config/tile"), [2]);
        assert_eq!(column(&lent, "/slowdown"), [1.0]);
        let lent = suggestions(&db, GEMM, &["--device", "new", "--code", "v1"]);
        assert_eq!(column(&lent, "/slowdown"), [1.0, 2.0, 4.0]);
    }
}

#[tokio::test]
async fn a_config_that_failed_twice_on_the_asking_device_is_not_suggested_for_new_code() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let elsewhere = [1, 2, 3].map(|tile| coded("v2", "other", tile, tile as f64));
    let here = [(1, FAILED), (1, FAILED), (2, FAILED)];
    let here = here.map(|(tile, cost)| coded("v1", "box", tile, cost));
    store(&server, elsewhere.into_iter().chain(here)).await;

    let flags = ["--device", "box", "--code", "v2"];
    assert_eq!(suggested_tiles(&db, GEMM, &flags), [2, 3]);
}

#[tokio::test]
async fn only_the_latest_untimed_winner_is_lent_and_watched() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let untimed = |tile| pb::RecordFields {
        untimed: true,
        costs: Vec::new(),
        ..trial_on("box", tile, 0.0)
    };
    store(&server, [untimed(1), untimed(2)]).await;

    assert_eq!(suggested_tiles(&db, SMALL_GEMM, &["--device", "box"]), [2]);
    assert_eq!(db.json(&["profile"]).one()["knobs"][0]["value"], 2);
}

#[tokio::test]
async fn devices_are_compared_under_a_code_that_both_have_run() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let mut trials = Vec::new();
    for tile in 1..=4 {
        trials.push(coded("v1", "box", tile, tile as f64));
        trials.push(coded("v1", "twin", tile, 2.0 * tile as f64));
    }
    // Under the later code, which only one of them has run, the order is the other way round.
    trials.extend((1..=4).map(|tile| coded("v2", "twin", tile, 1.0 / tile as f64)));
    trials.push(coded("v1", "twin", 5, 10.0));
    store(&server, trials).await;

    let lent = suggestions(&db, GEMM, &["--device", "box"]);

    assert_eq!(column(&lent, "/config/tile"), [5]);
    assert!(
        lent[0]["device_distance"].as_f64().unwrap() < 1e-9,
        "{lent:?}"
    );
}

#[tokio::test]
async fn the_same_shapes_under_another_hash_lend_their_steps() {
    for db in Db::on_both_engines().await {
        let key =
            |digit: &str, rows: u64| json!([digit.repeat(32), [rows, 768], [768, 768]]).to_string();
        let steps = json!([["SP", 2, 0, 128, [2, 4, 2], 1]]);
        let input = json!([
            [key("a", 128), "llvm", [8, 64, 64, 0, 0, 0, 0, 0], "", 1, []],
            [[], steps]
        ]);
        let line = json!({"i": input, "r": [[0.001], 0, 1.0, 1], "v": "v0.6"});
        db.import(&[
            &db.write("tune.json", format!("{line}\n")),
            "--device",
            "box",
        ]);

        let lent = suggestions(&db, &key("b", 128), &["--device", "box"]);

        assert_eq!(column(&lent, "/config"), [steps]);
        assert_eq!(lent[0]["unfitted"], true);
        assert_eq!(lent[0]["record"]["workload_name"], "a".repeat(32));
        db.run(&["suggest", "--workload", &key("b", 64), "--device", "box"])
            .exits(3);
    }
}

/// The label, group and tile of each row.
fn dataset_rows(db: &Db) -> Vec<String> {
    db.run(&["dataset", "-o", "rows.csv"]).exits(0);
    let csv = std::fs::read_to_string(db.path("rows.csv")).unwrap();
    let brief = |row: &str| {
        let cells: Vec<&str> = row.split(',').collect();
        format!("y={} group={} tile={}", cells[0], cells[2], cells[4])
    };
    csv.lines().skip(1).map(brief).collect()
}

#[tokio::test]
async fn no_record_that_cannot_win_is_labelled_or_watched_as_fast() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        store_misleading_times(&db, &server).await;

        let rows = [
            "y=0 group=0 tile=1",
            "y=0 group=0 tile=2",
            "y=1 group=0 tile=4",
            "y=0 group=0 tile=2",
            "y=0 group=0 tile=2",
            "y=0.25 group=0 tile=3",
        ];
        assert_eq!(dataset_rows(&db), rows);
        let profile = db.json(&["profile"]).one();
        assert_eq!(profile["watched"], 1);
        assert_eq!(profile["knobs"][0]["value"], 4);
    }
}

#[tokio::test]
async fn each_code_is_a_group_of_a_dataset_and_has_its_own_best_in_a_profile() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    store(
        &server,
        [coded("v1", "box", 1, 1.0), coded("v2", "box", 2, 4.0)],
    )
    .await;

    assert_eq!(
        dataset_rows(&db),
        ["y=1 group=0 tile=1", "y=1 group=1 tile=2"]
    );
    assert_eq!(db.json(&["profile"]).one()["watched"], 2);
}

/// Checks the words of a page of the dashboard. `None` stands for the only workload's page.
#[track_caller]
fn assert_shows(db: &Db, url: &str, path: Option<&str>, wanted: &[&str], unwanted: &[&str]) {
    let workload = db.json(&["workloads"]).one();
    let workload_path = format!("/workloads/{}", workload["id"].as_str().unwrap());
    let (_, page) = get(url, path.unwrap_or(&workload_path), "");
    let text = visible_text(&page);
    for words in wanted {
        assert!(text.contains(words), "lacks {words:?}: {text}");
    }
    for words in unwanted {
        assert!(!page.contains(words), "has {words:?}: {page}");
    }
}

#[tokio::test]
async fn the_dashboard_shows_no_time_that_cannot_win() {
    for db in Db::on_both_engines().await {
        let mut server = db.serve(&[]).await;
        let url = http_url(&mut server);
        store_misleading_times(&db, &server).await;

        let wanted = [
            "1.000 s best",
            "Margin: 300.0% over the runner-up. Caveats: old_toolchain unconfirmed",
            "gives &lt;b&gt;NaN&lt;/b&gt; this workload",
            "Left out: 1 record of a banned config; 1 record of a config that has failed since; \
             1 record replaced by newer evidence.",
        ];
        let misleading = ["125.0 ms", "250.0 ms", "500.0 ms"];
        assert_shows(&db, &url, None, &wanted, &misleading);
        assert_shows(&db, &url, Some("/workloads"), &["box 1.000 s"], &misleading);
        assert_shows(&db, &url, Some("/fleet"), &[], &misleading);

        for tile in [3, 4] {
            ban(&db, &server, GEMM, &json!({"tile": tile}));
        }
        assert_shows(
            &db,
            &url,
            None,
            &["No winner"],
            &["1.000 s", "ntimed", "tunedb best"],
        );
    }
}

#[tokio::test]
async fn the_dashboard_marks_old_code_and_counts_no_improvement_of_it() {
    let db = Db::new();
    let mut server = db.serve(&[]).await;
    let url = http_url(&mut server);
    store(&server, [coded("v1", "box", 1, 0.125)]).await;
    store(&server, [coded("v2", "box", 2, 4.0)]).await;

    let wanted = [
        "code v2",
        "4.000 s best",
        "other_code",
        "code v1 List 1 trial Old code",
        "--code v1",
    ];
    assert_shows(&db, &url, None, &wanted, &["125.0 ms"]);
    for (list, wanted) in [("/workloads", "box 4.000 s"), ("/fleet", "4.000 s first")] {
        assert_shows(&db, &url, Some(list), &[wanted], &["125.0 ms"]);
    }
}
