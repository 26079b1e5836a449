//! Tests of whole files. What the store and the command line add to them is tested in `tests/it`.

mod damaged;
pub mod harness;
mod learning;
mod meaning;
mod pickles;
mod properties;
mod writing;

use std::fs;

use harness::{Outcome, hints};

use crate::testing::repo;

const RECORD_FILE: &str = "database_tuning_record.json";
const WORKLOAD_FILE: &str = "database_workload.json";

/// A small, clean file of each format, under `tests/data`.
const SAMPLES: [&str; 9] = [
    "awkward/two-devices.log",
    "autotvm/tuned.pickle.log",
    "awkward/ansor-key-styles.json",
    "awkward/metaschedule-placeholder/database_tuning_record.json",
    "kernel-tuner/cpu-closed.json",
    "kernel-tuner/cpu-T4.json",
    "awkward/tunableop-old-library.csv",
    "awkward/all_failed_kernel.autotune.json",
    "awkward/E=24,N=640,device_name=NVIDIA_H200_NVL.json",
];

fn text(name: &str) -> String {
    fs::read_to_string(repo("tests/data").join(name)).unwrap()
}

/// Reads `data` as if it were the sample `name`, with that sample's workload file if it has one.
fn read_as(name: &str, data: impl AsRef<[u8]>) -> Outcome {
    let companion = name
        .strip_suffix(RECORD_FILE)
        .map(|folder| text(&format!("{folder}{WORKLOAD_FILE}")));
    Outcome::of(
        companion.unwrap_or_default().as_bytes(),
        data.as_ref(),
        &hints(name),
    )
}

fn sample(name: &str) -> Outcome {
    read_as(name, text(name))
}

/// The sample, or for a long log its first lines.
fn short_text(name: &str) -> String {
    text(name)
        .split_inclusive('\n')
        .take(if name.ends_with(".log") {
            4
        } else {
            usize::MAX
        })
        .collect()
}

#[track_caller]
fn assert_refused(outcome: &Outcome, expected: &[(u64, &str)]) {
    let fits = |((line, reason), (wanted, part)): (&(u64, String), &(u64, &str))| {
        line == wanted && reason.contains(part)
    };
    let refused = &outcome.refused;
    assert!(
        refused.len() == expected.len() && refused.iter().zip(expected).all(fits),
        "{refused:?}"
    );
}
