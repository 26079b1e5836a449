//! Writes pickles in protocol 2, which every Python that TVM has run on reads.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::value::RawValue;

use crate::{
    model::limits::JSON_DEPTH,
    text::{
        FormatError,
        lenient_json::{Members, Number, parse},
    },
};

pub struct Encoder(Vec<u8>);

type Written = Result<(), FormatError>;

impl Encoder {
    /// The pickle of the one value that `write` writes, in base64.
    pub fn base64(write: impl FnOnce(&mut Self) -> Written) -> Result<String, FormatError> {
        let mut encoder = Self(b"\x80\x02".into());
        write(&mut encoder)?;
        encoder.0.push(b'.');
        Ok(BASE64_STANDARD.encode(encoder.0))
    }

    fn group(
        &mut self,
        open: &[u8],
        close: &[u8],
        write: impl FnOnce(&mut Self) -> Written,
    ) -> Written {
        self.0.extend(open);
        write(self)?;
        self.0.extend(close);
        Ok(())
    }

    pub fn tuple(&mut self, items: impl FnOnce(&mut Self) -> Written) -> Written {
        self.group(b"(", b"t", items)
    }

    pub fn list(&mut self, items: impl FnOnce(&mut Self) -> Written) -> Written {
        self.group(b"](", b"e", items)
    }

    /// `pairs` writes keys and values in turn.
    pub fn ordered_dict(&mut self, pairs: impl FnOnce(&mut Self) -> Written) -> Written {
        self.group(b"ccollections\nOrderedDict\n)R(", b"u", pairs)
    }

    /// An instance that gets its attributes without its constructor being called.
    pub fn object(
        &mut self,
        module: &str,
        class: &str,
        attributes: impl FnOnce(&mut Self) -> Written,
    ) -> Written {
        self.0.extend(format!("c{module}\n{class}\n").bytes());
        self.group(b")\x81}(", b"ub", attributes)
    }

    pub fn text(&mut self, text: &str) -> Written {
        self.0.push(b'X');
        self.0.extend(u32::try_from(text.len())?.to_le_bytes());
        self.0.extend(text.bytes());
        Ok(())
    }

    pub fn float(&mut self, value: Option<f64>) -> Written {
        match value {
            Some(value) => self.0.extend([b'G'].into_iter().chain(value.to_be_bytes())),
            None => self.0.push(b'N'),
        }
        Ok(())
    }

    pub fn integer(&mut self, value: i128) -> Written {
        match (u8::try_from(value), i32::try_from(value)) {
            (Ok(byte), _) => self.0.extend([b'K', byte]),
            (_, Ok(value)) => self.0.extend([b'J'].into_iter().chain(value.to_le_bytes())),
            _ => self
                .0
                .extend([0x8a, 16].into_iter().chain(value.to_le_bytes())),
        }
        Ok(())
    }

    /// The value of a JSON text, with lists for its arrays.
    pub fn json(&mut self, json: &str) -> Written {
        self.value(parse("value", json)?, false, 0)
    }

    /// The same with tuples, which a workload needs because it is hashed.
    pub fn hashable_json(&mut self, json: &str) -> Written {
        self.value(parse("value", json)?, true, 0)
    }

    fn value(&mut self, value: &RawValue, tuples: bool, depth: usize) -> Written {
        let json = value.get();
        if depth > JSON_DEPTH {
            return Err(format!("it is nested deeper than the limit of {JSON_DEPTH}").into());
        }
        if let Some(number) = Number::of(value) {
            return match json.parse() {
                Ok(integer) => self.integer(integer),
                Err(_) => self.float(Some(number)),
            };
        }
        match json.bytes().next() {
            Some(b'[') => {
                let items: Vec<&RawValue> = parse("array", json)?;
                let write = |out: &mut Self| {
                    items
                        .iter()
                        .try_for_each(|item| out.value(item, tuples, depth + 1))
                };
                if tuples {
                    self.tuple(write)
                } else {
                    self.list(write)
                }
            }
            Some(b'{') => self.group(b"}(", b"u", |out| {
                let Members(members) = parse("object", json)?;
                members.iter().try_for_each(|(name, value)| {
                    out.text(name)
                        .and_then(|()| out.value(value, tuples, depth + 1))
                })
            }),
            Some(b'"') => self.text(&parse::<String>("string", json)?),
            word => {
                self.0.push(match word {
                    Some(b't') => 0x88,
                    Some(b'f') => 0x89,
                    _ => b'N',
                });
                Ok(())
            }
        }
    }
}
