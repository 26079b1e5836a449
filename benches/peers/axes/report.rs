//! Prints the Markdown matrix of operations by axes, a row at a time.

use itertools::Itertools;

use super::{
    sizes::{Axis, RECORDS},
    storage::Engine,
};
use crate::table::rounded;

const LOOKUP_RATIO: f64 = 2.0;
const LINEAR_RATIO: f64 = 12.0;
const MEMORY_MB: f64 = 200.0;

/// How much longer an operation may take at ten times the size.
#[derive(Clone, Copy)]
pub enum Bound {
    Lookup,
    /// A lookup whose answer depends on every record of its place.
    LookupOfWholePlace,
    Linear,
}

impl Bound {
    fn along(self, axis: &str) -> f64 {
        match self {
            Self::LookupOfWholePlace if axis == RECORDS => LINEAR_RATIO,
            Self::Lookup | Self::LookupOfWholePlace => LOOKUP_RATIO,
            Self::Linear => LINEAR_RATIO,
        }
    }

    fn label(self) -> String {
        match self {
            Self::Lookup => format!("{LOOKUP_RATIO}"),
            Self::LookupOfWholePlace => format!("{LOOKUP_RATIO}†"),
            Self::Linear => format!("{LINEAR_RATIO}"),
        }
    }
}

pub fn header(axes: &[&Axis], engine: &Engine) {
    let engine = match engine {
        Engine::Sqlite => "SQLite",
        Engine::Postgres { .. } => "PostgreSQL",
    };
    let title = |axis: &&Axis| format!("{} {}", axis.usual_size(), axis.name);
    let titles = axes.iter().map(title).join(" | ");
    println!("\n| On {engine} | Bound | Usual, ms | {titles} |");
    println!("|---|---|---|{}", "---|".repeat(axes.len()));
}

/// `seconds` has the time on each database, under its name. The usual one is the first.
pub fn row(operation: &str, bound: Bound, seconds: &[(&str, f64)]) {
    let (_, usual) = seconds[0];
    let cell = |&(axis, grown): &(&str, f64)| {
        let ratio = grown / usual;
        bold_unless(ratio <= bound.along(axis), format!("{ratio:.1}"))
    };
    let cells = seconds[1..].iter().map(cell).join(" | ");
    let (bound, usual) = (bound.label(), rounded(1e3 * usual));
    println!("| {operation} | {bound} | {usual} | {cells} |");
}

pub fn failed_row(operation: &str) {
    println!("| {operation} | | **failed** |");
}

pub fn footer(peaks_mb: impl Iterator<Item = f64>) {
    let cell = |peak: f64| bold_unless(peak < MEMORY_MB, format!("{peak:.0}"));
    let cells = peaks_mb.map(cell).join(" | ");
    println!("| The server's peak memory, in MB | {MEMORY_MB} | {cells} |");
    println!(
        "\nEach cell is the time with ten times its column's size, over the usual time. Misses are \
         in bold.\n† It has to read its whole place, so along `{RECORDS}` its bound is \
         {LINEAR_RATIO}."
    );
}

fn bold_unless(is_met: bool, text: String) -> String {
    if is_met { text } else { format!("**{text}**") }
}
