//! What a vLLM key says about its workload.
//!
//! A key is the file's name without the device, and then the token count M, as in
//! `["E=8,N=3584,dtype=fp8_w8a8", 64]`.

use crate::model::Workload;

pub const TUNER: &str = "vllm_moe";

pub fn describe(workload: Workload) -> Workload {
    let name = format!("fused_moe {}", workload.name);
    workload.named(&name)
}
