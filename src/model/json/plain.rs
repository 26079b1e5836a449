//! The canonical spelling of plain JSON, which nearly every key and config is, several times faster than a full parser.
//!
//! Plain means small integers, strings with no escapes, and one space at most after a comma or a colon. For anything
//! else, errors included, this gives `None` and the full parser decides.

use super::{Bools, sort_members};
use crate::model::limits::JSON_DEPTH;

pub fn canonical(text: &str, bools: Bools) -> Option<Vec<u8>> {
    let mut out = Vec::with_capacity(text.len());
    value(text.as_bytes(), &mut out, bools, 0)?
        .is_empty()
        .then_some(out)
}

/// Copies the value that `text` starts with, and gives the rest.
fn value<'a>(text: &'a [u8], out: &mut Vec<u8>, bools: Bools, depth: usize) -> Option<&'a [u8]> {
    let word = |word: &[u8], spelt: &[u8], out: &mut Vec<u8>| {
        text.strip_prefix(word).inspect(|_| out.extend(spelt))
    };
    let as_numbers = bools == Bools::AsNumbers;
    match text {
        [b'"', ..] => string(text, out),
        [b'-' | b'0'..=b'9', ..] => integer(text, out),
        [b'[' | b'{', ..] if depth >= JSON_DEPTH => None,
        [b'[', b']', ..] => word(b"[]", b"[]", out),
        [b'[', rest @ ..] => array(rest, out, bools, depth + 1),
        [b'{', rest @ ..] => object(rest, out, bools, depth + 1),
        [b't', ..] => word(b"true", if as_numbers { b"1" } else { b"true" }, out),
        [b'f', ..] => word(b"false", if as_numbers { b"0" } else { b"false" }, out),
        _ => word(b"null", b"null", out),
    }
}

fn string<'a>(text: &'a [u8], out: &mut Vec<u8>) -> Option<&'a [u8]> {
    let end = 1 + text
        .strip_prefix(b"\"")?
        .iter()
        .position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?;
    out.extend_from_slice(&text[..=end]);
    text[end..].strip_prefix(b"\"")
}

fn integer<'a>(text: &'a [u8], out: &mut Vec<u8>) -> Option<&'a [u8]> {
    let sign = usize::from(text[0] == b'-');
    let digits = text[sign..]
        .iter()
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    let (number, rest) = text.split_at(sign + digits);
    // `-0` and `01` are not spelt so. A fraction or an exponent is left in the rest, where it is no delimiter.
    if !(1..=18).contains(&digits) || (number[sign] == b'0' && number.len() > 1) {
        return None;
    }
    number.iter().for_each(|byte| out.push(*byte));
    Some(rest)
}

fn array<'a>(
    mut text: &'a [u8],
    out: &mut Vec<u8>,
    bools: Bools,
    depth: usize,
) -> Option<&'a [u8]> {
    out.push(b'[');
    loop {
        let (&delimiter, rest) = value(text, out, bools, depth)?.split_first()?;
        out.push(delimiter);
        match delimiter {
            b',' => text = after_space(rest),
            b']' => return Some(rest),
            _ => return None,
        }
    }
}

fn object<'a>(
    mut text: &'a [u8],
    out: &mut Vec<u8>,
    bools: Bools,
    depth: usize,
) -> Option<&'a [u8]> {
    out.push(b'{');
    let mut bounds = vec![out.len()];
    loop {
        text = after_space(string(text, out)?.strip_prefix(b":")?);
        out.push(b':');
        let (&delimiter, rest) = value(text, out, bools, depth)?.split_first()?;
        out.push(b',');
        bounds.push(out.len());
        match delimiter {
            b',' => text = after_space(rest),
            b'}' => {
                sort_members(out, &bounds);
                *out.last_mut()? = b'}';
                return Some(rest);
            }
            _ => return None,
        }
    }
}

fn after_space(text: &[u8]) -> &[u8] {
    text.strip_prefix(b" ").unwrap_or(text)
}
