//! A decoded pickle, and the ways to look into it.
//!
//! Values refer to each other by index, so they can be shared, and can even hold themselves. Whatever walks them has
//! a limit on its depth and on its output.

use std::string::FromUtf8Error;

use super::decode;
use crate::{
    model::limits::{JSON_DEPTH, RECORD_BYTES},
    text::{FormatError, lenient_json::quoted, python_json},
};

pub(super) type Id = usize;

pub(super) enum Node {
    None,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(String),
    /// Checked for being text once, and not at each of the many places that may share it.
    Bytes(Result<String, FromUtf8Error>),
    /// A list, a tuple or a set.
    Items(Vec<Id>),
    /// Keys and values in turn.
    Dict(Vec<Id>),
    /// `module.name`
    Class(String),
    /// A call of a class, with the state and the keys and values that were then set on the result.
    Object {
        class: Id,
        arguments: Id,
        state: Option<Id>,
        pairs: Vec<Id>,
    },
}

pub struct Pickle {
    nodes: Vec<Node>,
    root: Id,
}

impl Pickle {
    /// Takes memory in proportion to `bytes`, whatever they say.
    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        decode::run(bytes).map(|(nodes, root)| Self { nodes, root })
    }

    pub fn root(&self) -> PickleValue<'_> {
        PickleValue {
            nodes: &self.nodes,
            id: self.root,
        }
    }

    /// Everything that Python would look up, and could call, to load this.
    pub fn classes(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().filter_map(|node| {
            if let Node::Class(name) = node {
                Some(&**name)
            } else {
                None
            }
        })
    }
}

#[derive(Clone, Copy)]
pub struct PickleValue<'a> {
    nodes: &'a [Node],
    id: Id,
}

impl<'a> PickleValue<'a> {
    fn node(self) -> &'a Node {
        &self.nodes[self.id]
    }

    fn at(self, id: Id) -> Self {
        Self { id, ..self }
    }

    pub fn is_none(self) -> bool {
        matches!(self.node(), Node::None)
    }

    /// Python 2's strings are bytes.
    pub fn text(self) -> Option<&'a str> {
        match self.node() {
            Node::Text(text) | Node::Bytes(Ok(text)) => Some(text),
            _ => None,
        }
    }

    pub fn items(self) -> Option<impl ExactSizeIterator<Item = Self>> {
        let Node::Items(items) = self.node() else {
            return None;
        };
        Some(items.iter().map(move |id| self.at(*id)))
    }

    pub fn item(self, index: usize) -> Option<Self> {
        let Node::Items(items) = self.node() else {
            return None;
        };
        items.get(index).map(|id| self.at(*id))
    }

    /// The arguments of the call that made an object.
    pub fn arguments(self) -> Option<Self> {
        let Node::Object { arguments, .. } = self.node() else {
            return None;
        };
        Some(self.at(*arguments))
    }

    /// An object's class, without its module.
    pub fn class(self) -> Option<&'a str> {
        let name = |value: Self| {
            if let Node::Class(name) = value.node() {
                name.rsplit('.').next()
            } else {
                None
            }
        };
        let Node::Object {
            class, arguments, ..
        } = self.node()
        else {
            return None;
        };
        match name(self.at(*class))? {
            // Protocols 0 and 1 make an object by passing its class to this function.
            "_reconstructor" => name(self.at(*arguments).item(0)?),
            class => Some(class),
        }
    }

    /// The keys and values of a dict or an `OrderedDict`, which Python 2 wrote as a list of pairs.
    pub fn pairs(self) -> Option<Vec<(Self, Self)>> {
        if let Some(listed) = self
            .arguments()
            .and_then(|arguments| arguments.item(0)?.items())
        {
            return listed.map(|pair| pair.item(0).zip(pair.item(1))).collect();
        }
        let (Node::Dict(pairs) | Node::Object { pairs, .. }) = self.node() else {
            return None;
        };
        Some(
            pairs
                .as_chunks()
                .0
                .iter()
                .map(|&[key, value]| (self.at(key), self.at(value)))
                .collect(),
        )
    }

    /// An object's attribute. Only the first few are searched: the objects of interest have under twenty.
    pub fn attribute(self, name: &str) -> Option<Self> {
        let Node::Object { state, .. } = self.node() else {
            return None;
        };
        let Node::Dict(pairs) = &self.nodes[(*state)?] else {
            return None;
        };
        let mut pairs = pairs.as_chunks().0.iter().take(64);
        pairs
            .rfind(|[key, _]| self.at(*key).text() == Some(name))
            .map(|[_, value]| self.at(*value))
    }

    pub fn number(self) -> Option<f64> {
        match self.numpy_scalar().as_ref().unwrap_or(self.node()) {
            Node::Integer(value) => Some(*value as f64),
            Node::Float(value) => Some(*value),
            _ => None,
        }
    }

    /// The number in `numpy.core.multiarray.scalar(dtype, bytes)`. Tuners that search with NumPy leave these about.
    fn numpy_scalar(self) -> Option<Node> {
        let arguments = self
            .arguments()
            .filter(|_| self.class() == Some("scalar"))?;
        let (dtype, data) = (
            arguments.item(0)?.arguments()?.item(0)?.text()?,
            arguments.item(1)?,
        );
        // Protocol 2 has no bytes, and writes them as a call that encodes a Latin-1 text.
        let bytes: Vec<u8> = match (
            data.node(),
            data.arguments().and_then(|call| call.item(0)?.text()),
        ) {
            (Node::Bytes(bytes), _) => bytes
                .as_ref()
                .map_or_else(FromUtf8Error::as_bytes, String::as_bytes)
                .iter()
                .copied()
                .take(9)
                .collect(),
            (_, text) => text?.chars().map(|c| c as u8).take(9).collect(),
        };
        Some(match dtype {
            "i8" => Node::Integer(i64::from_le_bytes(bytes.try_into().ok()?).into()),
            "i4" => Node::Integer(i32::from_le_bytes(bytes.try_into().ok()?).into()),
            "f8" => Node::Float(f64::from_le_bytes(bytes.try_into().ok()?)),
            "f4" => Node::Float(f32::from_le_bytes(bytes.try_into().ok()?).into()),
            "b1" => Node::Bool(bytes != [0]),
            _ => return None,
        })
    }

    /// As `json.dumps` would write it.
    pub fn json(self) -> Result<String, FormatError> {
        let mut out = String::new();
        self.write_json(&mut out, 0)?;
        Ok(out)
    }

    fn write_json(self, out: &mut String, depth: usize) -> Result<(), FormatError> {
        if depth > JSON_DEPTH {
            return Err(format!("it is nested deeper than the limit of {JSON_DEPTH}").into());
        }
        if out.len() > RECORD_BYTES {
            return Err(
                format!("it unfolds to more than the limit of {RECORD_BYTES} bytes").into(),
            );
        }
        match self.numpy_scalar().as_ref().unwrap_or(self.node()) {
            Node::None => out.push_str("null"),
            Node::Bool(value) => out.push_str(&value.to_string()),
            Node::Integer(value) => out.push_str(&value.to_string()),
            Node::Float(value) => out.push_str(&python_json::float(*value)),
            Node::Text(_) | Node::Bytes(_) => out.push_str(&quoted(
                self.text().ok_or("it holds bytes that are not text")?,
            )),
            Node::Items(items) => {
                out.push('[');
                for (place, id) in items.iter().enumerate() {
                    out.push_str(if place > 0 { ", " } else { "" });
                    self.at(*id).write_json(out, depth + 1)?;
                }
                out.push(']');
            }
            Node::Dict(pairs) => {
                out.push('{');
                for (place, [key, value]) in pairs.as_chunks().0.iter().enumerate() {
                    let key = self
                        .at(*key)
                        .text()
                        .ok_or("it holds a dict whose keys are not strings")?;
                    out.extend([if place > 0 { ", " } else { "" }, &quoted(key), ": "]);
                    self.at(*value).write_json(out, depth + 1)?;
                }
                out.push('}');
            }
            Node::Class(_) | Node::Object { .. } => {
                return Err(format!(
                    "it holds an object, {}, where plain data belong",
                    self.class().unwrap_or("a class")
                )
                .into());
            }
        }
        Ok(())
    }
}
