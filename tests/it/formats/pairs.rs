//! MetaSchedule's two files under names of the user's own choice.

use serde_json::{Value, json};

use super::{column, counts};
use crate::support::Db;

/// A workload file's line, with a stub as its module.
fn module(hash: u32) -> String {
    format!("[\"{hash}\",\"FQAAAAAAAAB7InJvb3QiOjAsIm5vZGVzIjpbXX0=\"]\n")
}

fn record(seconds: f64) -> String {
    let trace = r#"[[["GetBlock",[],["C","main"],["b0"]]],[]]"#;
    format!("[0,[{trace},[{seconds}],{{\"kind\":\"llvm\",\"mcpu\":\"znver3\"}},[]]]\n")
}

fn costs_of(db: &Db, hash: u32) -> Vec<Value> {
    let records = db.json(&["records", "--workload", &format!("\"{hash}\"")]);
    column(&records.lines(), "mean_cost")
}

#[test]
fn a_folders_only_pair_is_found_from_the_folder_or_from_either_file() {
    for paths in [&["."][..], &["a.txt"], &["b.log"], &["b.log", "a.txt"]] {
        let db = Db::new();
        db.write("a.txt", module(7));
        db.write("a.txt.bak", module(6));
        db.write("b.log", record(0.5));
        assert_eq!(counts(&db.import(paths)), [1, 0, 0], "{paths:?}");
        assert_eq!(costs_of(&db, 7), [json!(0.5)]);
    }
}

#[test]
fn several_pairs_in_a_folder_are_told_apart_by_their_names() {
    let db = Db::new();
    db.write("runs/bert_workloads.json", module(1));
    db.write("runs/TuningRecords-bert.json", record(0.1));
    db.write("runs/workloads.json", module(2));
    db.write("runs/tuning_records.json", record(0.2));
    db.write("runs/database_workload.json", module(3));
    db.write("runs/database_tuning_record.json", record(0.3));

    assert_eq!(counts(&db.import(&["runs"])), [3, 0, 0]);

    for (hash, seconds) in [(1, 0.1), (2, 0.2), (3, 0.3)] {
        assert_eq!(costs_of(&db, hash), [json!(seconds)]);
    }
}

#[test]
fn records_with_two_possible_companions_are_refused_until_both_files_are_named() {
    let db = Db::new();
    db.write("runs/a.json", module(1));
    db.write("runs/b.json", module(2));
    db.write("runs/c.json", record(0.5));

    let refusal = db.run(&["import", "runs"]).exits(3);

    assert!(refusal.stdout.starts_with("added 0"));
    assert!(refusal.stderr.contains("name both files"));
    assert_eq!(
        counts(&db.import(&["runs/c.json", "runs/b.json"])),
        [1, 0, 0]
    );
    assert_eq!(costs_of(&db, 2), [json!(0.5)]);
}

#[test]
fn two_named_files_are_a_pair_across_folders() {
    let db = Db::new();
    let workloads = db.write("all/database_workload.json", module(1));
    db.write("all/database_tuning_record.json", record(0.1));
    let records = db.write("picked/best.json", record(0.5));

    assert_eq!(counts(&db.import(&[&workloads, &records])), [1, 0, 0]);
    assert_eq!(costs_of(&db, 1), [json!(0.5)]);
}

#[test]
fn a_file_that_holds_both_halves_is_no_companion() {
    let db = Db::new();
    db.write("runs/joined.json", module(1) + &record(0.1));
    db.write("runs/stray.json", record(0.5));

    let report = db.json(&["import", "runs"]).exits(3).one();

    assert_eq!(counts(&report), [1, 0, 1]);
    assert_eq!(costs_of(&db, 1), [json!(0.1)]);
}
