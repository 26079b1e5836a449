//! Whole commands on large databases: import, first answers, growth, memory and disk.

use std::{
    fs,
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::{
    Bench, Goal, dashboard,
    logs::TRIALS,
    peers,
    process::{Ran, Server, median, run, tunedb},
    reads, row, sqlite,
};

const MEMORY: (f64, &str) = (200.0, "MB");

/// Imports the scratch log, all of whose `records` must be new.
fn import_log(bench: &Bench, database: &Path, records: u64) -> Result<Ran> {
    let ran = run(tunedb("import", database)
        .arg("--json")
        .arg(bench.path("records.log")))?;
    ensure!(
        serde_json::from_str::<Value>(&ran.stdout)?["added"] == records,
        "not all were added: {}",
        ran.stdout
    );
    Ok(ran)
}

/// Imports the trials of some tasks; gives the run, its records a second, and the log's bytes.
fn import_tasks(bench: &Bench, database: &Path, tasks: Range<u64>) -> Result<(Ran, f64, u64)> {
    let records = (tasks.end - tasks.start) * TRIALS;
    let bytes = bench
        .logs
        .write_clustered(&bench.path("records.log"), tasks)?;
    let ran = import_log(bench, database, records)?;
    let rate = records as f64 / ran.seconds;
    Ok((ran, rate, bytes))
}

/// Makes a database of 1M records, and gives it with the records a second of its import.
pub fn import(bench: &Bench, compare: bool) -> Result<(PathBuf, f64)> {
    let database = bench.path("million.sqlite");
    let (_, rate, bytes) = import_tasks(bench, &database, 0..1000)?;
    if compare {
        let limit = sqlite::insert_rate(&database, &bench.path("c.sqlite"))?;
        row(
            "`import`, 1M records",
            (rate, "records/s"),
            (limit, "/s, SQLite's C library"),
            Goal::AtLeast(0.5),
        );
        let stored = fs::metadata(&database)?.len();
        row(
            "Disk, 1M records",
            (stored as f64 / 1e6, "MB"),
            (bytes as f64 / 1e6, "MB of logs"),
            Goal::AtMost(1.3),
        );
    }
    Ok((database, rate))
}

pub fn against_autotvm(bench: &Bench, import_rate: f64) -> Result<()> {
    let (database, batch) = (bench.path("compile.sqlite"), bench.path("queries.jsonl"));
    import_tasks(bench, &database, 0..200)?;
    let query = |task: crate::logs::Task| {
        format!("{}\n", json!({"workload": task.key, "target": task.target}))
    };
    fs::write(
        &batch,
        (0..27)
            .map(|number| query(bench.logs.task(7 * number)))
            .collect::<String>(),
    )?;

    // It exits with 0 only if every query is answered.
    let ours = median((0..11).map(|_| {
        Ok(run(tunedb("best", &database)
            .args(["--json", "--batch"])
            .arg(&batch))?
        .seconds)
    }))?;
    let theirs = peers::autotvm(&bench.path("records.log"), &batch)?;
    row(
        "`import`, 1M records",
        (import_rate, "records/s"),
        (2e5 / theirs, "/s, AutoTVM loading 200,000"),
        Goal::AtLeast(20.0),
    );
    let work = "From start to 27 answers, 200,000 records";
    row(
        work,
        (1e3 * theirs, "ms, AutoTVM"),
        (1e3 * ours, "ms, `best --batch`"),
        Goal::AtLeast(1000.0),
    );
    Ok(())
}

/// What is measured at each size, with its unit and how it may change.
const PROBES: [(&str, &str, Goal); 5] = [
    ("Start-up", "ms", Goal::AtMost(1.25)),
    ("`GetBest`, 1 caller, not cached", "ms", Goal::AtMost(1.25)),
    ("Top 10, 1 caller", "ms", Goal::AtMost(1.25)),
    (
        "Clustered `import` of 200,000",
        "records/s",
        Goal::AtLeast(0.8),
    ),
    ("Scattered `import` of 100,000", "records/s", Goal::None),
];

fn probe(bench: &Bench, database: &Path, next_task: u64) -> Result<[f64; 5]> {
    let startup = median((0..11).map(|_| Ok(1e3 * Server::start(database, &[])?.startup_seconds)))?;
    let server = Server::start(database, &["--cache-mib", "0"])?;
    let best = reads::get_best(&server, &reads::queries(bench, 1, 100), 1.5)?.percentile_ms(50);
    let top = reads::top_ten(bench, &server)?.percentile_ms(50);
    drop(server);
    let (_, clustered, _) = import_tasks(bench, database, next_task..next_task + 200)?;
    bench
        .logs
        .write_scattered(&bench.path("records.log"), 100_000, next_task)?;
    Ok([
        startup,
        best,
        top,
        clustered,
        1e5 / import_log(bench, database, 100_000)?.seconds,
    ])
}

pub fn growth(bench: &Bench) -> Result<()> {
    let (small, large) = (bench.path("small.sqlite"), bench.path("large.sqlite"));
    let (importing, ..) = import_tasks(bench, &large, 0..3000)?;
    row(
        "Memory, importing 3M records",
        (importing.peak_mb, "MB"),
        MEMORY,
        Goal::AtMost(1.0),
    );
    let exporting = run(tunedb("export", &large).args(["--format", "autotvm", "-o", "/dev/null"]))?;
    let work = format!(
        "Memory, exporting 3M records ({:.0} a second)",
        3e6 / exporting.seconds
    );
    row(&work, (exporting.peak_mb, "MB"), MEMORY, Goal::AtMost(1.0));

    import_tasks(bench, &small, 0..100)?;
    let pages = dashboard::pages(bench, &large)?
        .into_iter()
        .zip(dashboard::pages(bench, &small)?);
    for (page, (after, before)) in dashboard::PAGES.into_iter().zip(pages) {
        row(
            &format!("Dashboard: {page}"),
            (after, "ms at 3M"),
            (before, "at 100,000"),
            Goal::None,
        );
    }
    let (before, after) = (probe(bench, &small, 100)?, probe(bench, &large, 3000)?);
    for ((work, unit, goal), (before, after)) in
        PROBES.into_iter().zip(before.into_iter().zip(after))
    {
        row(
            work,
            (after, &format!("{unit} at 3M")),
            (before, "at 100,000"),
            goal,
        );
    }

    let server = Server::start(&large, &[])?;
    reads::get_best(&server, &reads::queries(bench, 64, 3000), 2.0)?;
    crate::writes::submit(
        &server,
        &crate::writes::batches(bench, 10_000, 64, 300),
        4.0,
    )?;
    row(
        "Memory, serving reads and writes on 3M records",
        (server.peak_mb(), "MB"),
        MEMORY,
        Goal::AtMost(1.0),
    );
    Ok(())
}
