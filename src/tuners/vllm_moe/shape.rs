//! The shape of a vLLM workload, ordered so that the nearest is the one that vLLM would use.
//!
//! A key ends with the token count M. vLLM first picks a file by the rest of the key, and then the
//! config whose M differs least from the one wanted.

use serde_json::Value;

use crate::{
    learning::shape::WorkloadShape,
    model::{Workload, id_rules},
};

pub fn of_key(workload: &Workload) -> WorkloadShape {
    let written = workload.key.json();
    let plain = id_rules::plain_spelling(written);
    let text = plain.as_deref().unwrap_or(written);
    let mut key: Value = serde_json::from_str(text).unwrap_or_default();
    let last_item = key.as_array_mut().and_then(Vec::pop);
    let tokens = last_item.and_then(|tokens| tokens.as_f64());
    WorkloadShape::of_json(&key).with_tie_breaker(tokens)
}
