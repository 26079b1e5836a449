//! Reads the integers and strings that a pickle spells in Python's own ways.

use crate::text::FormatError;

/// An integer of any length in little-endian two's complement.
pub fn long(bytes: &[u8]) -> Result<i128, FormatError> {
    let is_negative = bytes.last().is_some_and(|highest| *highest >= 0x80);
    let padding = if is_negative { 0xff } else { 0 };
    let mut padded = [padding; size_of::<i128>()];
    let Some(low_bytes) = padded.get_mut(..bytes.len()) else {
        return Err("the pickle has an integer of over 128 bits".into());
    };
    low_bytes.copy_from_slice(bytes);
    Ok(i128::from_le_bytes(padded))
}

/// Python's `raw-unicode-escape`: Latin-1, with `\uXXXX` and `\UXXXXXXXX` for other characters.
pub fn raw_unicode(mut bytes: &[u8]) -> String {
    let mut text = String::new();
    while let [first, after_first @ ..] = bytes {
        let escape = match bytes {
            [b'\\', b'u', digits @ ..] => split_hex(digits, 4),
            [b'\\', b'U', digits @ ..] => split_hex(digits, 8),
            _ => None,
        };
        let (code, rest) = escape.unwrap_or((u32::from(*first), after_first));
        text.push(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER));
        bytes = rest;
    }
    text
}

/// The bytes of a string as Python 2's `repr` spells it.
pub fn quoted_bytes(literal: &[u8]) -> Result<Vec<u8>, FormatError> {
    let ([b'\'', inside @ .., b'\''] | [b'"', inside @ .., b'"']) = literal else {
        return Err("the pickle has a string without its quotes".into());
    };
    let mut unread = inside;
    let mut bytes = Vec::new();
    loop {
        let (byte, rest) = match unread {
            [] => return Ok(bytes),
            [b'\\', b'x', digits @ ..] => {
                let (code, rest) = split_hex(digits, 2).ok_or("the pickle has a bad escape")?;
                (code as u8, rest)
            }
            [b'\\', b'n', rest @ ..] => (b'\n', rest),
            [b'\\', b'r', rest @ ..] => (b'\r', rest),
            [b'\\', b't', rest @ ..] => (b'\t', rest),
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (*byte, rest),
        };
        bytes.push(byte);
        unread = rest;
    }
}

/// The number in the first `count` hex digits, and the bytes after them.
fn split_hex(bytes: &[u8], count: usize) -> Option<(u32, &[u8])> {
    let (digits, rest) = bytes.split_at_checked(count)?;
    let number = u32::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
    Some((number, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_takes_its_sign_from_its_last_byte() {
        assert_eq!(long(b""), Ok(0));
        assert_eq!(long(b"\xff\x00"), Ok(255));
        assert_eq!(long(b"\x00\xff"), Ok(-256));
        assert!(long(&[1; 17]).is_err());
    }

    #[test]
    fn escapes_are_undone() {
        assert_eq!(raw_unicode(b"\xe9\\u20ac\\U0001f680\\u12"), "é€🚀\\u12");
        assert_eq!(quoted_bytes(br"'a\n\x41\\\''"), Ok(b"a\nA\\'".into()));
        assert!(quoted_bytes(br"'\x4'").is_err());
    }
}
