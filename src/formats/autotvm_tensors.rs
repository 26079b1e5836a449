//! The tensors that an AutoTVM key states.

use crate::model::Tensor;

pub fn tensors(_key: &serde_json::Value) -> Vec<Tensor> {
    Vec::new()
}
