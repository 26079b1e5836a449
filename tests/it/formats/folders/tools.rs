//! Each tool's folder, for a device that has no records of its own.

use super::*;

/// A format, its sample under `tests/data`, a new device, and the variable that its tool reads.
const TOOLS: [[&str; 4]; 6] = [
    ["triton", "triton", "NVIDIA_A30", "TRITON_CACHE_DIR"],
    ["helion", "helion", "NVIDIA H20", "HELION_CACHE_DIR"],
    [
        "vllm_moe",
        "awkward/E=24,N=640,device_name=NVIDIA_H200_NVL.json",
        "NVIDIA_H20",
        "VLLM_TUNED_CONFIG_FOLDER",
    ],
    [
        "aiter",
        "aiter/a8w8_blockscale_tuned_gemm.csv",
        "gfx942_228",
        "AITER_CONFIG_GEMM_A8W8_BLOCKSCALE",
    ],
    [
        "flashinfer",
        "flashinfer/store",
        "NVIDIA H20",
        "FLASHINFER_AUTOTUNE_CACHE_DIR",
    ],
    ["miopen", "miopen", "gfx942e4", "MIOPEN_USER_DB_PATH"],
];

/// Triton's files alone name no device.
fn import(db: &Db, format: &str, path: &str, device: &str) {
    let label = if format == "triton" { device } else { "" };
    db.import(&[path, "--device", label]);
}

/// The config and the toolchain of the answer about each workload.
fn answers(db: &Db, device: &str, policy: &str) -> BTreeMap<String, Value> {
    let answer = |workload: &Value| {
        let id = workload["id"].as_str().unwrap();
        let flags = ["--workload", id, "--device", device, "--policy", policy];
        let hit = db.json(&[&["best"], &flags[..]].concat()).exits(0).one();
        let record = &hit["record"];
        (id.into(), json!([record["config"], record["toolchain"]]))
    };
    db.json(&["workloads"]).lines().iter().map(answer).collect()
}

#[test]
fn a_new_device_gets_what_closest_answers_under_its_own_name() {
    for [format, sample, device, variable] in TOOLS {
        let db = Db::new();
        import(&db, format, &data(sample), "NVIDIA_A100");

        let report = provision(&db, format, &["--policy", "closest", "--device", device]);

        let value = report["variables"][variable].as_str();
        let value = Path::new(value.unwrap_or_else(|| panic!("{report}")));
        assert!(value.is_absolute() && value.exists(), "{report}");
        for file in report["files"].as_array().unwrap() {
            let loans = file["borrowed"].as_array().unwrap().iter();
            let lent: u64 = loans.map(|loan| loan["records"].as_u64().unwrap()).sum();
            assert_eq!(file["records"], lent, "{report}");
        }
        let node = Db::new();
        import(&node, format, &text(&db.path("out")), device);
        let expected = answers(&db, device, "closest");
        assert!(!expected.is_empty());
        assert_eq!(answers(&node, device, "own"), expected, "{format}");
    }
}

#[test]
fn a_librarys_indexes_are_not_lent_to_another_toolchain() {
    let has_indexes = |tool: &[&str; 4]| ["flashinfer", "miopen"].contains(&tool[0]);
    for [format, sample, device, _] in TOOLS.into_iter().filter(has_indexes) {
        let db = Db::new();
        db.import(&[&data(sample)]);
        let flags = ["--policy", "closest", "--device", device];
        let export = ["export", "--format", format, "-o", "out/"];

        let ran = db.run(&[&export[..], &flags, &["--toolchain", "9_9_9"]].concat());

        assert!(ran.exits(1).stderr.contains("have no answer"), "{format}");
        assert!(!db.path("out").exists());
        let records = db.json(&["records"]).lines();
        let own = ["--toolchain", records[0]["toolchain"].as_str().unwrap()];
        let report = provision(&db, format, &[&flags[..], &own].concat());
        assert_ne!(report["records"], 0);
    }
}
