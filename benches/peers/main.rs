//! Measures tunedb beside its peers, in one run, and prints the table for `docs/figures.md`.
//!
//! Run it through `scripts/bench`, which installs the peers. Arguments choose sections; with none, all run.

mod dashboard;
mod load;
mod logs;
mod peers;
mod process;
mod reads;
mod size;
mod sqlite;
mod writes;

#[allow(clippy::large_enum_variant, dead_code)]
mod v1 {
    include!(concat!(env!("OUT_DIR"), "/client/tunedb.v1.rs"));
}

use std::path::PathBuf;

use anyhow::{Result, ensure};
use logs::Logs;

const SECTIONS: [&str; 6] = ["import", "autotvm", "reads", "writes", "postgres", "growth"];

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

pub enum Goal {
    AtLeast(f64),
    AtMost(f64),
    None,
}

/// Prints one comparison. The ratio is the first figure over the second.
pub fn row(work: &str, ours: (f64, &str), peer: (f64, &str), goal: Goal) {
    let number = |value: f64| match value {
        100.0.. => format!("{value:.0}"),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    };
    let ratio = ours.0 / peer.0;
    let verdict = |met: bool| if met { "met" } else { "**missed**" };
    let goal = match goal {
        Goal::AtLeast(bound) => format!("≥ {bound}: {}", verdict(ratio >= bound)),
        Goal::AtMost(bound) => format!("≤ {bound}: {}", verdict(ratio <= bound)),
        Goal::None => String::new(),
    };
    println!(
        "| {work} | {} {} | {} {} | {} | {goal} |",
        number(ours.0),
        ours.1,
        number(peer.0),
        peer.1,
        number(ratio)
    );
}

fn main() -> Result<()> {
    let chosen: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .collect();
    ensure!(
        chosen.iter().all(|name| SECTIONS.contains(&&**name)),
        "the sections are {SECTIONS:?}"
    );
    let runs = |section: &str| chosen.is_empty() || chosen.iter().any(|name| name == section);
    let bench = Bench {
        folder: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?,
        logs: Logs::new()?,
    };

    println!("| Work | Figure | Against | Ratio | Target |\n|---|---|---|---|---|");
    if ["import", "autotvm", "reads"].into_iter().any(runs) {
        let (database, rate) = size::import(&bench, runs("import"))?;
        if runs("autotvm") {
            size::against_autotvm(&bench, rate)?;
        }
        if runs("reads") {
            reads::on_sqlite(&bench, &database)?;
        }
    }
    if runs("writes") {
        writes::on_sqlite(&bench)?;
    }
    if runs("postgres") {
        writes::on_postgres(&bench)?;
    }
    if runs("growth") {
        size::growth(&bench)?;
    }
    Ok(())
}
