//! The shape of a workload, ordered so that the nearest is the one that the engine would use.
//!
//! An engine first picks a table by its fields, and then the entry whose size differs least from
//! the one wanted.

use serde_json::{Map, Value};

use super::{
    engine::Engine,
    table::{Table, as_size},
    workload::shape_and_size,
};
use crate::{learning::shape::WorkloadShape, model::Workload};

pub fn of_key(workload: &Workload) -> WorkloadShape {
    let Ok((shape, size)) = shape_and_size(workload) else {
        return WorkloadShape::of_key(workload);
    };
    let shape = Engine::Vllm.spelling(&shape);
    let mut fields = Map::new();
    for (name, value) in Table::of(&shape).fields {
        let value = as_size(value).map_or(Value::from(value), Value::from);
        fields.insert(name.into(), value);
    }
    WorkloadShape::of_json(&fields.into()).with_tie_breaker(Some(size as f64))
}
