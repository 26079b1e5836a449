//! A file's bytes as UTF-8 text: gzip and UTF-16 undone, lines counted, and no line held beyond its limit.

use std::io::{self, Cursor, ErrorKind, Read};

use flate2::read::MultiGzDecoder;

use super::FormatError;
use crate::model::limits::CONTEXT_BYTES;

const BLOCK_BYTES: usize = 64 << 10;
const BINARY_WITHIN_BYTES: usize = 64;
pub const BOM: &[u8] = "\u{feff}".as_bytes();

/// Leading bytes of files that we cannot open, and what they are.
const FOREIGN: [(&[u8], &str); 7] = [
    (
        b"SQLi",
        "a SQLite database; to merge one, export it with --format tunedb",
    ),
    (
        b"PK\x03\x04",
        "a zip archive or a spreadsheet; unpack it, or save it as CSV",
    ),
    (
        b"\xfd7zXZ",
        "compressed with xz; only gzip is read, so unpack it first",
    ),
    (
        b"\x28\xb5\x2f\xfd",
        "compressed with zstd; only gzip is read, so unpack it first",
    ),
    (
        b"BZh9",
        "compressed with bzip2; only gzip is read, so unpack it first",
    ),
    (b"\xff\xfe\0\0", "UTF-32 text; save it as UTF-8"),
    (b"\0\0\xfe\xff", "UTF-32 text; save it as UTF-8"),
];

type Bytes<'a> = Box<dyn Read + 'a>;

/// Damaged content ends the text early and is kept in `damage`. Only a failure to get the bytes is an error.
pub struct Input<'a> {
    bytes: Bytes<'a>,
    buffer: Vec<u8>,
    /// The part of `buffer` that was read and is not yet taken.
    start: usize,
    end: usize,
    ended: bool,
    /// Whether the last byte taken was a CR, whose LF then ends no second line.
    after_cr: bool,
    /// The line that the next byte is on, from 1.
    pub line: u64,
    pub damage: Option<String>,
    /// What its first bytes suggest that the file is.
    foreign: Option<&'static str>,
}

pub struct Line {
    pub number: u64,
    /// False for a last line with no line ending.
    pub ended: bool,
    /// If so, only its start was kept.
    too_long: bool,
}

impl Line {
    /// The line's bytes as trimmed text, unless it is blank or a comment.
    pub fn text<'a>(&self, bytes: &'a [u8]) -> Result<Option<&'a str>, FormatError> {
        // Files that were joined have a byte-order mark at each joint.
        let bytes = bytes.strip_prefix(BOM).unwrap_or(bytes).trim_ascii();
        if bytes.starts_with(b"#") || (bytes.is_empty() && !self.too_long) {
            return Ok(None);
        }
        if self.too_long {
            return Err(
                format!("the line is longer than the limit of {CONTEXT_BYTES} bytes").into(),
            );
        }
        utf8(bytes).map(Some)
    }
}

pub fn utf8(bytes: &[u8]) -> Result<&str, FormatError> {
    str::from_utf8(bytes)
        .map_err(|error| format!("byte {} is not UTF-8", error.valid_up_to() + 1).into())
}

impl<'a> Input<'a> {
    pub fn open(raw: &'a mut dyn Read, line_offset: u64) -> io::Result<Self> {
        let (mut magic, mut bytes) = sniff(Box::new(Marked(raw)))?;
        if magic.starts_with(b"\x1f\x8b") {
            (magic, bytes) = sniff(Box::new(MultiGzDecoder::new(bytes)))?;
        }
        let foreign = FOREIGN
            .iter()
            .find(|(start, _)| magic.starts_with(start))
            .map(|(_, what)| *what);
        let unit: Option<fn([u8; 2]) -> u16> = match magic[..] {
            [0xff, 0xfe, ..] | [1..0x80, 0, 1..0x80, 0] => Some(u16::from_le_bytes),
            [0xfe, 0xff, ..] | [0, 1..0x80, 0, 1..0x80] => Some(u16::from_be_bytes),
            _ => None,
        };
        if let Some(unit) = unit {
            bytes = Box::new(Utf16 {
                bytes,
                unit,
                held: Vec::new(),
                text: Cursor::default(),
            });
        }
        let (buffer, line) = (vec![0; BLOCK_BYTES], line_offset.saturating_add(1));
        Ok(Self {
            bytes,
            buffer,
            start: 0,
            end: 0,
            ended: false,
            after_cr: false,
            line,
            damage: None,
            foreign,
        })
    }

    /// What the file is, if that is known to be something else than text. Ask before taking any of it.
    pub fn foreign(&mut self) -> io::Result<Option<&'static str>> {
        let Some(what) = self.foreign else {
            return Ok(None);
        };
        // Some of the leading bytes are letters, which a text may start with too.
        self.peek(BINARY_WITHIN_BYTES)?;
        let start = self
            .buffered()
            .get(..BINARY_WITHIN_BYTES)
            .unwrap_or(self.buffered());
        let has_control = start
            .iter()
            .any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
        let is_binary =
            has_control || str::from_utf8(start).is_err_and(|error| error.error_len().is_some());
        Ok(is_binary.then_some(what))
    }

    pub fn buffered(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Adds to the buffered bytes, and says whether there were more.
    fn read_more(&mut self) -> io::Result<bool> {
        self.buffer.copy_within(self.start..self.end, 0);
        let held = self.end - self.start;
        (self.start, self.end) = (0, held);
        while !self.ended && self.end == held {
            match self.bytes.read(&mut self.buffer[held..]) {
                Ok(count) => (self.end, self.ended) = (held + count, count == 0),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => (self.damage, self.ended) = (Some(damage(error)?), true),
            }
        }
        Ok(self.end > held)
    }

    /// Some bytes, or none at the end.
    pub fn fill(&mut self) -> io::Result<&[u8]> {
        if self.buffered().is_empty() {
            self.read_more()?;
        }
        Ok(self.buffered())
    }

    /// The byte at `offset` from the next one. The offset must be well within a block.
    pub fn peek(&mut self, offset: usize) -> io::Result<Option<u8>> {
        while self.buffered().len() <= offset && self.read_more()? {}
        Ok(self.buffered().get(offset).copied())
    }

    /// Takes `count` of the buffered bytes.
    pub fn take(&mut self, count: usize) {
        let taken = &self.buffer[self.start..][..count];
        let follows_cr = |at: usize| {
            at.checked_sub(1)
                .map_or(self.after_cr, |before| taken[before] == b'\r')
        };
        let ends = memchr::memchr2_iter(b'\n', b'\r', taken)
            .filter(|&at| taken[at] == b'\r' || !follows_cr(at));
        self.line = self.line.saturating_add(ends.count() as u64);
        self.after_cr = follows_cr(count);
        self.start += count;
    }

    /// Reads a line into `text`, without its LF, CRLF or CR.
    pub fn read_line(&mut self, text: &mut Vec<u8>) -> io::Result<Option<Line>> {
        text.clear();
        if self.after_cr && self.fill()?.starts_with(b"\n") {
            self.take(1);
        }
        let mut line = Line {
            number: self.line,
            ended: false,
            too_long: false,
        };
        while !line.ended {
            let bytes = self.fill()?;
            if bytes.is_empty() {
                // Where damage cut the line, what is left of it could pass for other values.
                return Ok((!text.is_empty() && self.damage.is_none()).then_some(line));
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            let length = end.unwrap_or(bytes.len());
            let room = CONTEXT_BYTES - text.len();
            text.extend_from_slice(&bytes[..length.min(room)]);
            (line.ended, line.too_long) = (end.is_some(), line.too_long || length > room);
            self.start += length;
            self.after_cr = false;
            self.take(line.ended.into());
        }
        Ok(Some(line))
    }
}

/// The first four bytes, and a reader that still has them, and any damage that was met on the way.
fn sniff(mut bytes: Bytes) -> io::Result<(Vec<u8>, Bytes)> {
    let mut magic = Vec::new();
    if let Err(error) = bytes.by_ref().take(4).read_to_end(&mut magic) {
        bytes = Box::new(Failing(Some(
            error
                .downcast::<Unreadable>()
                .map_or_else(Ok, |marked| Err(marked.0))?,
        )));
    }
    Ok((magic.clone(), Box::new(Cursor::new(magic).chain(bytes))))
}

/// Words for a decoder's error. The underlying reader's own is passed on.
fn damage(error: io::Error) -> io::Result<String> {
    match error.downcast::<Unreadable>() {
        Ok(Unreadable(error)) => Err(error),
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
            Ok("the gzip data is cut short".into())
        }
        Err(error) => Ok(format!("the gzip data is damaged ({error})")),
    }
}

/// An error of the underlying reader, marked so that it can be told from a decoder's.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Unreadable(io::Error);

struct Marked<'a>(&'a mut dyn Read);

impl Read for Marked<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0
            .read(out)
            .map_err(|error| io::Error::new(error.kind(), Unreadable(error)))
    }
}

struct Failing(Option<io::Error>);

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}

struct Utf16<'a> {
    bytes: Bytes<'a>,
    unit: fn([u8; 2]) -> u16,
    /// Bytes of a character that is not whole yet.
    held: Vec<u8>,
    text: Cursor<String>,
}

impl Read for Utf16<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.text.position() == self.text.get_ref().len() as u64 {
            let mut block = [0; 8 << 10];
            let count = self.bytes.read(&mut block)?;
            if count == 0 {
                return Ok(0);
            }
            self.held.extend_from_slice(&block[..count]);
            let mut units: Vec<u16> = self
                .held
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(self.unit)
                .collect();
            units.pop_if(|last| (0xd800..0xdc00).contains(last));
            self.held.drain(..2 * units.len());
            self.text = Cursor::new(String::from_utf16_lossy(&units));
        }
        self.text.read(out)
    }
}
