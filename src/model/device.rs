//! The name of a piece of hardware. Letter case never tells two devices apart.

use std::{
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

use super::{Invalid, checked_text, limits::NAME_BYTES};

/// A device name, kept as written and compared without case. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Device {
    name: Arc<str>,
    folded: Arc<str>,
}

impl Device {
    /// An empty name, and TVM's placeholder `unknown`, name no device.
    pub fn parse(name: &str) -> Result<Option<Self>, Invalid> {
        let name = checked_text("device", name, NAME_BYTES)?;
        if name.is_empty() || name.eq_ignore_ascii_case("unknown") {
            return Ok(None);
        }
        Ok(Some(Self {
            name: name.into(),
            folded: name.to_lowercase().into(),
        }))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The spelling that is compared.
    pub fn folded(&self) -> &str {
        &self.folded
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.folded == other.folded
    }
}

impl Eq for Device {}

impl Hash for Device {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.folded.hash(state);
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}
