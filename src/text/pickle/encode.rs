//! Writes pickles in protocol 2, which both Python 2 and Python 3 read.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::value::RawValue;

use super::{check_depth, opcode::*};
use crate::text::{
    FormatError,
    lenient_json::{Members, Number, parse},
};

const PROTOCOL: u8 = 2;

/// Each method writes one value. A container's method takes a function that writes its contents.
pub struct Encoder(Vec<u8>);

type Written = Result<(), FormatError>;

/// What a JSON array becomes.
#[derive(Clone, Copy)]
enum Arrays {
    AsLists,
    AsTuples,
}

impl Encoder {
    /// The pickle of the one value that `write` writes, in base64.
    pub fn base64(write: impl FnOnce(&mut Self) -> Written) -> Result<String, FormatError> {
        let mut encoder = Self(vec![PROTO, PROTOCOL]);
        write(&mut encoder)?;
        encoder.0.push(STOP);
        Ok(BASE64_STANDARD.encode(encoder.0))
    }

    pub fn tuple(&mut self, items: impl FnOnce(&mut Self) -> Written) -> Written {
        self.group(items, TUPLE)
    }

    pub fn list(&mut self, items: impl FnOnce(&mut Self) -> Written) -> Written {
        self.0.push(EMPTY_LIST);
        self.group(items, APPENDS)
    }

    /// `pairs` writes keys and values in turn.
    pub fn ordered_dict(&mut self, pairs: impl FnOnce(&mut Self) -> Written) -> Written {
        self.class("collections", "OrderedDict");
        self.0.extend([EMPTY_TUPLE, REDUCE]);
        self.group(pairs, SETITEMS)
    }

    /// An instance whose constructor is not called. `attributes` writes names and values in turn.
    pub fn object(
        &mut self,
        module: &str,
        class: &str,
        attributes: impl FnOnce(&mut Self) -> Written,
    ) -> Written {
        self.class(module, class);
        self.0.extend([EMPTY_TUPLE, NEWOBJ]);
        self.dict(attributes)?;
        self.0.push(BUILD);
        Ok(())
    }

    pub fn text(&mut self, text: &str) -> Written {
        self.0.push(BINUNICODE);
        self.0.extend(u32::try_from(text.len())?.to_le_bytes());
        self.0.extend(text.bytes());
        Ok(())
    }

    /// A float, or Python's `None`.
    pub fn float(&mut self, value: Option<f64>) -> Written {
        match value {
            Some(value) => {
                self.0.push(BINFLOAT);
                self.0.extend(value.to_be_bytes());
            }
            None => self.0.push(NONE),
        }
        Ok(())
    }

    pub fn integer(&mut self, value: i128) -> Written {
        if let Ok(byte) = u8::try_from(value) {
            self.0.extend([BININT1, byte]);
        } else if let Ok(small) = i32::try_from(value) {
            self.0.push(BININT);
            self.0.extend(small.to_le_bytes());
        } else {
            let bytes = value.to_le_bytes();
            self.0.extend([LONG1, bytes.len() as u8]);
            self.0.extend(bytes);
        }
        Ok(())
    }

    /// The value of a JSON text, with lists for its arrays.
    pub fn json(&mut self, json: &str) -> Written {
        self.value(parse("value", json)?, Arrays::AsLists, 0)
    }

    /// The value of a JSON text, with tuples for its arrays, so that Python can hash it.
    pub fn hashable_json(&mut self, json: &str) -> Written {
        self.value(parse("value", json)?, Arrays::AsTuples, 0)
    }

    fn value(&mut self, value: &RawValue, arrays: Arrays, depth: usize) -> Written {
        check_depth(depth)?;
        let json = value.get();
        if let Some(number) = Number::of(value) {
            return match json.parse() {
                Ok(integer) => self.integer(integer),
                Err(_) => self.float(Some(number)),
            };
        }
        match json.bytes().next() {
            Some(b'[') => self.json_array(json, arrays, depth)?,
            Some(b'{') => self.json_object(json, arrays, depth)?,
            Some(b'"') => self.text(&parse::<String>("string", json)?)?,
            Some(b't') => self.0.push(NEWTRUE),
            Some(b'f') => self.0.push(NEWFALSE),
            _ => self.0.push(NONE),
        }
        Ok(())
    }

    fn json_array(&mut self, json: &str, arrays: Arrays, depth: usize) -> Written {
        let items: Vec<&RawValue> = parse("array", json)?;
        let write_items = |out: &mut Self| {
            for item in items {
                out.value(item, arrays, depth + 1)?;
            }
            Ok(())
        };
        match arrays {
            Arrays::AsLists => self.list(write_items),
            Arrays::AsTuples => self.tuple(write_items),
        }
    }

    fn json_object(&mut self, json: &str, arrays: Arrays, depth: usize) -> Written {
        let Members(members) = parse("object", json)?;
        self.dict(|out| {
            for (name, value) in members {
                out.text(&name)?;
                out.value(value, arrays, depth + 1)?;
            }
            Ok(())
        })
    }

    fn dict(&mut self, pairs: impl FnOnce(&mut Self) -> Written) -> Written {
        self.0.push(EMPTY_DICT);
        self.group(pairs, SETITEMS)
    }

    fn class(&mut self, module: &str, name: &str) {
        self.0.push(GLOBAL);
        self.0.extend(format!("{module}\n{name}\n").bytes());
    }

    /// Writes a mark, some values, and the opcode that takes all the values since the mark.
    fn group(&mut self, values: impl FnOnce(&mut Self) -> Written, opcode: u8) -> Written {
        self.0.push(MARK);
        values(self)?;
        self.0.push(opcode);
        Ok(())
    }
}
