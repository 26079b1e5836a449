//! MIOpen's user databases: every solver's time, and each solver's parameters.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::json;

use super::{real::unpacked, *};
use crate::support::*;

const BUILD: &str = "3_5_2_1a2b3c4d";
const TIMES: &str = "gfx942130.HIP.3_5_2_1a2b3c4d.ufdb.txt";
const PARAMETERS: &str = "gfx942130.HIP.3_5_2_1a2b3c4d.udb.txt";
const KEY: &str = "64-56-56-3x3-128-28-28-8-1x1-2x2-1x1-0-NCHW-FP16-F";
const FASTEST: &str = "ConvHipImplicitGemmGroupFwdXdlops";

fn sample(name: &str) -> String {
    read(data(&format!("miopen/{name}")))
}

fn with_samples(db: Db) -> Db {
    assert_eq!(counts(&db.import(&[&data("miopen")])), [13, 0, 0]);
    db
}

fn best(db: &Db, flags: &[&str]) -> Value {
    let key = json!(KEY).to_string();
    let answer = db.json(&[&["best", "--workload", &key], flags].concat());
    answer.one()
}

/// Each key's items, by a plain reading that shares nothing with tunedb's.
fn plain_items(file: &str) -> Vec<(&str, &str, &str)> {
    let mut items = Vec::new();
    for line in file.lines() {
        let (key, rest) = line.split_once('=').unwrap();
        for item in rest.split(';') {
            let (solver, values) = item.split_once(':').unwrap();
            items.push((key, solver, values));
        }
    }
    items
}

#[test]
fn the_real_databases_agree_with_a_plain_reader_and_come_back_whole() {
    let Some(folder) = shared("data/miopen") else {
        return;
    };
    let db = Db::new();
    assert_eq!(counts(&db.import(&[&text(&folder)])), [8846, 0, 0]);
    exported(&db, "miopen", &["-o", "out/"]);
    let files = files_below(&db.path("out"));
    assert_eq!(files.len(), 5);

    let mut stored = BTreeMap::new();
    for record in json_lines(&exported(&db, "tunedb", &[])) {
        let place =
            ["file_device", "toolchain", "key", "config"].map(|name| record[name].to_string());
        stored.insert(place, record["costs"][0].as_f64());
    }
    for (name, file) in files {
        assert!(
            file == unpacked(&folder.join(format!("{name}.gz"))),
            "{name}"
        );
        let (device, _, build, kind) = name.split('.').next_tuple().unwrap();
        for (key, solver, values) in plain_items(&file) {
            let (key, config, seconds) = if kind == "ufdb" {
                let millis: f64 = values.split(',').next().unwrap().parse().unwrap();
                (json!(key), json!({"solver": solver}), Some(millis / 1e3))
            } else {
                (json!([key, solver]), json!({"parameters": values}), None)
            };
            let place = [json!(device), json!(build), key, config].map(|value| value.to_string());
            assert_eq!(stored.get(&place), Some(&seconds), "{place:?}");
        }
    }
}

#[tokio::test]
async fn the_fastest_solver_wins_and_a_folder_has_both_databases_whole() {
    for db in Db::on_both_engines().await {
        let db = with_samples(db);
        let answer = best(&db, &["--device", "gfx942130"]);
        assert_eq!(answer["record"]["config"], json!({"solver": FASTEST}));
        assert_eq!(answer["record"]["mean_cost"], 62.5e-6);
        assert_eq!(answer["record"]["toolchain"], BUILD);
        assert_eq!(answer["margin"], 1.0);

        let ran = db
            .run(&["export", "--format", "miopen", "-o", "out/"])
            .exits(0);
        assert!((ran.stdout + &ran.stderr).contains("MIOPEN_USER_DB_PATH="));
        let expected = [TIMES, PARAMETERS].map(|name| (name.into(), sample(name)));
        assert_eq!(files_below(&db.path("out")), expected.into());
    }
}

#[test]
fn winners_are_one_time_for_each_problem_and_the_latest_parameters_of_every_solver() {
    let db = with_samples(Db::new());
    let retuned = sample(PARAMETERS).replace("f3x2:300", "f3x2:150");
    db.import(&[&db.write(PARAMETERS, &retuned)]);

    exported(&db, "miopen", &["--best", "-o", "out/"]);

    let files = files_below(&db.path("out"));
    let sorted = |file| plain_items(file).into_iter().sorted().collect_vec();
    assert_eq!(sorted(&files[PARAMETERS]), sorted(&retuned));
    let winners = plain_items(&files[TIMES]);
    assert_eq!((winners.len(), winners[0].1), (5, FASTEST));
    assert!(files[TIMES].contains("ConvAsmBwdWrW1x1,0.4375") && !files[TIMES].contains("gemm,"));
}

#[test]
fn a_banned_solver_is_left_out_for_every_shape() {
    let db = with_samples(Db::new());
    let config = r#"{"solver": "GemmFwdRest"}"#;
    let ban = [
        "ban",
        "--name",
        "conv2d_forward",
        "--config",
        config,
        "--reason",
        "wrong",
    ];
    db.run(&ban).exits(0);

    exported(&db, "miopen", &["-o", "out/"]);

    let times = read(db.path("out").join(TIMES));
    assert!(!times.contains("GemmFwdRest") && plain_items(&times).len() == 7);
}

#[test]
fn trials_that_were_sent_as_fields_do_not_cost_a_node_its_folder() {
    let db = with_samples(Db::new());
    let trial = |solver: &str, outcome: (&str, Value)| {
        let mut line = json!({
            "tunedb": 1, "tuner": "miopen", "key": KEY, "label": "gfx942130",
            "toolchain": BUILD, "config": {"solver": solver},
        });
        line[outcome.0] = outcome.1;
        line.to_string()
    };
    let trials = [
        trial("GemmFwdRest", ("costs", json!([1e-6]))),
        trial("NeverInAFile", ("costs", json!([1.0]))),
        trial(FASTEST, ("error_no", json!(1))),
    ];
    db.import(&[&db.write("again.jsonl", trials.join("\n"))]);

    let export = db.json(&["export", "--format", "miopen", "-o", "out/"]);

    let values = |file: &str, solver: &str| {
        let mut items = plain_items(file).into_iter();
        let item = items.find(|item| (item.0, item.1) == (KEY, solver));
        item.map(|item| item.2.to_owned())
    };
    let (before, after) = (sample(TIMES), read(db.path("out").join(TIMES)));
    let earlier = values(&before, "GemmFwdRest").unwrap();
    let (_, after_time) = earlier.split_once(',').unwrap();
    let retimed = format!("0.001,{after_time}");
    assert_eq!(values(&after, "GemmFwdRest"), Some(retimed));
    assert_eq!(values(&after, FASTEST), values(&before, FASTEST));
    assert_eq!(values(&after, "NeverInAFile"), None);
    let warnings = export.one()["warnings"].to_string();
    assert!(warnings.contains("1 failed records") && warnings.contains("1 times are left out"));
}

#[test]
fn an_item_that_other_text_has_run_into_is_refused() {
    let db = Db::new();
    let line = format!("{KEY}=Gemm:0.25,0,miopenConvolutionFwd\tgASV;Wino:0.5,0,Algorithm\n");

    let report = db.json(&["import", &db.write(TIMES, line)]).exits(3).one();

    assert_eq!(counts(&report), [1, 0, 1]);
    assert!(report["problems"].to_string().contains("control character"));
}

#[test]
fn the_first_of_a_repeated_solver_counts_and_a_bad_item_costs_only_itself() {
    let db = Db::new();
    let items = [
        "A:2,0,miopenConvolutionFwdAlgoGEMM",
        "A:1,0,miopenConvolutionFwdAlgoGEMM",
        "miopenConvolutionFwdAlgoGEMM:A,0.5,0,rocBlas,<unused>",
        "B:0,5,64,miopenConvolutionFwdAlgoGEMM",
        "C:fast,0,miopenConvolutionFwdAlgoGEMM",
        "D:0.1",
        "E:3,0,miopenConvolutionFwdAlgoDirect",
    ];
    let file = db.write(TIMES, format!("{KEY}={}\n{KEY}=\n", items.join(";")));

    let report = db.json(&["import", &file]).exits(3).one();

    assert_eq!(counts(&report), [2, 0, 4]);
    let causes = ["decimal comma", "not a number", "incomplete"].map(|cause| (1, cause));
    assert_problems(&report, &[&causes[..], &[(2, "no solver")]].concat());
    assert!(report["warnings"].to_string().contains("skipped 2 items"));
    assert_eq!(
        best(&db, &["--device", "gfx942130"])["record"]["mean_cost"],
        2e-3
    );
}

#[test]
fn a_new_device_borrows_within_one_build_and_keeps_each_workspace() {
    let db = with_samples(Db::new());
    let closest = |build| {
        [
            "--policy",
            "closest",
            "--device",
            "gfx950_256",
            "--toolchain",
            build,
        ]
    };
    assert_eq!(best(&db, &closest("3_6_0_99"))["found"], false);
    let nvidia = ["--policy", "closest", "--device", "NVIDIA H200"];
    assert_eq!(best(&db, &nvidia)["found"], false);

    exported(
        &db,
        "miopen",
        &[&closest(BUILD)[..], &["--best", "-o", "out/"]].concat(),
    );

    let files = files_below(&db.path("out"));
    let [times, parameters] = [TIMES, PARAMETERS].map(|name| name.replace("942130", "950100"));
    assert_eq!(files[&parameters], sample(PARAMETERS));
    assert!(files[&times].starts_with(&format!("{KEY}={FASTEST}:0.0625,4964352,")));
}

#[test]
fn a_new_shape_is_offered_the_solvers_of_the_nearest_under_its_own_build() {
    let db = with_samples(Db::new());
    let key = json!(KEY.replace("-8-", "-16-")).to_string();
    let suggested = |build| {
        let asked = [
            "suggest",
            "--workload",
            &key,
            "--tuner",
            "miopen",
            "--device",
            "gfx942130",
        ];
        db.json(&[&asked[..], &["--toolchain", build]].concat())
            .lines()
    };
    let nearest = &suggested(BUILD)[0];
    assert_eq!(nearest["config"], json!({"solver": FASTEST}));
    assert_eq!(nearest["shape_distance"], 1.0);
    assert_eq!(suggested("3_6_0_99"), [] as [Value; 0]);
}

#[test]
fn a_renamed_file_needs_its_device_and_build_and_gets_its_name_back() {
    let db = Db::new();
    let file = db.write("times.txt", sample(TIMES));
    let report = db.json(&["import", &file]).exits(3).one();
    assert_problems(&report, &[(0, "--device")]);

    db.import(&[&file, "--device", "gfx942130", "--toolchain", BUILD]);
    exported(&db, "miopen", &["-o", "out/"]);

    assert_eq!(read(db.path("out").join(TIMES)), sample(TIMES));
}

#[test]
fn a_backup_in_a_folder_does_not_outrank_its_original() {
    let db = Db::new();
    let backup = PARAMETERS.replace(".udb", "_backup.udb");
    db.write(&format!("db/{PARAMETERS}"), "1x2x3=Solver:new\n");
    db.write(&format!("db/{backup}"), "1x2x3=Solver:old\n");
    db.import(&["db"]);
    assert_eq!(db.json(&["records"]).one()["config"]["parameters"], "new");
}

#[test]
fn a_folder_holds_problems_that_were_imported_under_different_codes() {
    let db = Db::new();
    for (code, key) in [("a", KEY.to_owned()), ("b", KEY.replacen("64", "32", 1))] {
        let line = format!("{key}={FASTEST}:0.1,0,miopenConvolutionFwdAlgoGEMM\n");
        db.import(&[&db.write(&format!("{code}/{TIMES}"), line), "--code", code]);
    }
    db.run(&["export", "--format", "miopen", "-o", "out/"])
        .exits(0);
    assert_eq!(read(text(&db.path("out").join(TIMES))).lines().count(), 2);
}

#[test]
fn one_file_with_a_banned_config_is_warned_of() {
    let db = with_samples(Db::new());
    let (key, config) = (
        json!(KEY).to_string(),
        json!({"solver": FASTEST}).to_string(),
    );
    db.run(&[
        "ban",
        "--workload",
        &key,
        "--config",
        &config,
        "--reason",
        "wrong",
    ])
    .exits(0);

    let exported = db
        .run(&["export", "--format", "miopen", "--workload", &key])
        .exits(0);
    assert!(
        exported.stderr.contains("have a banned config"),
        "{exported:?}"
    );
}
