//! What each format's values become.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::Value;

use super::{harness::*, samples::*};
use crate::{
    model::{Context, Measurement, Record, Status, Target},
    tuners::{Hints, LineReader},
};

/// A line of MetaSchedule's workload file whose module has no nodes, and so no tensors.
const EMPTY_MODULE: &str = r#"["4242", "FQAAAAAAAAB7InJvb3QiOjAsIm5vZGVzIjpbXX0="]"#;
/// The time of the first entry of Kernel Tuner's samples, as they have it.
const FIRST_TIME: f64 = 0.106_514_286_782_060_35;

/// The name, type and shape of each tensor of the record's workload.
fn tensors(record: &Record) -> Vec<String> {
    let tensors = record.setup.workload.tensors.iter();
    let texts =
        tensors.map(|tensor| format!("{} {} {:?}", tensor.name, tensor.dtype, tensor.shape));
    texts.map(|text| text.trim().into()).collect()
}

/// Reads one MetaSchedule record of the empty module.
fn read_schedule(mode: &str, line: &str) -> Result<Measurement, String> {
    let module = Context::new(EMPTY_MODULE).unwrap();
    let mut reader = LineReader::new(Some(format("meta_schedule")), mode);
    Ok(reader.read(line, Some(&module))?.measurement)
}

#[test]
fn an_old_autotvm_line_has_its_stored_workload() {
    let line = concat!(
        r#"{"i": ["llvm", "topi_nn_dense", [8], {}, ["dense", [8, 4, "int8"]], "#,
        r#"{"i": 7, "t": "direct", "c": null, "e": [["k", "ot", true]]}], "#,
        r#""r": [[2, 4], 0, 0, 0], "v": 0.1}"#,
    );
    let entry = LineReader::new(None, "").read(line, None).unwrap();

    let Measurement { setup, trial, .. } = entry.measurement;
    assert_eq!(setup.workload.key.json(), r#"["dense", [8, 4, "int8"]]"#);
    assert_eq!(setup.format_version, "0.1");
    assert_eq!(
        trial.config,
        r#"{"index": 7, "code_hash": null, "entity": [["k", "ot", true]]}"#
    );
    assert_eq!(trial.mean_cost(), Some(3.0));
    assert_eq!(trial.timestamp, Some(0.0));
}

#[test]
fn auto_scheduler_keys_give_shapes_where_they_have_them() {
    let records = sample(AUTO_SCHEDULER).records();
    let versions = records.iter().map(|record| &record.setup.format_version);
    assert_eq!(versions.collect_vec(), ["v0.2", "v0.3", "v0.5", "v0.6"]);
    assert!(tensors(&records[2]).is_empty());
    assert_eq!(
        tensors(&records[3]),
        ["[48, 384]", "[640, 384]", "[48, 640]"]
    );
}

#[test]
fn a_meta_schedule_workload_is_described_by_its_module() {
    let records = sample(REAL_META_SCHEDULE).records();

    let matmul = &records[0];
    assert_eq!(matmul.setup.workload.key.json(), "\"8977967321216436469\"");
    assert_eq!(matmul.setup.workload.variant, "0.27.0.post1/structural");
    assert_eq!(matmul.setup.toolchain, "0.27.0.post1");
    assert_eq!(
        tensors(matmul),
        ["A", "B", "C"].map(|name| format!("{name} float32 [128, 128]"))
    );

    let mut workloads = records.iter().map(|record| &record.setup.workload);
    let conv = workloads.find(|workload| workload.name == "conv2d_nchw");
    assert_eq!(conv.unwrap().family, "pad_temp/4 conv2d_nchw/7");
}

#[test]
fn a_meta_schedule_record_is_the_same_from_python_as_from_a_file() {
    let from_file = concat!(
        r#"[3,[[[["Split",[],[1],[]]],[]],[0.10000000000000000555],"#,
        r#"{"feature.x":1,"kind":"llvm"},null]]"#,
    );
    let from_python = concat!(
        r#"[0, [[[["Split", [], [true], []]], []], [0.1], "#,
        r#"{"kind": "llvm", "feature.x": true}, null]]"#,
    );
    let id = |mode, line| read_schedule(mode, line).unwrap().id;

    assert_eq!(id("", from_file), id("structural", from_python));
    assert_ne!(id("", from_file), id("anchor-block", from_file));
    let error = read_schedule("anchor", from_file).unwrap_err();
    assert!(error.contains("not an equality mode"));
}

#[test]
fn a_meta_schedule_record_with_an_empty_trace_is_a_failure() {
    let line = r#"[0,[[[["EnterPostproc",[],[],[]]],[]],[0.1],null,null]]"#;
    assert_eq!(
        read_schedule("", line).unwrap().trial.status(),
        Status::Failed
    );
}

#[test]
fn a_workloads_tensors_do_not_depend_on_what_another_import_read() {
    for size in [4, 8] {
        let line = format!(r#"[0,[[[],[]],[0.1],null,[["TENSOR","int8",[{size}]]]]]"#);
        let setup = read_schedule("", &line).unwrap().setup;
        assert_eq!(setup.workload.tensors[0].shape, [size]);
    }
}

#[test]
fn a_cache_and_its_t4_twin_have_the_same_trials_in_seconds() {
    let cache = sample(KERNEL_TUNER).records();
    assert_eq!(cache[0].setup.workload.key.json(), r#"["scale", 65536]"#);
    assert_eq!(cache[0].trial.config, r#"{"tile": 64, "unroll": 1}"#);
    assert_eq!(cache[0].trial.mean_cost(), Some(FIRST_TIME / 1e3));

    for (cached, twin) in cache.iter().zip_eq(sample(T4).records()) {
        assert_eq!(cached.config_id, twin.config_id);
        assert_eq!(cached.trial.mean_cost(), twin.trial.mean_cost());
        assert_eq!(cached.trial.costs, twin.trial.costs);
        assert_eq!(cached.trial.trial_time, twin.trial.trial_time);
        assert_eq!(
            cached.trial.timestamp.unwrap(),
            twin.trial.timestamp.unwrap()
        );
    }
}

#[test]
fn a_header_counts_wherever_it_stands() {
    let in_seconds = text(T4)
        .replace("milliseconds", "seconds")
        .replace(r#""unit": "ms""#, r#""unit": """#);
    let first = read_as("t4.json", in_seconds).first();
    assert_eq!(first.trial.mean_cost(), Some(FIRST_TIME));

    let cache: Value = serde_json::from_str(&text(KERNEL_TUNER)).unwrap();
    let sorted = cache.to_string();
    assert!(sorted.starts_with(r#"{"cache""#));
    assert_eq!(
        BTreeSet::from_iter(read_as(KERNEL_TUNER, sorted).ids()),
        BTreeSet::from_iter(sample(KERNEL_TUNER).ids())
    );
}

#[test]
fn another_objective_gets_a_warning() {
    let for_energy = text(KERNEL_TUNER).replace("[\n\"time\"\n]", "\"energy\"");
    let imported = read_as(KERNEL_TUNER, for_energy);
    assert_eq!(imported.ids(), sample(KERNEL_TUNER).ids());
    assert_one_warning(&imported.warnings, "\"energy\" is kept");
}

#[test]
fn a_tunableop_row_has_its_operands_device_and_libraries() {
    let row = "GemmStridedBatchedTunableOp_BFloat16_NN,nn_64_128_32_B_3_ld_1_2_3,Default,0.5\n";
    let record = &read_as("a.csv", text(TUNABLEOP) + row).records()[1];
    assert_eq!(
        tensors(record),
        [
            "A bfloat16 [3, 64, 32]",
            "B bfloat16 [3, 32, 128]",
            "C bfloat16 [3, 64, 128]"
        ]
    );
    assert_eq!(
        record.setup.toolchain,
        "PT_VERSION=2.5.1 ROCBLAS_VERSION=4.2.0"
    );
    assert_eq!(
        record.setup.own_device().unwrap().name(),
        "gfx942:sramecc+:xnack-"
    );
    assert_eq!(record.trial.mean_cost(), Some(0.0005));
}

#[test]
fn joined_tunableop_files_keep_their_own_validators() {
    let joined = text(TUNABLEOP) + &text("awkward/tunableop-odd-rows.csv");
    let records = read_as("a.csv", joined).records();
    assert!(records[0].setup.toolchain.contains("2.5.1"));
    assert!(records[1].setup.toolchain.contains("2.9.1"));
}

#[test]
fn triton_ranks_by_the_median_and_keeps_its_hash() {
    let name = "2YZNXOPBF4OOK4NYBYJRDMFUTDGRWX53NY4NM2YHPG6JRMNC6OZA/matmul_kernel.autotune.json";
    let path = format!("triton/{name}");
    let records = sample(&path).records();
    let key = records[0].setup.workload.key.json();
    assert!(key.starts_with(r#"["matmul_kernel", 4096, 1024"#));
    assert_eq!(records[0].trial.mean_cost(), Some(0.2304 / 1e3));

    let exported = export("triton", &records);
    assert_eq!(exported.summary.file_name, name);
    assert_eq!(exported.data, text(&path));
}

#[test]
fn a_triton_key_comes_back_with_its_infinities() {
    let key = r#"[Infinity, [NaN, -Infinity], "Infinity", 0.125, null]"#;
    let entry = r#"[{"kwargs": {"BLOCK": 64}}, [0.5, 0.25, 0.75]]"#;
    let file = format!(r#"{{"key": {key}, "configs_timings": [{entry}]}}"#);
    let records = read_as("clamp.autotune.json", &file).records();
    assert_eq!(export("triton", &records).data, file);
}

/// Reads a file with no hint but its name.
fn read_without_flags(name: &str) -> Imported {
    let hints = Hints {
        file_name: name.into(),
        ..Hints::default()
    };
    import(text(name).as_bytes(), &hints)
}

#[test]
fn a_missing_device_is_asked_for_once_unless_a_target_is_given() {
    for name in [KERNEL_TUNER, "awkward/tunableop-no-validators.csv", TRITON] {
        let imported = read_without_flags(name);
        assert!(imported.entries.is_empty());
        assert_refused(&imported, &[(0, "--device")]);

        let with_target = Hints {
            target: Some(Target::parse("cuda").unwrap().into()),
            has_label: false,
            ..hints(name)
        };
        assert_refused(&import(text(name).as_bytes(), &with_target), &[]);
    }
}

#[test]
fn a_missing_workload_is_asked_for_once() {
    for name in [T4, TRITON, VLLM] {
        let nameless = import(text(name).as_bytes(), &Hints::default());
        assert_refused(&nameless, &[(0, "--workload")]);
    }
}

#[test]
fn a_target_that_names_no_hardware_is_warned_of_once() {
    let unnamed = read_without_flags(AUTO_SCHEDULER);
    assert_eq!(unnamed.entries.len(), 4);
    assert_one_warning(&unnamed.warnings, "--device");
    assert!(read_without_flags(AUTOTVM).warnings.is_empty());
}
