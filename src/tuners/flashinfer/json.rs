//! The two ways in which FlashInfer has Python write JSON: indented for files, sorted for hashes.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::{
    model::{
        json::{self, StringTracker},
        limits::JSON_DEPTH,
    },
    text::{lenient_json::quoted, python_json},
};

const INDENT: &str = "  ";

/// The SHA-256 of a text, in hex.
pub fn hash(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// As `json.dump(value, indent=2)` writes it.
///
/// Numbers keep their spelling. What is deeper than the limit stays on one line.
pub fn indented(text: &str) -> String {
    let mut level: usize = 0;
    let mut out = String::with_capacity(2 * text.len());
    let break_line = |out: &mut String, level: usize| {
        if level <= JSON_DEPTH {
            out.extend(["\n", &INDENT.repeat(level)]);
        }
    };
    let mut strings = StringTracker::default();
    let mut has_just_opened = false;
    for letter in ascii(&json::compact(text)).chars() {
        let is_mark = !strings.advance(letter);
        let closes = is_mark && matches!(letter, '}' | ']');
        level = level.saturating_sub(usize::from(closes));
        // Empty brackets stay together.
        if closes != has_just_opened {
            break_line(&mut out, level);
        }
        out.push(letter);
        has_just_opened = is_mark && matches!(letter, '{' | '[');
        level += usize::from(has_just_opened);
        match letter {
            ',' if is_mark => break_line(&mut out, level),
            ':' if is_mark => out.push(' '),
            _ => {}
        }
    }
    out
}

/// As `json.dumps(value, sort_keys=True, separators=(",", ":"))` writes it.
///
/// It is `None` if the text is not strict JSON, or is nested too deeply.
pub fn sorted(text: &str) -> Option<String> {
    sorted_within(serde_json::from_str(text).ok()?, JSON_DEPTH)
}

fn sorted_within(value: &RawValue, depth: usize) -> Option<String> {
    let inner = |value: &RawValue| sorted_within(value, depth.checked_sub(1)?);
    let text = value.get();
    if text.starts_with('{') {
        let members: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
        let member = |(name, value): (String, &RawValue)| {
            Some(format!("{}:{}", ascii_quoted(&name), inner(value)?))
        };
        let members: Vec<String> = members.into_iter().map(member).collect::<Option<_>>()?;
        Some(format!("{{{}}}", members.join(",")))
    } else if text.starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
        let items: Vec<String> = items.into_iter().map(inner).collect::<Option<_>>()?;
        Some(format!("[{}]", items.join(",")))
    } else {
        scalar(text)
    }
}

fn scalar(text: &str) -> Option<String> {
    if text.starts_with('"') {
        return Some(ascii_quoted(&serde_json::from_str::<String>(text).ok()?));
    }
    Some(match text.parse() {
        Ok(number) if text.contains(['.', 'e', 'E']) => python_json::float(number),
        _ if text == "-0" => "0".into(),
        _ => text.into(),
    })
}

/// A JSON string with only printable ASCII in it, as Python writes one.
pub fn ascii_quoted(text: &str) -> String {
    ascii(&quoted(text))
}

/// JSON on one line, with an escape for each character that is not printable ASCII.
fn ascii(json: &str) -> String {
    let spell = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ b' '..=b'~') => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(spell).join("")
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = r#"{"b": [1.50, 2E-7, 3, [], {}], "a": "é\n, [🚀"}"#;

    // The expected texts are those of Python 3.12.

    #[test]
    fn sorted_json_is_pythons() {
        let expected = r#"{"a":"\u00e9\n, [\ud83d\ude80","b":[1.5,2e-07,3,[],{}]}"#;
        assert_eq!(sorted(TEXT).unwrap(), expected);
        assert_eq!(sorted("[Infinity]"), None);
        assert_eq!(sorted(&("[".repeat(100) + &"]".repeat(100))), None);
    }

    #[test]
    fn indented_json_is_pythons() {
        let expected = "{\n  \"a, b\": [\n    [],\n    -1\n  ],\n  \"c\": {}\n}";
        assert_eq!(indented(r#"{"a, b":[[],-1],"c":{}}"#), expected);
    }
}
