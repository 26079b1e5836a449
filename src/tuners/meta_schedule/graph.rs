//! Reads a workload's name, family and tensors from its module.
//!
//! TVM saves a module as a graph: a list of JSON nodes, which refer to each other by position. The
//! nodes' layout changes with TVM's version, so whatever cannot be read is left out, with no error.

use base64::{Engine, prelude::BASE64_STANDARD};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{
    model::{Tensor, limits::TENSORS},
    text::{FormatError, lenient_json},
};

/// The nodes that matter are small. A larger one is a constant, and is not worth parsing.
const MAX_NODE_BYTES: usize = 16 << 10;
const MAX_BLOCKS: usize = 256;
const MAX_RANK: usize = 32;
/// An extent that is not a constant.
const SYMBOLIC: i64 = -1;

pub struct Description {
    pub tvm_version: Option<String>,
    /// The name is that of the last block among those with the most loops. The family lists every
    /// block with its number of loops.
    pub name_and_family: Option<(String, String)>,
    pub tensors: Vec<Tensor>,
}

/// Describes the module that `encoded` holds in base64. An error means that it is not a module.
pub fn describe(encoded: &str) -> Result<Description, FormatError> {
    let bytes = BASE64_STANDARD
        .decode(encoded)
        .map_err(|error| format!("its module is not base64: {error}"))?;
    let json = String::from_utf8_lossy(without_length(&bytes)?);
    let json = lenient_json::mend(&json);
    let graph: ModuleGraph = serde_json::from_str(&json).unwrap_or_default();

    Ok(Description {
        name_and_family: graph.name_and_family(),
        tensors: graph.parameters().unwrap_or_default(),
        tvm_version: graph.metadata.and_then(|metadata| metadata.tvm_version),
    })
}

/// The name, and then each other block that the family lists, as in `matmul + T_add`.
pub fn with_fused_blocks(name: &str, family: &str) -> String {
    let blocks = family.split(' ').filter_map(|block| block.rsplit_once('/'));
    let names = blocks.map(|(name, _loops)| name);
    std::iter::once(name).chain(names).unique().join(" + ")
}

/// A module starts with the length of its JSON, as a little-endian 64-bit number.
fn without_length(bytes: &[u8]) -> Result<&[u8], FormatError> {
    match bytes.split_first_chunk() {
        Some((length, json)) if u64::from_le_bytes(*length) == json.len() as u64 => Ok(json),
        _ => Err("its module is not as long as it says".into()),
    }
}

#[derive(Default, Deserialize)]
struct ModuleGraph<'a> {
    /// Each is parsed only when it is needed.
    #[serde(borrow, default)]
    nodes: Vec<&'a RawValue>,
    #[serde(alias = "attrs")]
    metadata: Option<GraphMetadata>,
}

#[derive(Deserialize)]
struct GraphMetadata {
    tvm_version: Option<String>,
}

/// Only the type of a node, which is quicker to read than all of it.
#[derive(Deserialize)]
struct NodeType<'a> {
    #[serde(rename = "type", alias = "type_key")]
    name: &'a str,
}

/// One computation of a module, with the loops around it.
struct ComputeBlock {
    name: String,
    loops: usize,
}

impl ModuleGraph<'_> {
    fn name_and_family(&self) -> Option<(String, String)> {
        let blocks = self
            .nodes_of_type(&[".Block", ".SBlock"])
            .take(MAX_BLOCKS)
            .filter_map(|node| self.block(&node))
            // Every function has this one, around all the others.
            .filter(|block| block.name != "root")
            .collect_vec();
        let main_block = blocks.iter().max_by_key(|block| block.loops)?;
        let family = blocks
            .iter()
            .map(|block| format!("{}/{}", block.name, block.loops))
            .join(" ");
        Some((main_block.name.clone(), family))
    }

    fn block(&self, node: &Value) -> Option<ComputeBlock> {
        Some(ComputeBlock {
            loops: self.list(field(node, "iter_vars"))?.len(),
            name: self.text(field(node, "name_hint"))?,
        })
    }

    /// The tensors that the module's first function takes, or `None` if none can be read.
    fn parameters(&self) -> Option<Vec<Tensor>> {
        let function = self.nodes_of_type(&[".PrimFunc"]).next()?;
        let buffer_map = self
            .list(field(&function, "buffer_map"))
            .unwrap_or_default();
        let parameters = self.list(field(&function, "params"))?;
        let tensors = parameters
            .iter()
            .take(TENSORS)
            .filter_map(|parameter| self.parameter(parameter, &buffer_map))
            .collect_vec();
        if tensors.is_empty() {
            None
        } else {
            Some(tensors)
        }
    }

    /// `buffer_map` has references to a parameter and to its buffer, in turns.
    fn parameter(&self, parameter: &Value, buffer_map: &[Value]) -> Option<Tensor> {
        let mut entries = buffer_map.iter().tuples();
        match entries.find(|(key, _)| *key == parameter) {
            Some((_, buffer)) => {
                let buffer = self.follow(buffer)?;
                self.tensor(field(&buffer, "name"), &buffer)
            }
            // From TVM 0.27, a parameter is a variable whose type has the shape and the data type.
            None => {
                let variable = self.follow(parameter)?;
                let buffer_type = self.follow(field(&variable, "ty"))?;
                self.tensor(field(&variable, "name"), &buffer_type)
            }
        }
    }

    fn tensor(&self, name: &Value, buffer: &Value) -> Option<Tensor> {
        let extents = self.list(field(buffer, "shape"))?;
        if extents.len() > MAX_RANK {
            return None;
        }
        let extent = |reference| self.constant(reference).unwrap_or(SYMBOLIC);
        Some(Tensor {
            name: self.text(name).unwrap_or_default(),
            shape: extents.iter().map(extent).collect(),
            dtype: self.text(field(buffer, "dtype"))?,
            layout: String::new(),
        })
    }

    /// The nodes whose type's name has one of these endings.
    fn nodes_of_type(&self, endings: &[&str]) -> impl Iterator<Item = Value> {
        let is_wanted = |found: NodeType| endings.iter().any(|end| found.name.ends_with(end));
        self.nodes
            .iter()
            .filter(move |node| serde_json::from_str(node.get()).is_ok_and(is_wanted))
            .filter_map(|node| parse_node(node))
    }

    /// The node that a field refers to.
    fn follow(&self, reference: &Value) -> Option<Value> {
        let position = usize::try_from(integer(reference)?).ok()?;
        parse_node(self.nodes.get(position)?)
    }

    /// The references in the list that a field refers to.
    fn list(&self, reference: &Value) -> Option<Vec<Value>> {
        let node = self.follow(reference)?;
        Some(node["data"].as_array().cloned().unwrap_or_default())
    }

    /// The string that a field holds or refers to.
    fn text(&self, value: &Value) -> Option<String> {
        let Some(node) = self.follow(value) else {
            return value.as_str().map(str::to_owned);
        };
        let spellings = [&node["repr_str"], &node["data"], field(&node, "dtype")];
        let text = spellings.into_iter().find_map(Value::as_str)?;
        Some(text.to_owned())
    }

    /// The integer constant that a field refers to, or `None` if it is any other expression.
    fn constant(&self, reference: &Value) -> Option<i64> {
        let node = self.follow(reference)?;
        let type_name = node.get("type").unwrap_or(&node["type_key"]).as_str()?;
        if !type_name.ends_with("IntImm") {
            return None;
        }
        let value = field(&node, "value");
        // In the versions where a constant's type is a node of its own, so is its value.
        let has_type_node = !field(&node, "ty").is_null();
        if has_type_node
            && let Some(value_node) = self.follow(value)
            && value_node["type"] == "int"
        {
            return integer(&value_node["data"]);
        }
        integer(value)
    }
}

fn parse_node(node: &RawValue) -> Option<Value> {
    if node.get().len() > MAX_NODE_BYTES {
        return None;
    }
    serde_json::from_str(node.get()).ok()
}

/// A node's field. Old graphs keep fields under "attrs", and new ones under "data".
fn field<'a>(node: &'a Value, name: &str) -> &'a Value {
    let fields = node.get("attrs").unwrap_or(&node["data"]);
    &fields[name]
}

/// Old graphs write numbers as strings.
fn integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}
