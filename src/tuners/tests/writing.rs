//! Exports: what they repeat, what they compose, and what they refuse.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Value, json};

use super::{harness::*, samples::*};
use crate::{
    model::{
        Context, Device, Measurement, Record, Rules, Setup, SetupParts, Source, Status, Trial,
        Verdict,
    },
    testing::json_lines,
    tuners::{Entry, Exporter, LineReader},
};

const TORN_CACHE: &str = "awkward/kernel-tuner-old-torn.json";

fn changed(record: &Record, change: impl FnOnce(&mut SetupParts, &mut Trial)) -> Record {
    let mut parts = SetupParts::clone(&record.setup);
    let mut trial = record.trial.clone();
    change(&mut parts, &mut trial);
    let measurement = Measurement::new(Setup::new(parts).unwrap(), trial).unwrap();
    as_stored(&Entry::new(0, measurement))
}

/// The record as if it had been sent as fields. Those can come with a module, but with no header.
fn as_fields(record: &Record) -> Record {
    changed(record, |parts, trial| {
        if parts.format != "meta_schedule" {
            parts.context = None;
        }
        parts.format.clear();
        parts.format_version.clear();
        trial.original.clear();
    })
}

#[test]
fn a_record_sent_as_fields_is_written_in_its_tuners_format() {
    // Helion's file has hashes that only Helion can work out.
    // MIOpen's times need a workspace, which is no part of a config.
    let is_composed = |name: &&str| ![HELION, MIOPEN].contains(name);
    for name in SAMPLES.into_iter().filter(is_composed) {
        let imported = short_sample(name);
        let fields = imported.records().iter().map(as_fields).collect_vec();
        let again = export(&imported.first().setup.format, &fields).read_back();
        if name == VLLM {
            // Its card is an H200, so the new file has the name that vLLM reads there.
            assert_eq!(again.first().device.unwrap().name(), "NVIDIA_H200");
            let entry = |record: &Record| (record.setup.workload.id, record.config_id);
            let [before, after] =
                [&imported, &again].map(|file| file.records().iter().map(entry).collect_vec());
            assert_eq!(after, before);
        } else {
            assert_eq!(again.ids(), imported.ids(), "{name}");
        }
    }
}

#[test]
fn a_failure_stays_one_in_a_format_that_has_no_word_for_it() {
    // These files hold only what works.
    for name in SAMPLES
        .into_iter()
        .filter(|name| ![VLLM, AITER, HELION, FLASHINFER, MIOPEN, MIOPEN_PARAMETERS].contains(name))
    {
        let record = short_sample(name).first();
        let failed = changed(&as_fields(&record), |_, trial| {
            trial.costs = vec![0.5];
            trial.error_no = 0;
            trial.verdict = Verdict::Failed;
        });
        let again = export(&record.setup.format, &[failed]).read_back();
        assert_eq!(again.first().trial.status(), Status::Failed, "{name}");
    }
}

#[test]
fn a_cache_and_t4_export_as_each_other() {
    for cache in [sample(TORN_CACHE), sample(KERNEL_TUNER)] {
        let t4 = export("t4", &cache.records()).read_back();
        assert_eq!(t4.ids(), cache.ids());
        let again = export("kernel_tuner", &t4.records()).read_back();
        assert_eq!(again.ids(), cache.ids());
    }
}

#[test]
fn a_cache_has_each_config_once_and_lists_every_value() {
    let runs = ["kernel-tuner/cpu-unclosed.json", KERNEL_TUNER].map(|name| sample(name).records());

    let exported = export("kernel_tuner", &runs.concat());

    assert!(exported.data.ends_with("}}\n}"));
    assert_one_warning(&exported.summary.warnings, "1 of the records");
    let cache: Value = serde_json::from_str(&exported.data).unwrap();
    assert_eq!(
        cache["tune_params"],
        json!({"tile": [64, 256], "unroll": [1, 3, 2, 4]})
    );
    assert_eq!(cache["cache"]["64,1"]["time"], 0.104_581_857_366_221_29);
}

#[test]
fn of_two_records_that_tie_a_file_keeps_the_one_that_was_stored_first() {
    let record = sample(KERNEL_TUNER).first();
    let stored_as = |seq: i64| Record {
        seq,
        ..changed(&as_fields(&record), |_, trial| {
            trial.timestamp = Some(seq as f64)
        })
    };
    let again = export("kernel_tuner", &[stored_as(2), stored_as(1)]).read_back();
    assert_eq!(again.entries.len(), 1);
    assert_eq!(again.first().trial.timestamp, Some(1.0));
}

/// The records of several files, each with its file as its source.
fn records_of(names: &[&str]) -> Vec<Record> {
    let mut records = Vec::new();
    for name in names {
        let source = Arc::new(Source::new(name, "").unwrap());
        for mut record in sample(name).records() {
            record.source = source.clone();
            records.push(record);
        }
    }
    records
}

#[track_caller]
fn assert_cannot_export(format_name: &str, records: &[Record], part: &str) {
    let error = try_export(
        Exporter::new(format(format_name), false, Rules::default()),
        records,
    )
    .unwrap_err();
    assert!(error.contains(part), "{error}");
}

#[test]
fn what_one_file_cannot_hold_is_named() {
    let two_workloads = records_of(&[KERNEL_TUNER, TORN_CACHE]);
    assert_cannot_export("kernel_tuner", &two_workloads, "choose one with --workload");

    let two_toolchains = records_of(&[TUNABLEOP, "awkward/tunableop-odd-rows.csv"]);
    assert_cannot_export("tunableop", &two_toolchains, "choose one with --toolchain");

    let two_versions = records_of(&[META_SCHEDULE, REAL_META_SCHEDULE]);
    assert_cannot_export("meta_schedule", &two_versions, "one TVM version");

    let names = ["E=1,N=2,device_name=A.json", "E=1,N=2,device_name=B.json"];
    let two_devices = names.map(|name| read_as(name, text(VLLM)).records());
    assert_cannot_export("vllm_moe", &two_devices.concat(), "have A and B");

    assert_cannot_export("triton", &records_of(&[AUTOTVM]), "its tuner is autotvm");
    assert_cannot_export("t4", &[], "cannot be empty");
}

#[test]
fn a_folder_that_mixed_tvm_versions_comes_back_with_a_warning() {
    let records = [META_SCHEDULE, REAL_META_SCHEDULE].map(|name| sample(name).first());
    let exported = export("meta_schedule", &records);
    assert_eq!(exported.data.lines().count(), 2);
    assert_one_warning(&exported.summary.warnings, "several TVM versions");
}

#[test]
fn old_target_options_are_dropped_on_request_and_else_warned_of() {
    for (name, next_option, old_option) in [
        (AUTOTVM, " -model=v100", " -link-params=0"),
        (PICKLE, " -model=box-a", " -link-params=0"),
        (AUTO_SCHEDULER, " -mcpu", " -link-params=0"),
        (META_SCHEDULE, r#","mcpu""#, r#","link-params":false"#),
    ] {
        let both_options = format!("{old_option}{next_option}");
        let old = read_as(name, short_text(name).replace(next_option, &both_options));
        let own = format(&old.first().setup.format);

        let kept = export(own.name(), &old.records());
        assert!(kept.data.contains("link-params"), "{name}");
        assert!(
            kept.summary.warnings[0].contains("--drop-old-options"),
            "{name}"
        );

        let dropped =
            try_export(Exporter::new(own, true, Rules::default()), &old.records()).unwrap();
        assert!(!dropped.data.contains("link-params"), "{name}");
        assert!(dropped.summary.warnings.is_empty(), "{name}");
        assert_eq!(read_as(name, dropped.data).ids(), old.ids(), "{name}");
    }
}

#[test]
fn costs_that_tvm_cannot_read_back_become_its_placeholder() {
    for (name, costs) in [(AUTO_SCHEDULER, "[0.0004]"), (META_SCHEDULE, "[0.0003]")] {
        let odd = read_as(name, text(name).replace(costs, "[inf,-nan]"));

        let exported = export(&odd.first().setup.format, &odd.records());

        assert!(!exported.data.contains("inf"), "{}", exported.data);
        assert!(exported.summary.warnings[0].contains("inf or nan"));
        assert_eq!(read_as(name, exported.data).ids(), odd.ids());
    }
}

#[test]
fn each_record_goes_out_with_its_own_module() {
    let first = sample(META_SCHEDULE).records().remove(3);
    let same_hash = r#"["4242","AgAAAAAAAAB7fQ=="]"#;
    let second = changed(&first, |parts, _| {
        parts.context = Context::new(same_hash).ok()
    });

    let exported = export("meta_schedule", &[first.clone(), second, first]);

    assert_eq!(
        exported.companion.lines().skip(1).collect_vec(),
        [same_hash]
    );
    let starts = exported.data.lines().map(|line| &line[..3]);
    assert_eq!(starts.collect_vec(), ["[0,", "[1,", "[0,"]);
    assert_one_warning(&exported.summary.warnings, "read-only");
}

#[test]
fn our_own_lines_are_strict_json_and_hold_a_record_whole() {
    let mut records = SAMPLES.map(|name| short_sample(name).records()).concat();
    records.extend(sample("awkward/bad-costs.log").records());
    for record in &mut records {
        record.device = Device::parse("Lab \"7\"").unwrap();
        record.source = Arc::new(Source::new("runs/1.log", "worker-2").unwrap());
    }

    let exported = export("tunedb", &records);

    assert!(json_lines(&exported.data).len() >= records.len());
    let again = exported.read_back().records();
    assert_eq!(format!("{again:#?}"), format!("{records:#?}"));
}

#[test]
fn our_own_line_cannot_pass_off_other_text_as_its_original() {
    let record = sample(AUTOTVM).first();
    let original = record.trial.original.clone();
    let line = json_lines(&export("tunedb", &[record]).data).remove(0);
    let error_with = |member: &str, value: Value| {
        let mut line = line.clone();
        line[member] = value;
        LineReader::new(None, "")
            .read(&line.to_string(), None)
            .unwrap_err()
    };

    let next_line = text(AUTOTVM).lines().nth(1).into();
    assert!(error_with("original", next_line).contains("another record"));
    let padded = format!("{original} ").into();
    assert!(error_with("original", padded).contains("another record"));
    let on_two_lines = original.replacen(' ', "\n", 1).into();
    assert!(error_with("original", on_two_lines).contains("more than one line"));
    assert!(error_with("format", "tunedb".into()).contains("in a tuner's format"));
    assert!(error_with("tunedb", 2.into()).contains("version 2"));
}

#[test]
fn what_follows_a_cache_cannot_turn_its_export_into_another_format() {
    let cache = text(KERNEL_TUNER);
    let unclosed = cache.trim_end().strip_suffix('}').unwrap();
    for member in [
        r#""16": {"time": 1}"#,
        r#""results": []"#,
        r#""configs_timings": []"#,
    ] {
        let longer = read_as("a.json", format!("{unclosed}, {member}}}"));
        let again = export("kernel_tuner", &longer.records()).read_back();
        assert_eq!(again.ids(), sample(KERNEL_TUNER).ids(), "{member}");
    }
}
