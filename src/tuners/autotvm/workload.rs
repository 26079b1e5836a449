//! What an AutoTVM key, `[task name, arguments...]`, says about its workload.

use super::tensors::tensors;
use crate::model::{Invalid, Workload};

pub const TUNER: &str = "autotvm";

pub fn describe(workload: Workload) -> Result<Workload, Invalid> {
    let key = serde_json::from_str(workload.key.json()).unwrap_or_default();
    workload.with_tensors(tensors(&key))
}
