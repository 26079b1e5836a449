//! A comparison for people: the rows that matter, and what all of them add up to.

use std::{collections::HashMap, io};

use itertools::Itertools;

use super::AxisFlag;
use crate::{
    cli::output::{self, count, duration, or_dash},
    model::{Target, limits::PAGE_ITEMS, shorten},
    text::display::percent,
    wire::pb::{self, Change},
};

/// How many rows are shown of each kind that is not slower, faster or lost.
const MINOR_ROWS: usize = 5;

pub struct Table {
    axis: AxisFlag,
    has_suite: bool,
    shows_all: bool,
    unprinted: Vec<pb::ComparedWorkload>,
    minor_rows: HashMap<Change, usize>,
    hidden: u64,
    has_printed: bool,
}

impl Table {
    pub fn new(axis: AxisFlag, has_suite: bool, shows_all: bool) -> Self {
        Self {
            axis,
            has_suite,
            shows_all,
            unprinted: Vec::new(),
            minor_rows: HashMap::new(),
            hidden: 0,
            has_printed: false,
        }
    }

    pub fn add(&mut self, rows: Vec<pb::ComparedWorkload>) -> io::Result<()> {
        for row in rows {
            if self.shows(&row) {
                self.unprinted.push(row);
            } else {
                self.hidden += 1;
            }
        }
        if self.unprinted.len() >= PAGE_ITEMS {
            self.print_rows()?;
        }
        Ok(())
    }

    pub fn finish(&mut self, summary: &pb::ComparisonSummary) -> io::Result<()> {
        self.print_rows()?;
        if self.has_printed {
            if self.hidden > 0 {
                let hidden = count(self.hidden, "more row");
                output::line(format_args!("({hidden} with --all)"))?;
            }
            output::line("")?;
        }
        let fields = self.summary_fields(summary).into_iter();
        output::fields(fields.filter(|(_, text)| !text.is_empty()))
    }

    fn shows(&mut self, row: &pb::ComparedWorkload) -> bool {
        let has_news = match row.change() {
            _ if self.shows_all => return true,
            Change::Slower | Change::Faster | Change::OnlyBefore => return true,
            Change::Same => row.winner_changed || row.ratio != Some(1.0),
            Change::Untimed => row.winner_changed,
            Change::OnlyAfter | Change::Unspecified => true,
        };
        let seen = self.minor_rows.entry(row.change()).or_default();
        *seen += usize::from(has_news);
        has_news && *seen <= MINOR_ROWS
    }

    /// A column is left out if it would say the same of every row.
    fn print_rows(&mut self) -> io::Result<()> {
        type Cell = fn(&pb::ComparedWorkload) -> String;
        let rows = std::mem::take(&mut self.unprinted);
        if rows.is_empty() {
            return Ok(());
        }
        let varies = |cell: Cell| !rows.iter().map(cell).all_equal();
        let is_of_devices = self.axis == AxisFlag::Device;
        let mut repeats = rows
            .iter()
            .duplicates_by(|row| (&row.workload_id, device(row)));
        let has_repeats = repeats.next().is_some();

        let mut columns: Vec<(&str, Cell)> = vec![
            ("WORKLOAD", |row| row.workload_id.clone()),
            ("NAME", |row| shorten(&row.workload_name, 40).into()),
        ];
        if !is_of_devices {
            columns.push(("DEVICE", device));
        }
        if has_repeats && varies(target) {
            columns.push(("TARGET", target));
        }
        if has_repeats && varies(toolchain) && self.axis != AxisFlag::Toolchain {
            columns.push(("TOOLCHAIN", toolchain));
        }
        if self.has_suite {
            columns.push(("COUNT>", |row| row.count.to_string()));
        }
        columns.extend([
            ("BEFORE>", (|row| time(row.before.as_ref())) as Cell),
            ("AFTER>", |row| time(row.after.as_ref())),
            ("RATIO>", |row| row.ratio.map_or("-".into(), three_decimals)),
            ("CHANGE", change),
            ("WINNER", winner),
            ("ARGUMENTS", |row| shorten(&row.arguments, 80).into()),
        ]);

        self.has_printed = true;
        let titles = columns.iter().map(|&(title, _)| title).collect_vec();
        let cells = |row| columns.iter().map(|(_, cell)| cell(row)).collect();
        output::table(&titles, rows.iter().map(cells))
    }

    fn summary_fields(&self, summary: &pb::ComparisonSummary) -> [(&'static str, String); 10] {
        let side = |name: &str, revision: u64| match self.axis {
            AxisFlag::At if name != revision.to_string() => format!("{name} (revision {revision})"),
            AxisFlag::At => format!("revision {revision}"),
            _ => name.to_owned(),
        };
        let beyond = |rows: u64, noisy: u64| {
            let threshold = percent(summary.threshold);
            match noisy {
                0 => format!("{rows} by over {threshold}"),
                _ => format!("{rows} by over {threshold}, {noisy} of them within noise"),
            }
        };
        let unless_0 = |rows: u64| match rows {
            0 => String::new(),
            _ => rows.to_string(),
        };
        let ratio = summary.ratio.map(|ratio| self.overall(ratio, summary));
        [
            (
                "before",
                side(&summary.before_name, summary.before_revision()),
            ),
            ("after", side(&summary.after_name, summary.after_revision())),
            ("compared", summary.compared.to_string()),
            (
                "slower",
                beyond(summary.slower, summary.slower_within_noise),
            ),
            (
                "faster",
                beyond(summary.faster, summary.faster_within_noise),
            ),
            ("winner changed", summary.winners_changed.to_string()),
            ("untimed", unless_0(summary.untimed)),
            ("only before", unless_0(summary.only_before)),
            ("only after", unless_0(summary.only_after)),
            ("ratio", ratio.unwrap_or_default()),
        ]
    }

    fn overall(&self, ratio: f64, summary: &pb::ComparisonSummary) -> String {
        let weights = if self.has_suite { ", by count" } else { "" };
        format!(
            "{} (geometric mean{weights}); in total {} before and {} after",
            three_decimals(ratio),
            duration(summary.total_before),
            duration(summary.total_after),
        )
    }
}

/// The second side's winner, or else the first's.
fn either(row: &pb::ComparedWorkload) -> Option<&pb::SideWinner> {
    row.after.as_ref().or(row.before.as_ref())
}

fn device(row: &pb::ComparedWorkload) -> String {
    or_dash(either(row).map_or("", |winner| &winner.device))
}

fn target(row: &pb::ComparedWorkload) -> String {
    let text = either(row).map_or("", |winner| &winner.target);
    let brief = Target::parse_cached(text).map_or(text.to_owned(), |target| target.brief());
    or_dash(&shorten(&brief, 60))
}

fn toolchain(row: &pb::ComparedWorkload) -> String {
    let name = either(row).map_or("", |winner| &winner.toolchain);
    or_dash(&shorten(name, 60))
}

fn time(winner: Option<&pb::SideWinner>) -> String {
    match winner {
        Some(winner) => winner.cost.map_or("untimed".into(), duration),
        None => "-".into(),
    }
}

fn change(row: &pb::ComparedWorkload) -> String {
    let word = match row.change() {
        Change::Slower => "slower",
        Change::Same => "same",
        Change::Faster => "faster",
        Change::OnlyBefore => "only before",
        Change::OnlyAfter => "only after",
        Change::Untimed | Change::Unspecified => "-",
    };
    if row.within_noise && row.ratio != Some(1.0) {
        format!("{word}, within noise")
    } else {
        word.into()
    }
}

fn winner(row: &pb::ComparedWorkload) -> String {
    if row.before.is_none() || row.after.is_none() {
        "-".into()
    } else if row.winner_changed {
        "new".into()
    } else {
        "kept".into()
    }
}

fn three_decimals(ratio: f64) -> String {
    format!("{ratio:.3}")
}
