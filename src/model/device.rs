//! The name of a piece of hardware.
//!
//! Letter case never tells two devices apart, nor does a space in place of an underscore.

use std::{
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

use super::{Invalid, checked_text, limits::NAME_BYTES};

/// A device name, kept as written and compared in a folded spelling. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Device {
    spelling: Arc<Spelling>,
    folded: Arc<str>,
}

#[derive(Debug)]
struct Spelling {
    name: String,
    lowercase: Arc<str>,
}

impl Device {
    /// An empty name, and TVM's placeholder `unknown`, name no device.
    pub fn parse(name: &str) -> Result<Option<Self>, Invalid> {
        let name = checked_text("device", name, NAME_BYTES)?;
        if name.is_empty() || name.eq_ignore_ascii_case("unknown") {
            return Ok(None);
        }
        let lowercase = name.to_lowercase();
        let folded = lowercase.replace(' ', "_").into();
        let spelling = Arc::new(Spelling {
            name: name.into(),
            lowercase: lowercase.into(),
        });
        Ok(Some(Self { spelling, folded }))
    }

    pub fn name(&self) -> &str {
        &self.spelling.name
    }

    /// The spelling that is compared.
    pub fn folded(&self) -> &str {
        &self.folded
    }

    /// The spelling that ids hash, and by which the store keeps its series apart.
    pub fn lowercase(&self) -> &str {
        &self.spelling.lowercase
    }

    /// The same name, equal only to those that differ from it in nothing but letter case.
    pub fn as_written(&self) -> Self {
        self.compared_as(&self.spelling.lowercase)
    }

    /// The same name, equal to every other that is compared in this spelling.
    pub(super) fn compared_as(&self, folded: &Arc<str>) -> Self {
        Self {
            spelling: self.spelling.clone(),
            folded: folded.clone(),
        }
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
        formatter.write_str(&self.spelling.name)
    }
}
