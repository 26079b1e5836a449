//! What each format's values become.

use std::collections::BTreeSet;

use super::{harness::*, *};
use crate::{
    model::{Context, Status, Target, Tensor},
    tuners::{Hints, LineReader, format_named},
};

fn described(tensors: &[Tensor]) -> Vec<String> {
    tensors
        .iter()
        .map(|tensor| {
            format!("{} {} {:?}", tensor.name, tensor.dtype, tensor.shape)
                .trim()
                .into()
        })
        .collect()
}

#[test]
fn an_old_autotvm_line_has_its_stored_workload() {
    let line = r#"{"i": ["llvm", "topi_nn_dense", [8], {}, ["dense", [8, 4, "int8"]], {"i": 7, "t": "direct", "c": null, "e": [["k", "ot", true]]}], "r": [[2, 4], 0, 0, 0], "v": 0.1}"#;
    let record = stored(&LineReader::new(None, "").read(line, None).unwrap());
    assert_eq!(
        record.setup.workload.key.json(),
        r#"["dense", [8, 4, "int8"]]"#
    );
    assert_eq!(record.setup.format_version, "0.1");
    assert_eq!(
        record.trial.config,
        r#"{"index": 7, "code_hash": null, "entity": [["k", "ot", true]]}"#
    );
    assert_eq!(
        (record.trial.mean_cost(), record.trial.timestamp),
        (Some(3.0), Some(0.0))
    );
}

#[test]
fn auto_scheduler_keys_give_shapes_where_they_have_them() {
    let records = sample("awkward/ansor-key-styles.json").records();
    let versions: Vec<&str> = records
        .iter()
        .map(|record| &*record.setup.format_version)
        .collect();
    assert_eq!(versions, ["v0.2", "v0.3", "v0.5", "v0.6"]);
    assert_eq!(described(&records[2].setup.workload.tensors), [""; 0]);
    assert_eq!(
        described(&records[3].setup.workload.tensors),
        ["[48, 384]", "[640, 384]", "[48, 640]"]
    );
}

#[test]
fn a_meta_schedule_workload_is_described_by_its_module() {
    let records = sample("meta-schedule/database_tuning_record.json").records();
    let matmul = &records[0].setup.workload;
    assert_eq!(
        (matmul.key.json(), &*matmul.variant),
        ("\"8977967321216436469\"", "0.27.0.post1/structural")
    );
    assert_eq!(
        described(&matmul.tensors),
        ["A", "B", "C"].map(|name| format!("{name} float32 [128, 128]"))
    );
    let conv = records
        .iter()
        .map(|record| &record.setup.workload)
        .find(|workload| workload.name == "conv2d_nchw");
    assert_eq!(conv.unwrap().family, "pad_temp/4 conv2d_nchw/7");
    assert_eq!(records[0].setup.toolchain, "0.27.0.post1");
}

#[test]
fn a_meta_schedule_record_is_the_same_from_python_as_from_a_file() {
    let module = Context::new(r#"["4242", "FQAAAAAAAAB7InJvb3QiOjAsIm5vZGVzIjpbXX0="]"#).unwrap();
    let read = |mode, line| {
        LineReader::new(format_named("meta_schedule").ok(), mode).read(line, Some(&module))
    };
    let filed = r#"[3,[[[["Split",[],[1],[]]],[]],[0.10000000000000000555],{"feature.x":1,"kind":"llvm"},null]]"#;
    let live = r#"[0, [[[["Split", [], [true], []]], []], [0.1], {"kind": "llvm", "feature.x": true}, null]]"#;
    let id = |mode, line| read(mode, line).unwrap().measurement.id;
    assert_eq!(id("", filed), id("structural", live));
    assert_ne!(id("", filed), id("anchor-block", filed));
    assert!(
        read("anchor", filed)
            .unwrap_err()
            .contains("not an equality mode")
    );

    let empty = read(
        "",
        r#"[0,[[[["EnterPostproc",[],[],[]]],[]],[0.1],null,null]]"#,
    )
    .unwrap();
    assert_eq!(empty.measurement.trial.status(), Status::Failed);
}

#[test]
fn a_cache_and_its_t4_twin_have_the_same_trials_in_seconds() {
    let [cache, t4] = ["kernel-tuner/cpu-closed.json", "kernel-tuner/cpu-T4.json"]
        .map(|name| sample(name).records());
    assert_eq!(cache[0].setup.workload.key.json(), r#"["scale", 65536]"#);
    assert_eq!(cache[0].trial.config, r#"{"tile": 64, "unroll": 1}"#);
    assert_eq!(
        cache[0].trial.mean_cost(),
        Some(0.106_514_286_782_060_35 / 1e3)
    );
    let values = |record: &crate::model::Record| {
        let trial = record.trial.clone();
        (
            record.config_id,
            trial.mean_cost(),
            trial.costs,
            trial.trial_time,
            trial.timestamp.unwrap(),
        )
    };
    assert_eq!(
        cache.iter().map(values).collect::<Vec<_>>(),
        t4.iter().map(values).collect::<Vec<_>>()
    );
}

#[test]
fn a_header_counts_wherever_it_stands() {
    let t4 = text("kernel-tuner/cpu-T4.json")
        .replace("milliseconds", "seconds")
        .replace(r#""unit": "ms""#, r#""unit": """#);
    assert_eq!(
        read_as("t4.json", t4).records()[0].trial.mean_cost(),
        Some(0.106_514_286_782_060_35)
    );

    let name = "kernel-tuner/cpu-closed.json";
    let sorted = serde_json::from_str::<serde_json::Value>(&text(name))
        .unwrap()
        .to_string();
    assert!(sorted.starts_with(r#"{"cache""#));
    assert_eq!(
        BTreeSet::from_iter(read_as(name, sorted).ids()),
        BTreeSet::from_iter(sample(name).ids())
    );
}

#[test]
fn another_objective_gets_a_warning() {
    let name = "kernel-tuner/cpu-closed.json";
    let outcome = read_as(name, text(name).replace("[\n\"time\"\n]", "\"energy\""));
    assert_eq!(outcome.ids(), sample(name).ids());
    assert!(
        matches!(&outcome.warnings[..], [only] if only.contains("\"energy\" is kept")),
        "{:?}",
        outcome.warnings
    );
}

#[test]
fn a_tunableop_row_has_its_operands_device_and_libraries() {
    let row = "GemmStridedBatchedTunableOp_BFloat16_NN,nn_64_128_32_B_3_ld_1_2_3,Default,0.5\n";
    let records = read_as("a.csv", text("awkward/tunableop-old-library.csv") + row).records();
    let setup = &records[1].setup;
    assert_eq!(
        described(&setup.workload.tensors),
        [
            "A bfloat16 [3, 64, 32]",
            "B bfloat16 [3, 32, 128]",
            "C bfloat16 [3, 64, 128]"
        ]
    );
    assert_eq!(setup.toolchain, "PT_VERSION=2.5.1 ROCBLAS_VERSION=4.2.0");
    assert_eq!(setup.own_device().unwrap().name(), "gfx942:sramecc+:xnack-");
    assert_eq!(records[1].trial.mean_cost(), Some(0.0005));
}

#[test]
fn joined_tunableop_files_keep_their_own_validators() {
    let joined =
        text("awkward/tunableop-old-library.csv") + &text("awkward/tunableop-odd-rows.csv");
    let records = read_as("a.csv", joined).records();
    assert!(
        records[0].setup.toolchain.contains("2.5.1")
            && records[1].setup.toolchain.contains("2.9.1")
    );
}

#[test]
fn triton_ranks_by_the_median_and_keeps_its_hash() {
    let name = "2YZNXOPBF4OOK4NYBYJRDMFUTDGRWX53NY4NM2YHPG6JRMNC6OZA/matmul_kernel.autotune.json";
    let records = sample(&format!("triton/{name}")).records();
    assert!(
        records[0]
            .setup
            .workload
            .key
            .json()
            .starts_with(r#"["matmul_kernel", 4096, 1024"#)
    );
    assert_eq!(records[0].trial.mean_cost(), Some(0.2304 / 1e3));
    let (out, summary) = export("triton", false, &records).unwrap();
    assert_eq!(
        (summary.file_name, out.data),
        (name.into(), text(&format!("triton/{name}")).into_bytes())
    );
}

#[test]
fn what_a_file_lacks_is_asked_for_once() {
    let bare = |name: &str, hints: Hints| Outcome::of(&[], text(name).as_bytes(), &hints);
    let named = |name: &str| {
        bare(
            name,
            Hints {
                file_name: name.into(),
                ..Hints::default()
            },
        )
    };
    for name in [
        "kernel-tuner/cpu-closed.json",
        "awkward/tunableop-no-validators.csv",
        SAMPLES[7],
    ] {
        assert!(named(name).entries.is_empty());
        assert_refused(&named(name), &[(0, "--device")]);
        let target = Some(Target::parse("cuda").unwrap().into());
        assert_refused(
            &bare(
                name,
                Hints {
                    target,
                    has_label: false,
                    ..hints(name)
                },
            ),
            &[],
        );
    }
    for name in ["kernel-tuner/cpu-T4.json", SAMPLES[7], SAMPLES[8]] {
        assert_refused(&bare(name, Hints::default()), &[(0, "--workload")]);
    }
    let unnamed = named("awkward/ansor-key-styles.json");
    assert!(
        matches!(&unnamed.warnings[..], [only] if only.contains("--device"))
            && unnamed.entries.len() == 4
    );
    assert_eq!(named("awkward/two-devices.log").warnings, [""; 0]);
}

#[test]
fn a_mixed_log_is_detected_line_by_line() {
    let mixed: String = SAMPLES[..3].iter().map(|name| short_text(name)).collect();
    let formats: Vec<String> = read_as("a.log", &mixed)
        .records()
        .iter()
        .map(|record| record.setup.format.clone())
        .collect();
    assert_eq!(
        formats,
        [["autotvm"; 4], ["autotvm_pickle"; 4], ["auto_scheduler"; 4]].concat()
    );

    let one_tuner = Outcome::of(
        &[],
        mixed.as_bytes(),
        &Hints {
            format: format_named("autotvm").ok(),
            ..hints("")
        },
    );
    assert_refused(
        &one_tuner,
        &[9, 10, 11, 12].map(|line| (line, "a record of auto_scheduler")),
    );
}
