//! Helion's `.best_config` files. `python/tests/pytorch` has the real Helion load what is exported.

use serde_json::{Value, json};

use super::{harness::*, samples::*};
use crate::{
    model::{Rules, Status},
    tuners::{Exporter, folder},
};

fn sample_name() -> &'static str {
    HELION.strip_prefix("helion/").unwrap()
}

fn edited(edit: impl FnOnce(&mut Value)) -> String {
    let mut file: Value = serde_json::from_str(&text(HELION)).unwrap();
    edit(&mut file);
    file.to_string()
}

fn key_with(field: &str, value: &str) -> Value {
    let file = edited(|file| file["key"]["fields"][field] = value.into());
    serde_json::from_str(read_as(HELION, file).first().setup.workload.key.json()).unwrap()
}

#[test]
fn a_file_is_one_untimed_winner_with_a_readable_key() {
    let record = sample(HELION).first();

    let workload = &record.setup.workload;
    let matrix = json!(["float32", [256, 256], [256, 1]]);
    let hashes = json!({"config_spec_hash": "5bd32bec03de", "search_policy_hash": "ea01180baa9e"});
    assert_eq!(
        serde_json::from_str::<Value>(workload.key.json()).unwrap(),
        json!(["kernel-62e9cee07e56", [matrix, matrix], hashes])
    );
    assert_eq!(workload.tensors[1].shape, [256, 256]);
    assert_eq!(record.device.unwrap().name(), "ci");
    assert!(record.setup.code.starts_with("62e9cee07e56d93d"));
    assert_eq!(record.setup.toolchain, "runtime mps");
    assert_eq!(record.trial.status(), Status::Untimed);
    assert_eq!(
        record.trial.config,
        r#"{"block_sizes": [32, 64, 16], "num_warps": 8}"#
    );
}

#[test]
fn a_key_leaves_out_the_card_and_keeps_all_else() {
    let with_end = |end: &str| key_with("specialization_key", &format!("('cpu', None, 8, {end})"));
    let plain = with_end("'cuda', (9, 0), False");

    assert_eq!(plain[1], json!(["cpu", null, 8]));
    assert_eq!(
        with_end("'cuda', (10, 0), (('rule', 'B200'),), False"),
        plain
    );
    assert_eq!(
        with_end("'cuda', (9, 0), True")[2]["dispatch"],
        json!([true])
    );
    assert_eq!(
        with_end("'cuda', None, False, (1, 2)")[2]["dispatch"],
        json!([false, [1, 2]])
    );
    assert_eq!(
        key_with("extra_results", "(64,)")[2]["extra_results"],
        json!([64])
    );
    assert_eq!(key_with("backend", "cute")[2]["backend"], "cute");
}

#[test]
fn an_export_is_the_file_under_its_own_name_even_if_it_was_renamed() {
    for name in [HELION, "matmul.best_config", "stdin"] {
        let exported = export("helion", &read_as(name, text(HELION)).records());

        assert_eq!(exported.data, text(HELION));
        assert_eq!(exported.summary.file_name, sample_name());
        assert_eq!(exported.summary.warnings, [""; 0]);
    }
}

#[test]
fn the_name_of_a_key_with_an_unknown_field_is_kept_and_never_guessed() {
    let file = edited(|file| file["key"]["fields"]["newer"] = "1".into());

    let named = export("helion", &read_as(HELION, &file).records());
    assert_eq!(named.summary.file_name, sample_name());

    let exporter = Exporter::new(format("helion"), false, Rules::default());
    let error = try_export(exporter, &read_as("a.best_config", &file).records()).unwrap_err();
    assert!(error.contains("renamed file"), "{error}");
}

#[test]
fn a_bad_file_is_refused_with_the_member_that_is_wrong() {
    let cases = [
        (edited(|file| file["config"] = "[1]".into()), "bad config"),
        (
            edited(|file| file["config"] = "{\"a\":".into()),
            "bad config",
        ),
        (edited(|file| file["key"] = 3.into()), "bad key"),
        (
            edited(|file| file["key"]["fields"]["hardware"] = "".into()),
            "no \"hardware\"",
        ),
        (
            edited(|file| file["tunedb_record"] = json!({"device": "a"})),
            "bad tunedb_record",
        ),
        (r#"{"a": 1}"#.into(), "\"key\" is missing"),
    ];
    for (file, reason) in cases {
        assert_refused(&read_as(HELION, file), &[(1, reason)]);
    }
}

#[test]
fn a_file_that_is_cut_short_says_so() {
    let imported = read_as(HELION, &text(HELION)[..400]);
    assert!(imported.entries.is_empty());
    assert!(imported.refused[0].1.contains("incomplete"), "{imported:?}");
}

#[test]
fn copies_and_half_written_files_are_leftovers() {
    let hash = sample_name().strip_suffix(".best_config").unwrap();
    for (name, is_leftover) in [
        (format!("{hash}.best_config"), false),
        (format!("{hash}.best_config.gz"), false),
        (format!("{hash} (1).best_config"), true),
        (format!("{hash}.best_config.2"), true),
        ("tmp.0f8fad5b-d9cb-469f-a165-70867728950e".into(), true),
        ("tmp.log".into(), false),
    ] {
        assert_eq!(folder::is_leftover(&name), is_leftover, "{name}");
    }
}
