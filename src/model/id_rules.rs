//! The few rules by which a tuner's name changes an id or a lookup.
//!
//! They are frozen: released databases hold the ids that they give. That is why they are here and
//! not with each tuner, whose other rules may improve. A new tuner needs no entry.

use super::{Invalid, checked_text, json::Bools, limits::NAME_BYTES};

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
