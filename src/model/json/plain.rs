//! A fast path for the canonical spelling of plain JSON, which nearly every key and config is.
//!
//! It exists only for the speed of imports: each record's config is made canonical, and the full
//! parser takes several times as long. A test holds the two to the same bytes.
//!
//! Plain JSON has only small integers, strings with no escapes, and at most one space after a comma
//! or a colon. For any other text, valid or not, this gives `None` and the full parser decides.

use super::{Bools, canonical::sort_members};
use crate::model::limits::JSON_DEPTH;

/// An integer of this many digits always fits 64 bits, so the full parser would keep it as it is.
const MAX_DIGITS: usize = 18;

pub fn rewrite(text: &str, bools: Bools) -> Option<Vec<u8>> {
    let mut copier = PlainCopier {
        out: Vec::with_capacity(text.len()),
        bools,
    };
    let rest = copier.value(text.as_bytes(), 0)?;
    rest.is_empty().then_some(copier.out)
}

/// Each method copies what its `text` starts with to `out`, and gives the rest of the text.
struct PlainCopier {
    out: Vec<u8>,
    bools: Bools,
}

impl PlainCopier {
    fn value<'a>(&mut self, text: &'a [u8], depth: usize) -> Option<&'a [u8]> {
        let as_numbers = self.bools == Bools::AsNumbers;
        match text {
            [b'"', ..] => self.string(text),
            [b'-' | b'0'..=b'9', ..] => self.integer(text),
            [b'[' | b'{', ..] if depth >= JSON_DEPTH => None,
            [b'[', b']', ..] => self.word(text, b"[]", b"[]"),
            [b'[', items @ ..] => self.array(items, depth + 1),
            [b'{', members @ ..] => self.object(members, depth + 1),
            [b't', ..] if as_numbers => self.word(text, b"true", b"1"),
            [b'f', ..] if as_numbers => self.word(text, b"false", b"0"),
            [b't', ..] => self.word(text, b"true", b"true"),
            [b'f', ..] => self.word(text, b"false", b"false"),
            _ => self.word(text, b"null", b"null"),
        }
    }

    fn word<'a>(&mut self, text: &'a [u8], word: &[u8], canonical: &[u8]) -> Option<&'a [u8]> {
        let rest = text.strip_prefix(word)?;
        self.out.extend_from_slice(canonical);
        Some(rest)
    }

    fn string<'a>(&mut self, text: &'a [u8]) -> Option<&'a [u8]> {
        let is_special = |byte: &u8| matches!(byte, b'"' | b'\\' | ..b' ');
        let end = 1 + text.strip_prefix(b"\"")?.iter().position(is_special)?;
        // The string is plain only if its first special byte is the closing quote.
        let rest = text[end..].strip_prefix(b"\"")?;
        self.out.extend_from_slice(&text[..=end]);
        Some(rest)
    }

    /// A fraction or an exponent stays in the rest. The caller finds no delimiter, and gives up.
    fn integer<'a>(&mut self, text: &'a [u8]) -> Option<&'a [u8]> {
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        let digits = unsigned.iter().take_while(|c| c.is_ascii_digit()).count();
        if !(1..=MAX_DIGITS).contains(&digits) {
            return None;
        }
        let rest = &unsigned[digits..];
        let number = &text[..text.len() - rest.len()];
        // `-0` has another canonical spelling, and `01` is not JSON.
        if unsigned[0] == b'0' && number.len() > 1 {
            return None;
        }
        for byte in number {
            self.out.push(*byte);
        }
        Some(rest)
    }

    /// `text` starts after the opening bracket.
    fn array<'a>(&mut self, mut text: &'a [u8], depth: usize) -> Option<&'a [u8]> {
        self.out.push(b'[');
        loop {
            let (&delimiter, rest) = self.value(text, depth)?.split_first()?;
            self.out.push(delimiter);
            match delimiter {
                b',' => text = after_space(rest),
                b']' => return Some(rest),
                _ => return None,
            }
        }
    }

    /// `text` starts after the opening brace.
    fn object<'a>(&mut self, mut text: &'a [u8], depth: usize) -> Option<&'a [u8]> {
        self.out.push(b'{');
        let mut bounds = vec![self.out.len()];
        loop {
            let after_colon = self.string(text)?.strip_prefix(b":")?;
            self.out.push(b':');
            let (&delimiter, rest) = self.value(after_space(after_colon), depth)?.split_first()?;
            self.out.push(b',');
            bounds.push(self.out.len());
            match delimiter {
                b',' => text = after_space(rest),
                b'}' => {
                    sort_members(&mut self.out, &bounds);
                    // The brace replaces the last member's comma.
                    *self.out.last_mut()? = b'}';
                    return Some(rest);
                }
                _ => return None,
            }
        }
    }
}

fn after_space(text: &[u8]) -> &[u8] {
    text.strip_prefix(b" ").unwrap_or(text)
}
