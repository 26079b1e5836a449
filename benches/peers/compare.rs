//! Times `tunedb compare` on many workloads, from the start of the process to its last line.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::{
    Bench,
    process::{Ran, median_of, run, tunedb},
    table::{Goal, figure, row},
};

const FEW: u64 = 10_000;
const MANY: u64 = 200_000;
/// How many configs each workload has under each toolchain.
const CONFIGS: u64 = 2;

const BY_TOOLCHAIN: &str = "toolchain old new";
/// On its second side the two toolchains compete, so the rules have the most to do.
const BY_SNAPSHOT: &str = "at old latest";

pub fn on_sqlite(bench: &Bench) -> Result<()> {
    let few = upgraded(bench, FEW)?;
    for sides in [BY_TOOLCHAIN, BY_SNAPSHOT] {
        let seconds = median_of(5, || Ok(compare(&few, sides, FEW)?.seconds))?;
        row(
            &format!("`compare {sides}`, 10,000 workloads"),
            figure(seconds, "s"),
            figure(1.0, "s"),
            Goal::AtMost(1.0),
        );
    }

    let small = compare(&few, BY_SNAPSHOT, FEW)?;
    let large = compare(&upgraded(bench, MANY)?, BY_SNAPSHOT, MANY)?;
    row(
        "The same for 200,000 workloads",
        figure(large.seconds, "s"),
        figure(small.seconds, "s for 10,000"),
        Goal::None,
    );
    row(
        "Its peak memory",
        figure(large.peak_mb, "MB"),
        figure(small.peak_mb, "MB for 10,000"),
        Goal::None,
    );
    Ok(())
}

/// A database in which every config was timed under one toolchain, and then under another.
fn upgraded(bench: &Bench, workloads: u64) -> Result<PathBuf> {
    let database = bench.path(&format!("compare-{workloads}.sqlite"));
    let mut random = Rng::with_seed(workloads);
    for toolchain in ["old", "new"] {
        let path = bench.path(&format!("{toolchain}-{workloads}.jsonl"));
        let mut file = BufWriter::new(File::create(&path)?);
        for number in 0..workloads * CONFIGS {
            let cost = 1e-3 * (1.0 + random.f64());
            let record = json!({
                "tunedb": 1, "tuner": "mine", "key": ["gemm", number / CONFIGS, 512, 64],
                "label": "board", "toolchain": toolchain, "config": {"tile": number % CONFIGS},
                "costs": [cost, cost * 1.01, cost * 1.03],
            });
            writeln!(file, "{record}")?;
        }
        file.flush()?;
        run(tunedb("import", &database).arg(&path))?;
        run(tunedb("snapshot", &database).args(["create", toolchain]))?;
    }
    Ok(database)
}

fn compare(database: &Path, sides: &str, workloads: u64) -> Result<Ran> {
    let ran = run(tunedb("compare", database)
        .args(sides.split(' '))
        .arg("--json"))?;
    let summary: Value = serde_json::from_str(ran.stdout.lines().last().unwrap_or_default())?;
    ensure!(summary["compared"] == workloads, "{summary}");
    Ok(ran)
}
