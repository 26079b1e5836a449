//! Turns bytes into UTF-8 text. This is the only place that knows about encodings.
//!
//! A byte-order mark alone says how a file is encoded, and a file without one is UTF-8. Nothing is
//! guessed.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::FormatError;

/// The byte-order mark, as text. Files that were joined have one at each joint, where it says
/// nothing about the encoding and only has to be skipped.
pub(super) const MARK: &str = "\u{feff}";

/// The text of `bytes` as UTF-8, without its byte-order mark.
///
/// Bytes that are not UTF-8 pass through unchanged, so that the caller can refuse the line that
/// holds them and keep the others. Offsets in the text are not offsets in `bytes`.
pub fn decode(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes)
}

/// A line that did not come through [`decode`], without the mark that its file began with.
pub fn without_mark(line: &str) -> &str {
    line.trim_start_matches(MARK)
}

/// Checks a part of what [`decode`] gave.
pub(super) fn checked_utf8(bytes: &[u8]) -> Result<&str, FormatError> {
    str::from_utf8(bytes).map_err(|error| {
        let position = error.valid_up_to() + 1;
        format!("byte {position} is not UTF-8").into()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded(bytes: &[u8]) -> Vec<u8> {
        let mut text = Vec::new();
        decode(bytes).read_to_end(&mut text).unwrap();
        text
    }

    #[test]
    fn the_mark_chooses_the_encoding_and_is_dropped() {
        let marked = "\u{feff}é🚀\n";
        let units = || marked.encode_utf16();
        let files: [Vec<u8>; 3] = [
            marked.into(),
            units().flat_map(u16::to_le_bytes).collect(),
            units().flat_map(u16::to_be_bytes).collect(),
        ];
        for file in files {
            assert_eq!(decoded(&file), "é🚀\n".as_bytes(), "{file:?}");
        }
    }

    #[test]
    fn bytes_that_are_not_utf8_are_never_replaced() {
        assert_eq!(decoded(b"caf\xe9"), b"caf\xe9");
        assert_eq!(decoded(b"\xef\xbb\xbfcaf\xe9"), b"caf\xe9");
        assert_eq!(decoded(b"a\0b\0"), b"a\0b\0");
    }
}
