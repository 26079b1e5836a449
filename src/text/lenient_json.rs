//! JSON as tuners write it, which is not always JSON: bare `NaN`, `Infinity` and `inf`, and TVM's `\xC3` escapes.

use std::{
    borrow::Cow,
    fmt::{self, Write},
};

use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;

use super::FormatError;
use crate::model::excerpt;

/// Each bare word becomes a string. Its first letter is escaped, which no tuner does, so that [`Number`] can tell
/// it from a string that the file itself had.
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
        Self::of(raw)
            .map(Self)
            .ok_or_else(|| de::Error::custom(format!("{} is not a number", excerpt(raw.get()))))
    }
}

/// An object's members, in their order.
#[derive(Default)]
pub struct Members<'a>(pub Vec<(String, &'a RawValue)>);

impl<'a> Members<'a> {
    /// The JSON of the last member of that name, which is the one that Python keeps.
    pub fn get(&self, name: &str) -> Option<&'a RawValue> {
        self.0
            .iter()
            .rfind(|member| member.0 == name)
            .map(|member| member.1)
    }

    /// A member that is absent counts as null.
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
    retrying(&format!("{{{text}}}"), |json| {
        match &parse::<Members>("entry", json)?.0[..] {
            [(name, value)] => read(name, &parse("entry", value.get())?),
            _ => Err("an entry must be one \"name\": {...}".into()),
        }
    })
}

pub fn or_null(value: Option<&RawValue>) -> &str {
    value.map_or("null", RawValue::get)
}

/// Gives `text` to `read`. If that fails because it is not quite JSON, gives it a mended copy.
pub fn retrying<T>(
    text: &str,
    mut read: impl FnMut(&str) -> Result<T, FormatError>,
) -> Result<T, FormatError> {
    read(text).or_else(|fault| {
        let mended = mend(text);
        check_syntax(&mended)?;
        if mended == text {
            Err(fault)
        } else {
            read(&mended)
        }
    })
}

fn check_syntax(text: &str) -> Result<(), FormatError> {
    let Err(error) = serde_json::from_str::<de::IgnoredAny>(text) else {
        return Ok(());
    };
    // A cut inside a number or a bare word looks like a misspelling of it.
    let before_word =
        text.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || ".+-".contains(c));
    let is_open =
        serde_json::from_str::<de::IgnoredAny>(before_word).is_err_and(|error| error.is_eof());
    if error.is_eof() || is_open {
        return Err("incomplete: the text ends inside a record".into());
    }
    Err(format!(
        "not one JSON value: {} at column {}",
        cause(&error),
        error.column()
    )
    .into())
}

/// Parses a part of a record; `what` names it in the fault.
pub fn parse<'a, T: Deserialize<'a>>(what: &str, text: &'a str) -> Result<T, FormatError> {
    serde_json::from_str(text).map_err(|error| format!("bad {what}: {}", cause(&error)).into())
}

/// The message without its position, which counts from the part and not from the file.
fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let message = message
        .rsplit_once(" at line ")
        .map_or(&*message, |(cause, _)| cause);
    crate::model::shorten(message, 300).into()
}

/// The text as strict JSON, if all that kept it from being so were bare words and byte escapes.
pub fn mend(text: &str) -> Cow<'_, str> {
    let bytes = text.as_bytes();
    let (mut out, mut copied, mut at, mut quoted) = (String::new(), 0, 0, false);
    while at < bytes.len() {
        let found = match bytes[at] {
            b'\\' if quoted => byte_escapes(&text[at..]),
            b'N' | b'n' | b'I' | b'i' | b'-' if !quoted => {
                let word = BARE_WORDS
                    .iter()
                    .find(|(word, _)| text[at..].starts_with(word));
                word.map(|(word, string)| (word.len(), Cow::from(*string)))
            }
            _ => None,
        };
        if let Some((length, replacement)) = found {
            out.push_str(&text[copied..at]);
            out.push_str(&replacement);
            at += length;
            copied = at;
        } else {
            quoted ^= bytes[at] == b'"';
            at += if quoted && bytes[at] == b'\\' { 2 } else { 1 };
        }
    }
    if copied == 0 {
        text.into()
    } else {
        (out + &text[copied..]).into()
    }
}

/// The length of the run of `\xHH` that `text` starts with, and the same characters as JSON escapes.
fn byte_escapes(text: &str) -> Option<(usize, Cow<'static, str>)> {
    let byte = |escape: &[u8; 4]| hex::decode(escape.strip_prefix(b"\\x")?).ok()?.pop();
    let bytes: Vec<u8> = text
        .as_bytes()
        .as_chunks()
        .0
        .iter()
        .map_while(byte)
        .collect();
    let mut escaped = String::new();
    for unit in String::from_utf8_lossy(&bytes).encode_utf16() {
        write!(escaped, "\\u{unit:04x}").ok()?;
    }
    (!bytes.is_empty()).then(|| (4 * bytes.len(), escaped.into()))
}

/// A JSON string.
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
    fn a_cut_differs_from_a_collision() {
        let whole = "[-1.5e-06, NaN, -Infinity]";
        for end in 1..whole.len() {
            assert!(
                numbers(&whole[..end])
                    .unwrap_err()
                    .0
                    .starts_with("incomplete"),
                "{end}"
            );
        }
        assert_eq!(
            numbers("[1][2]").unwrap_err().0,
            "not one JSON value: trailing characters at column 4"
        );
    }
}
