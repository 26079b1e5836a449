//! Gets at the bytes of a file's text: it undoes gzip, and names the files that cannot be read.
//!
//! It keeps two kinds of failure apart. Damaged gzip data is the file's own problem, and the text
//! before it still counts. The underlying reader's error, such as a broken upload, is passed on.

use std::io::{self, Cursor, ErrorKind, Read};

use flate2::read::MultiGzDecoder;

/// How many bytes tell the kind of a file.
const SIGNATURE_BYTES: u64 = 4;
/// How many bytes tell binary data from text.
const SAMPLE_BYTES: u64 = 64;
const GZIP_SIGNATURE: &[u8] = b"\x1f\x8b";

pub type BoxedReader<'a> = Box<dyn Read + 'a>;

pub enum Unpacked<'a> {
    /// Give each error of this reader to [`describe_damage`].
    Readable(BoxedReader<'a>),
    /// What the file is instead, and what to do about it.
    Foreign(&'static str),
}

/// Give an error of this function to [`describe_damage`].
pub fn unpack(raw: &mut dyn Read) -> io::Result<Unpacked<'_>> {
    let (mut signature, mut bytes) = peek(Box::new(Underlying(raw)), SIGNATURE_BYTES)?;
    if signature.starts_with(GZIP_SIGNATURE) {
        (signature, bytes) = peek(Box::new(MultiGzDecoder::new(bytes)), SIGNATURE_BYTES)?;
    }
    let Some(kind) = foreign_kind(&signature) else {
        return Ok(Unpacked::Readable(bytes));
    };
    // Some signatures are letters, which a text may start with too.
    let (sample, bytes) = peek(bytes, SAMPLE_BYTES)?;
    if is_binary(&sample) {
        Ok(Unpacked::Foreign(kind))
    } else {
        Ok(Unpacked::Readable(bytes))
    }
}

/// Says what is wrong with the gzip data, or gives back the underlying reader's own error.
pub fn describe_damage(error: io::Error) -> io::Result<String> {
    match error.downcast::<UnderlyingError>() {
        Ok(UnderlyingError(error)) => Err(error),
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
            Ok("the gzip data is cut short".into())
        }
        Err(error) => Ok(format!("the gzip data is damaged ({error})")),
    }
}

/// The first `count` bytes, and a reader that still starts with them.
fn peek(mut bytes: BoxedReader, count: u64) -> io::Result<(Vec<u8>, BoxedReader)> {
    let mut start = Vec::new();
    bytes.by_ref().take(count).read_to_end(&mut start)?;
    let whole = Cursor::new(start.clone()).chain(bytes);
    Ok((start, Box::new(whole)))
}

/// This only words a refusal. It never chooses how a file is read.
fn foreign_kind(signature: &[u8]) -> Option<&'static str> {
    let kind = match signature {
        b"SQLi" => "a SQLite database; to merge one, export it with --format tunedb",
        b"PK\x03\x04" => "a zip archive or a spreadsheet; unpack it, or save it as CSV",
        b"\xfd7zX" => "compressed with xz; only gzip is read, so unpack it first",
        b"\x28\xb5\x2f\xfd" => "compressed with zstd; only gzip is read, so unpack it first",
        b"BZh9" => "compressed with bzip2; only gzip is read, so unpack it first",
        b"\xff\xfe\0\0" | b"\0\0\xfe\xff" => "UTF-32 text; save it as UTF-8",
        // These are two ASCII characters, each beside a zero byte.
        [1..0x80, 0, 1..0x80, 0] | [0, 1..0x80, 0, 1..0x80] => {
            "UTF-16 text with no byte-order mark; save it as UTF-8, or as UTF-16 with the mark"
        }
        _ => return None,
    };
    Some(kind)
}

fn is_binary(sample: &[u8]) -> bool {
    let has_control = sample
        .iter()
        .any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
    // The sample may end inside a character. That error has no length, and does not count.
    let has_bad_utf8 = str::from_utf8(sample).is_err_and(|error| error.error_len().is_some());
    has_control || has_bad_utf8
}

/// Wraps each error of a reader, so that it can be recognized after it has passed through gzip.
struct Underlying<'a>(&'a mut dyn Read);

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct UnderlyingError(io::Error);

impl Read for Underlying<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0
            .read(out)
            .map_err(|error| io::Error::new(error.kind(), UnderlyingError(error)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_packing_that_cannot_be_read_is_named() {
        let starts: [(&[u8], &str); 5] = [
            (b"SQLite format 3\0", "SQLite"),
            (b"PK\x03\x04\x14\0", "zip"),
            (b"\xfd7zXZ\0", "xz"),
            (b"\x28\xb5\x2f\xfd\x24", "zstd"),
            (b"BZh91AY&SY\x81\x03", "bzip2"),
        ];
        for (mut start, name) in starts {
            let Unpacked::Foreign(kind) = unpack(&mut start).unwrap() else {
                panic!("{name} was taken for text");
            };
            assert!(kind.contains(name), "{kind}");
        }
    }
}
