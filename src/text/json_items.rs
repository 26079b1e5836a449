//! Cuts a large JSON document into its items as it streams by, without parsing them.
//!
//! It follows only brackets and strings, so an item that is damaged, or is not strict JSON, costs only itself.

use std::io;

use super::{FormatError, decode::checked_utf8, input::Input};
use crate::model::limits::CONTEXT_BYTES;

/// What is being cut out, which decides where it ends.
#[derive(Clone, Copy, PartialEq)]
pub enum JsonPiece {
    /// A member's name, up to its colon.
    Name,
    Value,
    /// An element or a whole member, of which tuners write one to a line.
    Item,
}

/// Skips white space, commas and comment lines, and gives the byte after them.
pub fn next_byte(input: &mut Input) -> io::Result<Option<u8>> {
    loop {
        match input.peek(0)? {
            Some(b'#') => _ = input.read_line(&mut Vec::new())?,
            Some(byte) if byte == b',' || byte.is_ascii_whitespace() => input.take(1),
            other => return Ok(other),
        }
    }
}

/// Takes the next piece. It may be cut short or malformed: parsing it will tell.
pub fn take(input: &mut Input, piece: JsonPiece) -> io::Result<Result<String, FormatError>> {
    let first = input.peek(0)?.unwrap_or_default();
    let mut scan = Scan {
        piece,
        first,
        depth: 0,
        quoted: false,
        escaped: false,
        last: 0,
        spans_lines: false,
        at_line_start: false,
    };
    let (mut text, mut length) = (Vec::new(), 0usize);
    loop {
        let bytes = input.fill()?;
        let end = bytes
            .iter()
            .enumerate()
            .find_map(|(at, &byte)| Some(at + usize::from(scan.ends_at(byte)?)));
        let count = end.unwrap_or(bytes.len());
        length = length.saturating_add(count);
        if length <= CONTEXT_BYTES {
            text.extend_from_slice(&bytes[..count]);
        }
        input.take(count);
        if end.is_some() || count == 0 {
            break;
        }
    }
    if length > CONTEXT_BYTES {
        return Ok(Err(format!(
            "the entry is longer than the limit of {CONTEXT_BYTES} bytes"
        )
        .into()));
    }
    Ok(checked_utf8(text.trim_ascii()).map(str::to_owned))
}

struct Scan {
    piece: JsonPiece,
    first: u8,
    depth: usize,
    quoted: bool,
    escaped: bool,
    /// The last byte that was not white space.
    last: u8,
    /// Whether a line has ended with an opening bracket, as it does in indented JSON.
    spans_lines: bool,
    at_line_start: bool,
}

impl Scan {
    /// If the piece ends here, whether `byte` is still part of it.
    fn ends_at(&mut self, byte: u8) -> Option<bool> {
        let is_break = matches!(byte, b'\n' | b'\r');
        // The line before was torn, and this one starts the next item.
        let restarts = self.piece == JsonPiece::Item
            && self.at_line_start
            && !self.spans_lines
            && byte == self.first;
        if restarts || (is_break && (self.quoted || !matches!(self.first, b'"' | b'{' | b'['))) {
            return Some(false);
        }
        self.at_line_start = is_break;
        self.spans_lines |= is_break && matches!(self.last, b'{' | b'[');
        if !byte.is_ascii_whitespace() {
            self.last = byte;
        }
        if self.quoted {
            self.quoted = byte != b'"' || self.escaped;
            self.escaped = byte == b'\\' && !self.escaped;
            return None;
        }
        match (byte, self.depth) {
            (b'"', _) => self.quoted = true,
            (b'{' | b'[', _) => self.depth += 1,
            (b'}' | b']' | b',', 0) => return Some(false),
            (b':', 0) if self.piece == JsonPiece::Name => return Some(false),
            (b'}' | b']', 1) => return Some(true),
            (b'}' | b']', _) => self.depth -= 1,
            _ => {}
        }
        None
    }
}
