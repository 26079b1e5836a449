//! Numbers and JSON spelt as Python's `json.dumps` spells them, so that what we write looks like the tuner's own.

use std::borrow::Cow;

use super::lenient_json::quoted;
use crate::model::json;

pub fn float(value: f64) -> String {
    if value.is_infinite() {
        return if value > 0.0 { "Infinity" } else { "-Infinity" }.into();
    }
    // Rust and Python pick the same digits, and switch to an exponent at the same sizes.
    let text = format!("{value:?}");
    match text.split_once('e') {
        Some((digits, exponent)) => match exponent.strip_prefix('-') {
            Some(size) => format!("{digits}e-{size:0>2}"),
            None => format!("{digits}e+{exponent:0>2}"),
        },
        None => text,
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
        out.push_str(if out.len() > 1 { ", " } else { "" });
        out.push_str(item.as_ref());
    }
    out + "]"
}

/// A JSON object of values that are JSON already.
pub fn object<'a>(members: impl IntoIterator<Item = (&'a str, impl AsRef<str>)>) -> String {
    let members = members
        .into_iter()
        .map(|(name, value)| format!("{}: {}", quoted(name), one_line(value.as_ref())));
    format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
}

/// JSON as it is, unless it spans lines.
pub fn one_line(text: &str) -> Cow<'_, str> {
    if text.contains(['\n', '\r']) {
        spaced(text).into()
    } else {
        text.into()
    }
}

/// Valid JSON on one line, with a space after each comma and colon.
pub fn spaced(text: &str) -> String {
    let (mut out, mut quoted, mut escaped) = (String::with_capacity(text.len()), false, false);
    for c in json::compact(text).chars() {
        out.push(c);
        if !quoted && matches!(c, ',' | ':') {
            out.push(' ');
        }
        quoted ^= c == '"' && !escaped;
        escaped = quoted && c == '\\' && !escaped;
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
