//! Each kind of vLLM's and SGLang's tables, and converting one engine's for the other.

use std::collections::BTreeMap;

use serde_json::json;

use super::*;
use crate::support::*;

const MOE: &str = "E=12,N=768,device_name=X100.json";
const GEMM: &str = "N=256,K=512,device_name=X100,dtype=fp8_w8a8,block_shape=[128,128].json";
const CHANNELWISE: &str = "N=256,K=512,device_name=X100,dtype=fp8_w8a8_channelwise.json";
const MAMBA: &str = "headdim=64,dstate=16,device_name=X100,cache_dtype=float32.json";
const LORA: &str = "triton_3_5_1/lora_shrink,K=1536,R=32,S=2,device=X100.json";

type Tables = BTreeMap<String, Value>;

fn config(block: u64) -> Value {
    json!({"BLOCK_SIZE_M": block, "GROUP_SIZE_M": 1})
}

fn table(block: u64) -> Value {
    json!({"8": config(block)})
}

fn with_version(version: &str, mut table: Value) -> Value {
    table["triton_version"] = version.into();
    table
}

fn for_sglang(name: &str) -> String {
    name.replace("128,128", "128, 128")
}

fn tables<const N: usize>(files: [(&str, Value); N]) -> Tables {
    files.map(|(path, table)| (path.to_owned(), table)).into()
}

fn holding(tables: &Tables) -> Db {
    let db = Db::new();
    for (path, table) in tables {
        db.write(&format!("in/{path}"), table.to_string());
    }
    db.import(&["in"]);
    db
}

/// The tables of an export to a new folder, and everything that the command printed.
fn export(db: &Db, flags: &[&str]) -> (Tables, String) {
    let folder = tempfile::tempdir().unwrap();
    let command = ["export", "--format", "vllm", "-o", &text(folder.path())];
    let ran = db.run(&[&command, flags].concat()).exits(0);
    let parsed = |(path, file): (String, String)| (path, serde_json::from_str(&file).unwrap());
    let tables = files_below(folder.path()).into_iter().map(parsed);
    (tables.collect(), ran.stdout + &ran.stderr)
}

#[test]
fn each_table_has_its_operators_name_and_tensors_and_comes_back() {
    for (path, name, shapes, how_to_use) in [
        (
            MOE,
            "fused_moe E=12,N=768",
            json!([[8, -1], [12, -1, -1], [12, -1, 768]]),
            "VLLM_TUNED_CONFIG_FOLDER=",
        ),
        (
            "triton_3_5_1/E=12,N=768,device_name=,dtype=int4_w4a16_down.json",
            "fused_moe E=12,N=768,dtype=int4_w4a16_down",
            json!([[8, -1], [12, -1, -1], [12, -1, 768]]),
            "DIR/configs/ and set SGLANG_MOE_CONFIG_DIR=DIR",
        ),
        (
            "H=2048,E=12,N=768,device_name=X100.json",
            "fused_moe H=2048,E=12,N=768",
            json!([[8, 2048], [12, -1, 2048], [12, 2048, 768]]),
            "has no reader",
        ),
        (
            GEMM,
            "block_gemm N=256,K=512,dtype=fp8_w8a8,block_shape=[128,128]",
            json!([[8, 512], [512, 256], [8, 256]]),
            "vllm/model_executor/layers/quantization/utils/configs/",
        ),
        (
            CHANNELWISE,
            "channelwise_gemm N=256,K=512,dtype=fp8_w8a8_channelwise",
            json!([[8, 512], [512, 256], [8, 256]]),
            "sglang/kernels/ops/gemm/configs/",
        ),
        (
            MAMBA,
            "selective_state_update headdim=64,dstate=16,cache_dtype=float32",
            json!([[8, 64, 16]]),
            "VLLM_TUNED_CONFIG_FOLDER=",
        ),
        (
            LORA,
            "lora_shrink K=1536,R=32,S=2",
            json!([[8, 1536], [8, 64]]),
            "DIR/csgmv_configs/ and set SGLANG_LORA_CONFIG_DIR=DIR",
        ),
        (
            "rope,device=X100,D=64.json",
            "rope D=64",
            json!([]),
            "has no reader",
        ),
    ] {
        let files = tables([(path, table(16))]);
        let db = holding(&files);

        let stored: Value =
            serde_json::from_str(exported(&db, "tunedb", &[]).lines().last().unwrap()).unwrap();
        assert_eq!(stored["name"], name);
        let tensors = stored["tensors"].as_array().unwrap();
        assert_eq!(Value::from(column(tensors, "shape")), shapes, "{path}");
        let (written, printed) = export(&db, &[]);
        assert_eq!(written, files);
        assert!(printed.contains(how_to_use), "{printed}");
    }
}

#[test]
fn null_is_an_answer_and_never_a_suggestion() {
    let files = tables([(CHANNELWISE, json!({"1": null, "64": config(32)}))]);
    let db = holding(&files);
    let key = |size: u64| json!(["N=256,K=512,dtype=fp8_w8a8_channelwise", size]).to_string();

    let answer = db.json(&["best", "--workload", &key(1)]).exits(0).one();
    let suggested = db.json(&["suggest", "--workload", &key(2), "--device", "X100"]);

    assert_eq!(answer["found"], true);
    assert_eq!(answer["record"].get("config"), Some(&Value::Null));
    assert_eq!(column(&suggested.lines(), "config"), [config(32)]);
    assert_eq!(export(&db, &["--best"]).0, files);
    let profile = db.run(&["profile"]).exits(0).stdout;
    assert!(profile.contains("BLOCK_SIZE_M"), "{profile}");
    assert!(!profile.contains("null"), "{profile}");
}

#[test]
fn a_new_gemm_borrows_from_the_nearest_table_of_its_type() {
    let db = holding(&tables([
        (&GEMM.replace("N=256", "N=4096"), table(16)),
        (&for_sglang(GEMM), table(32)),
        (&CHANNELWISE.replace("N=256", "N=384"), table(64)),
    ]));
    let key = r#"["N=384,K=512,dtype=fp8_w8a8,block_shape=[128,128]", 8]"#;

    let suggested = db.json(&["suggest", "--workload", key, "--device", "X100"]);

    let configs = column(&suggested.exits(0).lines(), "config");
    assert_eq!(configs, [config(32), config(16)]);
}

#[test]
fn one_folder_holds_both_engines_tables_and_every_version() {
    let files = tables([
        (MOE, with_version("3.5.1", table(16))),
        (&format!("triton_3_2_0/{MOE}"), table(32)),
        (&format!("triton_3_5_1/{MOE}"), table(64)),
        (GEMM, table(16)),
        (&for_sglang(GEMM), table(32)),
    ]);
    let db = holding(&files);
    for flags in [&[][..], &["--best"], &["--source", "in"]] {
        assert_eq!(export(&db, flags).0, files, "{flags:?}");
    }
}

#[test]
fn a_borrowed_table_is_whole_though_both_engines_lend_to_it() {
    let db = holding(&tables([
        (GEMM, json!({"1": config(16)})),
        (&for_sglang(GEMM), table(32)),
    ]));

    let (written, _) = export(&db, &["--best", "--policy", "closest", "--device", "X200"]);

    let whole = json!({"1": config(16), "8": config(32)});
    assert_eq!(Vec::from_iter(written.into_values()), [whole]);
}

#[test]
fn no_table_states_its_version_where_the_engine_would_fail_on_that() {
    let versioned = with_version("3.5.1", table(16));
    let in_folder = format!("triton_3_5_1/{MOE}");
    let db = holding(&tables([
        (GEMM, versioned.clone()),
        (&in_folder, versioned.clone()),
        (MAMBA, versioned.clone()),
    ]));
    let spaced = "E=4,N=8,block_shape=[128, 128]";
    let submitted = json!({
        "tunedb": 1, "tuner": "vllm_moe", "key": [spaced, 8], "label": "X100",
        "toolchain": "triton 3.6.0", "config": config(16), "costs": [0.001],
    });
    db.import(&[&db.write_new(submitted.to_string())]);

    let new_table = "triton_3_6_0/E=4,N=8,device_name=X100,block_shape=[128, 128].json";
    let expected = tables([
        (GEMM, table(16)),
        (&in_folder, table(16)),
        (MAMBA, versioned),
        (new_table, table(16)),
    ]);
    assert_eq!(export(&db, &[]).0, expected);
}

#[test]
fn sglangs_tables_are_converted_for_vllm() {
    let on_nvl = |name: &str| name.replace("X100", "NVIDIA_H200_NVL");
    let with_knob = |name: &str| json!({"8": {"BLOCK_SIZE_M": 64, "GROUP_SIZE_M": 1, name: true}});
    let db = holding(&tables([
        (
            &on_nvl(&format!("triton_3_10_0/{MOE}")),
            with_knob("USE_TMA"),
        ),
        (&on_nvl(&format!("triton_3_2_0/{MOE}")), table(32)),
        (&on_nvl(&for_sglang(GEMM)), with_knob("SWAP_AB")),
        (CHANNELWISE, table(16)),
        (LORA, table(16)),
    ]));

    let (written, printed) = export(&db, &["--dialect", "vllm"]);

    let of_family = MOE.replace("X100", "NVIDIA_H200");
    let expected = tables([
        (&of_family, with_version("3.10.0", table(64))),
        (&on_nvl(GEMM), table(64)),
    ]);
    assert_eq!(written, expected);
    for part in ["USE_TMA", "SWAP_AB", "lora_shrink", "channelwise_gemm"] {
        assert!(printed.contains(part), "{printed}");
    }
    let only_lora = ["--dialect=vllm", "--name=lora_shrink", "-o", "none/"];
    let ran = db.run(&[&["export", "--format=vllm"], &only_lora[..]].concat());
    assert!(ran.exits(1).stderr.contains("vLLM has no reader"));
}

#[test]
fn vllms_tables_are_converted_for_sglang() {
    let with_split = json!({"8": {"BLOCK_SIZE_M": 16, "GROUP_SIZE_M": 1, "SPLIT_K": 1}});
    let unversioned = MOE.replace("E=12", "E=4");
    let db = holding(&tables([
        (MOE, with_version("3.4.0", with_split)),
        (
            &unversioned,
            json!({"8": config(32), "9": {"BLOCK_SIZE_M": 8}}),
        ),
        (GEMM, table(64)),
        (MAMBA, table(16)),
        (LORA, table(16)),
    ]));

    let (written, printed) = export(&db, &["--dialect", "sglang"]);

    let expected = tables([
        (&format!("configs/triton_3_4_0/{MOE}"), table(16)),
        (&format!("configs/triton_0_0_0/{unversioned}"), table(32)),
        (&format!("csgmv_configs/{LORA}"), table(16)),
        (&for_sglang(GEMM), table(64)),
    ]);
    assert_eq!(written, expected);
    for part in [
        "SGLANG_MOE_CONFIG_DIR=",
        "SGLANG_LORA_CONFIG_DIR=",
        "selective_state_update",
        "without GROUP_SIZE_M",
    ] {
        assert!(printed.contains(part), "{printed}");
    }
    let again = holding(&written);
    let of_unversioned = again.json(&["records", "--name", "E=4"]).one();
    assert_eq!(of_unversioned["toolchain"], Value::Null);
}

#[test]
fn the_format_is_also_called_vllm() {
    let db = Db::new();
    db.import(&[&db.write(MOE, table(16).to_string()), "--format", "vllm"]);
    assert_eq!(exported(&db, "VLLM", &[]), exported(&db, "vllm_moe", &[]));
}
