//! Output for people: results on stdout, and notes and progress on stderr.
//!
//! Stored text came from other people and must not drive the terminal, so everything that is
//! printed from here has its control characters replaced.

use std::{
    fmt::Display,
    io::{self, Write},
};

use comfy_table::{CellAlignment, Table, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use itertools::Itertools;

use super::logs;
pub use crate::text::{
    display::{date, duration},
    words::count,
};
use crate::wire::pb;

/// A column whose title ends in this is aligned to the right. The mark is not printed.
const ALIGN_RIGHT: char = '>';

/// The text with a space in place of each control character.
pub fn printable(text: impl Display) -> String {
    text.to_string().replace(char::is_control, " ")
}

/// Prints a line of the command's result.
pub fn line(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(text))
}

/// Prints a remark on stderr. A command does not fail because nobody reads its remarks.
pub fn note(text: impl Display) {
    if logs::are_json() {
        tracing::info!("{text}");
    } else {
        writeln!(io::stderr(), "{}", printable(text)).ok();
    }
}

pub fn warning(text: impl Display) {
    note(format_args!("warning: {text}"));
}

/// Prints the error that ended the command.
pub fn error(error: &anyhow::Error) {
    let explanation = explain(error);
    if logs::are_json() {
        tracing::error!("{explanation}");
    } else {
        note(format_args!("error: {explanation}"));
    }
}

/// An error and its causes in one line, with a server's message but not its metadata.
pub fn explain(error: &anyhow::Error) -> String {
    let messages = error
        .chain()
        .map(|cause| match cause.downcast_ref::<tonic::Status>() {
            Some(status) => status.message().to_owned(),
            None => cause.to_string(),
        });
    messages.dedup().join(": ")
}

/// Prints rows under their titles, if there are any. See [`ALIGN_RIGHT`] for titles such as `ID>`.
pub fn table(titles: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> io::Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    if !titles.is_empty() {
        table.set_header(
            titles
                .iter()
                .map(|title| title.trim_end_matches(ALIGN_RIGHT)),
        );
    }
    for row in rows {
        table.add_row(row.into_iter().map(printable));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    for (column, title) in table.column_iter_mut().zip(titles) {
        if title.ends_with(ALIGN_RIGHT) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    writeln!(io::stdout(), "{}", table.trim_fmt())
}

/// Prints a name and its value on each line.
pub fn fields(fields: impl IntoIterator<Item = (&'static str, String)>) -> io::Result<()> {
    let rows = fields
        .into_iter()
        .map(|(name, value)| vec![name.to_owned(), value]);
    table(&[], rows)
}

/// The text, or a dash if it is empty, so that no cell of a table is blank.
pub fn or_dash(text: &str) -> String {
    if text.is_empty() {
        "-".into()
    } else {
        text.into()
    }
}

/// A record's mean cost, or why it has none.
pub fn record_time(record: &pb::Record) -> String {
    if let Some(cost) = record.mean_cost {
        return duration(cost);
    }
    if record.status() == pb::Status::Untimed {
        return "untimed".into();
    }
    match record.error_no() {
        0 => "failed".into(),
        number => format!("failed ({number})"),
    }
}

/// `FILE:LINE`, or only the file if the line is 0, which means none.
pub fn file_and_line(file: &str, line: u64) -> String {
    if line > 0 {
        format!("{file}:{line}")
    } else {
        file.into()
    }
}

/// A bar over `total_bytes`, or a running count if that is unknown.
///
/// It shows only on a terminal, and is cleared when it is dropped.
pub fn progress(total_bytes: Option<u64>) -> ProgressBar {
    let bar = total_bytes.map_or_else(ProgressBar::no_length, ProgressBar::new);
    let template = match total_bytes {
        Some(_) => "{bar:30} {bytes}/{total_bytes}, {eta} left {wide_msg}",
        None => "{spinner} {bytes} {wide_msg}",
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}
