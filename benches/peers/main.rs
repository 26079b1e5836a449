//! Measures tunedb beside its peers, in one run, and prints the table for `docs/figures.md`.
//!
//! Run it through `scripts/bench`, which installs the peers. Arguments choose sections, and with
//! no argument all of them run.

mod axes;
mod closest;
mod compare;
mod dashboard;
mod growth;
mod imports;
mod load;
mod logs;
mod peers;
mod pods;
mod process;
mod python;
mod reads;
mod sqlite;
mod table;
mod workers;
mod writes;

// This is generated code, of which the benchmarks use only a part.
#[allow(clippy::large_enum_variant, dead_code)]
mod v1 {
    include!(concat!(env!("OUT_DIR"), "/client/tunedb.v1.rs"));
}

use std::{env, path::PathBuf};

use anyhow::{Result, ensure};
use logs::Logs;

const SECTIONS: [&str; 11] = [
    "import", "autotvm", "reads", "closest", "pods", "writes", "postgres", "growth", "compare",
    "python", "axes",
];

/// What every section needs: a scratch folder, and a maker of records.
pub struct Bench {
    /// On the checkout's disk, where a commit really has to be synced.
    folder: tempfile::TempDir,
    pub logs: Logs,
}

impl Bench {
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

fn main() -> Result<()> {
    let chosen: Vec<String> = env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .collect();
    let fleets = workers::FLEETS.map(|fleet| fleet.section);
    let sections = [&SECTIONS[..], &fleets].concat();
    ensure!(
        chosen.iter().all(|name| sections.contains(&name.as_str())),
        "the sections are {sections:?}"
    );
    let runs = |section: &str| chosen.is_empty() || chosen.iter().any(|name| name == section);
    let bench = Bench {
        folder: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?,
        logs: Logs::new()?,
    };

    // The section `axes` has a table of its own.
    if chosen != ["axes"] {
        table::header();
    }
    if ["import", "autotvm", "reads"].into_iter().any(runs) {
        // These three sections share one database of the first 1,000 tasks, or 1M records.
        let database = bench.path("million.sqlite");
        let import = imports::of_tasks(&bench, &database, 0..1000)?;
        if runs("import") {
            imports::against_sqlite(&bench, &database, &import)?;
        }
        if runs("autotvm") {
            imports::against_autotvm(&bench, &import)?;
        }
        if runs("reads") {
            reads::on_sqlite(&bench, &database)?;
        }
    }
    if runs("closest") {
        closest::under_writes(&bench)?;
    }
    if runs("pods") {
        pods::start_at_once(&bench)?;
    }
    if runs("writes") {
        writes::on_sqlite(&bench)?;
    }
    if runs("postgres") {
        writes::on_postgres(&bench)?;
    }
    for fleet in workers::FLEETS.iter().filter(|fleet| runs(fleet.section)) {
        fleet.run(&bench)?;
    }
    if runs("growth") {
        growth::compare_sizes(&bench)?;
    }
    if runs("compare") {
        compare::on_sqlite(&bench)?;
    }
    if runs("python") {
        python::first_lookup()?;
    }
    if runs("axes") {
        axes::measure(&bench)?;
    }
    Ok(())
}
