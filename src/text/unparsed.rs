//! A line or an entry on its way from a file to a parser.
//!
//! It may arrive as slowly as its sender likes, so a long one waits in a temporary file. Only once
//! it is whole is memory set aside for it, and for all that a parser may make of it.

use std::io;

use super::{FormatError, spill::Spill};
use crate::model::{
    json::StringTracker,
    limits::{CONTEXT_BYTES, LINE_VALUES, RECORD_BYTES},
    memory::{PARSING, Workspace},
};

/// The most that a parser makes of one byte: a pickle's opcode becomes a node in a growing list.
const PARSED_BYTES: usize = 128;
/// A context is copied and decoded, but never made into a tree.
const COPIES_OF_CONTEXT: usize = 6;
/// A parsed object takes as much memory as this many numbers.
const VALUES_OF_OBJECT: usize = 10;
/// How much is kept of a text that is too long.
const START_BYTES: u64 = 64 << 10;

#[derive(Default)]
pub struct Unparsed {
    bytes: Spill,
    is_too_long: bool,
}

impl Unparsed {
    /// What passes the limit is dropped, so that the text can be skipped to its end.
    pub fn push(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.is_too_long |= self.bytes.len() as usize + bytes.len() > CONTEXT_BYTES;
        if self.is_too_long {
            return Ok(());
        }
        self.bytes.push(bytes)
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn is_too_long(&self) -> bool {
        self.is_too_long
    }

    /// Waits for memory, and gives the text, or only its start if it is too long.
    ///
    /// `context_bytes` is the size of the largest context that the text may be read with.
    pub fn load(self, context_bytes: usize) -> io::Result<(Vec<u8>, Workspace)> {
        if self.is_too_long {
            let start = self.bytes.read(0..self.bytes.len().min(START_BYTES))?;
            return Ok((start, PARSING.take_blocking(0)));
        }
        let workspace = workspace_for(self.bytes.len() as usize, context_bytes);
        Ok((self.bytes.into_bytes()?, workspace))
    }
}

/// Waits for the memory that [`bytes_to_parse`] gives.
pub fn workspace_for(text_bytes: usize, context_bytes: usize) -> Workspace {
    PARSING.take_blocking(bytes_to_parse(text_bytes, context_bytes))
}

/// The most memory that it takes to read a text that has passed [`check_values`].
pub fn bytes_to_parse(text_bytes: usize, context_bytes: usize) -> usize {
    PARSED_BYTES * text_bytes + COPIES_OF_CONTEXT * context_bytes
}

/// Refuses a long text that has so many JSON values that parsing them could fill the memory.
pub fn check_values(text: &[u8]) -> Result<(), FormatError> {
    if text.len() <= RECORD_BYTES {
        return Ok(());
    }
    let mut strings = StringTracker::default();
    let structure = text.iter().filter(|&&byte| !strings.advance(byte));
    let weight = |byte: &u8| match byte {
        b',' | b'[' => 1,
        b'{' => VALUES_OF_OBJECT,
        _ => 0,
    };
    if structure.map(weight).sum::<usize>() > LINE_VALUES {
        return Err(FormatError(format!(
            "it has more than the limit of {LINE_VALUES} JSON values, \
             with an object counted as {VALUES_OF_OBJECT}"
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_count_only_outside_strings() {
        let numbers = "1,".repeat(LINE_VALUES + 1);
        let refusal = check_values(numbers.as_bytes()).unwrap_err().0;
        assert!(
            refusal.contains("limit of 1000000 JSON values"),
            "{refusal}"
        );
        check_values(format!("\"{numbers}\"").as_bytes()).unwrap();

        let objects = r#"{"a name": 1},"#.repeat(LINE_VALUES / VALUES_OF_OBJECT);
        assert!(check_values(objects.as_bytes()).is_err());
    }
}
