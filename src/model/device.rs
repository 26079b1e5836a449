//! The name of a piece of hardware, and which other names it is equal to.
//!
//! Neither letter case nor a space in place of an underscore tells two devices apart. Aliases
//! depend on the revision, so a device knows its own only if it came from `Rules::device`.

use std::{
    fmt,
    hash::{Hash, Hasher},
    slice,
    sync::Arc,
};

use super::{Invalid, checked_text, limits::NAME_BYTES};

/// A device name, kept as written. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Device {
    spelling: Arc<Spelling>,
    comparison: Comparison,
}

#[derive(Debug)]
struct Spelling {
    name: Box<str>,
    lowercase: Box<str>,
    /// In lower case, with an underscore for each space.
    underscored: Box<str>,
}

/// Which names a device is equal to.
#[derive(Debug, Clone)]
enum Comparison {
    /// Its own, in any letter case and with a space or an underscore.
    Usual,
    /// Its own in any letter case, as in release 1.
    AsWritten,
    /// Each of these, the main one first. Its own is among them.
    Joined(Arc<[Device]>),
}

impl Device {
    /// An empty name, and TVM's placeholder `unknown`, name no device.
    pub fn parse(name: &str) -> Result<Option<Self>, Invalid> {
        let name = checked_text("device", name, NAME_BYTES)?;
        if name.is_empty() || name.eq_ignore_ascii_case("unknown") {
            return Ok(None);
        }
        let lowercase = name.to_lowercase();
        let spelling = Spelling {
            name: name.into(),
            underscored: lowercase.replace(' ', "_").into(),
            lowercase: lowercase.into(),
        };
        Ok(Some(Self {
            spelling: Arc::new(spelling),
            comparison: Comparison::Usual,
        }))
    }

    pub fn name(&self) -> &str {
        &self.spelling.name
    }

    /// The spelling that is compared. All the names of one device have the same.
    pub fn folded(&self) -> &str {
        match &self.comparison {
            Comparison::Usual => self.underscored(),
            Comparison::AsWritten => self.lowercase(),
            Comparison::Joined(names) => names[0].underscored(),
        }
    }

    /// The spelling that ids hash, and by which the store keeps its series apart.
    pub fn lowercase(&self) -> &str {
        &self.spelling.lowercase
    }

    /// Its own name in lower case and with an underscore for each space, whatever its aliases.
    pub fn underscored(&self) -> &str {
        &self.spelling.underscored
    }

    /// Its own name and those that aliases join it with, the main one first.
    pub fn names(&self) -> &[Self] {
        match &self.comparison {
            Comparison::Joined(names) => names,
            Comparison::Usual | Comparison::AsWritten => slice::from_ref(self),
        }
    }

    /// The names that aliases join it with.
    pub fn aliases(&self) -> impl Iterator<Item = &Self> {
        let names = self.names().iter();
        names.filter(|name| name.underscored() != self.underscored())
    }

    /// The same device under its main name, which is the one that lists show.
    pub fn under_main_name(&self) -> Self {
        Self {
            spelling: self.names()[0].spelling.clone(),
            comparison: self.comparison.clone(),
        }
    }

    /// Whether `other` is one of its names. Unlike with `==`, `other` need not know its aliases.
    pub fn is_called(&self, other: &Self) -> bool {
        if self.is_as_written() {
            return self.lowercase() == other.lowercase();
        }
        let mut names = self.names().iter();
        names.any(|name| name.underscored() == other.underscored())
    }

    /// The same name, equal only to those that differ from it in nothing but letter case.
    pub fn as_written(&self) -> Self {
        self.compared(Comparison::AsWritten)
    }

    pub fn is_as_written(&self) -> bool {
        matches!(self.comparison, Comparison::AsWritten)
    }

    /// The same name, equal to each of `names`, which must have it too.
    pub(super) fn joined_with(&self, names: &Arc<[Self]>) -> Self {
        self.compared(Comparison::Joined(names.clone()))
    }

    /// The same name, as it was parsed.
    pub(super) fn without_aliases(&self) -> Self {
        self.compared(Comparison::Usual)
    }

    /// Whether it is still as it was parsed.
    pub(super) fn is_compared_as_usual(&self) -> bool {
        matches!(self.comparison, Comparison::Usual)
    }

    fn compared(&self, comparison: Comparison) -> Self {
        Self {
            spelling: self.spelling.clone(),
            comparison,
        }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.folded() == other.folded()
    }
}

impl Eq for Device {}

impl Hash for Device {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.folded().hash(state);
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
