//! JSON compared by value: one canonical spelling for all texts that mean the same.

mod plain;

use std::{fmt, io::Write};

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
    let bytes = plain::canonical(text, bools).map_or_else(|| fully_parsed(text, bools), Ok)?;
    String::from_utf8(bytes).map_err(de::Error::custom)
}

fn fully_parsed(text: &str, bools: Bools) -> Result<Vec<u8>, serde_json::Error> {
    let mut out = Vec::with_capacity(text.len());
    let mut parser = serde_json::Deserializer::from_str(text);
    Canonical {
        out: &mut out,
        bools,
        depth: 0,
    }
    .deserialize(&mut parser)?;
    parser.end().map(|()| out)
}

/// Sorts the members at the end of `out`, each of which runs from one of `bounds` to the next and ends in a comma.
fn sort_members(out: &mut Vec<u8>, bounds: &[usize]) {
    let first = bounds[0];
    let written = out.split_off(first);
    let mut members: Vec<&[u8]> = bounds
        .windows(2)
        .map(|ends| &written[ends[0] - first..ends[1] - first])
        .collect();
    members.sort_unstable();
    members
        .into_iter()
        .for_each(|member| out.extend_from_slice(member));
}

/// The value of a member of an object that is spelt canonically.
pub fn member<'a>(object: &'a str, name: &str) -> Option<&'a str> {
    let mut rest = object.strip_prefix('{')?;
    loop {
        let (member, after) = rest.split_at(end_of_item(rest.as_bytes())?);
        let value = member
            .strip_prefix('"')?
            .strip_prefix(name)
            .and_then(|rest| rest.strip_prefix("\":"));
        if value.is_some() {
            return value;
        }
        rest = after.strip_prefix(',')?;
    }
}

/// Where the comma or the bracket is that ends the item which `text` starts with.
fn end_of_item(text: &[u8]) -> Option<usize> {
    let (mut depth, mut bytes) = (0, text.iter().enumerate());
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'"' => {
                while *bytes.find(|(_, byte)| matches!(byte, b'"' | b'\\'))?.1 == b'\\' {
                    bytes.next();
                }
            }
            b',' | b']' | b'}' if depth == 0 => return Some(at),
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            _ => {}
        }
    }
    None
}

/// Valid JSON without the white space between its tokens.
pub fn compact(text: &str) -> String {
    let (mut quoted, mut escaped) = (false, false);
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if quoted || !c.is_ascii_whitespace() {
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
        Canonical {
            out: self.out,
            bools: self.bools,
            depth: self.depth + 1,
        }
    }

    fn open<E: de::Error>(&mut self, bracket: u8) -> Result<(), E> {
        if self.depth >= JSON_DEPTH {
            return Err(E::custom(format_args!(
                "nested deeper than the limit of {JSON_DEPTH}"
            )));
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
        let mut bounds = vec![self.out.len()];
        while map.next_key_seed(self.child())?.is_some() {
            self.out.push(b':');
            map.next_value_seed(self.child())?;
            self.out.push(b',');
            bounds.push(self.out.len());
        }
        sort_members(self.out, &bounds);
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
        assert_eq!(
            canonical("[true, false]", Bools::AsNumbers).unwrap(),
            "[1,0]"
        );
    }

    #[test]
    fn the_quick_way_agrees_with_the_full_parser() {
        fn any_json(random: &mut fastrand::Rng, depth: u8) -> String {
            let scalars = [
                "0",
                "-7",
                "120",
                "true",
                "false",
                "null",
                r#""é,]""#,
                r#""\"]""#,
                "1.0",
                "-0",
                "1e2",
            ];
            let (kind, count) = (random.u8(..depth), random.usize(..4));
            let item = |index: usize| match kind {
                1 => format!(
                    r#""{}": {}"#,
                    ["b", "a", "ab"][index],
                    any_json(random, depth - 1)
                ),
                _ => any_json(random, depth - 1),
            };
            match kind {
                0 => scalars[random.usize(..scalars.len())].into(),
                1 => format!(
                    "{{{}}}",
                    (0..count).map(item).collect::<Vec<_>>().join(", ")
                ),
                _ => format!("[{}]", (0..count).map(item).collect::<Vec<_>>().join(",")),
            }
        }
        let (random, mut plain_texts) = (&mut fastrand::Rng::with_seed(1), 0);
        for _ in 0..30_000 {
            let mut text = any_json(random, 4);
            if random.bool() {
                text.insert(
                    text.floor_char_boundary(random.usize(..=text.len())),
                    random
                        .choice("0-,:[]{}\" \n".chars().collect::<Vec<_>>())
                        .unwrap(),
                );
            }
            let bools = if random.bool() {
                Bools::Distinct
            } else {
                Bools::AsNumbers
            };
            if let Some(quick) = plain::canonical(&text, bools) {
                assert_eq!(Some(quick), fully_parsed(&text, bools).ok(), "{text}");
                plain_texts += 1;
            }
            if let Ok(object) = canonical(&text, bools) {
                let members = serde_json::from_str::<
                    std::collections::BTreeMap<String, &serde_json::value::RawValue>,
                >(&object);
                assert_eq!(
                    member(&object, "b"),
                    members
                        .ok()
                        .and_then(|members| Some(members.get("b")?.get())),
                    "{text}"
                );
            }
        }
        assert!(plain_texts > 5000);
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
        assert_eq!(
            compact("[ \"a \\\" b\\\\\" ,\n 1.0 ]"),
            r#"["a \" b\\",1.0]"#
        );
    }
}
