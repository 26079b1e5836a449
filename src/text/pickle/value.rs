//! A decoded pickle, and the ways to look into it.
//!
//! A method gives `None` if the value is of another type. None of them can loop for ever or fill
//! the memory, even on a value that holds itself.

use super::{
    check_depth, decode,
    node::{NodeId, PickleNode},
};
use crate::{
    model::limits::RECORD_BYTES,
    text::{FormatError, lenient_json::quoted, python_json},
};

/// How many of an object's attributes are searched. The objects of interest have under twenty.
const SEARCHED_ATTRIBUTES: usize = 64;
/// One more than the bytes of the largest NumPy number, which is enough to refuse a longer one.
const NUMPY_BYTES: usize = 9;

pub struct Pickle {
    nodes: Vec<PickleNode>,
    root: NodeId,
}

impl Pickle {
    /// Takes memory in proportion to `bytes`, whatever they say.
    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let (nodes, root) = decode::run(bytes)?;
        Ok(Self { nodes, root })
    }

    pub fn root(&self) -> PickleValue<'_> {
        PickleValue {
            nodes: &self.nodes,
            id: self.root,
        }
    }

    /// Everything that Python would look up, and could call, to load this.
    pub fn classes(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().filter_map(|node| match node {
            PickleNode::Class(name) => Some(name.as_str()),
            _ => None,
        })
    }
}

/// One value inside a [`Pickle`].
#[derive(Clone, Copy)]
pub struct PickleValue<'a> {
    nodes: &'a [PickleNode],
    id: NodeId,
}

impl<'a> PickleValue<'a> {
    pub fn is_none(self) -> bool {
        matches!(self.node(), PickleNode::None)
    }

    /// Bytes count too if they are UTF-8, since Python 2's strings are bytes.
    pub fn text(self) -> Option<&'a str> {
        match self.node() {
            PickleNode::Text(text) | PickleNode::Bytes(Ok(text)) => Some(text),
            _ => None,
        }
    }

    /// An integer or a float, of Python or of NumPy.
    pub fn number(self) -> Option<f64> {
        match self.numpy_scalar().as_ref().unwrap_or(self.node()) {
            PickleNode::Integer(value) => Some(*value as f64),
            PickleNode::Float(value) => Some(*value),
            _ => None,
        }
    }

    /// The items of a list, a tuple or a set.
    pub fn items(self) -> Option<impl ExactSizeIterator<Item = Self>> {
        let PickleNode::Items(items) = self.node() else {
            return None;
        };
        Some(items.iter().map(move |id| self.at(*id)))
    }

    pub fn item(self, index: usize) -> Option<Self> {
        let PickleNode::Items(items) = self.node() else {
            return None;
        };
        items.get(index).map(|id| self.at(*id))
    }

    /// The keys and values of a dict or an `OrderedDict`.
    pub fn pairs(self) -> Option<Vec<(Self, Self)>> {
        // Python 2 wrote an `OrderedDict` as a call with a list of pairs.
        if let Some(listed) = self.argument(0).and_then(Self::items) {
            return listed.map(|pair| pair.item(0).zip(pair.item(1))).collect();
        }
        let (PickleNode::Dict(pairs) | PickleNode::Object { pairs, .. }) = self.node() else {
            return None;
        };
        Some(self.in_pairs(pairs).collect())
    }

    /// The arguments of the call that made an object.
    pub fn arguments(self) -> Option<Self> {
        let PickleNode::Object { arguments, .. } = self.node() else {
            return None;
        };
        Some(self.at(*arguments))
    }

    /// An object's class, without its module.
    pub fn class(self) -> Option<&'a str> {
        let PickleNode::Object { class, .. } = self.node() else {
            return None;
        };
        match self.at(*class).class_name()? {
            // Protocols 0 and 1 make an object by passing its class to this function.
            "_reconstructor" => self.argument(0)?.class_name(),
            name => Some(name),
        }
    }

    /// An object's attribute. If it was set twice, the last value counts, as it does in Python.
    pub fn attribute(self, name: &str) -> Option<Self> {
        let PickleNode::Object { state, .. } = self.node() else {
            return None;
        };
        let PickleNode::Dict(attributes) = self.at((*state)?).node() else {
            return None;
        };
        let searched = &attributes[..attributes.len().min(2 * SEARCHED_ATTRIBUTES)];
        let (_, value) = self
            .in_pairs(searched)
            .rfind(|(key, _)| key.text() == Some(name))?;
        Some(value)
    }

    /// The value as `json.dumps` would write it.
    pub fn json(self) -> Result<String, FormatError> {
        let mut out = String::new();
        self.write_json(&mut out, 0)?;
        Ok(out)
    }

    fn node(self) -> &'a PickleNode {
        &self.nodes[self.id]
    }

    /// Another value of the same pickle.
    fn at(self, id: NodeId) -> Self {
        Self { id, ..self }
    }

    fn in_pairs(self, ids: &'a [NodeId]) -> impl DoubleEndedIterator<Item = (Self, Self)> {
        let (pairs, _) = ids.as_chunks();
        pairs
            .iter()
            .map(move |&[key, value]| (self.at(key), self.at(value)))
    }

    fn argument(self, index: usize) -> Option<Self> {
        self.arguments()?.item(index)
    }

    /// The name of a value that is itself a class, without its module.
    fn class_name(self) -> Option<&'a str> {
        let PickleNode::Class(path) = self.node() else {
            return None;
        };
        path.rsplit('.').next()
    }

    /// The number in `numpy.core.multiarray.scalar(dtype, bytes)`, which is how NumPy pickles one.
    fn numpy_scalar(self) -> Option<PickleNode> {
        if self.class()? != "scalar" {
            return None;
        }
        let dtype = self.argument(0)?.argument(0)?.text()?;
        let bytes = self.argument(1)?.first_bytes(NUMPY_BYTES)?;
        let number = match dtype {
            "i8" => PickleNode::Integer(i64::from_le_bytes(bytes.try_into().ok()?).into()),
            "i4" => PickleNode::Integer(i32::from_le_bytes(bytes.try_into().ok()?).into()),
            "f8" => PickleNode::Float(f64::from_le_bytes(bytes.try_into().ok()?)),
            "f4" => PickleNode::Float(f32::from_le_bytes(bytes.try_into().ok()?).into()),
            "b1" => PickleNode::Bool(bytes != [0]),
            _ => return None,
        };
        Some(number)
    }

    /// Up to `count` bytes of a value that is Python's `bytes`.
    fn first_bytes(self, count: usize) -> Option<Vec<u8>> {
        let bytes = match self.node() {
            PickleNode::Bytes(Ok(text)) => text.as_bytes(),
            PickleNode::Bytes(Err(not_text)) => not_text.as_bytes(),
            // Protocol 2 has no bytes, and writes them as a call that encodes a Latin-1 text.
            _ => {
                let latin1 = self.argument(0)?.text()?;
                return Some(latin1.chars().take(count).map(|c| c as u8).collect());
            }
        };
        Some(bytes.iter().take(count).copied().collect())
    }

    fn write_json(self, out: &mut String, depth: usize) -> Result<(), FormatError> {
        check_depth(depth)?;
        if out.len() > RECORD_BYTES {
            let cause = format!("it unfolds to more than the limit of {RECORD_BYTES} bytes");
            return Err(cause.into());
        }
        match self.numpy_scalar().as_ref().unwrap_or(self.node()) {
            PickleNode::None => out.push_str("null"),
            PickleNode::Bool(value) => out.push_str(&value.to_string()),
            PickleNode::Integer(value) => out.push_str(&value.to_string()),
            PickleNode::Float(value) => out.push_str(&python_json::float(*value)),
            PickleNode::Text(_) | PickleNode::Bytes(_) => {
                let text = self.text().ok_or("it holds bytes that are not text")?;
                out.push_str(&quoted(text));
            }
            PickleNode::Items(items) => self.write_array(items, out, depth)?,
            PickleNode::Dict(pairs) => self.write_object(pairs, out, depth)?,
            PickleNode::Class(_) | PickleNode::Object { .. } => {
                let class = self.class().unwrap_or("a class");
                return Err(format!("it holds an object, {class}, where plain data belong").into());
            }
        }
        Ok(())
    }

    fn write_array(
        self,
        items: &[NodeId],
        out: &mut String,
        depth: usize,
    ) -> Result<(), FormatError> {
        out.push('[');
        for (index, id) in items.iter().enumerate() {
            if index > 0 {
                out.push_str(", ");
            }
            self.at(*id).write_json(out, depth + 1)?;
        }
        out.push(']');
        Ok(())
    }

    fn write_object(
        self,
        pairs: &'a [NodeId],
        out: &mut String,
        depth: usize,
    ) -> Result<(), FormatError> {
        out.push('{');
        for (index, (key, value)) in self.in_pairs(pairs).enumerate() {
            let Some(name) = key.text() else {
                return Err("it holds a dict whose keys are not strings".into());
            };
            if index > 0 {
                out.push_str(", ");
            }
            out.push_str(&quoted(name));
            out.push_str(": ");
            value.write_json(out, depth + 1)?;
        }
        out.push('}');
        Ok(())
    }
}
