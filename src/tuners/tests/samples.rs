//! A small, clean file of each format, under `tests/data`, and ways to read it.

use std::fs;

use super::harness::{Imported, hints, import_pair};
use crate::testing::repo;

pub const AUTOTVM: &str = "awkward/two-devices.log";
pub const PICKLE: &str = "autotvm/tuned.pickle.log";
pub const AUTO_SCHEDULER: &str = "awkward/ansor-key-styles.json";
pub const META_SCHEDULE: &str = "awkward/metaschedule-placeholder/database_tuning_record.json";
pub const KERNEL_TUNER: &str = "kernel-tuner/cpu-closed.json";
pub const T4: &str = "kernel-tuner/cpu-T4.json";
pub const TUNABLEOP: &str = "awkward/tunableop-old-library.csv";
pub const TRITON: &str = "awkward/all_failed_kernel.autotune.json";
pub const VLLM: &str = "awkward/E=24,N=640,device_name=NVIDIA_H200_NVL.json";
pub const AITER: &str = "aiter/a8w8_blockscale_tuned_gemm.csv";
pub const HELION: &str =
    "helion/caaba0e4f1d37e2e60f277976512e6e35f5b22813b0af933dbf564e80ab17d27.best_config";
pub const FLASHINFER: &str = "flashinfer/untimed.json";
pub const MIOPEN: &str = "miopen/gfx942130.HIP.3_5_2_1a2b3c4d.ufdb.txt";
pub const MIOPEN_PARAMETERS: &str = "miopen/gfx942130.HIP.3_5_2_1a2b3c4d.udb.txt";

pub const SAMPLES: [&str; 14] = [
    AUTOTVM,
    PICKLE,
    AUTO_SCHEDULER,
    META_SCHEDULE,
    KERNEL_TUNER,
    T4,
    TUNABLEOP,
    TRITON,
    VLLM,
    AITER,
    HELION,
    FLASHINFER,
    MIOPEN,
    MIOPEN_PARAMETERS,
];

/// A MetaSchedule database with real modules, from another version of TVM than the sample's.
pub const REAL_META_SCHEDULE: &str = "meta-schedule/database_tuning_record.json";

pub fn text(name: &str) -> String {
    fs::read_to_string(repo("tests/data").join(name)).unwrap()
}

/// The file's text, or for a long log its first four lines.
pub fn short_text(name: &str) -> String {
    if !name.ends_with(".log") {
        return text(name);
    }
    text(name).split_inclusive('\n').take(4).collect()
}

/// The text of the companion of the file `name`, which is empty if it has none.
pub fn companion_of(name: &str) -> String {
    match name.strip_suffix("database_tuning_record.json") {
        Some(folder) => text(&format!("{folder}database_workload.json")),
        None => String::new(),
    }
}

/// Reads `data` as if it were the file `name`, with that file's companion.
pub fn read_as(name: &str, data: impl AsRef<[u8]>) -> Imported {
    import_pair(&companion_of(name), data.as_ref(), &hints(name))
}

pub fn sample(name: &str) -> Imported {
    read_as(name, text(name))
}

pub fn short_sample(name: &str) -> Imported {
    read_as(name, short_text(name))
}

/// Checks each refusal's line, and a part of its reason.
#[track_caller]
pub fn assert_refused(imported: &Imported, expected: &[(u64, &str)]) {
    let refused = &imported.refused;
    assert_eq!(refused.len(), expected.len(), "{refused:?}");
    for ((line, reason), (expected_line, part)) in refused.iter().zip(expected) {
        assert!(
            line == expected_line && reason.contains(part),
            "{refused:?}"
        );
    }
}

/// Checks that there is one warning, and a part of it.
#[track_caller]
pub fn assert_one_warning(warnings: &[String], part: &str) {
    assert!(
        matches!(warnings, [only] if only.contains(part)),
        "{warnings:?}"
    );
}
