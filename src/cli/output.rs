//! Output for people: tables and units on stdout, notes and progress on stderr.

use std::{
    fmt::Display,
    io::{self, Write},
};

use indicatif::{ProgressBar, ProgressStyle};

pub use crate::text::display::{date, duration};

/// Stored text came from other people, and must not drive the terminal.
pub fn printable(text: impl Display) -> String {
    text.to_string().replace(char::is_control, " ")
}

pub fn line(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(text))
}

pub fn note(text: impl Display) {
    if super::logs::are_json() {
        return tracing::info!("{text}");
    }
    writeln!(io::stderr(), "{}", printable(text)).ok();
}

/// An error and its causes in a line, with a server's message but not its metadata.
pub fn explain(error: &anyhow::Error) -> String {
    let mut parts: Vec<String> = Vec::new();
    for cause in error.chain() {
        parts.push(
            cause
                .downcast_ref::<tonic::Status>()
                .map_or_else(|| cause.to_string(), |status| status.message().into()),
        );
    }
    parts.dedup();
    parts.join(": ")
}

/// Prints rows under a header, or without one if it is empty. Columns whose title ends in `>` align right.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> io::Result<()> {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    if !header.is_empty() {
        table.set_header(header.iter().map(|title| title.trim_end_matches('>')));
    }
    table.add_rows(rows.into_iter().map(|row| row.into_iter().map(printable)));
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if header.get(index).is_some_and(|title| title.ends_with('>')) {
            column.set_cell_alignment(comfy_table::CellAlignment::Right);
        }
    }
    writeln!(io::stdout(), "{}", table.trim_fmt())
}

pub fn or_dash(text: &str) -> String {
    if text.is_empty() {
        "-".into()
    } else {
        text.into()
    }
}

pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A bar over `total` bytes, or a running count if that is unknown. It shows only on a terminal.
pub fn progress(total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (
            ProgressBar::new(total),
            "{bar:30} {bytes}/{total_bytes}, {eta} left {wide_msg}",
        ),
        None => (ProgressBar::no_length(), "{spinner} {bytes} {wide_msg}"),
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.with_style(style)
        .with_finish(indicatif::ProgressFinish::AndClear)
}
