//! The few rules by which a tuner's name changes an id or a lookup.
//!
//! They are frozen: released databases hold the ids that they give. That is why they are here and
//! not with each tuner, whose other rules may improve. A new tuner needs no entry.

use itertools::Itertools;

use super::{Invalid, checked_text, json::Bools, limits::NAME_BYTES};

const BLOCK_SHAPE: &str = "block_shape=[";

/// Checks a tuner's name and folds it to lower case.
pub fn checked_tuner_name(name: &str) -> Result<String, Invalid> {
    Ok(checked_text("tuner", name, NAME_BYTES)?.to_lowercase())
}

/// The member of a config that alone says which config it is, if the whole config does not.
///
/// An AutoTVM config also has an `index`, which changes with the template.
pub fn knobs_member(tuner: &str) -> Option<&'static str> {
    match tuner {
        "autotvm" => Some("entity"),
        _ => None,
    }
}

/// Whether `true` and `1` are the same value in a config.
///
/// MetaSchedule spells one trace with `true` from Python and with `1` in its files.
pub fn config_bools(tuner: &str) -> Bools {
    match tuner {
        "meta_schedule" => Bools::AsNumbers,
        _ => Bools::Distinct,
    }
}

/// Whether keys that differ only in nesting answer for each other.
pub fn flattens_keys(tuner: &str) -> bool {
    tuner == "auto_scheduler"
}

/// The text as vLLM spells it, with `block_shape=[128,128]`. `None` if it has no block shape.
///
/// A lookup hash is of this spelling. It knows no tuner, so that holds for every tuner's keys.
pub fn plain_spelling(text: &str) -> Option<String> {
    with_block_shape_separator(text, ",")
}

/// The spellings of a key or a family that the tuner takes for one, if it has several.
///
/// The plain one comes first, and then SGLang's, which has `block_shape=[128, 128]`.
pub fn joined_spellings(tuner: &str, text: &str) -> Option<[String; 2]> {
    if tuner != "vllm_moe" {
        return None;
    }
    Some([
        plain_spelling(text)?,
        with_block_shape_separator(text, ", ")?,
    ])
}

fn with_block_shape_separator(text: &str, separator: &str) -> Option<String> {
    let (before, rest) = text.split_once(BLOCK_SHAPE)?;
    let (sizes, after) = rest.split_once(']')?;
    let sizes = sizes.split(',').map(str::trim).join(separator);
    Some(format!("{before}{BLOCK_SHAPE}{sizes}]{after}"))
}
