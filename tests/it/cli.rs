//! What holds across commands: tables, exit statuses, batches, help, and `--db` beside `--server`.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

/// A database with one workload on two devices, and a prefix of that workload's id.
fn with_two_gpus() -> (Db, String) {
    let db = Db::new();
    db.import(&[&data("awkward/two-devices.log")]);
    let workload = db.json(&["workloads", "--name", "DENSE"]).one();
    let id_prefix = workload["id"].as_str().unwrap()[..4].to_owned();
    (db, id_prefix)
}

/// One member of each answer's record, which is `null` for a miss.
fn of_each_winner(answers: &[Value], member: &str) -> Vec<Value> {
    answers
        .iter()
        .map(|answer| answer["record"][member].clone())
        .collect()
}

#[test]
fn people_get_tables_and_an_exit_status() {
    let (db, id) = with_two_gpus();
    let hit = db.run(&["best", "--workload", &id, "--device", "T4"]);
    let hit = hit.exits(0).stdout;
    for expected in ["exact", " µs", "two-devices.log:4"] {
        assert!(hit.contains(expected), "{hit}");
    }

    let miss = db.run(&["best", "--workload", &id]).exits(3).stdout;
    assert!(miss.starts_with("no answer: ambiguous"), "{miss}");
    assert!(miss.contains("v100"), "{miss}");

    let not_an_id = db.run(&["best", "--workload", "dense"]).exits(2);
    assert!(not_an_id.stderr.contains("tunedb workloads --name"));

    let bad_target = db.run(&["best", "--workload", &id, "--target", "cuda arch"]);
    assert!(bad_target.exits(1).stderr.starts_with("error: target: "));

    let fastest = db.run(&["records", "--workload", &id, "--top", "3"]);
    assert!(fastest.exits(0).stderr.contains("several devices"));
}

#[test]
fn reading_never_creates_a_database() {
    let db = Db::new();
    for command in [
        &["devices"][..],
        &["best", "--workload", "ab"],
        &["export", "--format", "autotvm"],
        &["import", "missing.log"],
    ] {
        db.run(command).exits(1);
    }
    assert_eq!(db.path("").read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn a_command_gives_the_same_on_a_server_as_on_its_database() {
    let (db, id) = with_two_gpus();
    let server = db.serve(&[]).await;
    for command in [
        &["records"][..],
        &["workloads"],
        &["devices"],
        &["best", "--workload", &id, "--device", "v100"],
    ] {
        let on_server = [command, &["--server", &server.address]].concat();
        let remote = Db::new().json(&on_server).exits(0);
        let local = db.json(command).exits(0);
        assert_eq!(remote.stdout, local.stdout);
    }

    let both_flags = db.run(&["devices", "--db", "a", "--server", &server.address]);
    both_flags.exits(2);

    let mut flag_and_variable = db.command(&["devices", "--db", "none.sqlite"]);
    flag_and_variable.env("TUNEDB_SERVER", &server.address);
    let error = Ran::of(&mut flag_and_variable, b"").exits(1).stderr;
    assert!(
        error.contains("no database at none.sqlite"),
        "a flag beats a variable"
    );
}

#[test]
fn a_batch_as_people_save_it_is_answered_line_for_line() {
    let (db, id) = with_two_gpus();
    let key = db.json(&["workloads"]).one()["key"].clone();
    let lines = [
        json!({"workload": id, "device": "t4"}).to_string(),
        "\r# a comment".into(),
        json!({"Workload": key, "target": {"kind": "cuda", "model": "v100"}}).to_string(),
        "{torn".into(),
        json!({"workload": key.to_string(), "device": "t4", "target": null}).to_string(),
    ];
    let as_windows_saves_it = format!("\u{feff}{}", lines.join("\r\n"));
    let batch = db.write("queries.jsonl", as_windows_saves_it);

    let ran = db.json(&["best", "--batch", &batch]).exits(3);

    assert_eq!(
        of_each_winner(&ran.lines(), "device"),
        [json!("t4"), json!("v100"), json!(null), json!("t4")]
    );
    assert!(
        ran.stderr.contains("queries.jsonl:5: not one JSON object"),
        "{}",
        ran.stderr
    );
}

#[test]
fn a_batch_that_is_not_utf8_is_refused_with_its_line() {
    let db = Db::new();
    let batch = db.write("queries.jsonl", b"# one\n# caf\xe9\n");

    let ran = db.run(&["best", "--batch", &batch]).exits(1);

    assert!(ran.stderr.contains("line 2 is not UTF-8"), "{}", ran.stderr);
}

#[test]
fn a_batch_takes_the_lines_of_other_commands() {
    let db = Db::new();
    let record = |variant| {
        json!({
            "tunedb": 1, "tuner": "mine", "key": 7,
            "variant": variant, "config": variant, "costs": [1],
        })
    };
    let log = db.write("two.jsonl", format!("{}\n{}\n", record("a"), record("b")));
    db.import(&[&log, "--device", "box"]);
    let mut queries = db.json(&["records"]).lines();
    queries.push(json!({"workload": 7, "variant": "a", "workload_id": null}));

    let answers = db.best_of(&queries, &[]);

    assert_eq!(of_each_winner(&answers, "config"), ["a", "b", "a"]);
}

#[test]
fn labels_can_be_corrected() {
    let db = Db::new();
    let log = fs::read_to_string(data("awkward/target-spellings.log")).unwrap();
    let (first_line, other_lines) = log.split_once('\n').unwrap();
    let log_a = db.write("a/cpu.log", first_line);
    let log_b = db.write("b/cpu.log", other_lines);
    db.import(&[&log_a, &log_b, "--device", "wrong"]);

    let conflict = db.json(&["import", "a/cpu.log", "--device", "right"]);
    let conflict = conflict.exits(3).one();
    let reason = conflict["problems"][0]["reason"].as_str().unwrap();
    assert!(reason.contains(r#"measured on "wrong""#), "{conflict}");

    let ambiguous = db.run(&["relabel", "--source", "cpu.log", "--device", "right"]);
    assert!(ambiguous.exits(1).stderr.contains("fits 2 sources"));
    let dry_run = db.json(&["relabel", "--source", "b", "--device", "right", "--dry-run"]);
    assert_eq!(dry_run.one()["relabelled"], 3);
    let real_run = db.json(&["relabel", "--source", "a/cpu.log", "--device", "right"]);
    assert_eq!(real_run.one()["relabelled"], 1);
    assert_eq!(db.import(&["a/cpu.log"])["duplicates"], 1);

    let devices_at = |revision| -> Vec<String> {
        let devices = db.json(&["devices", "--at", revision]).lines();
        devices
            .iter()
            .map(|row| format!("{} {}", row["device"], row["records"]))
            .collect()
    };
    assert_eq!(devices_at("3"), [r#""right" 1"#, r#""wrong" 3"#]);
    assert_eq!(devices_at("2"), [r#""wrong" 4"#]);
}

/// The commands that the top-level help lists, except for `help` itself.
fn listed_commands(help: &str) -> Vec<&str> {
    let (_, list) = help.split_once("Commands:\n").unwrap();
    let lines = list.lines().take_while(|line| !line.is_empty());
    // A description that wraps is indented further, so its first word here is empty.
    let first_words = lines.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    first_words
        .filter(|word| !["", "help"].contains(word))
        .collect()
}

#[test]
fn every_command_has_examples_and_completions() {
    let db = Db::new();
    let help = db.run(&["--help"]).stdout;
    let completions = db.run(&["completions", "bash"]).exits(0).stdout;
    let commands = listed_commands(&help);
    assert!(commands.contains(&"best"));
    for command in commands {
        let own_help = db.run(&["help", command]).exits(0).stdout;
        assert!(own_help.contains("Example"), "{command}");
        assert!(
            completions.contains(&format!("tunedb,{command})")),
            "{command}"
        );
    }
}
