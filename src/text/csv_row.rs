//! A CSV row, also as a spreadsheet saves it: other separators, quotes, padding and decimal commas.

use super::FormatError;
use crate::model::excerpt;

pub const SEPARATORS: [char; 3] = [',', ';', '\t'];

pub struct CsvRow {
    /// Trimmed, and without the empty ones at the end.
    pub cells: Vec<String>,
    separator: char,
}

impl CsvRow {
    /// The first separator in the line is taken to be its only one.
    pub fn split(line: &str) -> Result<Self, FormatError> {
        let row = Self::split_once(line)?;
        match &row.cells[..] {
            // A spreadsheet that did not see the commas as separators saves the whole row as one cell.
            [cell] => Self::split_once(cell),
            _ => Ok(row),
        }
    }

    fn split_once(line: &str) -> Result<Self, FormatError> {
        let separator = line.chars().find(|c| SEPARATORS.contains(c)).unwrap_or(',');
        let (mut cells, mut cell, mut quoted) = (Vec::new(), String::new(), false);
        let mut chars = line
            .trim_end_matches(SEPARATORS)
            .chars()
            .chain([separator])
            .peekable();
        while let Some(c) = chars.next() {
            match c {
                '"' if quoted && chars.next_if_eq(&'"').is_some() => cell.push('"'),
                '"' => quoted = !quoted,
                _ if c == separator && !quoted => {
                    cells.push(std::mem::take(&mut cell).trim().to_owned())
                }
                _ => cell.push(c),
            }
        }
        if quoted {
            return Err("a double quote is not closed".into());
        }
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        Ok(Self { cells, separator })
    }

    /// A cell of this row as a number, and its text with a decimal point.
    pub fn number(&self, cell: &str) -> Result<(f64, String), FormatError> {
        let could_be_thousands = |(whole, rest): (&str, &str)| {
            !whole.starts_with('0') && whole.len() <= 3 && rest.len() == 3
        };
        if self.separator == ',' && cell.split_once(',').is_some_and(could_be_thousands) {
            return Err(format!(
                "the comma in {} may mark decimals or thousands; write a decimal point",
                excerpt(cell)
            )
            .into());
        }
        let text = cell.replacen(',', ".", 1);
        Ok((
            text.parse()
                .map_err(|_| format!("{} is not a number", excerpt(cell)))?,
            text,
        ))
    }
}
