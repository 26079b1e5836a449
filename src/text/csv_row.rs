//! Splits a CSV row, also one that a spreadsheet saved with other separators, quotes, padding or
//! decimal commas.
//!
//! The `csv` crate does not fit here. It accepts a quote that is never closed, which is the sign of
//! a torn row, and it takes a quote that follows padding for part of the cell.

use std::mem;

use super::FormatError;
use crate::model::excerpt;

pub const SEPARATORS: [char; 3] = [',', ';', '\t'];

pub struct CsvRow {
    /// Trimmed, and without the empty ones at the end.
    pub cells: Vec<String>,
    separator: char,
}

impl CsvRow {
    /// The first separator in the line is taken to be the separator of all its cells.
    pub fn split(line: &str) -> Result<Self, FormatError> {
        let row = Self::split_literally(line)?;
        match &row.cells[..] {
            // A spreadsheet that did not split at the commas saves the whole row as one cell.
            [whole_row] => Self::split_literally(whole_row),
            _ => Ok(row),
        }
    }

    fn split_literally(line: &str) -> Result<Self, FormatError> {
        let separator = line.chars().find(|c| SEPARATORS.contains(c)).unwrap_or(',');
        let mut cells = Vec::new();
        let mut cell = String::new();
        let mut quoted = false;
        let mut chars = line.trim_end_matches(SEPARATORS).chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                // Inside quotes, two quotes stand for one.
                '"' if quoted && chars.next_if_eq(&'"').is_some() => cell.push('"'),
                '"' => quoted = !quoted,
                _ if c == separator && !quoted => cells.push(mem::take(&mut cell).trim().into()),
                _ => cell.push(c),
            }
        }
        if quoted {
            return Err("a double quote is not closed".into());
        }
        cells.push(cell.trim().into());
        while cells.last().is_some_and(String::is_empty) {
            cells.pop();
        }
        Ok(Self { cells, separator })
    }

    /// A cell of this row as a number, and as text that has a decimal point.
    pub fn number(&self, cell: &str) -> Result<(f64, String), FormatError> {
        number(cell, self.separator)
    }
}

/// As [`CsvRow::number`], for a cell of any row that has this separator.
pub fn number(cell: &str, separator: char) -> Result<(f64, String), FormatError> {
    if separator == ',' && comma_may_mark_thousands(cell) {
        let cause = format!(
            "the comma in {} may mark decimals or thousands; write a decimal point",
            excerpt(cell)
        );
        return Err(cause.into());
    }
    let text = cell.replacen(',', ".", 1);
    let Ok(number) = text.parse() else {
        return Err(format!("{} is not a number", excerpt(cell)).into());
    };
    Ok((number, text))
}

/// True of `1,011`, but not of `0,011` or `1,5`.
fn comma_may_mark_thousands(cell: &str) -> bool {
    let Some((before, after)) = cell.split_once(',') else {
        return false;
    };
    !before.starts_with('0') && before.len() <= 3 && after.len() == 3
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_split_however_it_was_saved() {
        for line in [
            r#"a,b c,"0,5""#,
            r#"a , "b c" , "0,5" ,,"#,
            "a;b c;0,5",
            "a\tb c\t0,5",
            r#""a,b c,""0,5""";;"#,
        ] {
            let cells = CsvRow::split(line).unwrap().cells;
            assert_eq!(cells, ["a", "b c", "0,5"], "{line}");
        }
    }

    #[test]
    fn a_quote_that_is_not_closed_is_refused() {
        let error = CsvRow::split(r#"a,b,"0.01"#).err().unwrap();
        assert_eq!(error.0, "a double quote is not closed");
    }
}
