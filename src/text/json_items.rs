//! Cuts a large JSON document into its items as it streams by, without parsing them.
//!
//! It follows only brackets and strings. So an item that is damaged, or is not strict JSON, costs
//! only itself.

use std::io;

use super::{
    FormatError,
    decode::checked_utf8,
    input::Input,
    unparsed::{Unparsed, check_values},
};
use crate::model::{json::StringTracker, limits::CONTEXT_BYTES, memory::Workspace};

/// What is being cut out, which decides where it ends.
#[derive(Clone, Copy, PartialEq)]
pub enum JsonPiece {
    /// A member's name, up to its colon.
    Name,
    /// A member's value.
    Value,
    /// An array's element, or a whole member. Files usually have one to a line.
    Item,
}

/// Skips white space, commas and comment lines, and gives the byte after them.
pub fn next_byte(input: &mut Input) -> io::Result<Option<u8>> {
    loop {
        match input.peek(0)? {
            Some(b'#') => input.skip_line()?,
            Some(byte) if byte == b',' || byte.is_ascii_whitespace() => input.take(1),
            other => return Ok(other),
        }
    }
}

/// Takes the next piece. It may be cut short or malformed, which parsing it will show.
///
/// The outer error is the reader's. The inner one is for a piece that is too large or not UTF-8.
/// The workspace is for parsing the piece, and must be dropped before any more is read.
pub fn take(
    input: &mut Input,
    piece: JsonPiece,
) -> io::Result<(Result<String, FormatError>, Workspace)> {
    let first_byte = input.peek(0)?.unwrap_or_default();
    let mut scanner = PieceScanner::new(piece, first_byte);
    let mut unparsed = Unparsed::default();
    loop {
        let bytes = input.fill()?;
        if bytes.is_empty() {
            break;
        }
        let end = scanner.find_end(bytes);
        let count = end.unwrap_or(bytes.len());
        unparsed.push(&bytes[..count])?;
        input.take(count);
        if end.is_some() {
            break;
        }
    }

    let is_too_long = unparsed.is_too_long();
    let (bytes, workspace) = unparsed.load(input.context_bytes())?;
    if is_too_long {
        let cause = format!("the entry is longer than the limit of {CONTEXT_BYTES} bytes");
        return Ok((Err(cause.into()), workspace));
    }
    let text = check_values(&bytes).and_then(|()| checked_utf8(bytes.trim_ascii()));
    Ok((text.map(str::to_owned), workspace))
}

/// Looks for the end of one piece, through as many buffers as it takes.
struct PieceScanner {
    piece: JsonPiece,
    first_byte: u8,
    strings: StringTracker,
    /// How many brackets are open.
    depth: usize,
    /// The last byte that was not white space.
    last_visible: u8,
    /// Whether a line has ended with an opening bracket, as lines of indented JSON do.
    is_indented: bool,
    at_line_start: bool,
}

/// Where a piece ends, seen from one byte.
enum PieceEnd {
    Before,
    After,
}

impl PieceScanner {
    fn new(piece: JsonPiece, first_byte: u8) -> Self {
        Self {
            piece,
            first_byte,
            strings: StringTracker::default(),
            depth: 0,
            last_visible: 0,
            is_indented: false,
            at_line_start: false,
        }
    }

    /// How many of these next bytes belong to the piece, if it ends among them.
    fn find_end(&mut self, bytes: &[u8]) -> Option<usize> {
        for (at, &byte) in bytes.iter().enumerate() {
            match self.advance(byte) {
                Some(PieceEnd::Before) => return Some(at),
                Some(PieceEnd::After) => return Some(at + 1),
                None => {}
            }
        }
        None
    }

    fn advance(&mut self, byte: u8) -> Option<PieceEnd> {
        let is_line_ending = matches!(byte, b'\n' | b'\r');
        if self.starts_next_item(byte) || (is_line_ending && !self.may_span_lines()) {
            return Some(PieceEnd::Before);
        }
        self.at_line_start = is_line_ending;
        self.is_indented |= is_line_ending && matches!(self.last_visible, b'{' | b'[');
        if !byte.is_ascii_whitespace() {
            self.last_visible = byte;
        }
        if self.strings.advance(byte) {
            return None;
        }
        match (byte, self.depth) {
            (b'{' | b'[', _) => self.depth += 1,
            (b'}' | b']' | b',', 0) => return Some(PieceEnd::Before),
            (b':', 0) if self.piece == JsonPiece::Name => return Some(PieceEnd::Before),
            (b'}' | b']', 1) => return Some(PieceEnd::After),
            (b'}' | b']', _) => self.depth -= 1,
            _ => {}
        }
        None
    }

    /// Where items are one to a line, a line that starts like this item means that it was torn.
    fn starts_next_item(&self, byte: u8) -> bool {
        self.piece == JsonPiece::Item
            && self.at_line_start
            && !self.is_indented
            && byte == self.first_byte
    }

    /// A string cannot go on after a line ending, and neither can a number or a bare word.
    fn may_span_lines(&self) -> bool {
        self.strings == StringTracker::Outside && matches!(self.first_byte, b'"' | b'{' | b'[')
    }
}
