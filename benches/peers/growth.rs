//! How speed and memory change between a database of 100,000 records and one of 3M.

use std::path::Path;

use anyhow::Result;
use itertools::izip;

use crate::{
    Bench, dashboard, imports,
    process::{Server, median_of, run, tunedb},
    reads,
    table::{Goal, figure, row},
    writes,
};

/// Each task has 1,000 records.
const SMALL_TASKS: u64 = 100;
const LARGE_TASKS: u64 = 3000;
const MEMORY_GOAL_MB: f64 = 200.0;

pub fn compare_sizes(bench: &Bench) -> Result<()> {
    let large = bench.path("large.sqlite");
    let import = imports::of_tasks(bench, &large, 0..LARGE_TASKS)?;
    memory_row("Memory, importing 3M records", import.peak_mb);
    measure_export(&large)?;

    let small = bench.path("small.sqlite");
    imports::of_tasks(bench, &small, 0..SMALL_TASKS)?;
    compare_pages(bench, &small, &large)?;
    compare_speeds(bench, &small, &large)?;
    measure_serving(bench, &large)
}

fn measure_export(large: &Path) -> Result<()> {
    let export = run(tunedb("export", large).args(["--format", "autotvm", "-o", "/dev/null"]))?;
    let rate = 3e6 / export.seconds;
    let work = format!("Memory, exporting 3M records ({rate:.0} a second)");
    memory_row(&work, export.peak_mb);
    Ok(())
}

fn compare_pages(bench: &Bench, small: &Path, large: &Path) -> Result<()> {
    let large_times = dashboard::pages(bench, large)?;
    let small_times = dashboard::pages(bench, small)?;
    for (page, large_ms, small_ms) in izip!(dashboard::PAGES, large_times, small_times) {
        row(
            &format!("Dashboard: {page}"),
            figure(large_ms, "ms at 3M"),
            figure(small_ms, "at 100,000"),
            Goal::None,
        );
    }
    Ok(())
}

fn compare_speeds(bench: &Bench, small: &Path, large: &Path) -> Result<()> {
    let small = Speeds::measure(bench, small, SMALL_TASKS)?;
    let large = Speeds::measure(bench, large, LARGE_TASKS)?;
    let compare = |work, unit, speed: fn(&Speeds) -> f64, goal| {
        row(
            work,
            figure(speed(&large), &format!("{unit} at 3M")),
            figure(speed(&small), "at 100,000"),
            goal,
        );
    };
    let no_slower = Goal::AtMost(1.25);
    compare("Start-up", "ms", |at| at.startup_ms, no_slower);
    compare(
        "`GetBest`, 1 caller, not cached",
        "ms",
        |at| at.best_ms,
        no_slower,
    );
    compare("Top 10, 1 caller", "ms", |at| at.top_ten_ms, no_slower);
    compare(
        "Clustered `import` of 200,000",
        "records/s",
        |at| at.clustered_rate,
        Goal::AtLeast(0.8),
    );
    compare(
        "Scattered `import` of 100,000",
        "records/s",
        |at| at.scattered_rate,
        Goal::AtLeast(0.6),
    );
    Ok(())
}

/// What is measured at each size. Rates are records a second.
struct Speeds {
    startup_ms: f64,
    best_ms: f64,
    top_ten_ms: f64,
    clustered_rate: f64,
    scattered_rate: f64,
}

impl Speeds {
    /// `next_task` is the first task that the database does not have.
    fn measure(bench: &Bench, database: &Path, next_task: u64) -> Result<Self> {
        let startup_seconds = median_of(11, || Ok(Server::start(database, &[])?.startup_seconds))?;

        let server = Server::start(database, &["--cache-mib", "0"])?;
        let best = reads::get_best(&server, &reads::queries(bench, 1, 100), 1.5)?;
        let top_ten = reads::top_ten(bench, &server)?;
        drop(server);

        let clustered = imports::of_tasks(bench, database, next_task..next_task + 200)?;
        let scattered = imports::scattered(bench, database, 100_000, next_task)?;
        Ok(Self {
            startup_ms: 1e3 * startup_seconds,
            best_ms: best.percentile_ms(50),
            top_ten_ms: top_ten.percentile_ms(50),
            clustered_rate: clustered.records_per_second,
            scattered_rate: scattered.records_per_second,
        })
    }
}

fn measure_serving(bench: &Bench, large: &Path) -> Result<()> {
    let server = Server::start(large, &[])?;
    reads::get_best(&server, &reads::queries(bench, 64, LARGE_TASKS), 2.0)?;
    writes::submit(&server, &writes::batches(bench, 10_000, 64, 300), 4.0)?;
    memory_row(
        "Memory, serving reads and writes on 3M records",
        server.peak_mb(),
    );
    Ok(())
}

fn memory_row(work: &str, peak_mb: f64) {
    let goal = figure(MEMORY_GOAL_MB, "MB");
    row(work, figure(peak_mb, "MB"), goal, Goal::AtMost(1.0));
}
