//! What each column means. Columns move between releases, so they are known only by name.

use std::{collections::HashMap, sync::LazyLock};

use indexmap::IndexMap;

/// A row's cells by their columns' names, in the header's order.
pub type Row = IndexMap<String, String>;

pub const ARCHITECTURE: &str = "gfx";
pub const UNITS: &str = "cu_num";
pub const TIME: &str = "us";
/// Only a file of MoE trials has it. Each row then times one stage of a candidate.
pub const STAGE: &str = "stage";
pub const TAG: &str = "_tag";
/// The tag of a second row for a key, which aiter uses only if the first one's kernels are missing.
pub const FALLBACK_TAG: &str = "flydsl_fallback";

pub const GEMM_SIZES: [&str; 3] = ["M", "N", "K"];
pub const MOE_SIZES: [&str; 5] = ["token", "model_dim", "inter_dim", "expert", "topk"];
pub const BATCH: &str = "B";

/// The columns that say what was tuned, in the order in which aiter writes them.
pub const KEYS: [&str; 28] = [
    STAGE,
    BATCH,
    "M",
    "N",
    "K",
    "token",
    "model_dim",
    "inter_dim",
    "expert",
    "topk",
    "shared_expert_id",
    "bias",
    "act_type",
    "dtype",
    "outdtype",
    "scaleAB",
    "bpreshuffle",
    "q_dtype_a",
    "q_dtype_w",
    "q_type",
    "use_g1u1",
    "doweight_stage1",
    "hidden_pad",
    "intermediate_pad",
    "gate_mode",
    "q_dtype_a2",
    "q_dtype_w2",
    "w_scale_block",
];
/// The share of wrong elements.
pub const ERRORS: [&str; 5] = ["errRatio", "err_ratio", "err", "err1", "err2"];
/// What was measured on one device, and does not hold for another.
pub const SPEEDS: [&str; 6] = [TIME, "us1", "us2", "total_us", "tflops", "bw"];
const KERNEL_NAMES: [&str; 3] = ["kernelName", "kernelName1", "kernelName2"];
pub const NUMBERED_CHOICES: [&str; 5] = ["kernelId", "solidx", "splitK", "block_m", "ksplit"];
const FLAGS: [&str; 3] = ["run_1stage", "xbf16", "flat"];
pub const LIBRARY: &str = "libtype";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Device,
    Key,
    Config,
    Result,
    Tag,
    /// It counts as config, since what aiter has added over time is mostly flags.
    Unknown,
}

fn known() -> impl Iterator<Item = (&'static str, Role)> {
    let groups: [(&'static [&'static str], Role); 9] = [
        (&[ARCHITECTURE, UNITS], Role::Device),
        (&KEYS, Role::Key),
        (&KERNEL_NAMES, Role::Config),
        (&NUMBERED_CHOICES, Role::Config),
        (&FLAGS, Role::Config),
        (&[LIBRARY], Role::Config),
        (&SPEEDS, Role::Result),
        (&ERRORS, Role::Result),
        (&[TAG], Role::Tag),
    ];
    let groups = groups.into_iter();
    groups.flat_map(|(names, role)| names.iter().map(move |name| (*name, role)))
}

/// Whether a header's cell is this name, in any letter case and however its words are joined.
pub fn is_called(cell: &str, name: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = u8> {
        let letters = text.bytes().filter(|byte| !b" _-".contains(byte));
        letters.map(|byte| byte.to_ascii_lowercase())
    }
    // Old MoE tables have a `tag`, which is not `_tag`.
    cell.starts_with('_') == name.starts_with('_') && letters(cell).eq(letters(name))
}

/// The name as aiter spells it. An unknown name stays as it is.
pub fn usual_spelling(name: &str) -> &str {
    let alike = known().filter(|(known, _)| is_called(name, known));
    // `errRatio` and `err_ratio` are alike, and each belongs to other families.
    let nearest = alike.min_by_key(|(known, _)| known.len().abs_diff(name.len()));
    nearest.map_or(name, |(known, _)| known)
}

pub fn role(name: &str) -> Role {
    static ROLES: LazyLock<HashMap<&str, Role>> = LazyLock::new(|| known().collect());
    ROLES.get(name).copied().unwrap_or(Role::Unknown)
}

pub fn is_config(name: &str) -> bool {
    matches!(role(name), Role::Config | Role::Unknown)
}

pub fn is_kernel_name(name: &str) -> bool {
    KERNEL_NAMES.contains(&name)
}

/// Whether it holds only whole numbers.
pub fn is_whole(name: &str) -> bool {
    [UNITS, BATCH].contains(&name) || GEMM_SIZES.contains(&name) || MOE_SIZES.contains(&name)
}

/// The cell, if the row has one with a value. pandas reads `nan` as no value.
pub fn cell<'a>(row: &'a Row, name: &str) -> Option<&'a str> {
    let cell = row.get(name)?.as_str();
    (!cell.is_empty() && !cell.eq_ignore_ascii_case("nan")).then_some(cell)
}
