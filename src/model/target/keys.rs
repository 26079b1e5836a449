//! TVM's rule for a target's keys. They go into record ids, so the rule is frozen.

use itertools::Itertools;

use super::TargetOptions;

/// The Cortex-M models that TVM gives the key `arm_cpu`.
const KNOWN_CORTEX_M: [&str; 6] = ["0", "3", "4", "7", "55", "85"];

/// A target's keys, in TVM's order. `listed` is its `-keys` option.
pub fn keys(kind: &str, listed: Option<&str>, options: &TargetOptions) -> Vec<String> {
    let option = |name| options.get(name).map_or("", String::as_str);
    let mut keys = Vec::new();
    if let Some(listed) = listed {
        keys.extend(listed.split(','));
    }
    if matches!(kind, "llvm" | "c") && is_arm(option("mtriple"), option("mcpu")) {
        keys.extend(["arm_cpu", "cpu"]);
    }
    let needs_defaults = keys.is_empty();
    keys.push(option("device"));
    if needs_defaults {
        keys.extend(default_keys(kind));
    }
    keys.retain(|key| !key.is_empty());
    keys.into_iter().unique().map(String::from).collect()
}

fn is_arm(triple: &str, cpu: &str) -> bool {
    if triple.starts_with("aarch64") {
        return true;
    }
    match cpu.strip_prefix("cortex-m") {
        Some(model) => KNOWN_CORTEX_M.iter().any(|known| model.starts_with(known)),
        None => triple.starts_with("arm"),
    }
}

fn default_keys(kind: &str) -> &'static [&'static str] {
    match kind {
        "llvm" | "c" | "stackvm" => &["cpu"],
        "cuda" | "nvptx" => &["cuda", "gpu"],
        "rocm" => &["rocm", "gpu"],
        "opencl" => &["opencl", "gpu"],
        "metal" => &["metal", "gpu"],
        "vulkan" => &["vulkan", "gpu"],
        "webgpu" => &["webgpu", "gpu"],
        "hexagon" => &["hexagon", "cpu"],
        "sdaccel" => &["sdaccel", "hls"],
        "aocl" | "aocl_sw_emu" => &["aocl", "hls"],
        _ => &[],
    }
}
