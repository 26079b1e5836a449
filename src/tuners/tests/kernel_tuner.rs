//! Units, objectives, failures and problem sizes in Kernel Tuner's caches and in T4 files.

use serde_json::{Value, json};

use super::{
    harness::{Imported, check_round_trips, export, hints, import},
    samples::{assert_one_warning, assert_refused, read_as},
};
use crate::{
    model::{Key, Status},
    tuners::Hints,
};

/// `base` with the members of `changes`.
fn with(mut base: Value, changes: Value) -> Value {
    let members = changes.as_object().unwrap().clone();
    base.as_object_mut().unwrap().extend(members);
    base
}

/// A correct T4 result whose objective is its one measurement.
fn result(name: &str, value: Value, unit: &str) -> Value {
    json!({
        "configuration": {"block": 32},
        "invalidity": "correct",
        "correctness": 1,
        "measurements": [{"name": name, "value": value, "unit": unit}],
        "objectives": [name],
    })
}

fn read_t4(header: Value, result: Value) -> Imported {
    let file = with(header, json!({"results": [result]}));
    let imported = read_as("t4.json", format!("{file:#}"));
    check_round_trips(&imported);
    imported
}

fn cache(header: Value, entry: Value) -> String {
    let base = json!({
        "device_name": "gpu",
        "kernel_name": "kernel",
        "tune_params_keys": ["block"],
        "cache": {"32": with(json!({"block": 32}), entry)},
    });
    with(base, header).to_string()
}

fn read_with_key(file: &str, key: Option<&str>) -> Imported {
    let hints = Hints {
        key: key.map(|key| Key::parse(key).unwrap()),
        ..hints("cache.json")
    };
    import(file.as_bytes(), &hints)
}

fn exported_json(format: &str, imported: &Imported) -> Value {
    serde_json::from_str(&export(format, &imported.records()).data).unwrap()
}

#[test]
fn every_spelling_of_a_unit_counts_in_every_place() {
    for (seconds, spellings) in [
        (50.0, &["s", "Seconds", "sec"][..]),
        (0.05, &["ms", "miliseconds", "msec", "Milli-seconds"]),
        (
            5e-5,
            &[
                "us",
                "\u{b5}s",
                "\u{3bc}s",
                "Microseconds",
                "microsecond",
                " usec ",
            ],
        ),
        (5e-8, &["ns", "NANOSECONDS", "nanos"]),
    ] {
        for unit in spellings {
            let runs = json!({"times": {"runtimes": [50]}});
            let timed = |own_unit| with(result("TotalDuration", json!(50), own_unit), runs.clone());
            let unit_in_times = json!({"times": {"runtimes": [50], "unit": unit}});
            for imported in [
                read_t4(json!({}), timed(unit)),
                read_t4(json!({"metadata": {"timeunit": "ms"}}), timed(unit)),
                read_t4(json!({"metadata": {"timeunit": unit}}), timed("")),
                read_t4(json!({"metadata": {"TimeUnit": unit}}), timed("")),
                read_t4(json!({"metadata": {}, "time_unit": unit}), timed("")),
                read_t4(json!({}), with(timed(""), json!({"timeunit": unit}))),
                read_t4(json!({}), with(timed(""), unit_in_times)),
            ] {
                let trial = imported.first().trial;
                assert_eq!(trial.mean_cost(), Some(seconds), "{unit}");
                assert_eq!(trial.costs, [seconds], "{unit}");
                assert!(imported.warnings.is_empty(), "{:?}", imported.warnings);
            }
        }
    }
}

#[test]
fn runs_may_be_in_the_files_unit_while_the_time_has_its_own() {
    let runs = json!({"times": {"runtimes": [0.04, 0.06]}});
    let imported = read_t4(json!({}), with(result("time", json!(50), "us"), runs));
    assert_eq!(imported.first().trial.mean_cost(), Some(5e-5));
    assert_eq!(imported.first().trial.costs, [0.04 / 1e3, 0.06 / 1e3]);
}

#[test]
fn the_time_is_found_under_other_names_and_with_no_runs() {
    for (name, value) in [
        ("Time", json!(50)),
        ("kernel_time", json!(50)),
        ("p50", json!(50)),
        ("time", json!([40, 60])),
    ] {
        let imported = read_t4(json!({}), result(name, value, "us"));
        assert_eq!(imported.first().trial.mean_cost(), Some(5e-5), "{name}");
    }
}

#[test]
fn a_time_that_is_its_runs_mean_rounded_leaves_the_id_to_the_runs() {
    let runs = json!({"times": {"runtimes": [1.0, 1.0, 1.1]}});
    let rounded = with(result("TotalDuration", json!(1.033), ""), runs);
    let only_runs = with(rounded.clone(), json!({"measurements": []}));
    assert_eq!(
        read_t4(json!({}), rounded).ids(),
        read_t4(json!({}), only_runs).ids()
    );
}

#[test]
fn an_unknown_unit_is_refused() {
    let own = read_t4(json!({}), result("time", json!(50), "cycles"));
    assert_refused(&own, &[(3, "the time unit \"cycles\" is not known")]);
    let header = json!({"metadata": {"timeunit": "ticks"}});
    let of_file = read_t4(header, result("time", json!(50), ""));
    assert_refused(&of_file, &[(0, "the time unit \"ticks\" is not known")]);
}

#[test]
fn an_export_states_the_unit_of_its_runs_and_converts_the_others() {
    let runs = json!({"times": {"runtimes": [50]}});
    let micros = with(result("TotalDuration", json!(50), "Microseconds"), runs);
    let mut imported = read_t4(json!({}), micros.clone());
    let millis = read_t4(json!({}), result("time", json!(2), "ms"));
    imported.entries.extend(millis.entries);

    let file = exported_json("t4", &imported);

    assert_eq!(file["metadata"]["timeunit"], "microseconds");
    assert_eq!(file["results"][0], micros);
    assert_eq!(file["results"][1]["times"]["runtimes"], json!([2000.0]));
    assert_eq!(
        export("t4", &imported.records()).read_back().ids(),
        imported.ids()
    );
}

#[test]
fn any_sign_of_a_wrong_result_makes_a_failure() {
    let error_word = json!([{"name": "time", "value": "RuntimeFailedConfig"}]);
    let error_member = json!([{"name": "time", "value": 1}, {"name": "__error__", "value": ""}]);
    for (changes, error_text) in [
        (json!({"correctness": 0}), "correctness"),
        (json!({"correctness": 0.0}), "correctness"),
        (json!({"correctness": false}), "correctness"),
        (json!({"correctness": "0"}), "correctness"),
        (json!({"invalidity": "correctness"}), "correctness"),
        (
            json!({"invalidity": "timeout", "correctness": 0}),
            "timeout",
        ),
        (json!({"measurements": error_word}), "RuntimeFailedConfig"),
        (json!({"measurements": error_member}), "ErrorConfig"),
    ] {
        let imported = read_t4(json!({}), with(result("time", json!(1), "ms"), changes));
        assert_eq!(imported.first().trial.status(), Status::Failed);
        assert_eq!(imported.first().trial.error_text, error_text);
        let as_cache = export("kernel_tuner", &imported.records()).read_back();
        assert_eq!(as_cache.first().trial.status(), Status::Failed);
    }
}

#[test]
fn a_score_with_no_time_never_wins_and_exports_whole_in_both_formats() {
    let header = json!({"objective": "score", "problem_size": 8});
    let of_cache = read_as("cache.json", cache(header, json!({"score": 0.9})));
    let of_t4 = read_t4(json!({}), result("score", json!(0.9), ""));
    for imported in [of_cache, of_t4] {
        let trial = imported.first().trial;
        assert_eq!(trial.status(), Status::Failed);
        let reason = "no time: its objective is \"score\", and only times are ranked";
        assert_eq!(trial.error_text, reason);
        assert_one_warning(&imported.warnings, "\"score\" is kept");

        let entries = &exported_json("kernel_tuner", &imported)["cache"];
        assert_eq!(*entries, json!({"32": {"block": 32, "score": 0.9}}));
        let mut t4 = exported_json("t4", &imported)["results"][0].clone();
        t4.as_object_mut().unwrap().remove("times");
        assert_eq!(t4, result("score", json!(0.9), ""));
        for format in ["kernel_tuner", "t4"] {
            let again = export(format, &imported.records()).read_back();
            assert_eq!(again.first().trial.error_text, reason);
        }
    }
}

#[test]
fn a_cache_that_states_no_objective_names_what_it_measured() {
    let entry = json!({"compile_time": 3, "GFLOP/s": 7});
    let trial = read_as("cache.json", cache(json!({}), entry)).first().trial;
    assert!(trial.error_text.contains("it measured \"GFLOP/s\""));
}

#[test]
fn an_entry_that_measured_nothing_is_no_winner() {
    let imported = read_as("cache.json", cache(json!({}), json!({"time": null})));
    let as_t4 = export("t4", &imported.records()).read_back();
    for record in [imported.first(), as_t4.first()] {
        assert_eq!(record.trial.status(), Status::Failed);
    }
}

#[test]
fn a_lone_measurement_is_the_time_unless_it_is_the_compilers() {
    for (name, seconds) in [("median", 5e-5), ("compile_time", 0.05)] {
        let changes = json!({"objectives": [], "times": {"runtimes": [50]}});
        let imported = read_t4(json!({}), with(result(name, json!(50), "us"), changes));
        assert_eq!(imported.first().trial.mean_cost(), Some(seconds), "{name}");
    }
}

#[test]
fn a_score_beside_times_leaves_the_times() {
    let runs = json!({"times": {"runtimes": [2]}});
    let mut files = vec![read_t4(
        json!({}),
        with(result("score", json!(0.9), ""), runs),
    )];
    for entry in [
        json!({"score": 0.9, "time": 2}),
        json!({"score": 0.9, "times": [2]}),
    ] {
        files.push(read_as(
            "cache.json",
            cache(json!({"objective": ["score"]}), entry),
        ));
    }
    for imported in files {
        assert_eq!(imported.first().trial.mean_cost(), Some(0.002));
    }
}

#[test]
fn the_caller_names_a_cache_that_states_no_size_and_its_export_gains_none() {
    for (header, exported_size) in [
        (json!({}), None),
        (json!({"problem_size": null}), None),
        (json!({"problem_size": "callable"}), Some(json!("callable"))),
    ] {
        let file = cache(header, json!({"time": 1}));
        let named = read_with_key(&file, Some(r#"["kernel", 64]"#));
        assert_eq!(named.first().setup.workload.key.json(), r#"["kernel", 64]"#);
        assert!(named.warnings.is_empty());
        let unnamed = read_with_key(&file, None);
        assert_one_warning(&unnamed.warnings, "name the size with --workload");

        for imported in [named, unnamed] {
            let exported = exported_json("kernel_tuner", &imported);
            assert_eq!(exported.get("problem_size"), exported_size.as_ref());
            assert_eq!(
                read_with_key(&exported.to_string(), None).ids(),
                imported.ids()
            );
        }
    }
}

#[test]
fn a_key_of_another_kernel_is_taken_with_a_warning() {
    let imported = read_with_key(&cache(json!({}), json!({"time": 1})), Some(r#""small""#));
    assert_eq!(imported.first().setup.workload.key.json(), r#""small""#);
    assert_one_warning(&imported.warnings, "is of the kernel \"kernel\"");
    assert_eq!(
        exported_json("kernel_tuner", &imported)["kernel_name"],
        "kernel"
    );
}
