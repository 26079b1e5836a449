//! JSON as text: compared by value, searched and compacted without building a tree.

mod canonical;
mod plain;
mod strings;
#[cfg(test)]
mod tests;

use serde::de::Error as _;

pub use strings::StringTracker;

/// Whether `true` and `1` are the same value, as they are in Python and in some of TVM's writers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bools {
    Distinct,
    AsNumbers,
}

/// The one spelling of all texts that have this value. Ids hash it, so it must never change.
///
/// It has no spaces, members sorted by name, whole numbers as integers and others as `1.5e-3`.
pub fn canonical(text: &str, bools: Bools) -> Result<String, serde_json::Error> {
    let bytes = match plain::rewrite(text, bools) {
        Some(bytes) => bytes,
        None => canonical::rewrite(text, bools)?,
    };
    String::from_utf8(bytes).map_err(serde_json::Error::custom)
}

/// The value of one member of an object. The object must be spelt canonically.
pub fn member<'a>(object: &'a str, name: &str) -> Option<&'a str> {
    let mut rest = object.strip_prefix('{')?;
    loop {
        let (member, after) = rest.split_at(end_of_item(rest)?);
        if let Some(value) = value_if_named(member, name) {
            return Some(value);
        }
        rest = after.strip_prefix(',')?;
    }
}

/// Valid JSON without the white space between its tokens.
pub fn compact(text: &str) -> String {
    let mut strings = StringTracker::default();
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        let in_string = strings.advance(c);
        if in_string || !c.is_ascii_whitespace() {
            out.push(c);
        }
    }
    out
}

/// What follows `"name":` in a member.
fn value_if_named<'a>(member: &'a str, name: &str) -> Option<&'a str> {
    let after_name = member.strip_prefix('"')?.strip_prefix(name)?;
    after_name.strip_prefix("\":")
}

/// The offset of the comma or bracket that ends the first item of `text`.
fn end_of_item(text: &str) -> Option<usize> {
    let mut strings = StringTracker::default();
    let mut depth = 0;
    for (at, byte) in text.bytes().enumerate() {
        if strings.advance(byte) {
            continue;
        }
        match byte {
            b',' | b']' | b'}' if depth == 0 => return Some(at),
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            _ => {}
        }
    }
    None
}
