//! A row's device: its architecture and its number of compute units, named as in `gfx942_304`.

use super::columns::{self, ARCHITECTURE, Row, UNITS};
use crate::{
    model::{Device, excerpt},
    text::FormatError,
};

/// Stands for the architecture in the name of a device that has only its units.
const ANY_ARCHITECTURE: &str = "amd";

/// At least one of the two is known.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Gpu {
    pub architecture: Option<String>,
    pub units: Option<u32>,
}

impl Gpu {
    pub fn of_row(row: &Row) -> Result<Option<Self>, FormatError> {
        let units = columns::cell(row, UNITS).map(str::parse::<u32>).transpose();
        let units = units.map_err(|error| format!("{UNITS}: {error}"))?;
        let architecture = match columns::cell(row, ARCHITECTURE) {
            Some(cell) if is_architecture(&cell.to_lowercase()) => Some(cell.to_lowercase()),
            Some(cell) => {
                let cell = excerpt(cell);
                return Err(format!("{ARCHITECTURE} is {cell}, not a name like gfx942").into());
            }
            None => units.and_then(implied_architecture).map(String::from),
        };
        let is_known = architecture.is_some() || units.is_some();
        Ok(is_known.then_some(Self {
            architecture,
            units,
        }))
    }

    /// The GPU that the device's own name stands for, or else one of its aliases.
    ///
    /// `gfx942130` is another tool's spelling, so a bare architecture must be short.
    pub fn of_device(device: &Device) -> Option<Self> {
        let names = [device].into_iter().chain(device.aliases());
        let gpus = names.filter_map(|name| Self::named(name.underscored()));
        gpus.min_by_key(|gpu| gpu.units.is_none())
    }

    fn named(name: &str) -> Option<Self> {
        let (architecture, units) = match name.split_once('_') {
            Some((architecture, units)) => (architecture, Some(units.parse().ok()?)),
            None => (name, None),
        };
        let architecture = match architecture {
            ANY_ARCHITECTURE if units.is_some() => None,
            name if is_architecture(name) => Some(name.to_owned()),
            _ => return None,
        };
        Some(Self {
            architecture,
            units,
        })
    }

    pub fn name(&self) -> String {
        let architecture = self.architecture.as_deref().unwrap_or(ANY_ARCHITECTURE);
        match self.units {
            Some(units) => format!("{architecture}_{units}"),
            None => architecture.into(),
        }
    }

    /// Sets the device's cells, and puts in front the columns that the row lacks.
    pub fn put_in(&self, row: &mut Row) {
        let units = self.units.map(|units| units.to_string());
        for (column, value) in [(UNITS, units), (ARCHITECTURE, self.architecture.clone())] {
            match (row.get_mut(column), value) {
                (Some(cell), value) => *cell = value.unwrap_or_default(),
                (None, Some(value)) => drop(row.shift_insert(0, column.into(), value)),
                (None, None) => {}
            }
        }
    }
}

fn is_architecture(name: &str) -> bool {
    let is_model = |model: &str| {
        (3..=4).contains(&model.len()) && model.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    name.strip_prefix("gfx").is_some_and(is_model)
}

/// What aiter takes the architecture to be in an older file, which has only the units.
fn implied_architecture(units: u32) -> Option<&'static str> {
    match units {
        80 | 304 => Some("gfx942"),
        256 => Some("gfx950"),
        _ => None,
    }
}
