//! Reads JSON as programs really write it, with bare `NaN`, `Infinity` and `inf`, and with `\xC3`
//! escapes in strings.
//!
//! Strict JSON is parsed once. Only a text that fails is mended and parsed again.

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;

use super::FormatError;
use crate::model::{excerpt, json::StringTracker, shorten};

/// How much of a parser's message is shown. It may quote the input, which can be long.
const MESSAGE_BYTES: usize = 300;

// Mending turns each bare word into one of these strings. Their first character is escaped, which
// no writer does, so `Number` can tell them from strings that the file itself had.
const NAN: &str = r#""\u004eaN""#;
const INFINITY: &str = r#""\u0049nfinity""#;
const MINUS_INFINITY: &str = r#""\u002dInfinity""#;
const BARE_WORDS: [(&str, &str); 7] = [
    ("NaN", NAN),
    ("nan", NAN),
    ("-nan", NAN),
    ("Infinity", INFINITY),
    ("inf", INFINITY),
    ("-Infinity", MINUS_INFINITY),
    ("-inf", MINUS_INFINITY),
];

/// A number that may be NaN or infinite. It borrows, so it must be parsed from text.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Number(pub f64);

impl Number {
    /// The value of a JSON number, or of a bare word that was mended.
    pub fn of(raw: &RawValue) -> Option<f64> {
        match raw.get() {
            NAN => Some(f64::NAN),
            INFINITY => Some(f64::INFINITY),
            MINUS_INFINITY => Some(f64::NEG_INFINITY),
            text => text.parse().ok(),
        }
    }

    pub fn all(numbers: Vec<Self>) -> Vec<f64> {
        numbers.into_iter().map(|number| number.0).collect()
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        let raw = <&RawValue>::deserialize(parser)?;
        let not_a_number = || de::Error::custom(format!("{} is not a number", excerpt(raw.get())));
        Self::of(raw).map(Self).ok_or_else(not_a_number)
    }
}

/// An object's members, in their order.
///
/// This is a list and not a map because a repeated name must stay repeated: configs are rebuilt
/// from members, and merging two of them would change the ids of stored records.
#[derive(Default)]
pub struct Members<'a>(pub Vec<(String, &'a RawValue)>);

impl<'a> Members<'a> {
    /// The JSON of the last member of that name, which is the one that Python keeps.
    pub fn get(&self, name: &str) -> Option<&'a RawValue> {
        let (_, value) = self.0.iter().rfind(|(own_name, _)| own_name == name)?;
        Some(value)
    }

    /// Parses one member. An absent one counts as null, so it is an error unless `T` is optional.
    pub fn parse<T: Deserialize<'a>>(&self, name: &str) -> Result<T, FormatError> {
        match self.get(name) {
            Some(value) => parse(name, value.get()),
            None => serde_json::from_str("null").map_err(|_| format!("{name:?} is missing").into()),
        }
    }

    /// Each name with its JSON.
    pub fn texts(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.0
            .iter()
            .map(|(name, value)| (name.as_str(), value.get()))
    }
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        parser.deserialize_map(Self::default())
    }
}

impl<'de> de::Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: de::MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// Gives the name and the members of `"name": {...}` to `read`.
pub fn named_object<T>(
    text: &str,
    read: impl Fn(&str, &Members) -> Result<T, FormatError>,
) -> Result<T, FormatError> {
    named_value(text, |name, value| read(name, &parse("entry", value)?))
}

/// Gives `read` the name and the JSON of the value in `"name": value`.
pub fn named_value<T>(
    text: &str,
    read: impl Fn(&str, &str) -> Result<T, FormatError>,
) -> Result<T, FormatError> {
    let in_braces = format!("{{{text}}}");
    retrying(&in_braces, |json| {
        let outer: Members = parse("entry", json)?;
        let [(name, value)] = &outer.0[..] else {
            return Err("an entry must be one \"name\": {...}".into());
        };
        read(name, value.get())
    })
}

/// The JSON of a value, or `null` if it is absent.
pub fn or_null(value: Option<&RawValue>) -> &str {
    value.map_or("null", RawValue::get)
}

/// Gives `text` to `read`. If that fails because it is not quite JSON, gives it a mended copy.
pub fn retrying<T>(
    text: &str,
    mut read: impl FnMut(&str) -> Result<T, FormatError>,
) -> Result<T, FormatError> {
    let first_error = match read(text) {
        Ok(value) => return Ok(value),
        Err(error) => error,
    };
    let mended = mend(text);
    check_syntax(&mended)?;
    if mended == text {
        return Err(first_error);
    }
    read(&mended)
}

/// Refuses a text that is not one JSON value, and says whether it was merely cut short.
fn check_syntax(text: &str) -> Result<(), FormatError> {
    let Some(error) = syntax_error(text) else {
        return Ok(());
    };
    // A cut inside a number or a bare word looks like a misspelling, so try without that word.
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || ".+-".contains(c);
    let without_last_word = text.trim_end_matches(is_in_word);
    let is_cut_in_word = syntax_error(without_last_word).is_some_and(|error| error.is_eof());
    if error.is_eof() || is_cut_in_word {
        return Err("incomplete: the text ends inside a record".into());
    }
    let column = error.column();
    Err(format!("not one JSON value: {} at column {column}", cause(&error)).into())
}

fn syntax_error(text: &str) -> Option<serde_json::Error> {
    serde_json::from_str::<de::IgnoredAny>(text).err()
}

/// Parses a part of a record. `what` names that part in the error.
pub fn parse<'a, T: Deserialize<'a>>(what: &str, text: &'a str) -> Result<T, FormatError> {
    serde_json::from_str(text).map_err(|error| format!("bad {what}: {}", cause(&error)).into())
}

/// The parser's message without its position, which counts from the part and not from the file.
fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let without_position = match message.rsplit_once(" at line ") {
        Some((cause, _)) => cause,
        None => &message,
    };
    shorten(without_position, MESSAGE_BYTES).into()
}

/// Replaces bare words and byte escapes with strict JSON, and leaves all else as it is.
pub fn mend(text: &str) -> Cow<'_, str> {
    let mut strings = StringTracker::default();
    let mut out = String::new();
    // The text before this offset has been copied to `out`, or replaced.
    let mut done = 0;
    for (at, byte) in text.bytes().enumerate() {
        let in_string = strings.advance(byte);
        if at < done {
            continue;
        }
        let replacement = match byte {
            b'\\' if strings == StringTracker::InEscape => mend_byte_escapes(&text[at..]),
            b'N' | b'n' | b'I' | b'i' | b'-' if !in_string => mend_bare_word(&text[at..]),
            _ => None,
        };
        if let Some(replacement) = replacement {
            out.push_str(&text[done..at]);
            out.push_str(&replacement.json);
            done = at + replacement.replaced_bytes;
        }
    }
    if done == 0 {
        return text.into();
    }
    out.push_str(&text[done..]);
    out.into()
}

/// Strict JSON for the start of a text.
struct Replacement {
    replaced_bytes: usize,
    json: Cow<'static, str>,
}

fn mend_bare_word(text: &str) -> Option<Replacement> {
    let (word, string) = BARE_WORDS.iter().find(|(word, _)| text.starts_with(word))?;
    Some(Replacement {
        replaced_bytes: word.len(),
        json: Cow::Borrowed(string),
    })
}

/// Reads the whole run of `\xHH` that `text` starts with, since a character may take several.
fn mend_byte_escapes(text: &str) -> Option<Replacement> {
    const ESCAPE_BYTES: usize = r"\xHH".len();
    let (escapes, _) = text.as_bytes().as_chunks::<ESCAPE_BYTES>();
    let escaped_byte = |escape: &[u8; ESCAPE_BYTES]| {
        let digits = escape.strip_prefix(br"\x")?;
        hex::decode(digits).ok()?.pop()
    };
    let bytes: Vec<u8> = escapes.iter().map_while(escaped_byte).collect();
    if bytes.is_empty() {
        return None;
    }
    let json = String::from_utf8_lossy(&bytes)
        .encode_utf16()
        .map(|unit| format!("\\u{unit:04x}"))
        .collect();
    Some(Replacement {
        replaced_bytes: ESCAPE_BYTES * bytes.len(),
        json,
    })
}

/// A text as a JSON string.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(text: &str) -> Result<Vec<f64>, FormatError> {
        retrying(text, |json| parse("costs", json).map(Number::all))
    }

    #[test]
    fn bare_words_are_numbers_and_strings_are_not() {
        let read = numbers("[1, NaN, -nan, inf, -Infinity, 1e+10]").unwrap();
        assert_eq!(
            format!("{read:?}"),
            "[1.0, NaN, NaN, inf, -inf, 10000000000.0]"
        );
        assert_eq!(
            numbers(r#"["NaN", NaN]"#).unwrap_err().0,
            r#"bad costs: "\"NaN\"" is not a number"#
        );
    }

    #[test]
    fn mending_leaves_strings_alone_but_for_byte_escapes() {
        let mended = mend(r#"["inf \" NaN \\x41", "\xC3\x9Cber", null]"#);
        let strings: Vec<Option<String>> = serde_json::from_str(&mended).unwrap();
        assert_eq!(
            strings,
            [Some(r#"inf " NaN \x41"#.into()), Some("Über".into()), None]
        );
    }

    #[test]
    fn a_repeated_name_is_kept_and_its_last_value_counts() {
        let members: Members = parse("config", r#"{"a": 1, "b": 2, "a": 3}"#).unwrap();
        let texts: Vec<_> = members.texts().collect();
        assert_eq!(texts, [("a", "1"), ("b", "2"), ("a", "3")]);
        assert_eq!(members.parse("a"), Ok(3));
    }

    #[test]
    fn a_text_that_is_cut_short_is_told_from_two_that_ran_together() {
        let whole = "[-1.5e-06, NaN, -Infinity]";
        for end in 1..whole.len() {
            let error = numbers(&whole[..end]).unwrap_err();
            assert!(error.0.starts_with("incomplete"), "{end}");
        }
        assert_eq!(
            numbers("[1][2]").unwrap_err().0,
            "not one JSON value: trailing characters at column 4"
        );
    }
}
