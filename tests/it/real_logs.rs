//! The main job on real logs, against TVM's own answers.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    path::Path,
};

use serde_json::{Value, json};

use crate::support::*;

fn query_of(case: &Value) -> Value {
    json!({"workload": case["workload"], "target": case["target"]})
}

/// Loads each list of files into a fresh database, and holds policy `tvm` to the expected answers.
fn answers_as_tvm_does(cases: Vec<Value>, folder: &Path) {
    let mut by_files: BTreeMap<Vec<String>, Vec<Value>> = BTreeMap::new();
    for case in cases {
        let files = case["files"]
            .as_array()
            .unwrap()
            .iter()
            .map(|file| text(&folder.join(file.as_str().unwrap())));
        by_files.entry(files.collect()).or_default().push(case);
    }
    for (files, cases) in by_files {
        let db = Db::new();
        db.import(&files.iter().map(String::as_str).collect::<Vec<_>>());
        for (answer, case) in db
            .best_of(
                &cases.iter().map(query_of).collect::<Vec<_>>(),
                &["--policy", "tvm"],
            )
            .iter()
            .zip(&cases)
        {
            assert_eq!(answer["found"], case["found"], "{case}\n{answer}");
            if case["found"] == true {
                let (record, expected) = (&answer["record"], &case["record"]);
                assert_eq!(answer["match"], case["matched_by"], "{case}");
                assert_eq!(
                    record["config"]["entity"], case["config"]["entity"],
                    "{case}"
                );
                assert_eq!(record["line"], expected["line"], "{case}");
                assert!(
                    record["source"]
                        .as_str()
                        .unwrap()
                        .ends_with(expected["file"].as_str().unwrap()),
                    "{case}"
                );
                let ratio =
                    record["mean_cost"].as_f64().unwrap() / case["mean_cost"].as_f64().unwrap();
                assert!((ratio - 1.0).abs() < 1e-12, "{case}");
            }
        }
    }
}

#[test]
fn policy_tvm_gives_tvms_answers_on_tophub() {
    let (Some(cases), Some(folder)) = (
        shared_lines("expected/autotvm-best.jsonl"),
        shared("data/tophub"),
    ) else {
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
    let (first, second) = (db.import(&[&folder]), db.import(&[&folder]));
    let read = first["added"].as_u64().unwrap() + first["duplicates"].as_u64().unwrap();
    assert_eq!(
        (read, &second["added"], &second["duplicates"]),
        (3919, &json!(0), &json!(3919))
    );

    let workloads = db.json(&["workloads"]).lines();
    let answers = |target: &str, policy: &str| {
        let queries: Vec<_> = workloads
            .iter()
            .map(|workload| json!({"workload": workload["key"], "target": target}))
            .collect();
        let answers = db
            .best_of(&queries, &["--policy", policy])
            .into_iter()
            .filter(|answer| answer["found"] == true);
        let place = |record: &Value| {
            (
                record["target"]
                    .as_str()
                    .unwrap()
                    .split(' ')
                    .next()
                    .unwrap()
                    .to_owned(),
                record["device"].clone(),
            )
        };
        answers
            .map(|answer| place(&answer["record"]))
            .collect::<Vec<_>>()
    };
    let v100 = answers("cuda -model=v100", "own");
    assert!(
        v100.len() >= 132
            && v100
                .iter()
                .all(|(kind, device)| kind == "cuda" && device == "v100"),
        "{v100:?}"
    );
    let as_tvm = answers("cuda -model=v100", "tvm");
    assert!(
        as_tvm.iter().filter(|(_, device)| device != "v100").count() >= 341,
        "TVM's rule does borrow"
    );
    let opencl = answers("opencl -model=1080ti", "closest");
    assert!(
        opencl.len() >= 97 && opencl.iter().all(|(kind, _)| kind == "opencl"),
        "{opencl:?}"
    );
}

#[test]
fn three_unnamed_cpus_get_their_own_best_once_labelled() {
    let Some(folder) = shared("data/autotvm-public") else {
        return;
    };
    let cpus = ["i5-1035G1", "i7-3770", "ryzen-3700X"]
        .map(|cpu| (cpu, text(&folder.join(format!("resnet18-{cpu}.log")))));
    let db = Db::new();
    let added = cpus
        .each_ref()
        .map(|(_, log)| db.import(&[log])["added"].clone());
    let keys: Vec<Value> = db
        .json(&["workloads"])
        .lines()
        .iter()
        .map(|workload| workload["key"].clone())
        .collect();
    let queries: Vec<_> = keys
        .iter()
        .map(|key| json!({"workload": key, "target": "llvm"}))
        .collect();
    assert!(
        db.best_of(&queries, &[])
            .iter()
            .all(|answer| answer["match"] == "unnamed")
    );

    for ((cpu, log), added) in cpus.iter().zip(added) {
        let report = db.import(&[log, "--device", cpu]);
        assert_eq!(
            (&report["added"], &report["relabelled"]),
            (&json!(0), &added)
        );

        let mut lowest: HashMap<Value, f64> = HashMap::new();
        for record in json_lines(&fs::read_to_string(log).unwrap())
            .iter()
            .filter(|record| record["result"][1] == 0)
        {
            let costs: Vec<f64> = serde_json::from_value(record["result"][0].clone()).unwrap();
            let key = [&record["input"][1]]
                .into_iter()
                .chain(record["input"][2].as_array().unwrap())
                .cloned()
                .collect();
            let known = lowest.entry(key).or_insert(f64::INFINITY);
            *known = known.min(costs.iter().sum::<f64>() / costs.len() as f64);
        }
        for (answer, key) in db.best_of(&queries, &["--device", cpu]).iter().zip(&keys) {
            assert_eq!(
                (&answer["match"], &answer["record"]["mean_cost"]),
                (&json!("exact"), &json!(lowest[key]))
            );
        }
    }
    assert_eq!(db.json(&["devices"]).lines().len(), 3);
}
