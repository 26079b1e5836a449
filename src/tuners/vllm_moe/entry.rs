//! A record as one entry of a table.

use itertools::Itertools;

use super::{placement::Placement, read::Origin};
use crate::{
    model::Record,
    text::{
        FormatError,
        lenient_json::{Members, parse, quoted},
        python_json,
    },
};

/// The config which says that at this size the engine's other kernel won.
pub const USE_DEFAULT: &str = "null";
/// About what it takes to hold a record, beside its texts.
const OVERHEAD_BYTES: usize = 2 << 10;

pub struct Entry {
    pub record: Record,
    pub size: u64,
    pub placement: Placement,
    /// `None` if it came from no file.
    pub origin: Option<Origin>,
    pub is_banned: bool,
}

impl Entry {
    pub fn toolchain(&self) -> &str {
        &self.record.setup.toolchain
    }

    /// With room for its text in the file.
    pub fn bytes(&self) -> usize {
        let trial = &self.record.trial;
        OVERHEAD_BYTES + 2 * trial.config.len() + trial.original.len()
    }

    /// `None` if the config is [`USE_DEFAULT`].
    pub fn knobs(&self) -> Result<Option<Members<'_>>, FormatError> {
        parse("config", &self.record.trial.config)
    }

    /// Its text, indented as the engines' own scripts indent it.
    pub fn text(&self, knobs: Option<Members>) -> String {
        let size = self.size;
        let Some(knobs) = knobs else {
            return format!("    \"{size}\": {USE_DEFAULT}");
        };
        let line =
            |(name, value)| format!("        {}: {}", quoted(name), python_json::one_line(value));
        let lines = knobs.texts().map(line).join(",\n");
        format!("    \"{size}\": {{\n{lines}\n    }}")
    }
}
