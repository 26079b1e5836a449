//! What an auto_scheduler key says about its workload.
//!
//! A key is `[name, arguments...]`, where the name is a function's or a hash of the computation.

use serde_json::Value;

use crate::model::{Invalid, Key, Tensor, Workload};

pub const TUNER: &str = "auto_scheduler";
/// The length of an MD5 in hex digits.
const HASH_LENGTH: usize = 32;

pub fn describe(mut workload: Workload) -> Result<Workload, Invalid> {
    if let Some(key) = key_in_string(&workload.key) {
        workload = Workload::new(&workload.tuner, key, &workload.variant)?;
    }
    let key: Vec<Value> = serde_json::from_str(workload.key.json()).unwrap_or_default();
    // After a hash every array is a shape. After a function's name it may be strides or padding.
    let arrays_are_shapes = is_hash(&workload.name);
    let tensors = key
        .into_iter()
        .filter_map(|argument| match tagged_tensor(&argument) {
            None if arrays_are_shapes => bare_shape(argument),
            tagged => tagged,
        });
    workload.with_tensors(tensors.collect())
}

pub fn key_under_hash(workload: &Workload, hash: &str) -> Option<Key> {
    if !is_hash(&workload.name) || !is_hash(hash) {
        return None;
    }
    let mut key: Vec<Value> = serde_json::from_str(workload.key.json()).ok()?;
    // With no arguments, two keys would have nothing in common.
    let [name, _, ..] = key.as_mut_slice() else {
        return None;
    };
    *name = hash.into();
    Key::parse(&Value::from(key).to_string()).ok()
}

/// A log writes the key as a string that holds JSON. The workload's key is that JSON.
fn key_in_string(key: &Key) -> Option<Key> {
    let inner: String = serde_json::from_str(key.json()).ok()?;
    if !inner.starts_with('[') {
        return None;
    }
    Key::parse(&inner).ok()
}

fn is_hash(name: &str) -> bool {
    name.len() == HASH_LENGTH && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Reads `["TENSOR", shape, dtype]`.
fn tagged_tensor(argument: &Value) -> Option<Tensor> {
    let (tag, shape, dtype): (String, _, _) = serde_json::from_value(argument.clone()).ok()?;
    (tag == "TENSOR").then(|| Tensor {
        shape,
        dtype,
        ..Tensor::default()
    })
}

fn bare_shape(argument: Value) -> Option<Tensor> {
    Some(Tensor {
        shape: serde_json::from_value(argument).ok()?,
        ..Tensor::default()
    })
}
