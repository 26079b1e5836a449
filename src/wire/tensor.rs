//! Tensors and their descriptors as messages.

use std::collections::BTreeMap;

use prost::Message;

use super::json::{InexactNumbers, to_json};
use super::pb::{
    self,
    attr_def::{self, ListValue, list_value::ListValueType},
};
use crate::model::{
    self, Invalid,
    descriptor::{Attr, DataType, Descriptor, TensorFormat, View, aligned_size},
    limits::CHUNK_BYTES,
    shorten,
};

const MAX_ATTRS: usize = 1024;

pub fn describe(request: pb::DescribeTensorRequest) -> Result<pb::DescribeTensorResponse, Invalid> {
    let format_or = |field, text: &str, default| {
        if text.is_empty() {
            Ok(default)
        } else {
            TensorFormat::parse(field, text)
        }
    };
    let dtype_or = |field, text: &str, default| {
        if text.is_empty() {
            Ok(default)
        } else {
            DataType::parse(field, text)
        }
    };
    let origin_format = format_or("origin_format", &request.origin_format, TensorFormat::ND)?;
    let origin_dtype = dtype_or("origin_dtype", &request.origin_dtype, DataType::UNDEFINED)?;
    let format = format_or("format", &request.format, origin_format)?;
    let dtype = dtype_or("dtype", &request.dtype, origin_dtype)?;
    if dtype == DataType::UNDEFINED {
        return Err(Invalid::new(
            "dtype",
            "is required unless origin_dtype is given; use one such as DT_FLOAT",
        ));
    }
    let attrs = attrs(&request)?;
    let origin = View {
        shape: request.origin_shape,
        format: origin_format,
        dtype: origin_dtype,
    };
    let descriptor = Descriptor::derive(&origin, format, dtype, attrs)?;
    let byte_size = descriptor.byte_size()?;
    let response = pb::DescribeTensorResponse {
        shape: descriptor.storage.shape.clone(),
        format: format.to_string(),
        dtype: dtype.spelling().into(),
        origin_shape: origin.shape,
        origin_format: origin_format.to_string(),
        origin_dtype: origin_dtype.defined_spelling().unwrap_or_default().into(),
        byte_size,
        aligned_size: byte_size.map(aligned_size).transpose()?,
        tensor_descriptor: Some(descriptor.into()),
    };
    // A list can grow fivefold from JSON to the wire, and the reply must fit a default client.
    Invalid::check_limit(
        "attrs",
        response.encoded_len(),
        2 * CHUNK_BYTES,
        "bytes once encoded",
    )?;
    Ok(response)
}

fn attrs(request: &pb::DescribeTensorRequest) -> Result<BTreeMap<String, Attr>, Invalid> {
    Invalid::check_limit(
        "attrs",
        request.attrs.len() + request.attrs_json.len(),
        MAX_ATTRS,
        "attributes",
    )?;
    let value_bytes: usize = request
        .attrs
        .iter()
        .map(|(name, value)| name.len() + value.encoded_len())
        .sum();
    let text_bytes: usize = request
        .attrs_json
        .iter()
        .map(|(name, text)| name.len() + text.len())
        .sum();
    Invalid::check_limit("attrs", value_bytes + text_bytes, CHUNK_BYTES, "bytes")?;

    let values = request.attrs.iter().map(|(name, value)| {
        (
            "attrs",
            name,
            to_json(value, InexactNumbers::Accept).map_err(serde::de::Error::custom),
        )
    });
    let texts = request
        .attrs_json
        .iter()
        .map(|(name, text)| ("attrs_json", name, serde_json::from_str(text)));
    let mut attrs = BTreeMap::new();
    for (map, name, value) in values.chain(texts) {
        let field = format!("{map}[{:?}]", shorten(name, 60));
        if name.is_empty() {
            return Err(Invalid::new(field, "needs a name"));
        }
        let value = value.map_err(|error| {
            Invalid::new(
                &field,
                format!("is not valid JSON (a string needs quotes): {error}"),
            )
        })?;
        if attrs
            .insert(name.clone(), Attr::from_json(&field, &value)?)
            .is_some()
        {
            return Err(Invalid::new(field, "is also in attrs"));
        }
    }
    Ok(attrs)
}

/// A tensor in its tuner's spelling only.
pub fn plain(tensor: &model::Tensor) -> pb::Tensor {
    let model::Tensor {
        name,
        shape,
        dtype,
        layout,
    } = tensor.clone();
    pb::Tensor {
        name,
        shape,
        dtype,
        layout,
        ..Default::default()
    }
}

/// A tensor with its descriptor.
pub fn described(tensor: &model::Tensor) -> pb::Tensor {
    with_descriptor(tensor, Descriptor::of_tensor(tensor))
}

pub fn with_descriptor(tensor: &model::Tensor, descriptor: Descriptor) -> pb::Tensor {
    let View { format, dtype, .. } = descriptor.storage;
    pb::Tensor {
        ge_dtype: dtype.defined_spelling().unwrap_or_default().into(),
        ge_format: if format == TensorFormat::RESERVED {
            String::new()
        } else {
            format.to_string()
        },
        byte_size: descriptor.byte_size().ok().flatten(),
        tensor_descriptor: Some(descriptor.into()),
        ..plain(tensor)
    }
}

impl From<Descriptor> for pb::TensorDescriptor {
    fn from(Descriptor { storage, attrs }: Descriptor) -> Self {
        Self {
            dtype: storage.dtype.proto_number(),
            shape: Some(pb::ShapeDef { dim: storage.shape }),
            layout: storage.format.to_string(),
            attr: attrs
                .into_iter()
                .map(|(name, attr)| {
                    (
                        name,
                        pb::AttrDef {
                            value: Some(attr.into()),
                        },
                    )
                })
                .collect(),
            device_type: "NPU".into(),
            ..Default::default()
        }
    }
}

impl From<Attr> for attr_def::Value {
    fn from(attr: Attr) -> Self {
        let list = |kind: ListValueType| ListValue {
            val_type: kind.into(),
            ..Default::default()
        };
        match attr {
            Attr::Int(i) => Self::I(i),
            Attr::Float(f) => Self::F(f),
            Attr::Bool(b) => Self::B(b),
            Attr::String(text) => Self::S(text.into()),
            Attr::Dtype(dtype) => Self::Dt(dtype.cpp_number()),
            Attr::Ints(i) => Self::List(ListValue {
                i,
                ..list(ListValueType::Int)
            }),
            Attr::Floats(f) => Self::List(ListValue {
                f,
                ..list(ListValueType::Float)
            }),
            Attr::Bools(b) => Self::List(ListValue {
                b,
                ..list(ListValueType::Bool)
            }),
            Attr::Strings(texts) => Self::List(ListValue {
                s: texts.into_iter().map(Into::into).collect(),
                ..list(ListValueType::String)
            }),
            Attr::Dtypes(dtypes) => {
                let dt = dtypes.into_iter().map(DataType::cpp_number).collect();
                Self::List(ListValue {
                    dt,
                    ..list(ListValueType::DataType)
                })
            }
            Attr::IntLists(rows) => Self::ListListInt(attr_def::ListListInt {
                list_list_i: rows
                    .into_iter()
                    .map(|list_i| attr_def::list_list_int::ListInt { list_i })
                    .collect(),
            }),
            Attr::FloatLists(rows) => Self::ListListFloat(attr_def::ListListFloat {
                list_list_f: rows
                    .into_iter()
                    .map(|list_f| attr_def::list_list_float::ListFloat { list_f })
                    .collect(),
            }),
        }
    }
}

#[cfg(test)]
#[path = "tensor_tests.rs"]
mod tests;
