//! Tensor descriptors as Huawei's Graph Engine (GE) writes them.
//!
//! A descriptor has two views of a tensor. The origin is what the model gave, and the storage is
//! what a kernel reads. Storage can pad the dimensions and cut them into blocks, so the origin is
//! kept in attributes.

mod attr;
mod dtype;
mod format;
mod shape;

use std::collections::BTreeMap;

pub use attr::Attr;
pub use dtype::DataType;
pub use format::TensorFormat;
pub use shape::aligned_size;

use crate::model::{Invalid, Tensor};

/// A tensor as the model gave it, or as it is stored.
#[derive(Debug, Clone, PartialEq)]
pub struct View {
    pub shape: Vec<i64>,
    pub format: TensorFormat,
    pub dtype: DataType,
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
        let dtype = DataType::parse("dtype", &tensor.dtype).unwrap_or(DataType::UNDEFINED);
        let format = TensorFormat::of_tvm(&tensor.layout, &tensor.shape, dtype)
            .unwrap_or(TensorFormat::RESERVED);
        let storage = View {
            shape: tensor.shape.clone(),
            format,
            dtype,
        };
        let mut origin = Origin {
            shape: Some(&tensor.shape),
            format,
            dtype,
        };
        // Blocks hide how many channels are padding, so the shape before blocking is not known.
        if format.name().starts_with("NC1HWC0") {
            origin.shape = None;
            origin.format = TensorFormat::NCHW;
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
        set("format_for_int", Some(Attr::Int(storage.format.number())));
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

    /// Bytes that the stored elements take, unless an extent or the type is unknown.
    pub fn byte_size(&self) -> Result<Option<i64>, Invalid> {
        shape::byte_size(&self.storage.shape, self.storage.dtype)
    }
}
