//! Compares device names in SQL as [`Device`] does in memory, under the rules of one revision.
//!
//! Each row `s` keeps its own spelling, so names are joined when they are read, and an alias can
//! be undone. Here `s` is a series, a miss or a job.

use super::{
    Result,
    sql::{Sql, SqlText, sql, stored_device},
};
use crate::model::{Device, DeviceFilter, Rules};

/// [`Device::underscored`] for the device of `s`.
pub(super) const UNDERSCORED: SqlText = SqlText("replace(s.device_folded, ' ', '_')");

/// Holds if the filter chooses the device of `s`.
pub(super) fn device_condition(device: &DeviceFilter, rules: &Rules) -> Sql {
    match device {
        DeviceFilter::Any => sql!("TRUE"),
        DeviceFilter::Unnamed => sql!("s.device_folded = ''"),
        DeviceFilter::Named(device) if rules.is_release_1() => {
            sql!("s.device_folded = {name}", name = device.lowercase())
        }
        DeviceFilter::Named(device) => has_one_of(rules.device(device).names()),
    }
}

/// Holds if the filter chooses the device of `s` at some revision up to that of `rules`.
///
/// It may hold for other devices too, so the caller must test each row at its own revision.
pub(super) fn loose_device_condition(device: &DeviceFilter, rules: &Rules) -> Sql {
    if let DeviceFilter::Named(device) = device
        && rules.ever_aliased().any(|name| name == device)
    {
        return has_one_of(rules.ever_aliased());
    }
    device_condition(device, rules)
}

/// Holds if the device of `s` has one of these names. Their aliases do not count.
pub(super) fn has_one_of<'a>(names: impl IntoIterator<Item = &'a Device>) -> Sql {
    let mut names: Vec<&str> = names.into_iter().map(Device::underscored).collect();
    names.sort_unstable();
    names.dedup();
    sql!(
        "{UNDERSCORED} IN {names}",
        UNDERSCORED,
        names = Sql::list(names)
    )
}

/// Holds if the series `s` has one of these underscored names, and lets an index find it by that.
pub(super) fn is_indexed_under<'a>(names: impl IntoIterator<Item = &'a str>) -> Sql {
    sql!(
        "({UNDERSCORED} || '') IN {names}",
        UNDERSCORED,
        names = Sql::list(names)
    )
}

/// [`Device::folded`] for the device of `s`: the same text for all the names of one device.
///
/// It may bind values, and PostgreSQL then takes two copies for different expressions. So give it
/// a name in a subquery, and group by that.
pub(super) fn folded_device(rules: &Rules) -> Sql {
    if rules.is_release_1() {
        return sql!("s.device_folded");
    }
    let to_main_name = |device: Device| {
        sql!(
            " WHEN {own} THEN {main}",
            own = device.underscored(),
            main = device.folded(),
        )
    };
    match rules.aliased().map(to_main_name).reduce(Sql::then) {
        Some(cases) => sql!(
            "CASE {UNDERSCORED} {cases} ELSE {UNDERSCORED} END",
            UNDERSCORED,
            cases,
        ),
        None => UNDERSCORED.into(),
    }
}

/// The device of a stored name as lists show it, which is under its main name.
pub(super) fn listed_device(name: &str, rules: &Rules) -> Result<Option<Device>> {
    let stored = stored_device(name)?;
    Ok(stored.map(|device| rules.device(&device).under_main_name()))
}
