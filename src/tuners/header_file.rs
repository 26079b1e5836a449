//! Reads the header that several files share, where a format keeps it in a file of its own.
//!
//! It arrives as the companion of each of those files.

use std::io::{self, Read};

use super::{format::Hints, formats};
use crate::text::{FormatError, input::Input};

const HEADER_BYTES: usize = 64 << 10;

/// The name of the header's file, for a file that needs one.
pub fn name_for(hints: &Hints) -> Option<&'static str> {
    formats().find_map(|format| format.header_file(hints))
}

/// The header's text, or why it has none. It is `None` if no companion was sent.
pub fn read(companion: &mut dyn Read) -> io::Result<Option<Result<String, FormatError>>> {
    let mut input = Input::open(companion, 0)?;
    let mut text = String::new();
    let mut bytes = Vec::new();
    while let Some(line) = input.read_line(&mut bytes)? {
        match line.text(&bytes) {
            Ok(part) => text.extend(part.map(|part| format!("{part}\n"))),
            Err(error) => return Ok(Some(Err(error))),
        }
        if text.len() > HEADER_BYTES {
            let cause = format!("it is longer than the limit of {HEADER_BYTES} bytes");
            return Ok(Some(Err(cause.into())));
        }
    }
    Ok(match input.damage {
        Some(damage) => Some(Err(damage.into())),
        None => (!text.is_empty()).then_some(Ok(text)),
    })
}
