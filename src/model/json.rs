//! JSON compared by value: one canonical spelling for all texts that mean the same.

use std::{fmt, io::Write, ops::Range};

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::limits::JSON_DEPTH;

/// Whether `true` and `1` are the same value, as they are in Python and in some of TVM's writers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bools {
    Distinct,
    AsNumbers,
}

/// Rewrites `text` with no spaces, members sorted by name, whole numbers as integers and others as `1.5e-3`.
pub fn canonical(text: &str, bools: Bools) -> Result<String, serde_json::Error> {
    let mut out = Vec::with_capacity(text.len());
    let mut parser = serde_json::Deserializer::from_str(text);
    Canonical { out: &mut out, bools, depth: 0 }.deserialize(&mut parser)?;
    parser.end()?;
    String::from_utf8(out).map_err(de::Error::custom)
}

/// Valid JSON without the white space between its tokens.
pub fn compact(text: &str) -> String {
    without(text, |c| c.is_ascii_whitespace())
}

/// Valid JSON without the characters, outside strings, that `unwanted` picks.
pub fn without(text: &str, unwanted: impl Fn(char) -> bool) -> String {
    let (mut quoted, mut escaped) = (false, false);
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if quoted || !unwanted(c) {
            out.push(c);
        }
        quoted ^= c == '"' && !escaped;
        escaped = quoted && c == '\\' && !escaped;
    }
    out
}

struct Canonical<'a> {
    out: &'a mut Vec<u8>,
    bools: Bools,
    depth: usize,
}

impl Canonical<'_> {
    fn child(&mut self) -> Canonical<'_> {
        Canonical { out: self.out, bools: self.bools, depth: self.depth + 1 }
    }

    fn open<E: de::Error>(&mut self, bracket: u8) -> Result<(), E> {
        if self.depth >= JSON_DEPTH {
            return Err(E::custom(format_args!("nested deeper than the limit of {JSON_DEPTH}")));
        }
        self.out.push(bracket);
        Ok(())
    }

    /// Every item is followed by a comma; the last one gives way to the bracket.
    fn close(self, bracket: u8) {
        self.out.pop_if(|last| *last == b',');
        self.out.push(bracket);
    }

    fn scalar<E: de::Error>(self, value: impl serde::Serialize) -> Result<(), E> {
        serde_json::to_writer(self.out, &value).map_err(E::custom)
    }
}

impl<'de> DeserializeSeed<'de> for Canonical<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Canonical<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.scalar(())
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        match self.bools {
            Bools::Distinct => self.scalar(value),
            Bools::AsNumbers => self.scalar(u8::from(value)),
        }
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        if value.fract() == 0.0 && value.abs() < u64::MAX as f64 {
            return self.scalar(value as i128);
        }
        write!(self.out, "{value:e}").map_err(E::custom)
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        self.open(b'[')?;
        while items.next_element_seed(self.child())?.is_some() {
            self.out.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        self.open(b'{')?;
        let first = self.out.len();
        let mut members: Vec<Range<usize>> = Vec::new();
        let mut start = 0;
        while map.next_key_seed(self.child())?.is_some() {
            self.out.push(b':');
            map.next_value_seed(self.child())?;
            self.out.push(b',');
            let end = self.out.len() - first;
            members.push(start..end);
            start = end;
        }
        let written = self.out.split_off(first);
        members.sort_by_key(|member| &written[member.clone()]);
        members.into_iter().for_each(|member| self.out.extend_from_slice(&written[member]));
        self.close(b'}');
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spelling_does_not_count() {
        let text = r#" {"b": [8.0, -0.0, 1e2, 0.00150, "\u0041,"], "a": {"y": null, "x": true}, "c": [], "d": {}} "#;
        let expected = r#"{"a":{"x":true,"y":null},"b":[8,0,100,1.5e-3,"A,"],"c":[],"d":{}}"#;
        assert_eq!(canonical(text, Bools::Distinct).unwrap(), expected);
        assert_eq!(canonical("[true, false]", Bools::AsNumbers).unwrap(), "[1,0]");
    }

    #[test]
    fn large_integers_keep_every_digit() {
        let text = "[9007199254740993,18446744073709551615]";
        assert_eq!(canonical(text, Bools::Distinct).unwrap(), text);
    }

    #[test]
    fn nesting_has_a_limit() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(canonical(&nested(JSON_DEPTH), Bools::Distinct).is_ok());
        let error = canonical(&nested(100_000), Bools::Distinct).unwrap_err();
        assert!(error.to_string().contains("limit of 64"), "{error}");
    }

    #[test]
    fn compacting_leaves_strings_alone() {
        assert_eq!(compact("[ \"a \\\" b\\\\\" ,\n 1.0 ]"), r#"["a \" b\\",1.0]"#);
    }
}
