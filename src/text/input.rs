//! Reads a file's text by line or by byte, and counts its lines.
//!
//! A line ends in LF, CRLF or CR. A line is in memory only while there is a workspace for it, and a
//! bad line costs only itself.

use std::io::{self, ErrorKind, Read};

use super::{
    FormatError,
    decode::{MARK, checked_utf8, decode},
    unpack::{BoxedReader, Unpacked, describe_damage, unpack},
    unparsed::{Unparsed, check_values},
};
use crate::model::{
    limits::CONTEXT_BYTES,
    memory::{KEPT, Share, Workspace},
};

const BUFFER_BYTES: usize = 64 << 10;

/// A file's text, unpacked and decoded.
///
/// Its methods fail only if the underlying reader does. Damaged content only ends the text early.
pub struct Input<'a> {
    /// `None` once the text has ended.
    text: Option<BoxedReader<'a>>,
    buffer: Vec<u8>,
    /// `start..end` is the part of `buffer` that was read and is not yet taken.
    start: usize,
    end: usize,
    /// Whether the last byte taken was a CR. An LF right after it ends no second line.
    after_cr: bool,
    foreign: Option<&'static str>,
    longest_line: usize,
    /// The size of the largest context that the file's lines may be read with.
    context_bytes: usize,
    /// For that context, since a reader keeps the one that it used last.
    context_memory: Share,
    /// The line that the next byte is on, from 1.
    pub line: u64,
    /// Why the text ended before the file did.
    pub damage: Option<String>,
}

/// What [`Input::read_line`] knows about a line, beside its bytes.
///
/// It holds the memory for parsing the line. Drop it before any more is read.
pub struct InputLine {
    pub number: u64,
    /// False for a last line with no line ending.
    pub ended: bool,
    /// If so, only its start was kept.
    too_long: bool,
    _workspace: Workspace,
}

impl InputLine {
    /// The line's bytes as trimmed text, unless it is blank or a comment.
    pub fn text<'a>(&self, bytes: &'a [u8]) -> Result<Option<&'a str>, FormatError> {
        let bytes = bytes.trim_ascii();
        if bytes.starts_with(b"#") {
            return Ok(None);
        }
        if self.too_long {
            let cause = format!("the line is longer than the limit of {CONTEXT_BYTES} bytes");
            return Err(cause.into());
        }
        if bytes.is_empty() {
            return Ok(None);
        }
        check_values(bytes)?;
        checked_utf8(bytes).map(Some)
    }
}

impl<'a> Input<'a> {
    /// `line_offset` is the number of lines that come before `raw` in its file.
    pub fn open(raw: &'a mut dyn Read, line_offset: u64) -> io::Result<Self> {
        let mut input = Self {
            text: None,
            buffer: vec![0; BUFFER_BYTES],
            start: 0,
            end: 0,
            after_cr: false,
            foreign: None,
            longest_line: 0,
            context_bytes: 0,
            context_memory: KEPT.share(),
            line: line_offset.saturating_add(1),
            damage: None,
        };
        match unpack(raw) {
            Ok(Unpacked::Readable(bytes)) => input.text = Some(Box::new(decode(bytes))),
            Ok(Unpacked::Foreign(kind)) => {
                input.foreign = Some(kind);
                input.damage = Some(format!("it is {kind}"));
            }
            Err(error) => input.damage = Some(describe_damage(error)?),
        }
        Ok(input)
    }

    /// What the file is, if it is of a known kind that cannot be read. Such a file has no text.
    pub fn foreign(&self) -> Option<&'static str> {
        self.foreign
    }

    /// The length of the longest line so far.
    pub fn longest_line(&self) -> usize {
        self.longest_line
    }

    /// Notes a text that later ones may be read with. It fails if there is no memory to keep it.
    pub fn note_context(&mut self, bytes: usize) -> io::Result<()> {
        self.context_bytes = self.context_bytes.max(bytes);
        Ok(self.context_memory.resize(self.context_bytes)?)
    }

    /// The size of the largest context that was noted.
    pub fn context_bytes(&self) -> usize {
        self.context_bytes
    }

    /// The bytes that were read and are not yet taken.
    pub fn buffered(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// The buffered bytes, after reading some if there were none. They are empty only at the end.
    pub(super) fn fill(&mut self) -> io::Result<&[u8]> {
        self.peek(0)?;
        Ok(self.buffered())
    }

    /// The byte at `offset` from the next one. The offset must be far below the buffer's size.
    pub fn peek(&mut self, offset: usize) -> io::Result<Option<u8>> {
        while self.buffered().len() <= offset && self.text.is_some() {
            self.read_more()?;
        }
        Ok(self.buffered().get(offset).copied())
    }

    /// Takes `count` of the buffered bytes.
    pub fn take(&mut self, count: usize) {
        let taken = &self.buffer[self.start..][..count];
        let follows_cr = |at: usize| match at {
            0 => self.after_cr,
            _ => taken[at - 1] == b'\r',
        };
        let line_endings = memchr::memchr2_iter(b'\n', b'\r', taken)
            .filter(|&at| taken[at] == b'\r' || !follows_cr(at))
            .count();
        self.line = self.line.saturating_add(line_endings as u64);
        self.after_cr = follows_cr(count);
        self.start += count;
    }

    /// Moves to the first character of the next line's own text.
    ///
    /// It skips the LF of a CRLF that ended the last line, and the mark at a joint of two files.
    pub fn start_line(&mut self) -> io::Result<()> {
        if self.after_cr {
            self.skip(b"\n")?;
        }
        self.skip(MARK.as_bytes())
    }

    /// Reads a line into `text`, without its line ending. Gives `None` at the end of the text.
    pub fn read_line(&mut self, text: &mut Vec<u8>) -> io::Result<Option<InputLine>> {
        // The last line may have been long, and the next may be long in coming.
        *text = Vec::new();
        self.start_line()?;
        let number = self.line;
        let mut unparsed = Unparsed::default();
        let ended = self.take_line(|bytes| unparsed.push(bytes))?;
        // A line that damage cut short is dropped, since it could pass for one with other values.
        if !ended && (unparsed.is_empty() || self.damage.is_some()) {
            return Ok(None);
        }

        let too_long = unparsed.is_too_long();
        let (bytes, workspace) = unparsed.load(self.context_bytes)?;
        self.longest_line = self.longest_line.max(bytes.len());
        *text = bytes;
        Ok(Some(InputLine {
            number,
            ended,
            too_long,
            _workspace: workspace,
        }))
    }

    pub fn skip_line(&mut self) -> io::Result<()> {
        self.start_line()?;
        self.take_line(|_| Ok(()))?;
        Ok(())
    }

    /// Gives the rest of the line to `keep`, piece by piece. Says whether it had a line ending.
    fn take_line(&mut self, mut keep: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<bool> {
        loop {
            let bytes = self.fill()?;
            if bytes.is_empty() {
                return Ok(false);
            }
            let line_ending = memchr::memchr2(b'\n', b'\r', bytes);
            let length = line_ending.unwrap_or(bytes.len());
            keep(&bytes[..length])?;
            // These bytes hold no line ending, so `take` need not search them again.
            self.start += length;
            self.after_cr = false;
            if line_ending.is_some() {
                self.take(1);
                return Ok(true);
            }
        }
    }

    /// Takes `expected` if it comes next. It waits for no byte beyond the first that differs.
    fn skip(&mut self, expected: &[u8]) -> io::Result<()> {
        for (offset, byte) in expected.iter().enumerate() {
            if self.peek(offset)? != Some(*byte) {
                return Ok(());
            }
        }
        self.take(expected.len());
        Ok(())
    }

    /// Reads once, after moving the buffered bytes to the front to make room.
    fn read_more(&mut self) -> io::Result<()> {
        let Some(text) = &mut self.text else {
            return Ok(());
        };
        self.buffer.copy_within(self.start..self.end, 0);
        self.end -= self.start;
        self.start = 0;
        match text.read(&mut self.buffer[self.end..]) {
            Ok(0) => self.text = None,
            Ok(count) => self.end += count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => {
                self.damage = Some(describe_damage(error)?);
                self.text = None;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line that is not blank or a comment, as its number and then its text or its error.
    fn lines(mut file: &[u8]) -> Vec<String> {
        let mut input = Input::open(&mut file, 0).unwrap();
        let mut bytes = Vec::new();
        let mut lines = Vec::new();
        while let Some(line) = input.read_line(&mut bytes).unwrap() {
            match line.text(&bytes) {
                Ok(None) => {}
                Ok(Some(text)) => lines.push(format!("{} {text}", line.number)),
                Err(error) => lines.push(format!("{} error: {}", line.number, error.0)),
            }
        }
        lines
    }

    #[test]
    fn every_line_ending_counts_once() {
        assert_eq!(
            lines(b"a\nb\r\nc\r\r\n# note\n d "),
            ["1 a", "2 b", "3 c", "6 d"]
        );
    }

    #[test]
    fn a_line_that_is_not_utf8_costs_only_itself() {
        let expected = ["1 a", "2 error: byte 4 is not UTF-8", "3 b"];
        assert_eq!(lines(b"a\ncaf\xe9\nb\n"), expected);
        assert_eq!(lines(b"\xef\xbb\xbfa\ncaf\xe9\nb\n"), expected);
    }

    #[test]
    fn joined_files_lose_each_of_their_marks() {
        let joined = "\u{feff}a\r\n\u{feff}b\n\u{feff}c";
        assert_eq!(lines(joined.as_bytes()), ["1 a", "2 b", "3 c"]);
    }

    #[test]
    fn utf16_without_its_mark_is_named_and_not_read() {
        for mut file in [&b"a\0b\0\n\0"[..], b"\0a\0b\0\n"] {
            assert_eq!(lines(file), [""; 0]);
            let input = Input::open(&mut file, 0).unwrap();
            assert!(input.foreign().unwrap().contains("no byte-order mark"));
        }
    }
}
