//! A workload's key is `[kernel, [argument...], {option...}]`.
//!
//! A tensor argument is `[dtype, sizes, strides]`. Nothing in a key names the card, so that devices
//! can be compared and can lend to each other.

use std::collections::HashMap;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value, json};

use super::{
    cache_key::{CacheKey, is_hash},
    python_repr,
};
use crate::{
    model::{Invalid, Tensor, Workload},
    text::FormatError,
};

/// The name of both the tuner and its format.
pub const TUNER: &str = "helion";
/// How much of a hash is shown in a key.
const HASH_DIGITS: usize = 12;
const DEVICE_TYPES: [&str; 6] = ["cpu", "cuda", "mps", "mtia", "tpu", "xpu"];
/// The fields that are the key's arguments, or that tell of the code, device or toolchain.
const NOT_OPTIONS: [&str; 5] = [
    "specialization_key",
    "kernel_source_hash",
    "hardware",
    "compiler_seed_results",
    "runtime_name",
];
const DEFAULT_OPTIONS: [(&str, &str); 4] = [
    ("backend", "triton"),
    ("best_of_k", "1"),
    ("extra_cache_key", ""),
    ("extra_results", "()"),
];

/// The key of a file with no note.
///
/// Such a file does not name its kernel. The start of its source's hash stands in for the name, or
/// all kernels that take the same arguments would be one workload.
pub fn key_of(key: &CacheKey) -> Result<Value, FormatError> {
    let kernel = format!("kernel-{}", short(key.required("kernel_source_hash")?));
    let mut options = Map::new();
    for (name, value) in &key.fields {
        let is_default = DEFAULT_OPTIONS.contains(&(name.as_str(), value.as_str()));
        if !is_default && !NOT_OPTIONS.contains(&name.as_str()) {
            options.insert(name.clone(), option_value(value));
        }
    }

    let mut arguments = python_repr::to_json(key.required("specialization_key")?);
    if let Value::Array(items) = &mut arguments {
        let dispatch = split_off_device(items);
        if dispatch.iter().ne([&Value::Bool(false)]) && !dispatch.is_empty() {
            options.insert("dispatch".into(), dispatch.into());
        }
    }
    Ok(json!([kernel, arguments, options]))
}

fn option_value(text: &str) -> Value {
    if is_hash(text) {
        short(text).into()
    } else {
        python_repr::to_json(text)
    }
}

fn short(hash: &str) -> &str {
    hash.get(..HASH_DIGITS).unwrap_or(hash)
}

/// Leaves only the arguments, and gives what Helion has after the device.
///
/// The device is its type, its capability, and sometimes a tuple with its name. After it come
/// whether the kernel is distributed, and any key of the user's own.
fn split_off_device(items: &mut Vec<Value>) -> Vec<Value> {
    let is_device = |pair: &[Value]| {
        let is_type = DEVICE_TYPES.iter().any(|name| pair[0] == *name);
        is_type && Option::<[u32; 2]>::deserialize(&pair[1]).is_ok()
    };
    let Some(start) = items.windows(2).rposition(is_device) else {
        return Vec::new();
    };
    let after_capability = items.drain(start..).skip(2);
    after_capability.skip_while(Value::is_array).collect()
}

/// Whether the key has the form that files and the adapter give it.
pub fn has_own_key(workload: &Workload) -> bool {
    type OwnKey = (String, Vec<IgnoredAny>, HashMap<String, IgnoredAny>);
    serde_json::from_str::<OwnKey>(workload.key.json()).is_ok()
}

/// Adds the tensors among the arguments. A kernel with dynamic shapes states none.
pub fn describe(workload: Workload) -> Result<Workload, Invalid> {
    let key: Value = serde_json::from_str(workload.key.json()).unwrap_or_default();
    let arguments = key[1].as_array().into_iter().flatten();
    workload.with_tensors(arguments.filter_map(tensor).collect())
}

fn tensor(argument: &Value) -> Option<Tensor> {
    let sizes = Vec::<i64>::deserialize(&argument[1]).ok()?;
    let strides = Vec::<i64>::deserialize(&argument[2]).ok()?;
    let dtype = argument[0].as_str()?;
    (sizes.len() == strides.len()).then(|| Tensor {
        shape: sizes,
        dtype: dtype.into(),
        ..Tensor::default()
    })
}
