//! The command line's own manners.

use serde_json::json;

use crate::support::*;

fn with_two_gpus() -> (Db, String) {
    let db = Db::new();
    db.import(&[&data("awkward/two-devices.log")]);
    let id = db.json(&["workloads", "--name", "DENSE"]).one()["id"]
        .as_str()
        .unwrap()[..4]
        .to_owned();
    (db, id)
}

#[test]
fn people_get_tables_and_an_exit_status() {
    let (db, id) = with_two_gpus();
    let hit = db
        .run(&["best", "--workload", &id, "--device", "T4"])
        .exits(0)
        .stdout;
    assert!(
        hit.contains("exact") && hit.contains(" µs") && hit.contains("two-devices.log:4"),
        "{hit}"
    );
    let miss = db.run(&["best", "--workload", &id]).exits(3).stdout;
    assert!(
        miss.starts_with("no answer: ambiguous") && miss.contains("v100"),
        "{miss}"
    );
    assert!(
        db.run(&["best", "--workload", "dense"])
            .exits(2)
            .stderr
            .contains("tunedb workloads --name")
    );
    assert!(
        db.run(&["best", "--workload", &id, "--target", "cuda arch"])
            .exits(1)
            .stderr
            .starts_with("error: target: ")
    );
    assert!(
        db.run(&["records", "--workload", &id, "--top", "3"])
            .exits(0)
            .stderr
            .contains("several devices")
    );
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
        let remote = Db::new()
            .json(&[command, &["--server", &server.address]].concat())
            .exits(0);
        assert_eq!(remote.stdout, db.json(command).exits(0).stdout);
    }
    db.run(&["devices", "--db", "a", "--server", &server.address])
        .exits(2);
    let own_file = Ran::of(
        db.command(&["devices", "--db", "none.sqlite"])
            .env("TUNEDB_SERVER", &server.address),
        b"",
    );
    assert!(
        own_file
            .exits(1)
            .stderr
            .contains("no database at none.sqlite"),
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
    let ran = db
        .json(&[
            "best",
            "--batch",
            &db.write("queries.jsonl", format!("\u{feff}{}", lines.join("\r\n"))),
        ])
        .exits(3);
    let devices: Vec<_> = ran
        .lines()
        .iter()
        .map(|answer| answer["record"]["device"].clone())
        .collect();
    assert_eq!(
        devices,
        [json!("t4"), json!("v100"), json!(null), json!("t4")]
    );
    assert!(
        ran.stderr.contains("queries.jsonl:5: not one JSON object"),
        "{}",
        ran.stderr
    );
}

#[test]
fn a_batch_takes_the_lines_of_other_commands() {
    let db = Db::new();
    let line = |variant| json!({"tunedb": 1, "tuner": "mine", "key": 7, "variant": variant, "config": variant, "costs": [1]});
    db.import(&[
        &db.write("two.jsonl", format!("{}\n{}\n", line("a"), line("b"))),
        "--device",
        "box",
    ]);
    let mut queries = db.json(&["records"]).lines();
    queries.push(json!({"workload": 7, "variant": "a", "workload_id": null}));
    let configs: Vec<_> = db
        .best_of(&queries, &[])
        .iter()
        .map(|answer| answer["record"]["config"].clone())
        .collect();
    assert_eq!(configs, ["a", "b", "a"]);
}

#[test]
fn labels_can_be_corrected() {
    let db = Db::new();
    let log = std::fs::read_to_string(data("awkward/target-spellings.log")).unwrap();
    let (first, rest) = log.split_once('\n').unwrap();
    db.import(&[
        &db.write("a/cpu.log", first),
        &db.write("b/cpu.log", rest),
        "--device",
        "wrong",
    ]);

    let conflict = db
        .json(&["import", "a/cpu.log", "--device", "right"])
        .exits(3)
        .one();
    assert!(
        conflict["problems"][0]["reason"]
            .as_str()
            .unwrap()
            .contains(r#"measured on "wrong""#),
        "{conflict}"
    );
    assert!(
        db.run(&["relabel", "--source", "cpu.log", "--device", "right"])
            .exits(1)
            .stderr
            .contains("fits 2 sources")
    );
    assert_eq!(
        db.json(&["relabel", "--source", "b", "--device", "right", "--dry-run"])
            .one()["relabelled"],
        3
    );
    assert_eq!(
        db.json(&["relabel", "--source", "a/cpu.log", "--device", "right"])
            .one()["relabelled"],
        1
    );
    assert_eq!(db.import(&["a/cpu.log"])["duplicates"], 1);
    let devices = |at| {
        db.json(&["devices", "--at", at])
            .lines()
            .iter()
            .map(|row| format!("{} {}", row["device"], row["records"]))
            .collect::<Vec<_>>()
    };
    assert_eq!(devices("3"), [r#""right" 1"#, r#""wrong" 3"#]);
    assert_eq!(devices("2"), [r#""wrong" 4"#]);
}

#[test]
fn every_command_has_examples_and_completions() {
    let db = Db::new();
    let (help, completions) = (
        db.run(&["--help"]).stdout,
        db.run(&["completions", "bash"]).exits(0).stdout,
    );
    let listed = help
        .split_once("Commands:\n")
        .unwrap()
        .1
        .lines()
        .take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
        .collect();
    assert!(commands.contains(&"best"));
    for command in commands {
        assert!(
            db.run(&[command, "--help"])
                .exits(0)
                .stdout
                .contains("Example"),
            "{command}"
        );
        assert!(
            completions.contains(&format!("tunedb,{command})")),
            "{command}"
        );
    }
}
