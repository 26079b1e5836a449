//! Imports generated logs, and compares that with SQLite's C library and with AutoTVM.

use std::{
    fs,
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::{
    Bench,
    logs::TRIALS,
    peers,
    process::{median_of, run, tunedb},
    sqlite,
    table::{Goal, figure, row},
};

/// What one run of `tunedb import` took.
pub struct Import {
    pub records_per_second: f64,
    pub peak_mb: f64,
    log_bytes: u64,
}

/// Imports all the trials of some tasks, one task after another.
pub fn of_tasks(bench: &Bench, database: &Path, tasks: Range<u64>) -> Result<Import> {
    let records = (tasks.end - tasks.start) * TRIALS;
    bench.logs.write_clustered(&scratch_log(bench), tasks)?;
    import_scratch_log(bench, database, records)
}

/// Imports trials that go round many tasks.
pub fn scattered(bench: &Bench, database: &Path, records: usize, seed: u64) -> Result<Import> {
    bench
        .logs
        .write_scattered(&scratch_log(bench), records, seed)?;
    import_scratch_log(bench, database, records as u64)
}

/// `import` is the one that made `database`, of 1M records.
pub fn against_sqlite(bench: &Bench, database: &Path, import: &Import) -> Result<()> {
    let sqlite_rate = sqlite::insert_rate(database, &bench.path("c.sqlite"))?;
    row(
        "`import`, 1M records",
        figure(import.records_per_second, "records/s"),
        figure(sqlite_rate, "/s, SQLite's C library"),
        Goal::AtLeast(0.6),
    );
    let stored_bytes = fs::metadata(database)?.len();
    row(
        "Disk, 1M records",
        figure(stored_bytes as f64 / 1e6, "MB"),
        figure(import.log_bytes as f64 / 1e6, "MB of logs"),
        Goal::AtMost(1.3),
    );
    Ok(())
}

/// `import` is one of 1M records. AutoTVM is given only 200,000.
pub fn against_autotvm(bench: &Bench, import: &Import) -> Result<()> {
    let database = bench.path("compile.sqlite");
    of_tasks(bench, &database, 0..200)?;
    let queries = write_queries(bench)?;

    // The command exits with 0 only if every query is answered.
    let our_seconds = median_of(11, || {
        let mut command = tunedb("best", &database);
        command.args(["--json", "--batch"]).arg(&queries);
        Ok(run(&mut command)?.seconds)
    })?;
    let their_seconds = peers::autotvm(&scratch_log(bench), &queries)?;
    row(
        "`import`, 1M records",
        figure(import.records_per_second, "records/s"),
        figure(200_000.0 / their_seconds, "/s, AutoTVM loading 200,000"),
        Goal::AtLeast(20.0),
    );
    row(
        "From start to 27 answers, 200,000 records",
        figure(1e3 * their_seconds, "ms, AutoTVM"),
        figure(1e3 * our_seconds, "ms, `best --batch`"),
        Goal::AtLeast(1000.0),
    );
    Ok(())
}

/// Writes a batch of 27 queries that are spread over the first 200 tasks.
fn write_queries(bench: &Bench) -> Result<PathBuf> {
    let mut lines = String::new();
    for number in 0..27 {
        let task = bench.logs.task(7 * number);
        let query = json!({"workload": task.key, "target": task.target});
        lines += &format!("{query}\n");
    }
    let path = bench.path("queries.jsonl");
    fs::write(&path, lines)?;
    Ok(path)
}

/// The log that each import overwrites and then reads.
fn scratch_log(bench: &Bench) -> PathBuf {
    bench.path("records.log")
}

/// Fails unless all of the log's `records` are new.
fn import_scratch_log(bench: &Bench, database: &Path, records: u64) -> Result<Import> {
    let log = scratch_log(bench);
    let ran = run(tunedb("import", database).arg("--json").arg(&log))?;
    let report: Value = serde_json::from_str(&ran.stdout)?;
    ensure!(report["added"] == records, "not all were added: {report}");
    Ok(Import {
        records_per_second: records as f64 / ran.seconds,
        peak_mb: ran.peak_mb,
        log_bytes: fs::metadata(log)?.len(),
    })
}
