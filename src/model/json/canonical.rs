//! Writes the canonical spelling of any JSON text while `serde_json` parses it.
//!
//! This file defines that spelling. Its bytes are in every released id, so they are frozen.

use std::{fmt, io::Write};

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::Bools;
use crate::model::limits::JSON_DEPTH;

pub fn rewrite(text: &str, bools: Bools) -> Result<Vec<u8>, serde_json::Error> {
    let mut out = Vec::with_capacity(text.len());
    let mut parser = serde_json::Deserializer::from_str(text);
    let writer = CanonicalWriter {
        out: &mut out,
        bools,
        depth: 0,
    };
    writer.deserialize(&mut parser)?;
    parser.end()?;
    Ok(out)
}

/// Sorts the members of the object that is being written at the end of `out`.
///
/// Each member runs from one of `bounds` to the next, and ends in a comma.
pub fn sort_members(out: &mut Vec<u8>, bounds: &[usize]) {
    let start = bounds[0];
    let unsorted = out.split_off(start);
    let mut members: Vec<&[u8]> = bounds
        .windows(2)
        .map(|ends| &unsorted[ends[0] - start..ends[1] - start])
        .collect();
    members.sort_unstable();
    for member in members {
        out.extend_from_slice(member);
    }
}

/// Writes one value to `out`.
struct CanonicalWriter<'a> {
    out: &'a mut Vec<u8>,
    bools: Bools,
    depth: usize,
}

impl CanonicalWriter<'_> {
    fn child(&mut self) -> CanonicalWriter<'_> {
        CanonicalWriter {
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

    /// Every item was written with a comma after it. The bracket replaces the last comma.
    fn close(self, bracket: u8) {
        self.out.pop_if(|last| *last == b',');
        self.out.push(bracket);
    }

    fn scalar<E: de::Error>(self, value: impl serde::Serialize) -> Result<(), E> {
        serde_json::to_writer(self.out, &value).map_err(E::custom)
    }
}

impl<'de> DeserializeSeed<'de> for CanonicalWriter<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for CanonicalWriter<'_> {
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
