//! Requests to describe a tensor, and their replies.

use std::collections::BTreeMap;

use prost::Message;
use serde_json::Value;

use super::{
    json::{InexactNumbers, to_json},
    pb,
};
use crate::model::{
    Invalid,
    descriptor::{Attr, DataType, Descriptor, TensorFormat, View, aligned_size},
    excerpt,
    limits::CHUNK_BYTES,
};

const MAX_ATTRS: usize = 1024;
/// A list can grow fivefold from JSON to the wire, and the reply must fit a default client.
const REPLY_BYTES: usize = 2 * CHUNK_BYTES;

/// A tensor as the model has it, and how it is to be stored.
pub struct DescribeQuery {
    pub origin: View,
    pub format: TensorFormat,
    pub dtype: DataType,
    pub attrs: BTreeMap<String, Attr>,
}

pub fn query(request: pb::DescribeTensorRequest) -> Result<DescribeQuery, Invalid> {
    let origin_format = format_or("origin_format", &request.origin_format, TensorFormat::ND)?;
    let origin_dtype = dtype_or("origin_dtype", &request.origin_dtype, DataType::UNDEFINED)?;
    let mut format = format_or("format", &request.format, origin_format)?;
    if request.c0 != 0 {
        let chosen = format.with_block(request.c0);
        format = chosen.map_err(|cause| Invalid::new("c0", cause))?;
    }
    let dtype = dtype_or("dtype", &request.dtype, origin_dtype)?;
    if dtype == DataType::UNDEFINED {
        let cause = "is required unless origin_dtype is given; use one such as DT_FLOAT";
        return Err(Invalid::new("dtype", cause));
    }
    let attrs = attrs(&request)?;
    let origin = View {
        shape: request.origin_shape,
        format: origin_format,
        dtype: origin_dtype,
    };
    Ok(DescribeQuery {
        origin,
        format,
        dtype,
        attrs,
    })
}

pub fn response(
    origin: View,
    descriptor: Descriptor,
) -> Result<pb::DescribeTensorResponse, Invalid> {
    let byte_size = descriptor.storage.byte_size()?;
    let storage = &descriptor.storage;
    let response = pb::DescribeTensorResponse {
        shape: storage.shape.clone(),
        format: storage.format.to_string(),
        dtype: storage.dtype.spelling().into(),
        origin_shape: origin.shape,
        origin_format: origin.format.to_string(),
        origin_dtype: origin.dtype.defined_spelling().unwrap_or_default().into(),
        byte_size,
        aligned_size: byte_size.map(aligned_size).transpose()?,
        tensor_descriptor: Some(descriptor.into()),
    };
    let bytes = response.encoded_len();
    Invalid::check_limit("attrs", bytes, REPLY_BYTES, "bytes once encoded")?;
    Ok(response)
}

fn format_or(field: &str, text: &str, default: TensorFormat) -> Result<TensorFormat, Invalid> {
    match text {
        "" => Ok(default),
        _ => TensorFormat::parse(field, text),
    }
}

fn dtype_or(field: &str, text: &str, default: DataType) -> Result<DataType, Invalid> {
    match text {
        "" => Ok(default),
        _ => DataType::parse(field, text),
    }
}

/// Reads `attrs` and `attrs_json` into one map.
fn attrs(request: &pb::DescribeTensorRequest) -> Result<BTreeMap<String, Attr>, Invalid> {
    check_attr_limits(request)?;
    let mut attrs = BTreeMap::new();
    for (name, value) in &request.attrs {
        let field = attr_field("attrs", name)?;
        let json = to_json(value, InexactNumbers::Accept);
        let json = json.map_err(|cause| Invalid::new(&field, cause))?;
        attrs.insert(name.clone(), Attr::from_json(&field, &json)?);
    }
    for (name, text) in &request.attrs_json {
        let field = attr_field("attrs_json", name)?;
        let json: Value = serde_json::from_str(text).map_err(|error| {
            let cause = format!("is not valid JSON (a string needs quotes): {error}");
            Invalid::new(&field, cause)
        })?;
        let earlier = attrs.insert(name.clone(), Attr::from_json(&field, &json)?);
        if earlier.is_some() {
            return Err(Invalid::new(field, "is also in attrs"));
        }
    }
    Ok(attrs)
}

fn check_attr_limits(request: &pb::DescribeTensorRequest) -> Result<(), Invalid> {
    let count = request.attrs.len() + request.attrs_json.len();
    Invalid::check_limit("attrs", count, MAX_ATTRS, "attributes")?;

    let mut bytes = 0;
    for (name, value) in &request.attrs {
        bytes += name.len() + value.encoded_len();
    }
    for (name, text) in &request.attrs_json {
        bytes += name.len() + text.len();
    }
    Invalid::check_limit("attrs", bytes, CHUNK_BYTES, "bytes")
}

/// How errors name an attribute, such as `attrs["groups"]`. An empty name is refused.
fn attr_field(map: &str, name: &str) -> Result<String, Invalid> {
    let field = format!("{map}[{}]", excerpt(name));
    if name.is_empty() {
        return Err(Invalid::new(field, "needs a name"));
    }
    Ok(field)
}
