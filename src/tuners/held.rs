//! Texts of a file that have to wait until later parts of it have been read.
//!
//! All but the first few are in a temporary file.

use std::io;

use crate::text::{FormatError, spill::SpillList};

const TEXT: u8 = 0;
const ERROR: u8 = 1;

/// A text, or why it could not be cut out of its file.
pub struct FileText {
    pub line: u64,
    pub text: Result<String, FormatError>,
}

#[derive(Default)]
pub struct HeldTexts(SpillList);

impl HeldTexts {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn push(&mut self, line: u64, text: Result<&str, &FormatError>) -> io::Result<()> {
        let (kind, text) = match text {
            Ok(text) => (TEXT, text),
            Err(FormatError(cause)) => (ERROR, cause.as_str()),
        };
        // The text comes first, so that it can be read back without being moved.
        self.0
            .push(&[text.as_bytes(), &line.to_le_bytes(), &[kind]])
    }

    /// About the length of a text, without reading it.
    pub fn length_of(&self, position: usize) -> io::Result<usize> {
        self.0.length_of(position)
    }

    pub fn get(&self, position: usize) -> io::Result<FileText> {
        let mut bytes = self.0.get(position)?;
        let (text, &[line @ .., kind]) = bytes
            .split_last_chunk::<9>()
            .ok_or(io::ErrorKind::UnexpectedEof)?;
        bytes.truncate(text.len());
        let text = String::from_utf8(bytes).map_err(io::Error::other)?;
        Ok(FileText {
            line: u64::from_le_bytes(line),
            text: if kind == TEXT {
                Ok(text)
            } else {
                Err(FormatError(text))
            },
        })
    }
}
