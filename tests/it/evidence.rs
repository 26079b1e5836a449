//! Newer evidence wins, however it is asked for. `model` checks the same rules on random histories.

use serde_json::{Value, json};

use crate::{support::*, v1 as pb};

/// A line of the `tunedb` format. It is a failure if it has no cost.
fn timing(tile: u64, milliseconds: Option<f64>, more: Value) -> Value {
    let mut line = json!({
        "tunedb": 1,
        "tuner": "mine",
        "key": ["gemm", 64],
        "target": "cuda -arch=sm_80",
        "label": "a100",
        "config": {"tile": tile},
        "costs": Vec::from_iter(milliseconds.map(|time| time / 1000.0)),
    });
    let members = more.as_object().unwrap().clone();
    line.as_object_mut().unwrap().extend(members);
    line
}

/// Stores the lines in one revision.
fn store(db: &Db, lines: &[Value]) {
    let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
    db.import(&[&db.write_new(text)]);
}

fn best(db: &Db, flags: &[&str]) -> Value {
    db.json(&[&["best", "--workload", GEMM], flags].concat())
        .one()
}

fn best_tile(db: &Db, flags: &[&str]) -> Option<u64> {
    best(db, flags)["record"]["config"]["tile"].as_u64()
}

/// The tile of each winner that a watch of the whole history reports.
async fn watched_tiles(db: &Db, request: pb::WatchBestRequest) -> Vec<Option<u64>> {
    let server = db.serve(&[]).await;
    let head = server.best(query("", "a100")).await.revision();
    let request = pb::WatchBestRequest {
        after: "0".into(),
        until: head.to_string(),
        ..request
    };
    let mut events = server
        .records()
        .watch_best(request)
        .await
        .unwrap()
        .into_inner();
    let mut tiles = Vec::new();
    while let Some(event) = events.message().await.unwrap() {
        if let Some(change) = event.change {
            let answer = pb::GetBestResponse {
                record: change.record,
                ..Default::default()
            };
            tiles.push(tile(&answer));
        }
    }
    tiles
}

fn exported_tiles(db: &Db) -> Vec<u64> {
    let lines = db
        .run(&["export", "--format", "tunedb", "--best"])
        .exits(0)
        .lines();
    let tile_of = |line: &Value| line["config"]["tile"].as_u64();
    // A line that holds a context has no config.
    lines.iter().filter_map(tile_of).collect()
}

#[tokio::test]
async fn a_config_that_a_new_compiler_made_slower_gives_way() {
    for db in Db::on_both_engines().await {
        let (old, new) = (json!({"toolchain": "cc 1"}), json!({"toolchain": "cc 2"}));
        store(&db, &[timing(8, Some(10.0), old)]);
        store(&db, &[timing(16, Some(13.0), new.clone())]);
        let answer = best(&db, &[]);
        assert_eq!(answer["caveats"], json!(["old_toolchain", "unconfirmed"]));
        assert!(answer["reason"].as_str().unwrap().contains("\"cc 2\""));

        store(&db, &[timing(8, Some(30.0), new)]);
        let answer = best(&db, &[]);
        assert_eq!(answer["record"]["config"]["tile"], 16);
        assert_eq!(answer["caveats"], json!(["unconfirmed"]));
        assert_eq!(answer["margin"], 0.030 / 0.013 - 1.0);
        assert_eq!(best_tile(&db, &["--toolchain", "cc 1"]), Some(8));
        assert_eq!(best_tile(&db, &["--policy", "tvm"]), Some(8));
        assert_eq!(exported_tiles(&db), [16]);
        let watched = watched_tiles(&db, Default::default()).await;
        assert_eq!(watched, [Some(8), Some(16)]);
    }
}

#[tokio::test]
async fn an_edited_kernel_never_gets_its_old_config() {
    for db in Db::on_both_engines().await {
        store(&db, &[timing(8, Some(1.0), json!({"code": "v1"}))]);
        store(&db, &[timing(8, None, json!({"code": "v2"}))]);
        assert_eq!(best(&db, &[])["miss"], "all_failed");
        store(&db, &[timing(16, Some(5.0), json!({"code": "v2"}))]);

        assert_eq!(best_tile(&db, &[]), Some(16));
        assert_eq!(best_tile(&db, &["--code", "v1"]), Some(8));
        let miss = best(&db, &["--code", "v3", "--policy", "closest"]);
        assert_eq!(miss["miss"], "other_code");
        assert_eq!(miss["choices"][1]["code"], "v2");
        assert_eq!(exported_tiles(&db), [16]);
        let watched = watched_tiles(&db, Default::default()).await;
        assert_eq!(watched, [Some(8), None, Some(16)]);
        let of_first = pb::WatchBestRequest {
            code: "v1".into(),
            ..Default::default()
        };
        assert_eq!(watched_tiles(&db, of_first).await, [Some(8)]);
    }
}

#[tokio::test]
async fn a_winner_is_found_behind_any_number_of_failing_configs() {
    for db in Db::on_both_engines().await {
        let timed = (1..=400).map(|tile| timing(tile, Some(tile as f64), json!({})));
        store(&db, &Vec::from_iter(timed));
        for failing in [1, 15, 16, 255, 300, 399] {
            let failure = |tile, error| timing(tile, None, json!({"error_no": error}));
            let twice = |tile| [failure(tile, 1), failure(tile, 2)];
            store(&db, &Vec::from_iter((1..=failing).flat_map(twice)));

            let answer = best(&db, &[]);
            assert_eq!(answer["record"]["config"]["tile"], failing + 1);
            assert_eq!(answer["margin"].is_null(), failing == 399);
            assert_eq!(exported_tiles(&db), [failing + 1]);
        }
    }
}

#[test]
fn a_config_that_fails_on_a_device_is_not_borrowed_for_it() {
    let db = Db::new();
    let lent = |tile, time| timing(tile, Some(time), json!({"label": "a30"}));
    let failure = |error| timing(8, None, json!({"error_no": error}));
    store(&db, &[lent(8, 1.0), lent(16, 2.0), failure(1)]);
    let closest = ["--device", "a100", "--policy", "closest"];
    assert_eq!(best_tile(&db, &closest), Some(8));

    store(&db, &[failure(2)]);
    assert_eq!(best_tile(&db, &closest), Some(16));
    assert_eq!(best(&db, &closest)["caveats"][0], "borrowed");
    assert_eq!(best_tile(&db, &["--device", "a30"]), Some(8));
}

#[test]
fn a_config_that_fails_under_a_nearer_toolchain_is_not_taken_from_a_farther_one() {
    let db = Db::new();
    let old = |tile, time| timing(tile, Some(time), json!({"toolchain": "cc 1"}));
    let failure = |error| timing(8, None, json!({"toolchain": "cc 2", "error_no": error}));
    store(&db, &[old(8, 1.0), old(16, 2.0), failure(1), failure(2)]);
    for (asked, tile) in [("cc 0.9", 8), ("cc 1", 8), ("cc 2", 16), ("cc 3", 16)] {
        let closest = ["--policy", "closest", "--toolchain", asked];
        assert_eq!(best_tile(&db, &closest), Some(tile), "{asked}");
    }
}

#[test]
fn an_export_says_when_failures_leave_a_gap_or_are_filtered_out() {
    let db = Db::new();
    let failure = |error| timing(8, None, json!({"error_no": error}));
    store(
        &db,
        &[timing(8, Some(1.0), json!({})), failure(1), failure(2)],
    );
    let export = ["export", "--format", "tunedb", "--best"];

    let whole = db.run(&export).exits(0);
    assert!(
        whole.stderr.contains("1 workloads are left out"),
        "{whole:?}"
    );
    let filtered = db.run(&[&export[..], &["--status", "timed"]].concat());
    assert_eq!(filtered.one()["config"]["tile"], 8);
    assert!(
        filtered.stderr.contains("1 of the configs have failed"),
        "{filtered:?}"
    );
}

#[test]
fn an_export_of_a_file_says_when_its_entries_were_retracted_with_another_file() {
    let db = Db::new();
    let line = |tile| format!("{}\n", timing(tile, Some(1.0), json!({})));
    let first = db.write("first.jsonl", line(8));
    let second = db.write("second.jsonl", line(8) + &line(16));
    db.import(&[&first, &second]);
    db.run(&["retract", "--source", &first, "--reason", "old"])
        .exits(0);

    let export = db.run(&["export", "--format", "tunedb", "--source", &second]);
    assert_eq!(export.one()["config"]["tile"], 16);
    assert!(
        export
            .stderr
            .contains("1 of the file's records are retracted"),
        "{export:?}"
    );
}

#[test]
fn closest_takes_the_nearest_version_and_not_the_fastest() {
    let db = Db::new();
    let under = |tile, version| timing(tile, Some(tile as f64), json!({"toolchain": version}));
    store(
        &db,
        &[under(1, "cc 3.1"), under(2, "cc 3.5"), under(3, "cc 3.12")],
    );
    for (asked, tile) in [("cc 2.0", 1), ("cc 3.6", 2), ("cc 3.10", 3)] {
        let answer = best(&db, &["--policy", "closest", "--toolchain", asked]);
        assert_eq!(answer["record"]["config"]["tile"], tile, "{asked}");
        assert_eq!(answer["caveats"][0], "other_toolchain");
    }
}

#[tokio::test]
async fn a_stable_watch_is_silent_until_a_config_is_clearly_faster() {
    for db in Db::on_both_engines().await {
        for (tile, time) in [(1, 10.0), (1, 10.1), (2, 9.95), (3, 9.5)] {
            let nth = |count| timing(tile, Some(time), json!({"trial_time": count}));
            store(&db, &[1, 2, 3].map(nth));
        }
        let ranked = |rank: pb::Rank| pb::WatchBestRequest {
            rank: rank.into(),
            ..Default::default()
        };
        let stable = watched_tiles(&db, ranked(pb::Rank::Stable)).await;
        assert_eq!(stable, [1, 3].map(Some));
        let median = watched_tiles(&db, ranked(pb::Rank::Median)).await;
        assert_eq!(median, [1, 2, 3].map(Some));
    }
}

#[test]
fn tritons_ties_go_by_its_other_timings() {
    let db = Db::new();
    let timings = [
        [1.0, 0.9, 1.1],
        [1.0, 0.8, 1.3],
        [1.0, 0.8, 1.2],
        [1.5, 0.1, 2.0],
    ];
    let entries = (1..)
        .zip(timings)
        .map(|(tile, times)| json!([{"tile": tile}, times]));
    let cache = json!({"key": [64], "configs_timings": Vec::from_iter(entries)});
    let path = db.write("gemm.autotune.json", cache.to_string());
    db.import(&[&path, "--device", "a100"]);

    assert_eq!(best_tile(&db, &[]), Some(3));
    assert_eq!(best_tile(&db, &["--rank", "median"]), Some(3));
    assert_eq!(best(&db, &[])["margin"], 0.0);
    assert_eq!(exported_tiles(&db), [3]);
}

#[test]
fn a_failure_under_another_hash_does_not_decide_a_triton_files_folder() {
    let db = Db::new();
    for (letter, time) in [("A", "Infinity"), ("B", "1.0")] {
        let entry = format!(r#"[{{"tile": "{letter}"}}, [{time}, {time}, {time}]]"#);
        let cache = format!(r#"{{"key": [64], "configs_timings": [{entry}]}}"#);
        let hash = letter.repeat(52);
        let path = db.write(&format!("{hash}/gemm.autotune.json"), cache);
        db.import(&[&path, "--device", "a100"]);

        let folder = format!("out-{letter}/");
        let export = ["export", "--format", "triton", "-o", &folder];
        // A file of nothing but failures is written only when it is asked for as a source.
        let source: &[&str] = if letter == "A" {
            &["--source", &path]
        } else {
            &[]
        };
        db.run(&[&export, source].concat()).exits(0);
        assert!(
            db.path(&format!("{folder}{hash}/gemm.autotune.json"))
                .is_file()
        );
    }
}
