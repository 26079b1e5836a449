//! The files in `tests/data/awkward`: a test for each way in which a file can be odd.

use serde_json::{Value, json};

use super::*;
use crate::support::*;

const VLLM: &str = "E=24,N=640,device_name=NVIDIA_H200_NVL.json";

struct Imported {
    db: Db,
    report: Value,
}

/// Imports into a fresh database, and checks added, duplicates and refused.
#[track_caller]
fn import(name: &str, flags: &[&str], expected: [u64; 3]) -> Imported {
    let db = Db::new();
    let [_, _, refused] = expected;
    let status = if refused > 0 { 3 } else { 0 };
    let path = awkward(name);
    let args = [&["import", &path], flags].concat();
    let report = db.json(&args).exits(status).one();
    assert_eq!(counts(&report), expected, "{report}");
    Imported { db, report }
}

impl Imported {
    fn column(&self, name: &str) -> Vec<Value> {
        column(&self.db.json(&["records"]).exits(0).lines(), name)
    }

    /// The answer for the workload of the record that was stored first.
    fn best(&self, flags: &[&str]) -> Value {
        self.best_of(self.column("workload_id")[0].as_str().unwrap(), flags)
    }

    fn best_of(&self, workload: &str, flags: &[&str]) -> Value {
        self.db
            .json(&[&["best", "--workload", workload], flags].concat())
            .one()
    }

    fn best_index(&self, flags: &[&str]) -> Value {
        self.best(flags)["record"]["config"]["index"].clone()
    }

    #[track_caller]
    fn assert_exports_as_it_came(&self, format: &str, name: &str) {
        assert_eq!(exported(&self.db, format, &[]), read(awkward(name)));
    }
}

#[test]
fn a_torn_last_line_costs_only_itself() {
    let log = import("torn-last-line.log", &[], [3, 0, 1]);
    assert_problems(&log.report, &[(4, "incomplete")]);
    assert_eq!(
        log.report["problems"][0]["file"],
        awkward("torn-last-line.log")
    );
    assert_eq!(log.best_index(&[]), 2);
}

#[test]
fn lines_that_two_writers_mixed_are_refused() {
    let log = import("two-writers.log", &[], [2, 0, 2]);
    assert_problems(
        &log.report,
        &[(2, "not one JSON value"), (3, "not one JSON value")],
    );
    assert_eq!(log.best_index(&[]), 6);
}

#[test]
fn all_failed_differs_from_never_tried() {
    let log = import("all-failed.log", &[], [3, 0, 0]);
    assert_eq!(log.column("status"), ["failed"; 3]);

    let failed = log.best(&[]);
    assert_eq!(failed["found"], false);
    assert_eq!(failed["miss"], "all_failed");

    let untried = log.best_of(r#"["other", 1]"#, &[]);
    assert_eq!(untried["found"], false);
    assert_eq!(untried["miss"], "never_tried");
}

#[test]
fn a_success_with_a_senseless_cost_is_a_failure() {
    let log = import("bad-costs.log", &[], [7, 0, 0]);
    assert_eq!(
        log.column("status"),
        [
            "timed", "failed", "failed", "failed", "failed", "failed", "failed"
        ]
    );
    assert_eq!(log.best_index(&[]), 0);
    log.assert_exports_as_it_came("autotvm", "bad-costs.log");
}

#[test]
fn a_config_with_no_knobs_answers_its_own_workload() {
    let log = import("empty-config.log", &[], [2, 0, 0]);
    assert_eq!(log.best(&[])["record"]["config"]["entity"], json!([]));
    let other = log.best_of(log.column("workload_id")[1].as_str().unwrap(), &[]);
    assert_eq!(other["record"]["line"], 2);
}

#[test]
fn the_two_versions_of_autotvm_are_different_workloads() {
    let log = import("mixed-versions.log", &[], [2, 0, 0]);
    assert_ne!(log.column("workload_id")[0], log.column("workload_id")[1]);
    let lines = json_lines(&exported(&log.db, "autotvm", &["--best"]));
    let new: Vec<&Value> = lines
        .iter()
        .filter(|line| line["version"] == 0.2)
        .map(|line| &line["config"]["index"])
        .collect();
    assert_eq!(new, [2]);
}

#[test]
fn every_spelling_of_a_target_is_one_target() {
    let log = import("target-spellings.log", &[], [4, 0, 0]);
    for spelling in &log.column("target")[..3] {
        assert_eq!(log.best_index(&["--target", spelling.as_str().unwrap()]), 2);
    }
    assert_eq!(exported(&log.db, "autotvm", &["--best"]).lines().count(), 2);
    log.assert_exports_as_it_came("autotvm", "target-spellings.log");
}

#[test]
fn each_device_has_its_own_best() {
    let log = import("two-devices.log", &[], [4, 0, 0]);
    assert_eq!(log.best_index(&["--device", "v100"]), 1);
    assert_eq!(log.best_index(&["--device", "t4"]), 2);
}

#[test]
fn an_open_split_keeps_its_minus_one() {
    let log = import("open-split.log", &[], [2, 0, 0]);
    assert_eq!(log.best_index(&[]), 3);
    let config = log.best(&[])["record"]["config"].to_string();
    assert!(config.contains("[-1,"));
    log.assert_exports_as_it_came("autotvm", "open-split.log");
}

#[test]
fn a_log_merged_twice_has_each_record_once() {
    let log = import("merged-twice.log", &[], [3, 2, 0]);
    assert_eq!(
        counts(&log.db.import(&[&awkward("merged-twice.log")])),
        [0, 5, 0]
    );
}

#[test]
fn a_lucky_timing_wins_only_the_lowest_rank() {
    let log = import("lucky-outlier.log", &[], [7, 0, 0]);
    assert_eq!(log.best_index(&[]), 1);
    assert_eq!(log.best_index(&["--rank", "median"]), 2);
}

#[test]
fn each_version_of_auto_scheduler_goes_out_as_it_came() {
    let log = import("ansor-key-styles.json", &[], [4, 0, 0]);
    assert_eq!(log.db.json(&["workloads"]).lines().len(), 3);
    log.assert_exports_as_it_came("auto_scheduler", "ansor-key-styles.json");
}

#[test]
fn meta_schedules_placeholders_are_failures_and_its_targets_stay_apart() {
    let pair = import("metaschedule-placeholder", &[], [5, 0, 0]);
    assert_eq!(
        pair.column("status"),
        ["failed", "failed", "failed", "timed", "timed"]
    );
    let target = r#"{"kind": "llvm", "mcpu": "znver3", "num-cores": 8}"#;
    assert_eq!(
        pair.best_of("\"4242\"", &["--target", target])["record"]["line"],
        4
    );
}

#[test]
fn a_csv_with_no_validators_needs_a_device() {
    let name = "tunableop-no-validators.csv";
    let unlabelled = import(name, &[], [0, 0, 1]);
    assert_problems(&unlabelled.report, &[(0, "--device")]);

    let labelled = import(name, &["--device", "mi300x"], [2, 0, 0]);
    assert_eq!(labelled.column("device"), ["mi300x"; 2]);
}

#[test]
fn odd_rows_are_stored_and_a_torn_one_is_not() {
    let csv = import("tunableop-odd-rows.csv", &[], [4, 0, 1]);
    assert_problems(&csv.report, &[(8, "incomplete")]);
    assert_eq!(
        csv.column("status"),
        ["timed", "failed", "untimed", "timed"]
    );
    assert_eq!(csv.best(&[])["record"]["config"], "Gemm_Hipblaslt_77");
}

#[test]
fn an_older_librarys_solution_never_answers_for_a_newer_one() {
    let csv = import("tunableop-old-library.csv", &[], [1, 0, 0]);
    csv.db
        .run(&["import", &awkward("tunableop-odd-rows.csv")])
        .exits(3);
    let newer = ["--toolchain", "PT_VERSION=2.9.1 ROCBLAS_VERSION=5.2.0"];
    assert_eq!(csv.best(&newer)["record"]["config"], "Gemm_Hipblaslt_77");
    assert_eq!(csv.best(&[])["miss"], "ambiguous");
}

#[test]
fn an_old_torn_cache_keeps_its_whole_entries() {
    let cache = import("kernel-tuner-old-torn.json", &[], [3, 0, 1]);
    assert_problems(&cache.report, &[(28, "incomplete")]);
    assert_eq!(cache.column("status"), ["timed", "timed", "failed"]);
    let best = &cache.best(&[])["record"];
    assert_eq!(best["config"], json!({"bx": 32, "by": 1}));
    assert_eq!(best["mean_cost"], 0.0005);
}

#[test]
fn infinite_timings_are_failures() {
    let cache = import(
        "all_failed_kernel.autotune.json",
        &["--device", "a100"],
        [2, 0, 0],
    );
    assert_eq!(cache.column("status"), ["failed"; 2]);
    assert_eq!(cache.best(&[])["miss"], "all_failed");
}

#[test]
fn an_empty_file_and_a_foreign_one_say_which_they_are() {
    let empty = import("empty.best_config", &[], [0, 0, 1]);
    assert_problems(&empty.report, &[(0, "empty")]);

    let foreign = import("overwritten.best_config", &[], [0, 0, 1]);
    assert_problems(&foreign.report, &[(0, "not a supported format")]);
}

#[test]
fn winners_without_times_answer_only_their_own_token_count() {
    let configs = import(VLLM, &[], [3, 0, 0]);
    assert_eq!(configs.column("status"), ["untimed"; 3]);
    let on = ["--device", "NVIDIA_H200_NVL"];
    assert_eq!(
        configs.best_of(r#"["E=24,N=640", 8]"#, &on)["record"]["config"]["BLOCK_SIZE_N"],
        128
    );
    assert_eq!(
        configs.best_of(r#"["E=24,N=640", 4096]"#, &on)["found"],
        false
    );
    assert_eq!(configs.best(&["--device", "NVIDIA_H200"])["found"], false);
}

#[test]
fn a_suggestion_says_which_token_count_and_device_it_is_from() {
    let db = import(VLLM, &[], [3, 0, 0]).db;
    let first = |key, device| {
        db.json(&["suggest", "--workload", key, "--device", device])
            .exits(0)
            .lines()
            .remove(0)
    };
    let eight = db
        .json(&["records", "--workload", r#"["E=24,N=640", 8]"#])
        .one();

    let larger = first(r#"["E=24,N=640", 4096]"#, "NVIDIA_H200_NVL");
    assert_eq!(larger["origin"], "other_shape");
    assert_eq!(larger["record"], eight);

    let elsewhere = first(r#"["E=24,N=640", 8]"#, "NVIDIA_H200");
    assert_eq!(elsewhere["origin"], "other_device");
    assert_eq!(elsewhere["record"], eight);
}

#[test]
fn a_config_with_no_knobs_is_never_lent() {
    let db = import("empty-config.log", &[], [2, 0, 0]).db;
    let key = concat!(
        r#"["dense_small_batch.gpu", ["TENSOR", [40, 384], "float32"], "#,
        r#"["TENSOR", [640, 384], "float32"], null, "float32"]"#,
    );
    let lent = db
        .json(&["suggest", "--workload", key, "--device", "v100"])
        .exits(0)
        .one();
    assert_eq!(
        lent["record"]["line"], 2,
        "the 48 rows of line 1 are nearer"
    );
}
