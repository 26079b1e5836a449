//! Splits and joins lines, and spells each cell as aiter does, however a spreadsheet saved it.

use std::io::{Cursor, SeekFrom};

use csv::{Position, ReaderBuilder, StringRecord, Trim};
use serde_json::Value;

use super::columns::{self, NUMBERED_CHOICES, Role};
use crate::{
    model::{Invalid, excerpt},
    text::{
        FormatError,
        csv_row::{self, SEPARATORS},
    },
};

/// Real rows have some hundred bytes.
pub const LINE_BYTES: usize = 16 << 10;
/// What Python writes for a number that a failed search did not find.
const NO_CHOICE: [&str; 3] = ["None", "nan", "NaN"];

/// Splits lines that have one separator. Building a parser is slow, so one serves for all.
pub struct Splitter {
    pub separator: char,
    parser: csv::Reader<Cursor<Vec<u8>>>,
}

impl Splitter {
    pub fn new(separator: char) -> Self {
        let parser = ReaderBuilder::new()
            .delimiter(separator as u8)
            .has_headers(false)
            .flexible(true)
            .trim(Trim::All)
            .from_reader(Cursor::default());
        Self { separator, parser }
    }

    /// For the lines below this header, whose first separator is theirs too.
    pub fn for_header(header: &str) -> Self {
        let separator = header.chars().find(|c| SEPARATORS.contains(c));
        Self::new(separator.unwrap_or(','))
    }

    pub fn split(&mut self, line: &str) -> Result<Vec<String>, FormatError> {
        Invalid::check_limit("line", line.len(), LINE_BYTES, "bytes")?;
        // The parser would take the end of the line for the missing quote.
        if !line.matches('"').count().is_multiple_of(2) {
            return Err("a double quote is not closed".into());
        }
        let cells = self.split_once(line)?;
        let cells = match &cells[..] {
            // A spreadsheet that did not split at the commas saves the whole row as one cell.
            [whole_row] => self.split_once(whole_row)?,
            _ => cells,
        };
        if let Some(cell) = cells.iter().find(|cell| cell.contains(char::is_control)) {
            return Err(format!("the cell {} has a control character", excerpt(cell)).into());
        }
        Ok(cells)
    }

    fn split_once(&mut self, line: &str) -> Result<Vec<String>, FormatError> {
        *self.parser.get_mut() = Cursor::new(line.into());
        self.parser.seek_raw(SeekFrom::Start(0), Position::new())?;
        let mut record = StringRecord::new();
        self.parser.read_record(&mut record)?;
        // After a space, as in `1, "a"`, the parser takes the quotes for a part of the cell.
        let without_quotes = |cell: &str| cell.trim_matches(is_padding).to_owned();
        Ok(record.iter().map(without_quotes).collect())
    }
}

/// What may stand around a cell's text.
pub fn is_padding(c: char) -> bool {
    c == '"' || c == '\u{feff}' || c.is_whitespace()
}

/// One line of CSV, without its ending.
pub fn join<'a>(cells: impl IntoIterator<Item = &'a str>) -> Result<String, FormatError> {
    let cells = Vec::from_iter(cells);
    // Building a writer for each row would double the time of an import.
    if !cells
        .iter()
        .any(|cell| cell.contains([',', '"', '\n', '\r']))
    {
        return Ok(cells.join(","));
    }
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells)?;
    let line = String::from_utf8(writer.into_inner()?)?;
    Ok(line.trim_end_matches('\n').into())
}

/// The cell as aiter would have written it.
pub fn clean(column: &str, cell: &str, separator: char) -> Result<String, FormatError> {
    if cell.is_empty() {
        return Ok(String::new());
    }
    let not_whole = || format!("{column} is {}, not a whole number", excerpt(cell));
    if columns::is_whole(column) {
        let number = whole_number(cell).filter(|number| *number >= 0);
        return Ok(number.ok_or_else(not_whole)?.to_string());
    }
    if NUMBERED_CHOICES.contains(&column) && !NO_CHOICE.contains(&cell) {
        return Ok(whole_number(cell).ok_or_else(not_whole)?.to_string());
    }
    Ok(match columns::role(column) {
        Role::Result => {
            clean_measure(cell, separator).map_err(|error| format!("{column}: {}", error.0))?
        }
        _ if cell.eq_ignore_ascii_case("true") => "True".into(),
        _ if cell.eq_ignore_ascii_case("false") => "False".into(),
        Role::Key | Role::Config => whole_number(cell).map_or(cell.into(), |n| n.to_string()),
        Role::Device | Role::Tag | Role::Unknown => cell.into(),
    })
}

/// Reads `16`, and also `16.0` or `16,00`. In `16,000` the mark may as well stand for thousands.
fn whole_number(cell: &str) -> Option<i64> {
    let (whole, decimals) = cell.split_once(['.', ',']).unwrap_or((cell, ""));
    let has_no_fraction = decimals.len() != 3 && decimals.bytes().all(|digit| digit == b'0');
    whole.parse().ok().filter(|_| has_no_fraction)
}

/// A number or a percentage, with a decimal point.
fn clean_measure(cell: &str, separator: char) -> Result<String, FormatError> {
    match cell.strip_suffix('%') {
        Some(percent) => Ok(csv_row::number(percent.trim_end(), separator)?.1 + "%"),
        None => Ok(csv_row::number(cell, separator)?.1),
    }
}

/// A clean cell as a member of a key or a config.
pub fn to_json(cell: &str) -> Value {
    match cell {
        "True" => true.into(),
        "False" => false.into(),
        _ => cell.parse().map_or_else(|_| cell.into(), Value::Number),
    }
}

/// A member of a key or a config as a cell.
pub fn of_json(column: &str, value: &Value) -> Result<String, FormatError> {
    let text = match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::Array(_) | Value::Object(_) => {
            return Err(format!("{column} is a list or an object, which no cell can hold").into());
        }
    };
    if text.contains(char::is_control) {
        return Err(format!("{column} has a control character").into());
    }
    clean(column, &text, ',')
}
