//! Real logs are imported and queried, and the answers are held to TVM's own.

use std::{
    collections::{BTreeMap, HashMap},
    fs, iter,
    path::Path,
};

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::*;

fn query_of(case: &Value) -> Value {
    json!({"workload": case["workload"], "target": case["target"]})
}

/// Loads each list of files into a fresh database, and holds policy `tvm` to the expected answers.
fn answers_as_tvm_does(cases: Vec<Value>, folder: &Path) {
    let mut by_files: BTreeMap<Vec<String>, Vec<Value>> = BTreeMap::new();
    for case in cases {
        let names = case["files"].as_array().unwrap();
        let path = |name: &Value| text(&folder.join(name.as_str().unwrap()));
        let files = names.iter().map(path).collect();
        by_files.entry(files).or_default().push(case);
    }
    for (files, cases) in by_files {
        let db = Db::new();
        db.import(&files.iter().map(String::as_str).collect_vec());
        let queries = cases.iter().map(query_of).collect_vec();
        let answers = db.best_of(&queries, &["--policy", "tvm"]);
        for (answer, case) in answers.iter().zip(&cases) {
            assert_answer_is_tvms(answer, case);
        }
    }
}

fn assert_answer_is_tvms(answer: &Value, case: &Value) {
    assert_eq!(answer["found"], case["found"], "{case}\n{answer}");
    if case["found"] != true {
        return;
    }
    let record = &answer["record"];
    assert_eq!(answer["match"], case["matched_by"], "{case}");
    assert_eq!(
        record["config"]["entity"], case["config"]["entity"],
        "{case}"
    );
    assert_eq!(record["line"], case["record"]["line"], "{case}");

    let source = record["source"].as_str().unwrap();
    let expected_file = case["record"]["file"].as_str().unwrap();
    assert!(source.ends_with(expected_file), "{case}");

    let ratio = record["mean_cost"].as_f64().unwrap() / case["mean_cost"].as_f64().unwrap();
    assert!((ratio - 1.0).abs() < 1e-12, "{case}");
}

fn workload_keys(db: &Db) -> Vec<Value> {
    let workloads = db.json(&["workloads"]).lines();
    workloads
        .iter()
        .map(|workload| workload["key"].clone())
        .collect()
}

fn queries_for(keys: &[Value], target: &str) -> Vec<Value> {
    let query = |key| json!({"workload": key, "target": target});
    keys.iter().map(query).collect()
}

/// The first word of a record's target.
fn target_kind(record: &Value) -> &str {
    let target = record["target"].as_str().unwrap();
    target.split(' ').next().unwrap()
}

/// The lowest mean cost of each key in an AutoTVM log, worked out without tunedb.
fn lowest_costs(log: &str) -> HashMap<Value, f64> {
    let mut lowest = HashMap::new();
    for record in json_lines(&fs::read_to_string(log).unwrap()) {
        let error_no = &record["result"][1];
        if *error_no != 0 {
            continue;
        }
        let costs: Vec<f64> = serde_json::from_value(record["result"][0].clone()).unwrap();
        let mean = costs.iter().sum::<f64>() / costs.len() as f64;
        let name = &record["input"][1];
        let arguments = record["input"][2].as_array().unwrap();
        let key = iter::once(name).chain(arguments).cloned().collect();
        let known = lowest.entry(key).or_insert(f64::INFINITY);
        *known = known.min(mean);
    }
    lowest
}

#[test]
fn policy_tvm_gives_tvms_answers_on_tophub() {
    let Some(cases) = shared_lines("expected/autotvm-best.jsonl") else {
        return;
    };
    let Some(folder) = shared("data/tophub") else {
        return;
    };
    assert_eq!(cases.len(), 600);
    answers_as_tvm_does(cases, &folder);
}

#[test]
fn policy_tvm_gives_tvms_answers_on_failures_and_ties() {
    let cases = json_lines(&fs::read_to_string(data("autotvm/best.jsonl")).unwrap());
    assert_eq!(cases.len(), 180);
    answers_as_tvm_does(cases, &repo("tests/data/autotvm"));
}

#[test]
fn with_all_of_tophub_no_answer_is_from_another_device_or_kind() {
    let Some(folder) = shared("data/tophub").as_deref().map(text) else {
        return;
    };
    let db = Db::new();
    let first = db.import(&[&folder]);
    let read = first["added"].as_u64().unwrap() + first["duplicates"].as_u64().unwrap();
    assert_eq!(read, 3919);
    let second = db.import(&[&folder]);
    assert_eq!(second["added"], 0);
    assert_eq!(second["duplicates"], 3919);

    let keys = workload_keys(&db);
    let winners = |target: &str, policy: &str| {
        let answers = db.best_of(&queries_for(&keys, target), &["--policy", policy]);
        let hits = answers.iter().filter(|answer| answer["found"] == true);
        hits.map(|hit| hit["record"].clone()).collect_vec()
    };

    let own = winners("cuda -model=v100", "own");
    assert!(own.len() >= 132, "{}", own.len());
    for record in &own {
        assert_eq!(target_kind(record), "cuda", "{record}");
        assert_eq!(record["device"], "v100", "{record}");
    }

    let as_tvm = winners("cuda -model=v100", "tvm");
    let borrowed = as_tvm.iter().filter(|record| record["device"] != "v100");
    assert!(borrowed.count() >= 341, "TVM's rule does borrow");

    let closest = winners("opencl -model=1080ti", "closest");
    assert!(closest.len() >= 97, "{}", closest.len());
    for record in &closest {
        assert_eq!(target_kind(record), "opencl", "{record}");
    }
}

#[test]
fn three_unnamed_cpus_get_their_own_best_once_labelled() {
    let Some(folder) = shared("data/autotvm-public") else {
        return;
    };
    let cpus = ["i5-1035G1", "i7-3770", "ryzen-3700X"];
    let log_of = |cpu| text(&folder.join(format!("resnet18-{cpu}.log")));
    let db = Db::new();
    let unlabelled_imports = cpus.map(|cpu| db.import(&[&log_of(cpu)]));
    let keys = workload_keys(&db);
    let queries = queries_for(&keys, "llvm");
    for answer in db.best_of(&queries, &[]) {
        assert_eq!(answer["match"], "unnamed");
    }

    for (cpu, unlabelled) in cpus.into_iter().zip(unlabelled_imports) {
        let log = log_of(cpu);
        let labelled = db.import(&[&log, "--device", cpu]);
        assert_eq!(labelled["added"], 0);
        assert_eq!(labelled["relabelled"], unlabelled["added"]);

        let lowest = lowest_costs(&log);
        let answers = db.best_of(&queries, &["--device", cpu]);
        for (answer, key) in answers.iter().zip(&keys) {
            assert_eq!(answer["match"], "exact");
            assert_eq!(answer["record"]["mean_cost"], json!(lowest[key]));
        }
    }
    assert_eq!(db.json(&["devices"]).lines().len(), 3);
}
