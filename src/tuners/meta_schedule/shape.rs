//! The shape of a MetaSchedule workload. Its key is only a hash, so its tensors give its sizes.

use serde_json::json;

use crate::{
    learning::shape::WorkloadShape,
    model::{Tensor, Workload},
};

pub fn of_tensors(workload: &Workload) -> WorkloadShape {
    let sizes_and_type = |tensor: &Tensor| json!([tensor.shape, tensor.dtype]);
    WorkloadShape::of_json(&workload.tensors.iter().map(sizes_and_type).collect())
}
