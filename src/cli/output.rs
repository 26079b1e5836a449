//! Output for people: tables and units on stdout, notes and progress on stderr.

use std::{
    fmt::Display,
    io::{self, Write},
};

use indicatif::{ProgressBar, ProgressStyle};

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
            cause.downcast_ref::<tonic::Status>().map_or_else(|| cause.to_string(), |status| status.message().into()),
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

/// Seconds to four digits, in the unit that suits them.
pub fn duration(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (scale, unit) = units.into_iter().find(|(scale, _)| seconds >= *scale).unwrap_or((1e-9, "ns"));
    let value = seconds / scale;
    let decimals = [1000.0, 100.0, 10.0].into_iter().filter(|bound| value < *bound).count();
    format!("{value:.decimals$} {unit}")
}

/// Unix seconds as a UTC date and time.
pub fn date(seconds: f64) -> String {
    let time = jiff::Timestamp::from_second(seconds as i64).ok().filter(|_| seconds.is_finite());
    time.map_or_else(|| seconds.to_string(), |time| time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string())
}

pub fn or_dash(text: &str) -> String {
    if text.is_empty() { "-".into() } else { text.into() }
}

pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A bar over `total` bytes, or a running count if that is unknown. It shows only on a terminal.
pub fn progress(total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "{bar:30} {bytes}/{total_bytes}, {eta} left {wide_msg}"),
        None => (ProgressBar::no_length(), "{spinner} {bytes} {wide_msg}"),
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.with_style(style).with_finish(indicatif::ProgressFinish::AndClear)
}

#[cfg(test)]
mod tests {
    #[test]
    fn durations_have_four_digits_and_a_unit() {
        let shown = [5.69732e-5, 0.0123456, 0.25, 3.0, 4e-8, 1234.6].map(super::duration);
        assert_eq!(shown, ["56.97 µs", "12.35 ms", "250.0 ms", "3.000 s", "40.00 ns", "1235 s"]);
    }
}
