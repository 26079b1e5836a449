//! Decides which format a file or a line is in, by asking each format in turn.
//!
//! The format that the user or the file's name chose is asked first. The others are asked even
//! then, so that a file of another format is refused with that format's name.

use std::io;

use itertools::Itertools;
use serde::Deserialize;

use super::{
    format::{
        DocumentFormat, FormatRef, Growth, Hints, LineFormat, MemberRole, Recognition, Syntax,
    },
    formats,
    reader::Parsed,
};
use crate::text::{FormatError, decode::without_mark, input::Input};

pub const NOT_A_RECORD: &str = "not a record of any supported format";
/// How much of a line is looked at to tell whether a document starts on it.
const LINE_START_BYTES: usize = 4 << 10;

pub fn line_formats() -> impl Iterator<Item = &'static dyn LineFormat> {
    formats().filter_map(|format| format.syntax().lines())
}

pub fn document_formats() -> impl Iterator<Item = &'static dyn DocumentFormat> {
    formats().filter_map(|format| format.syntax().document())
}

/// The format that the user chose for a file, or else the one that claims its name or its header.
pub fn chosen_format(hints: &Hints) -> Option<FormatRef> {
    let by_name = || formats().find(|format| format.claims_file_name(hints.base_name()));
    let by_header = || {
        hints.shared_header.as_ref()?;
        formats().find(|format| format.header_file(hints).is_some())
    };
    hints.format.or_else(by_name).or_else(by_header)
}

/// Refuses a record in the format `found` if the user chose another tuner's format.
pub fn check_wanted(wanted: Option<FormatRef>, found: FormatRef) -> Result<(), FormatError> {
    match wanted {
        Some(wanted) if wanted.tuner() != found.tuner() => {
            let owner = found.tuner().unwrap_or(found.name());
            Err(format!("this is a record of {owner}, but the format was given as {wanted}").into())
        }
        _ => Ok(()),
    }
}

/// Why no format could read a line.
pub enum LineError {
    /// It is surely some format's line, but that format refuses it.
    Damaged(FormatError),
    /// Nothing shows that it comes from a tuner at all.
    Unknown(FormatError),
}

/// Finds the format of a line, and gives it with what `read` made of the line in that format.
///
/// Formats that are sure of the line are asked before those that are not, and `likeliest` is the
/// first of its kind. In a file of one format, each line is therefore read once.
pub fn read_line<Candidates: Iterator<Item = FormatRef>>(
    text: &str,
    likeliest: Option<FormatRef>,
    candidates: impl Fn() -> Candidates,
    mut read: impl FnMut(FormatRef) -> Result<Parsed, FormatError>,
) -> Result<(FormatRef, Parsed), LineError> {
    let mut last_error = None;
    for recognition in [Recognition::Yes, Recognition::Maybe] {
        let others = candidates().filter(|format| Some(*format) != likeliest);
        for format in likeliest.into_iter().chain(others) {
            if format.recognizes(text) != recognition {
                continue;
            }
            match read(format) {
                Ok(Parsed::OtherFormat) => {}
                Ok(parsed) => return Ok((format, parsed)),
                Err(error) if recognition == Recognition::Yes => {
                    return Err(LineError::Damaged(error));
                }
                Err(error) => last_error = Some(error),
            }
        }
    }
    let error = last_error.unwrap_or_else(|| NOT_A_RECORD.into());
    Err(LineError::Unknown(error))
}

/// Whether a JSON document starts on the next line. If so, the input is left at its opening brace.
pub fn starts_document(input: &mut Input, hints: &Hints) -> io::Result<bool> {
    input.start_line()?;
    let start = peek_line(input)?;
    let text = start.trim_start_matches([' ', '\t']);
    if !is_document_start(text, hints) {
        return Ok(false);
    }
    let indent = start.len() - text.len();
    input.take(indent);
    Ok(true)
}

/// The start of the next line, with its line ending. It never waits for a pipe's following line.
fn peek_line(input: &mut Input) -> io::Result<String> {
    let mut bytes = Vec::new();
    while bytes.len() < LINE_START_BYTES
        && !matches!(bytes.last(), Some(b'\n' | b'\r'))
        && let Some(byte) = input.peek(bytes.len())?
    {
        bytes.push(byte);
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn is_document_start(text: &str, hints: &Hints) -> bool {
    let Some(inside) = text.strip_prefix('{') else {
        return false;
    };
    // A log never has a brace alone on a line, and indented JSON always has.
    if matches!(inside.trim_start_matches([' ', '\t']), "\n" | "\r") {
        return true;
    }
    match chosen_format(hints).map(|format| format.syntax()) {
        Some(Syntax::Document(_)) => {
            let is_log = line_formats().any(|format| format.recognizes(text) == Recognition::Yes);
            let may_be_log = line_formats().any(|format| format.growth(text).is_some());
            // The user's choice outweighs a mere sign of a log, but a file's name does not.
            !is_log && (hints.format.is_some() || !may_be_log)
        }
        Some(Syntax::Lines(format)) if format.growth(text).is_some() => false,
        _ => first_member(inside)
            .is_some_and(|name| document_formats().any(|format| format.is_first_member(name))),
    }
}

/// The first name in an object, given the text after its opening brace.
fn first_member(inside: &str) -> Option<&str> {
    Deserialize::deserialize(&mut serde_json::Deserializer::from_str(inside)).ok()
}

/// Whether some format would take a document's member of this name for entries.
pub fn is_reserved_member(name: &str) -> bool {
    document_formats().any(|format| {
        let roles = [b'{', b'['].map(|value_start| format.member_role(name, value_start));
        roles != [MemberRole::Header; 2]
    })
}

/// How to follow a file that is still being written, judged by its name and its first bytes.
pub fn growth(file_name: &str, start: &[u8]) -> Growth {
    let text = String::from_utf8_lossy(start);
    let first = growth_of_lines(file_name, &text).next();
    first.unwrap_or(Growth::Whole)
}

/// Whether the bytes hold records, each of which can be read without any other line.
pub fn has_independent_lines(file_name: &str, bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    growth_of_lines(file_name, &text)
        .all_equal_value()
        .is_ok_and(|growth| growth == Growth::Lines)
}

/// The growth that each line allows. It passes over the lines that no format knows.
///
/// The text is not decoded from UTF-16: such a file can only be read whole, from its mark on.
fn growth_of_lines<'a>(file_name: &str, text: &'a str) -> impl Iterator<Item = Growth> + use<'a> {
    let hints = Hints {
        file_name: file_name.into(),
        ..Hints::default()
    };
    let is_document =
        chosen_format(&hints).is_some_and(|format| format.syntax().document().is_some());
    let safest_growth = move |line| {
        if is_document {
            return Some(Growth::Whole);
        }
        line_formats()
            .filter_map(|format| format.growth(line))
            .max()
    };
    without_mark(text)
        .lines()
        .map(str::trim)
        .filter_map(safest_growth)
}

/// Whether a file of this name is a Python program. A list in one can look like a line of a log.
pub fn is_program(name: &str) -> bool {
    name.ends_with(".py")
}
