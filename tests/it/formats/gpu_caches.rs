//! Whole caches of Triton, Inductor and Helion, and Helion's rule that a re-tune replaces a winner.

use serde_json::json;

use super::*;
use crate::support::*;

const HELION_NAME: &str =
    "caaba0e4f1d37e2e60f277976512e6e35f5b22813b0af933dbf564e80ab17d27.best_config";
const TRITON_HASH: &str = "MG7FALUYQHJDKYD3OTZBYSIZV6WTDOCQH5PRDGV74CX2F4LZSUZQ";
const KEY: &str = r#"["matmul", [], {}]"#;

fn helion_file() -> String {
    read(data(&format!("helion/{HELION_NAME}")))
}

/// The file that the adapter writes after a search.
fn searched(warps: u32, seconds: Option<f64>, timestamp: u32) -> String {
    let mut file: Value = serde_json::from_str(&helion_file()).unwrap();
    file["config"] = json!({"num_warps": warps}).to_string().into();
    file["tunedb_record"] = json!({
        "workload": serde_json::from_str::<Value>(KEY).unwrap(),
        "device": "H100", "toolchain": "helion 1.6.1", "code": "v1",
        "seconds": seconds, "timestamp": timestamp,
    });
    file.to_string()
}

/// Checks every way to ask for the winner.
#[track_caller]
fn assert_winner(db: &Db, warps: u32) {
    let config = json!({"num_warps": warps});
    for rank in ["lowest", "median", "stable"] {
        let best = db.json(&["best", "--workload", KEY, "--rank", rank]).one();
        assert_eq!(best["record"]["config"], config, "{rank}");
    }
    for flags in [&[][..], &["--best"]] {
        let file: Value = serde_json::from_str(&exported(db, "helion", flags)).unwrap();
        assert_eq!(file["config"], config.to_string(), "{flags:?}");
    }
}

#[tokio::test]
async fn the_latest_search_wins_however_slow_it_is() {
    for db in Db::on_both_engines().await {
        let import = |file: String| db.import(&[&db.write(HELION_NAME, file)]);
        for (warps, seconds, timestamp) in [(1, Some(0.1), 10), (2, None, 20), (4, Some(0.5), 30)] {
            import(searched(warps, seconds, timestamp));
            assert_winner(&db, warps);
        }

        // An earlier search that arrives late, or again, is no news.
        import(searched(8, Some(0.01), 5));
        import(searched(2, None, 20));
        assert_winner(&db, 4);

        let ban = ["--workload", KEY, "--config", r#"{"num_warps": 4}"#];
        db.run(&[&["ban", "--reason", "wrong"], &ban[..]].concat())
            .exits(0);
        assert_winner(&db, 2);
        db.run(&[&["unban"], &ban[..]].concat()).exits(0);

        db.run(&["purge", "--older-than", "0s", "--keep-top", "1"])
            .exits(0);
        assert_eq!(db.json(&["records"]).lines().len(), 1);
        assert_winner(&db, 4);
    }
}

#[test]
fn a_cache_folder_gives_what_it_can_and_one_line_for_each_other_kind() {
    let db = Db::new();
    db.write(&format!("cache/helion/{HELION_NAME}"), helion_file());
    let inductors = read(data("unread/inductor.best_config"));
    let metadata = read(data("unread/add_kernel.json"));
    for number in 0..30 {
        db.write(&format!("cache/ab/{number:064}.best_config"), &inductors);
        let kernel = format!("cache/triton/0/{TRITON_HASH}/kernel{number}");
        db.write(&format!("{kernel}.json"), &metadata);
        db.write(&format!("{kernel}.cubin"), b"\x7fELF");
    }
    db.write("cache/notes.txt", "hello");

    let ran = db.run(&["import", &text(&db.path("cache"))]).exits(0);

    assert_eq!(
        ran.stdout.trim(),
        "added 1, duplicates 0, relabelled 0, refused 0; skipped 91 files of other kinds"
    );
    let notes: Vec<&str> = ran.stderr.lines().collect();
    assert_eq!(notes.len(), 3, "{notes:?}");
    assert!(notes[0].starts_with("skipped 60 files: a part of a kernel that Triton compiled"));
    assert!(notes[1].starts_with("skipped 30 files: Inductor's winner"));
    assert!(notes[2].starts_with("skipped 1 file: *.txt"));

    exported(
        &db,
        "helion",
        &["-o", &format!("{}/", text(&db.path("out")))],
    );
    assert_eq!(read(db.path("out").join(HELION_NAME)), helion_file());
}

#[test]
fn a_named_file_that_is_not_read_is_refused_with_what_to_do() {
    let file = data("unread/inductor-timings");

    let report = Db::new().json(&["import", &file]).exits(3).one();

    assert_eq!(counts(&report), [0, 0, 1]);
    assert_problems(&report, &[(0, "Inductor's cache of max-autotune timings")]);
    assert_problems(&report, &[(0, "run the program under `tunedb run`")]);
}

#[test]
fn trials_under_a_programs_own_helion_key_are_ranked_by_time() {
    let db = Db::new();
    for (warps, seconds) in [(1, 0.1), (2, 0.5)] {
        let trial = json!({
            "tunedb": 1, "tuner": "helion", "key": ["add", 256], "label": "box",
            "config": {"num_warps": warps}, "costs": [seconds], "timestamp": warps,
        });
        db.import(&[&db.write("trial.jsonl", trial.to_string())]);
    }

    let best = db.json(&["best", "--workload", r#"["add", 256]"#]).one();

    assert_eq!(best["record"]["config"], json!({"num_warps": 1}));
}
