//! Turns bytes into text, lines, JSON and rows, and values back into text. It knows no tuner.

pub mod csv_row;
pub mod decode;
pub mod display;
pub mod input;
pub mod json_items;
pub mod lenient_json;
pub mod millis;
pub mod near;
pub mod pickle;
pub mod python_json;
pub mod spill;
pub mod timestamp;
mod unpack;
pub mod unparsed;
pub mod words;

use std::fmt::Display;

/// Why a record cannot be read or written, in words for the user.
///
/// Anything that can be displayed converts to it, so `?` works on every library's errors. That is
/// also why it cannot implement `Display` itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FormatError(pub String);

impl<T: Display> From<T> for FormatError {
    fn from(cause: T) -> Self {
        Self(cause.to_string())
    }
}
