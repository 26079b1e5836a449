//! What a serialised module says about itself. Its layout changes with TVM's version, so all of it is optional.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{
    model::{Tensor, limits::TENSORS},
    text::{FormatError, lenient_json},
};

/// Nodes that we look into are small. One that is not is a constant, and is not worth parsing.
const NODE_BYTES: usize = 16 << 10;
const BLOCKS: usize = 256;
const RANK: usize = 32;
/// A dimension that is not a constant.
const SYMBOLIC: i64 = -1;

pub struct Description {
    pub tvm_version: Option<String>,
    /// The last of the blocks with the most loops, and all blocks with their ranks.
    pub name_and_family: Option<(String, String)>,
    pub tensors: Vec<Tensor>,
}

#[derive(Default, Deserialize)]
struct Graph<'a> {
    #[serde(borrow, default)]
    nodes: Vec<&'a RawValue>,
    #[serde(alias = "attrs")]
    metadata: Option<Metadata>,
}

#[derive(Deserialize)]
struct Metadata {
    tvm_version: Option<String>,
}

#[derive(Deserialize)]
struct Typed<'a> {
    #[serde(rename = "type", alias = "type_key")]
    name: &'a str,
}

/// `scheduled` are the tensors of a record. They stand in where the module's own cannot be read for sure.
pub fn describe(encoded: &str, scheduled: Vec<Tensor>) -> Result<Description, FormatError> {
    let bytes = BASE64_STANDARD
        .decode(encoded)
        .map_err(|error| format!("its module is not base64: {error}"))?;
    let json = match bytes.split_first_chunk() {
        Some((length, json)) if u64::from_le_bytes(*length) == json.len() as u64 => {
            String::from_utf8_lossy(json)
        }
        _ => return Err("its module is not as long as it says".into()),
    };
    let json = lenient_json::mend(&json);
    let graph: Graph = serde_json::from_str(&json).unwrap_or_default();
    let size = |tensor: &Tensor| {
        tensor
            .shape
            .iter()
            .fold(1i64, |size, dimension| size.wrapping_mul(*dimension))
    };
    let agrees = |own: &Vec<Tensor>| {
        scheduled.is_empty() || own.iter().map(size).eq(scheduled.iter().map(size))
    };
    Ok(Description {
        name_and_family: graph.name_and_family(),
        tensors: graph.parameters().filter(agrees).unwrap_or(scheduled),
        tvm_version: graph.metadata.and_then(|metadata| metadata.tvm_version),
    })
}

/// A node's field. Old graphs keep fields under "attrs", new ones under "data".
fn field<'a>(node: &'a Value, name: &str) -> &'a Value {
    &node.get("attrs").unwrap_or(&node["data"])[name]
}

/// Old graphs write numbers as strings.
fn integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

impl Graph<'_> {
    fn parsed(node: &RawValue) -> Option<Value> {
        serde_json::from_str(Some(node.get()).filter(|text| text.len() <= NODE_BYTES)?).ok()
    }

    fn follow(&self, reference: &Value) -> Option<Value> {
        Self::parsed(self.nodes.get(usize::try_from(integer(reference)?).ok()?)?)
    }

    fn items(&self, reference: &Value) -> Option<Vec<Value>> {
        Some(
            self.follow(reference)?["data"]
                .as_array()
                .cloned()
                .unwrap_or_default(),
        )
    }

    /// A string that is in place, or in a node of its own.
    fn text(&self, value: &Value) -> Option<String> {
        let Some(node) = self.follow(value) else {
            return value.as_str().map(str::to_owned);
        };
        [&node["repr_str"], &node["data"], field(&node, "dtype")]
            .into_iter()
            .find_map(Value::as_str)
            .map(str::to_owned)
    }

    fn of_type(&self, endings: &[&str]) -> impl Iterator<Item = Value> {
        let fits = |node: Typed| endings.iter().any(|ending| node.name.ends_with(ending));
        let nodes = self
            .nodes
            .iter()
            .filter(move |node| serde_json::from_str(node.get()).is_ok_and(fits));
        nodes.filter_map(|node| Self::parsed(node))
    }

    fn name_and_family(&self) -> Option<(String, String)> {
        let rank_and_name = |block| {
            Some((
                self.items(field(&block, "iter_vars"))?.len(),
                self.text(field(&block, "name_hint"))?,
            ))
        };
        let blocks = self
            .of_type(&[".Block", ".SBlock"])
            .take(BLOCKS)
            .filter_map(rank_and_name);
        let blocks: Vec<_> = blocks.filter(|(_, name)| name != "root").collect();
        let name = blocks.iter().max_by_key(|(rank, _)| rank)?.1.clone();
        Some((
            name,
            blocks
                .iter()
                .map(|(rank, name)| format!("{name}/{rank}"))
                .collect::<Vec<_>>()
                .join(" "),
        ))
    }

    fn parameters(&self) -> Option<Vec<Tensor>> {
        let function = self.of_type(&[".PrimFunc"]).next()?;
        let buffer_map = self
            .items(field(&function, "buffer_map"))
            .unwrap_or_default();
        let tensor = |parameter: &Value| {
            // A parameter is a key of the buffer map or, from 0.27, a variable whose type is a buffer's.
            let mapped = buffer_map
                .as_chunks()
                .0
                .iter()
                .find(|[key, _]| key == parameter);
            let named = self.follow(mapped.map_or(parameter, |[_, buffer]| buffer))?;
            let buffer = if mapped.is_some() {
                named.clone()
            } else {
                self.follow(field(&named, "ty"))?
            };
            let shape = self
                .items(field(&buffer, "shape"))
                .filter(|shape| shape.len() <= RANK)?;
            Some(Tensor {
                name: self.text(field(&named, "name")).unwrap_or_default(),
                shape: shape
                    .iter()
                    .map(|dimension| self.constant(dimension).unwrap_or(SYMBOLIC))
                    .collect(),
                dtype: self.text(field(&buffer, "dtype"))?,
                layout: String::new(),
            })
        };
        let parameters = self.items(field(&function, "params"))?;
        Some(parameters.iter().take(TENSORS).filter_map(tensor).collect())
            .filter(|all: &Vec<_>| !all.is_empty())
    }

    fn constant(&self, reference: &Value) -> Option<i64> {
        let node = self.follow(reference)?;
        node.get("type")
            .unwrap_or(&node["type_key"])
            .as_str()
            .filter(|name| name.ends_with("IntImm"))?;
        let value = field(&node, "value");
        // Where a constant has a type node, its value is in a node too.
        let boxed = self
            .follow(value)
            .filter(|boxed| !field(&node, "ty").is_null() && boxed["type"] == "int");
        integer(boxed.as_ref().map_or(value, |boxed| &boxed["data"]))
    }
}
