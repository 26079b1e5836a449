//! Tuner names, and the few ways in which a tuner departs from the common rules. Any other name is a tuner too.

use super::{Invalid, checked_text, json::Bools, limits::NAME_BYTES};

pub const AUTOTVM: &str = "autotvm";
pub const AUTO_SCHEDULER: &str = "auto_scheduler";
pub const META_SCHEDULE: &str = "meta_schedule";
pub const TUNABLEOP: &str = "tunableop";

/// Checks a tuner's name and folds it to lower case.
pub fn checked_name(name: &str) -> Result<String, Invalid> {
    Ok(checked_text("tuner", name, NAME_BYTES)?.to_lowercase())
}

/// The member of a config that alone says which config it is. AutoTVM's `index` changes with the template.
pub fn knobs_member(tuner: &str) -> Option<&'static str> {
    (tuner == AUTOTVM).then_some("entity")
}

/// MetaSchedule spells one trace with `true` from Python and with `1` in its files.
pub fn config_bools(tuner: &str) -> Bools {
    if tuner == META_SCHEDULE { Bools::AsNumbers } else { Bools::Distinct }
}

/// Whether keys that differ only in nesting answer for each other.
pub fn flattens_keys(tuner: &str) -> bool {
    tuner == AUTO_SCHEDULER
}

/// Whether a config means nothing under another toolchain, as a TunableOp solution id does.
pub fn binds_toolchain(tuner: &str) -> bool {
    tuner == TUNABLEOP
}

/// What a failed trial's error number means, for the tuners that have such numbers.
pub fn error_name(tuner: &str, number: i32) -> Option<&'static str> {
    const TVM: [&str; 8] = [
        "the template rejected the config",
        "compile error on the host",
        "compile error on the device",
        "run-time error on the device",
        "wrong answer",
        "build timed out",
        "run timed out",
        "unknown error",
    ];
    let name = TVM.get(usize::try_from(number).ok()?.checked_sub(1)?)?;
    [AUTOTVM, AUTO_SCHEDULER].contains(&tuner).then_some(name)
}
