//! Exports: what they repeat, what they compose, and what they refuse.

use std::sync::Arc;

use super::{harness::*, *};
use crate::model::{Context, Measurement, Record, Setup, SetupParts, Source, Trial, Verdict};

fn written(format: &str, drop_old_options: bool, records: &[Record]) -> (String, Vec<String>) {
    let (out, summary) = export(format, drop_old_options, records).unwrap();
    (String::from_utf8(out.data).unwrap(), summary.warnings)
}

fn changed(record: &Record, change: impl FnOnce(&mut SetupParts, &mut Trial)) -> Record {
    let (mut parts, mut trial) = (SetupParts::clone(&record.setup), record.trial.clone());
    change(&mut parts, &mut trial);
    stored(&crate::tuners::Entry::new(
        0,
        Measurement::new(Setup::new(parts).unwrap(), trial).unwrap(),
    ))
}

fn as_fields(record: &Record) -> Record {
    changed(record, |parts, trial| {
        parts.context.take_if(|_| parts.format != "meta_schedule");
        (parts.format, parts.format_version, trial.original) = Default::default();
    })
}

#[test]
fn a_record_sent_as_fields_is_written_in_its_tuners_format() {
    for name in SAMPLES {
        let records = read_as(name, short_text(name)).records();
        let fields: Vec<Record> = records.iter().map(as_fields).collect();
        let again = read_back(&export(&records[0].setup.format, false, &fields).unwrap());
        assert_eq!(
            again.ids(),
            records.iter().map(|record| record.id).collect::<Vec<_>>(),
            "{name}"
        );
    }
}

#[test]
fn a_failure_stays_one_in_a_format_that_has_no_word_for_it() {
    for name in &SAMPLES[..8] {
        let record = &sample(name).records()[0];
        let format = &record.setup.format;
        let failed = changed(&as_fields(record), |_, trial| {
            (trial.costs, trial.error_no, trial.verdict) = (vec![0.5], 0, Verdict::Failed);
        });
        let again = read_back(&export(format, false, &[failed]).unwrap());
        assert_eq!(
            again.entries[0].measurement.trial.status(),
            crate::model::Status::Failed,
            "{name}"
        );
    }
}

#[test]
fn a_cache_and_t4_export_as_each_other() {
    let cache = sample("awkward/kernel-tuner-old-torn.json");
    for cache in [cache, sample("kernel-tuner/cpu-closed.json")] {
        let t4 = read_back(&export("t4", false, &cache.records()).unwrap());
        assert_eq!(t4.ids(), cache.ids());
        assert_eq!(
            read_back(&export("kernel_tuner", false, &t4.records()).unwrap()).ids(),
            cache.ids()
        );
    }
}

#[test]
fn a_cache_has_each_config_once_and_lists_every_value() {
    let records = [
        "kernel-tuner/cpu-unclosed.json",
        "kernel-tuner/cpu-closed.json",
    ]
    .map(|name| sample(name).records());
    let (cache, warnings) = written("kernel_tuner", false, &records.concat());
    assert!(
        cache.ends_with("}}\n}") && warnings[0].contains("1 of the records"),
        "{warnings:?}"
    );
    let cache: serde_json::Value = serde_json::from_str(&cache).unwrap();
    assert_eq!(
        cache["tune_params"],
        serde_json::json!({"tile": [64, 256], "unroll": [1, 3, 2, 4]})
    );
    assert_eq!(cache["cache"]["64,1"]["time"], 0.104_581_857_366_221_29);
}

#[test]
fn what_one_file_cannot_hold_is_named() {
    let from = |name: &&str| {
        let source = Arc::new(Source::new(name, "").unwrap());
        sample(name)
            .records()
            .into_iter()
            .map(move |record| Record {
                source: source.clone(),
                ..record
            })
    };
    let of = |names: &[&str]| names.iter().flat_map(from).collect::<Vec<_>>();
    let vllm = |name| read_as(name, text(SAMPLES[8])).records();
    for (format, records, part) in [
        (
            "kernel_tuner",
            of(&[SAMPLES[4], "awkward/kernel-tuner-old-torn.json"]),
            "choose one with --workload",
        ),
        (
            "tunableop",
            of(&[SAMPLES[6], "awkward/tunableop-odd-rows.csv"]),
            "choose one with --toolchain",
        ),
        (
            "meta_schedule",
            of(&[SAMPLES[3], "meta-schedule/database_tuning_record.json"]),
            "one TVM version",
        ),
        (
            "vllm_moe",
            [
                vllm("E=1,N=2,device_name=A.json"),
                vllm("E=1,N=2,device_name=B.json"),
            ]
            .concat(),
            "have A and B",
        ),
        ("triton", of(&[SAMPLES[0]]), "its tuner is autotvm"),
        ("t4", Vec::new(), "cannot be empty"),
    ] {
        let error = export(format, false, &records).unwrap_err();
        assert!(error.contains(part), "{error}");
    }
}

#[test]
fn a_folder_that_mixed_tvm_versions_comes_back_with_a_warning() {
    let records = [SAMPLES[3], "meta-schedule/database_tuning_record.json"]
        .map(|name| sample(name).records().remove(0));
    let (lines, warnings) = written("meta_schedule", false, &records);
    assert!(lines.lines().count() == 2 && warnings[0].contains("several TVM versions"));
}

#[test]
fn old_target_options_are_dropped_on_request_and_else_warned_of() {
    for (name, option, with_option) in [
        (SAMPLES[0], " -model=v100", " -link-params=0 -model=v100"),
        (SAMPLES[1], " -model=box-a", " -link-params=0 -model=box-a"),
        (SAMPLES[2], " -mcpu", " -link-params=0 -mcpu"),
        (SAMPLES[3], r#","mcpu""#, r#","link-params":false,"mcpu""#),
    ] {
        let old = read_as(name, short_text(name).replace(option, with_option));
        let format = &old.entries[0].measurement.setup.format;
        let (kept, warnings) = written(format, false, &old.records());
        assert!(
            kept.contains("link-params") && warnings[0].contains("--drop-old-options"),
            "{name}"
        );
        let (dropped, warnings) = written(format, true, &old.records());
        assert!(
            !dropped.contains("link-params") && warnings.is_empty(),
            "{name}"
        );
        assert_eq!(read_as(name, dropped).ids(), old.ids(), "{name}");
    }
}

#[test]
fn costs_that_tvm_cannot_read_back_become_its_placeholder() {
    for (name, cost) in [(SAMPLES[2], "[0.0004]"), (SAMPLES[3], "[0.0003]")] {
        let odd = read_as(name, text(name).replace(cost, "[inf,-nan]"));
        let (out, warnings) = written(&odd.records()[0].setup.format, false, &odd.records());
        assert!(
            !out.contains("inf") && warnings[0].contains("inf or nan"),
            "{out}"
        );
        assert_eq!(read_as(name, out).ids(), odd.ids());
    }
}

#[test]
fn each_record_goes_out_with_its_own_module() {
    let first = sample(SAMPLES[3]).records().remove(3);
    let renamed = r#"["4242","AgAAAAAAAAB7fQ=="]"#;
    let second = changed(&first, |parts, _| {
        parts.context = Context::new(renamed).ok()
    });
    let (out, summary) = export("meta_schedule", false, &[first.clone(), second, first]).unwrap();
    assert_eq!(
        String::from_utf8(out.companion)
            .unwrap()
            .lines()
            .skip(1)
            .collect::<Vec<_>>(),
        [renamed]
    );
    assert_eq!(
        String::from_utf8(out.data)
            .unwrap()
            .lines()
            .map(|line| &line[..3])
            .collect::<Vec<_>>(),
        ["[0,", "[1,", "[0,"]
    );
    assert!(summary.warnings[0].contains("read-only"));
}

#[test]
fn our_own_lines_are_strict_json_and_hold_a_record_whole() {
    let mut records: Vec<Record> = SAMPLES
        .iter()
        .flat_map(|name| read_as(name, short_text(name)).records())
        .collect();
    records.extend(sample("awkward/bad-costs.log").records());
    for record in &mut records {
        record.device = crate::model::Device::parse("Lab \"7\"").unwrap();
        record.source = Arc::new(Source::new("runs/1.log", "worker-2").unwrap());
    }
    let (lines, _) = written("tunedb", false, &records);
    crate::testing::json_lines(&lines);
    assert_eq!(
        format!("{:#?}", read_as("a", lines).records()),
        format!("{records:#?}")
    );
}

#[test]
fn our_own_line_cannot_pass_off_other_text_as_its_original() {
    let (line, _) = written("tunedb", false, &sample(SAMPLES[0]).records()[..1]);
    let mut line: serde_json::Value = serde_json::from_str(&line).unwrap();
    line["original"] = text(SAMPLES[0]).lines().nth(1).into();
    let reader = &mut crate::tuners::LineReader::new(None, "");
    assert!(
        reader
            .read(&line.to_string(), None)
            .unwrap_err()
            .contains("another record")
    );
    line["tunedb"] = 2.into();
    assert!(
        reader
            .read(&line.to_string(), None)
            .unwrap_err()
            .contains("version 2")
    );
}

#[test]
fn what_follows_a_cache_cannot_turn_its_export_into_another_format() {
    let cache = text("kernel-tuner/cpu-closed.json");
    let wanted = read_as("a.json", &cache).ids();
    for member in [
        r#""16": {"time": 1}"#,
        r#""results": []"#,
        r#""configs_timings": []"#,
    ] {
        let longer = format!(
            "{}, {member}}}",
            cache.trim_end().strip_suffix('}').unwrap()
        );
        let (exported, _) = written("kernel_tuner", false, &read_as("a.json", longer).records());
        assert_eq!(read_as("a.json", exported).ids(), wanted, "{member}");
    }
}
