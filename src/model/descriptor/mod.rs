//! Tensor descriptors as Huawei's Graph Engine (GE) writes them.
//!
//! A descriptor has two views of a tensor: the origin, which the model gave, and the storage, which a kernel reads.
//! Storage can pad and block the dimensions, so the origin is kept in attributes that mirror it.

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

#[derive(Debug, Clone, PartialEq)]
pub struct View {
    pub shape: Vec<i64>,
    pub format: TensorFormat,
    pub dtype: DataType,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Descriptor {
    pub storage: View,
    /// Every attribute that GE would write: the caller's own and the mirrors.
    pub attrs: BTreeMap<String, Attr>,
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
        Ok(Self::mirroring(
            View {
                shape,
                format,
                dtype,
            },
            Some(&origin.shape),
            origin.format,
            origin.dtype,
            attrs,
        ))
    }

    /// Describes a tuner's tensor as it is. A type or layout that GE lacks becomes GE's own mark for "not known".
    pub fn of_tensor(tensor: &Tensor) -> Self {
        let dtype = DataType::parse("dtype", &tensor.dtype).unwrap_or(DataType::UNDEFINED);
        let format = TensorFormat::of_tvm(&tensor.layout, &tensor.shape, dtype)
            .unwrap_or(TensorFormat::RESERVED);
        let storage = View {
            shape: tensor.shape.clone(),
            format,
            dtype,
        };
        // Blocks hide how many channels are padding, so a blocked tensor's origin shape is not known.
        let blocked = format.name().starts_with("NC1HWC0");
        let (origin_shape, origin_format) = if blocked {
            (None, TensorFormat::NCHW)
        } else {
            (Some(&*tensor.shape), format)
        };
        Self::mirroring(storage, origin_shape, origin_format, dtype, BTreeMap::new())
    }

    fn mirroring(
        storage: View,
        origin_shape: Option<&[i64]>,
        origin_format: TensorFormat,
        origin_dtype: DataType,
        mut attrs: BTreeMap<String, Attr>,
    ) -> Self {
        for (name, mirror) in [
            ("format_for_int", Some(Attr::Int(storage.format.number()))),
            (
                "origin_format_for_int",
                Some(Attr::Int(origin_format.number())),
            ),
            (
                "origin_format",
                Some(Attr::String(origin_format.to_string())),
            ),
            (
                "origin_data_type",
                origin_dtype
                    .defined_spelling()
                    .map(|spelling| Attr::String(spelling.into())),
            ),
            (
                "origin_shape_initialized",
                Some(Attr::Bool(origin_shape.is_some())),
            ),
            (
                "origin_shape",
                origin_shape.map(|shape| Attr::Ints(shape.into())),
            ),
        ] {
            match mirror {
                Some(mirror) => attrs.insert(name.into(), mirror),
                None => attrs.remove(name),
            };
        }
        Self { storage, attrs }
    }

    /// Bytes that the stored elements take, unless an extent or the type is unknown.
    pub fn byte_size(&self) -> Result<Option<i64>, Invalid> {
        shape::byte_size(&self.storage.shape, self.storage.dtype)
    }
}
