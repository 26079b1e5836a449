//! Spells numbers and JSON as Python's `json.dumps` does.
//!
//! An exported file then looks like one that a Python program wrote.

use std::borrow::Cow;

use itertools::Itertools;

use super::lenient_json::quoted;
use crate::model::json::{self, StringTracker};

pub fn float(value: f64) -> String {
    if value == f64::INFINITY {
        return "Infinity".into();
    }
    if value == f64::NEG_INFINITY {
        return "-Infinity".into();
    }
    // Rust and Python pick the same digits, and switch to an exponent at the same sizes.
    let text = format!("{value:?}");
    let Some((digits, exponent)) = text.split_once('e') else {
        return text;
    };
    // Python gives an exponent a sign, and at least two digits.
    match exponent.strip_prefix('-') {
        Some(size) => format!("{digits}e-{size:0>2}"),
        None => format!("{digits}e+{exponent:0>2}"),
    }
}

pub fn optional_float(value: Option<f64>) -> String {
    value.map_or_else(|| "null".into(), float)
}

pub fn floats(values: impl IntoIterator<Item = f64>) -> String {
    list(values.into_iter().map(float))
}

/// A JSON array of texts that are JSON already.
pub fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut out = String::from("[");
    for item in items {
        if out != "[" {
            out.push_str(", ");
        }
        out.push_str(item.as_ref());
    }
    out + "]"
}

/// A JSON object of values that are JSON already.
pub fn object<'a>(members: impl IntoIterator<Item = (&'a str, impl AsRef<str>)>) -> String {
    let members = members
        .into_iter()
        .map(|(name, value)| format!("{}: {}", quoted(name), one_line(value.as_ref())))
        .join(", ");
    format!("{{{members}}}")
}

/// JSON on one line. A text that is on one line already keeps its spacing.
pub fn one_line(text: &str) -> Cow<'_, str> {
    if text.contains(['\n', '\r']) {
        spaced(text).into()
    } else {
        text.into()
    }
}

/// Valid JSON on one line, with a space after each comma and colon.
pub fn spaced(text: &str) -> String {
    let mut strings = StringTracker::default();
    let mut out = String::with_capacity(text.len());
    for c in json::compact(text).chars() {
        out.push(c);
        let in_string = strings.advance(c);
        if !in_string && matches!(c, ',' | ':') {
            out.push(' ');
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_look_like_pythons() {
        let values = [
            2.0,
            1e9,
            1e16,
            0.0001,
            6.958399999999999e-6,
            1.5e-100,
            f64::NAN,
            f64::NEG_INFINITY,
        ];
        assert_eq!(
            floats(values),
            "[2.0, 1000000000.0, 1e+16, 0.0001, 6.958399999999999e-06, 1.5e-100, NaN, -Infinity]"
        );
    }
}
