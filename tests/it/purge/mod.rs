//! A purge deletes what it is asked to, and spoils no answer.

mod again;
mod keeping;
mod pinned;
mod room;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::*;

/// A line of the tunedb format: a trial of `GEMM` on the device `box`, measured in 1970.
fn timed(tile: u64, cost: f64) -> Value {
    json!({
        "tunedb": 1, "tuner": "mine", "key": ["gemm", 64], "target": "llvm", "label": "box",
        "config": {"tile": tile}, "costs": [cost], "timestamp": 100.0,
    })
}

fn failed(tile: u64, timestamp: f64) -> Value {
    let failure = json!({"costs": [], "verdict": "failed", "timestamp": timestamp});
    with(timed(tile, 1.0), failure)
}

/// It has no timestamp, so it is as old as its import.
fn untimed(tile: u64) -> Value {
    let choice = json!({"costs": [], "verdict": "untimed", "timestamp": null});
    with(timed(tile, 1.0), choice)
}

/// The line with other members. One that is null is removed.
fn with(mut line: Value, members: Value) -> Value {
    let object = line.as_object_mut().unwrap();
    object.extend(members.as_object().unwrap().clone());
    object.retain(|_, value| !value.is_null());
    line
}

/// Imports the lines as the file `name`, and gives the report.
#[track_caller]
fn import(db: &Db, name: &str, lines: impl IntoIterator<Item = Value>) -> Value {
    let text: String = lines.into_iter().map(|line| format!("{line}\n")).collect();
    db.import(&[&db.write(name, text)])
}

#[track_caller]
fn retract(db: &Db, source: &str) {
    let command = ["retract", "--source", source, "--reason", "junk"];
    db.run(&command).exits(0);
}

#[track_caller]
fn purge(db: &Db, flags: &[&str]) -> Value {
    let report = db.json(&[&["purge"], flags].concat()).exits(0).one();
    assert_eq!(report["warnings"], json!([]));
    report
}

/// The tile of each record, in stored order.
#[track_caller]
fn tiles(db: &Db, flags: &[&str]) -> Vec<u64> {
    let records = db.json(&[&["records"], flags].concat()).exits(0).lines();
    let tile = |record: &Value| record["config"]["tile"].as_u64().unwrap();
    records.iter().map(tile).collect()
}

#[track_caller]
fn winner(db: &Db, flags: &[&str]) -> Option<u64> {
    let best = ["best", "--workload", GEMM, "--device", "box"];
    let answer = db.json(&[&best, flags].concat()).one();
    answer["record"]["config"]["tile"].as_u64()
}

async fn count(db: &Db, query: &'static str) -> i64 {
    db.rows::<(i64,)>(query).await[0].0
}

#[tokio::test]
async fn retracted_records_are_deleted_and_a_dry_run_only_counts_them() {
    for db in Db::on_both_engines().await {
        import(&db, "good", [timed(1, 0.5)]);
        import(&db, "junk", [timed(2, 0.1), timed(3, 0.2)]);
        import(&db, "doubtful", [timed(4, 0.3)]);
        retract(&db, "junk");
        retract(&db, "doubtful");

        let rehearsed = purge(&db, &["--retracted", "--dry-run"]);
        assert_eq!([&rehearsed["purged"], &rehearsed["revision"]], [3, 5]);
        assert_eq!(tiles(&db, &["--retracted"]), [2, 3, 4]);

        let purged = purge(&db, &["--retracted", "--source", "junk"]);
        assert_eq!([&purged["purged"], &purged["revision"]], [2, 6]);
        assert_eq!(tiles(&db, &["--retracted"]), [4]);
        assert_eq!(count(&db, "SELECT count(*) FROM records").await, 2);
        assert_eq!(count(&db, "SELECT count(*) FROM moves").await, 1);
        assert_eq!(count(&db, "SELECT count(*) FROM purged_stays").await, 0);

        let again = purge(&db, &["--retracted", "--source", "junk"]);
        assert_eq!([&again["purged"], &again["revision"]], [0, 6]);
        db.run(&["restore", "--device", "box"]).exits(0);
        assert_eq!(tiles(&db, &[]), [1, 4]);
        assert_eq!(db.json(&["devices"]).one()["records"], 2);
    }
}

#[test]
fn age_goes_by_the_timestamp_or_else_by_the_import() {
    let db = Db::new();
    let unstamped = with(timed(2, 0.2), json!({"timestamp": null}));
    let elsewhere = with(timed(3, 0.3), json!({"label": "other"}));
    import(&db, "log", [timed(1, 0.1), unstamped, elsewhere]);

    let on_box = purge(&db, &["--older-than", "90d", "--device", "box"]);
    assert_eq!(on_box["purged"], 1);
    assert_eq!(winner(&db, &[]), Some(2));
    let before_any = purge(&db, &["--older-than", "90d", "--until", "50"]);
    assert_eq!(before_any["purged"], 0);

    let said = db.run(&["purge", "--older-than", "0s"]).exits(0).stdout;
    assert!(said.starts_with("purged 2 records at revision 3"), "{said}");
    assert_eq!(winner(&db, &[]), None);
}

#[test]
fn a_purge_that_is_not_clearly_meant_is_refused() {
    let db = Db::new();
    import(&db, "a/log", [timed(1, 0.1)]);
    import(&db, "b/log", [timed(2, 0.2)]);
    let refusals: [(&[&str], i32, &str); 4] = [
        (&[], 2, "--retracted"),
        (&["--retracted", "--older-than", "1d"], 2, "cannot be used"),
        (&["--older-than", "90"], 2, "a unit"),
        (&["--older-than", "1d", "--source", "log"], 1, "2 sources"),
    ];
    for (flags, code, words) in refusals {
        let stderr = db.run(&[&["purge"], flags].concat()).exits(code).stderr;
        assert!(stderr.contains(words), "{stderr}");
    }
    assert_eq!(tiles(&db, &[]).into_iter().sorted().collect_vec(), [1, 2]);
}

#[tokio::test]
async fn a_revert_says_what_a_purge_has_taken_from_it() {
    for db in Db::on_both_engines().await {
        import(&db, "good", [timed(1, 0.5)]);
        import(&db, "junk", [timed(2, 0.1)]);
        let relabel = ["relabel", "--workload", GEMM, "--device", "other"];
        db.run(&relabel).exits(0);
        retract(&db, "junk");
        assert_eq!(purge(&db, &["--retracted"])["revision"], 5);

        for (revision, words) in [("5", "cannot be undone"), ("4", "have been purged")] {
            let stderr = db.run(&["revert", revision]).exits(1).stderr;
            assert!(stderr.contains(words), "{stderr}");
        }
        let in_part = db.json(&["revert", "3"]).exits(3).one();

        assert_eq!([&in_part["relabelled"], &in_part["purged"]], [1, 1]);
        assert_eq!(winner(&db, &[]), Some(1));
        db.run(&["check"]).exits(0);
    }
}

#[test]
fn a_filter_that_is_empty_or_misread_never_widens_a_purge() {
    let db = Db::new();
    import(&db, "good", [timed(1, 0.5)]);

    for flag in [
        "device",
        "tuner",
        "name",
        "target",
        "toolchain",
        "source",
        "worker",
        "token-id",
    ] {
        let command = ["purge", "--older-than", "1s", &format!("--{flag}"), ""];
        let refused = db.run(&command).exits(1);
        assert!(
            refused.stderr.contains(&format!("--{flag} is empty")),
            "{refused:?}"
        );
    }
    db.run(&["retract", "--device", "box", "--code", ""])
        .exits(2);
    db.run(&["revert", "1", "--token-id", ""]).exits(2);
    // The record is of 1970, and so after the 20 million seconds that this would be as a number.
    let late = with(timed(2, 0.6), json!({"timestamp": 30_000_000.0}));
    import(&db, "late", [late]);
    let since = purge(&db, &["--older-than", "1s", "--since", "20240531"]);

    assert_eq!(since["purged"], 0);
    assert_eq!(tiles(&db, &[]), [1, 2]);
}

#[tokio::test]
async fn a_check_finds_damage_in_what_a_purge_leaves() {
    for db in Db::on_both_engines().await {
        import(&db, "junk", [timed(2, 0.1)]);
        retract(&db, "junk");
        purge(&db, &["--retracted"]);
        db.run(&["check"]).exits(0);

        let mut connection = db.connect().await;
        for damage in [
            "UPDATE tombstones SET series = 9999",
            "UPDATE gaps SET until = until + 1000",
            "UPDATE purges SET revision = revision + 1000",
        ] {
            sqlx::query(damage).execute(&mut connection).await.unwrap();
        }
        let report = db.json(&["check"]).exits(3).one();
        let problems = report["problems"].as_array().unwrap().iter();
        let tables = problems.map(|problem| problem["table"].as_str().unwrap());
        assert_eq!(
            tables.dedup().collect_vec(),
            ["tombstones", "gaps", "purges"]
        );
    }
}
