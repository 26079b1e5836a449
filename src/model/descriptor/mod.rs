//! Tensor descriptors as Huawei's Graph Engine (GE) writes them.
//!
//! A descriptor has two views of a tensor. The origin is what the model gave, and the storage is
//! what a kernel reads. Storage can pad the dimensions and cut them into blocks, so the origin is
//! kept in attributes.

mod attr;
mod axes;
mod dtype;
mod extent;
mod format;
mod format_names;
mod shape;

use std::collections::BTreeMap;

pub use attr::Attr;
pub use dtype::DataType;
pub use format::TensorFormat;
pub use shape::aligned_size;

use crate::model::{Invalid, Tensor};

/// The attribute that holds the storage format's number.
pub const FORMAT_NUMBER_ATTR: &str = "format_for_int";

/// A tensor as the model gave it, or as it is stored.
#[derive(Debug, Clone, PartialEq)]
pub struct View {
    pub shape: Vec<i64>,
    pub format: TensorFormat,
    pub dtype: DataType,
}

impl View {
    /// Bytes that the elements take, unless an extent or the type is unknown.
    pub fn byte_size(&self) -> Result<Option<i64>, Invalid> {
        shape::byte_size(&self.shape, self.dtype)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Descriptor {
    pub storage: View,
    /// Every attribute that GE would write: the caller's own, and those that hold the origin.
    pub attrs: BTreeMap<String, Attr>,
}

/// What is known of a tensor as the model gave it.
struct Origin<'a> {
    shape: Option<&'a [i64]>,
    format: TensorFormat,
    dtype: DataType,
}

impl Descriptor {
    /// Describes `origin` stored in another format and type.
    pub fn derive(
        origin: &View,
        format: TensorFormat,
        dtype: DataType,
        attrs: BTreeMap<String, Attr>,
    ) -> Result<Self, Invalid> {
        let shape = shape::storage_shape(&origin.shape, origin.format, format, dtype)?;
        let storage = View {
            shape,
            format,
            dtype,
        };
        let origin = Origin {
            shape: Some(&origin.shape),
            format: origin.format,
            dtype: origin.dtype,
        };
        Ok(Self::new(storage, origin, attrs))
    }

    /// Describes a tuner's tensor as it is.
    ///
    /// A type or a layout that GE lacks becomes GE's own mark for "not known".
    pub fn of_tensor(tensor: &Tensor) -> Self {
        // Pinned reads derive this again, so a key's tensors take no further spellings.
        let dtype = DataType::of_ge_or_tvm(&tensor.dtype).unwrap_or(DataType::UNDEFINED);
        let format = TensorFormat::of_tvm(&tensor.layout, &tensor.shape, dtype)
            .unwrap_or(TensorFormat::RESERVED);
        Self::of_stored(View {
            shape: tensor.shape.clone(),
            format,
            dtype,
        })
    }

    /// Describes a tensor of which only the storage is known.
    pub fn of_stored(storage: View) -> Self {
        let View { format, dtype, .. } = storage;
        let shape = storage.shape.clone();
        let mut origin = Origin {
            shape: Some(&shape),
            format,
            dtype,
        };
        // Blocks hide how many channels are padding, so the shape before blocking is not known.
        if format.has_blocks() {
            origin.shape = None;
            origin.format = match format.name() {
                "NC1HWC0" | "NC1HWC0_C04" => TensorFormat::NCHW,
                _ => TensorFormat::ND,
            };
        }
        Self::new(storage, origin, BTreeMap::new())
    }

    /// Adds the attributes that GE sets by itself. They replace the caller's of the same names.
    fn new(storage: View, origin: Origin, mut attrs: BTreeMap<String, Attr>) -> Self {
        let mut set = |name: &str, value: Option<Attr>| match value {
            Some(value) => attrs.insert(name.into(), value),
            None => attrs.remove(name),
        };
        let origin_dtype = origin.dtype.defined_spelling().map(String::from);
        let has_shape = origin.shape.is_some();
        set(FORMAT_NUMBER_ATTR, Some(Attr::Int(storage.format.number())));
        set(
            "origin_format_for_int",
            Some(Attr::Int(origin.format.number())),
        );
        set(
            "origin_format",
            Some(Attr::String(origin.format.to_string())),
        );
        set("origin_data_type", origin_dtype.map(Attr::String));
        set("origin_shape_initialized", Some(Attr::Bool(has_shape)));
        set("origin_shape", origin.shape.map(Vec::from).map(Attr::Ints));
        Self { storage, attrs }
    }
}

/// A name in upper case, without whichever of the prefixes it has.
fn without_prefixes(name: &str, prefixes: &[&str]) -> String {
    let upper = name.to_ascii_uppercase();
    let mut rest = upper.as_str();
    for prefix in prefixes {
        rest = rest.strip_prefix(prefix).unwrap_or(rest);
    }
    rest.into()
}
