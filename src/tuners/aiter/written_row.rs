//! The row that an export writes for a record, and the header that covers several such rows.

use serde_json::{Map, Value};

use super::{
    cells,
    columns::{self, ARCHITECTURE, LIBRARY, Role, Row, SPEEDS, TIME, UNITS},
    device::Gpu,
    family::Family,
    outcome::MICROS_PER_SECOND,
    workload::KeyCells,
};
use crate::{
    model::{Record, Rules, Status, excerpt},
    text::{FormatError, lenient_json::parse, millis},
    tuners::one_file::device_name,
};

/// The row of a record that was sent as fields.
pub fn of_values(record: &Record, key: &KeyCells) -> Result<Row, FormatError> {
    let config: Map<String, Value> = parse(
        "config, which must be an object of columns",
        &record.trial.config,
    )?;
    let mut row = key.cells.clone();
    for (name, value) in &config {
        let name = columns::usual_spelling(name);
        let is_plain = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if name.is_empty() || !is_plain || !columns::is_config(name) {
            return Err(format!("{} cannot be a column of a config", excerpt(name)).into());
        }
        row.insert(name.into(), cells::of_json(name, value)?);
    }
    if !config.values().any(|value| !value.is_null()) {
        return Err("its config names no kernel".into());
    }
    let time = match record.trial.mean_cost() {
        Some(seconds) => millis::in_unit(seconds, MICROS_PER_SECOND),
        None if record.trial.status() == Status::Failed => "-1".into(),
        None => "0".into(),
    };
    row.insert(TIME.into(), time);
    Ok(row)
}

/// The GPU that the record is written for, if any of its device's names tells.
///
/// What its file said comes before a label, unless the export has adopted it for another device.
pub fn gpu_of(record: &Record, rules: &Rules) -> Result<Option<Gpu>, FormatError> {
    let of_file = record.setup.file_device.as_ref();
    let mut names = of_file.into_iter().chain(&record.device);
    let gpu = names.find_map(|name| Gpu::of_device(&rules.device(name)));
    if gpu.is_none() && of_file.is_some() {
        return Err(FormatError(format!(
            "aiter finds a row by {ARCHITECTURE} and {UNITS}, which the name {} does not tell; \
             use a name such as gfx942_304, or join the two with `tunedb devices alias`",
            excerpt(device_name(of_file))
        )));
    }
    Ok(gpu)
}

/// Takes out what was measured on another device, so that it is not taken for this one's.
pub fn clear_speeds(row: &mut Row) {
    for name in SPEEDS {
        if let Some(cell) = row.get_mut(name) {
            cell.clear();
        }
    }
}

/// The columns of all the rows of one file.
#[derive(Default)]
pub struct Header(Vec<String>);

impl Header {
    /// A column that is new goes after the one that it follows in its own row.
    pub fn cover(&mut self, row: &Row) {
        let mut next = 0;
        for name in row.keys() {
            next = match self.0.iter().position(|own| own == name) {
                Some(position) => position + 1,
                None => {
                    self.0.insert(next, name.clone());
                    next + 1
                }
            };
        }
    }

    pub fn width(&self) -> usize {
        self.0.len()
    }

    pub fn line(&self, family: &Family) -> Result<String, FormatError> {
        let names = Vec::from_iter(self.0.iter().map(|name| family.spell(name)));
        cells::join(names.iter().map(String::as_str))
    }

    pub fn line_of(&self, row: &Row, family: &Family) -> Result<String, FormatError> {
        let key = KeyCells::of_row(family, row).cells;
        let architecture = Gpu::of_row(row)?.and_then(|gpu| gpu.architecture);
        cells::join(
            self.0
                .iter()
                .map(|name| match row.get(name).or(key.get(name)) {
                    Some(cell) => cell.as_str(),
                    None if name == ARCHITECTURE => architecture.as_deref().unwrap_or_default(),
                    None => filler(name, row),
                }),
        )
    }
}

/// The cell for a column that the row's own file lacked.
///
/// pandas reads an empty flag as NaN, which is true. So aiter fills in 0 when it merges files.
fn filler(column: &str, row: &Row) -> &'static str {
    if column == LIBRARY {
        // Files had only these two kinds of kernel before they had this column.
        let kernel = columns::cell(row, "kernelName").unwrap_or_default();
        return if kernel.starts_with("_ZN") {
            "asm"
        } else {
            "ck"
        };
    }
    match columns::role(column) {
        Role::Config | Role::Unknown if !columns::is_kernel_name(column) => "0",
        _ => "",
    }
}
