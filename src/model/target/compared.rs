//! Which options count when two targets are compared, each in one spelling.
//!
//! No record's id depends on these rules, so they can improve without a migration.

use itertools::Itertools;

use super::{Reading, Target, TargetOptions};

/// Options that say nothing about how fast a config runs.
const IGNORED: [&str; 2] = ["model", "tag"];

pub fn compared_options(kind: &str, options: &TargetOptions, reading: Reading) -> TargetOptions {
    let defaults = constant_defaults(kind);
    let later_defaults = match reading {
        Reading::Current => later_defaults(kind),
        Reading::Release1 => &[],
    };
    let mut compared = TargetOptions::new();
    for (name, value) in options.iter().filter(|(name, _)| counts(name)) {
        let value = one_spelling(name, value);
        let option = (name.as_str(), value.as_str());
        if !defaults.contains(&option) && !later_defaults.contains(&option) {
            compared.insert(name.clone(), value);
        }
    }
    compared
}

fn counts(name: &str) -> bool {
    // TVM derives `feature.*` from the other options, and only some of its writers include them.
    let is_derived = name.starts_with("feature.");
    !is_derived && !IGNORED.contains(&name) && !Target::OLD_OPTIONS.contains(&name)
}

/// The options that TVM 0.16 fills in on any machine. Writing one of them out changes nothing.
///
/// Release 1's revisions are read by this list, so a new default goes in the next one.
fn constant_defaults(kind: &str) -> &'static [(&'static str, &'static str)] {
    match kind {
        "cuda" => &[("max_num_threads", "1024"), ("thread_warp_size", "32")],
        "nvptx" => &[
            ("max_num_threads", "1024"),
            ("thread_warp_size", "32"),
            ("mtriple", "nvptx64-cuda"),
        ],
        "rocm" => &[
            ("max_num_threads", "256"),
            ("max_threads_per_block", "256"),
            ("max_shared_memory_per_block", "65536"),
            ("thread_warp_size", "64"),
            ("mtriple", "amdgcn-amdhsa-hcc"),
        ],
        "opencl" => &[
            ("max_num_threads", "256"),
            ("max_threads_per_block", "256"),
            ("max_shared_memory_per_block", "16384"),
            ("thread_warp_size", "1"),
            ("texture_spatial_limit", "16384"),
            ("max_function_args", "128"),
        ],
        "metal" => &[
            ("max_num_threads", "256"),
            ("max_threads_per_block", "256"),
            ("max_shared_memory_per_block", "32768"),
            ("thread_warp_size", "16"),
            ("max_function_args", "31"),
        ],
        "vulkan" => &[
            ("max_num_threads", "256"),
            ("max_threads_per_block", "256"),
            ("thread_warp_size", "1"),
            ("supports_float32", "1"),
            ("supports_int32", "1"),
        ],
        "webgpu" => &[("max_num_threads", "256")],
        _ => &[],
    }
}

/// The options that later TVMs, up to 0.27, fill in as well.
fn later_defaults(kind: &str) -> &'static [(&'static str, &'static str)] {
    match kind {
        "opencl" => &[
            ("image_base_address_alignment", "64"),
            ("texture_depth_limit", "2048"),
        ],
        "webgpu" => &[
            ("max_shared_memory_per_block", "32768"),
            ("supports_subgroups", "0"),
            ("thread_warp_size", "1"),
        ],
        _ => &[],
    }
}

fn one_spelling(name: &str, value: &str) -> String {
    match name {
        "mtriple" => without_vendor(value),
        "mattr" | "libs" => value.split(',').sorted_unstable().dedup().join(","),
        _ => value.into(),
    }
}

/// A triple is `arch[-vendor]-system[-abi]`, so its second part is a vendor or else a system.
fn without_vendor(triple: &str) -> String {
    let mut parts: Vec<&str> = triple.split('-').collect();
    let has_vendor = match parts.len() {
        ..3 => false,
        3 => !["linux", "windows", "none"].contains(&parts[1]),
        _ => true,
    };
    if has_vendor {
        parts.remove(1);
    }
    if parts[0] == "arm64" {
        parts[0] = "aarch64";
    }
    parts.join("-")
}
