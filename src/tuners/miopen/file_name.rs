//! The name of a database, such as `gfx942130.HIP.3_5_2_9d056e8e328.ufdb.txt`.
//!
//! It alone says which device and which build of MIOpen the file is for.

use std::fmt;

use itertools::Itertools;

use crate::tuners::leftovers::without_copy_marks;

pub const USUAL_BACKEND: &str = "HIP";
pub const BACKENDS: [&str; 3] = [USUAL_BACKEND, "OpenCL", "OCL"];
const DEVICE_START: &str = "gfx";
/// Up to this many compute units follow an underscore in decimal. More follow at once, in hex.
const MOST_DECIMAL_UNITS: u32 = 64;
/// The longest architecture after `gfx`, as in `gfx1100`.
const ARCHITECTURE_LETTERS: usize = 4;

/// Which of the two databases a file is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Times,
    Parameters,
}

impl Kind {
    /// The endings of the user's database and of the installed one.
    fn endings(self) -> [&'static str; 2] {
        match self {
            Self::Times => [".ufdb.txt", ".fdb.txt"],
            Self::Parameters => [".udb.txt", ".db.txt"],
        }
    }

    pub fn user_ending(self) -> &'static str {
        self.endings()[0]
    }
}

#[derive(Debug, PartialEq)]
pub struct FileName {
    /// Such as `batchnorm`. It is empty for convolutions.
    pub operator: String,
    pub device: String,
    pub backend: String,
    /// Empty for an installed database.
    pub build: String,
    pub kind: Kind,
}

impl FileName {
    pub fn parse(name: &str) -> Option<Self> {
        let (stem, kind) = split_ending(name)?;
        let mut parts = without_copy_marks(stem).splitn(3, '.');
        let start = parts.next()?;
        let backend = parts.next().unwrap_or(USUAL_BACKEND);
        let build = parts.next().unwrap_or_default();
        let (operator, device) = start.split_at(start.find(DEVICE_START)?);

        let name = Self {
            operator: operator.trim_end_matches('_').into(),
            device: device.into(),
            backend: backend.into(),
            build: build.into(),
            kind,
        };
        let is_valid = is_operator(&name.operator)
            && is_device(device)
            && BACKENDS.contains(&backend)
            && is_build(build);
        is_valid.then_some(name)
    }

    /// Whether it is a database's name with a mark such as `_backup`.
    pub fn is_copy(name: &str) -> bool {
        let is_marked =
            split_ending(name).is_some_and(|(stem, _)| without_copy_marks(stem) != stem);
        is_marked && Self::parse(name).is_some()
    }
}

fn split_ending(name: &str) -> Option<(&str, Kind)> {
    [Kind::Times, Kind::Parameters].iter().find_map(|&kind| {
        let mut endings = kind.endings().into_iter();
        Some((endings.find_map(|end| name.strip_suffix(end))?, kind))
    })
}

/// The name of the user's database.
impl fmt::Display for FileName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if !self.operator.is_empty() {
            write!(formatter, "{}_", self.operator)?;
        }
        let parts = [&self.device, &self.backend, &self.build];
        let stem = parts.iter().filter(|part| !part.is_empty()).join(".");
        write!(formatter, "{stem}{}", self.kind.user_ending())
    }
}

pub fn is_operator(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphabetic())
}

pub fn is_build(text: &str) -> bool {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "_-+.".contains(letter);
    text.chars().all(is_allowed)
}

fn is_device(name: &str) -> bool {
    let Some(rest) = name.strip_prefix(DEVICE_START) else {
        return false;
    };
    let is_allowed = |letter: char| letter.is_ascii_hexdigit() || letter == '_';
    rest.starts_with(|first: char| first.is_ascii_digit()) && rest.chars().all(is_allowed)
}

/// A device as MIOpen spells it: `gfx942130` for that name, and for `gfx942_304`.
pub fn device_spelling(name: &str) -> Option<String> {
    let name = Some(name.to_ascii_lowercase()).filter(|name| is_device(name))?;
    let in_hex = name.split_once('_').and_then(|(architecture, units)| {
        let units: u32 = units.parse().ok()?;
        (units > MOST_DECIMAL_UNITS).then(|| format!("{architecture}{units:x}"))
    });
    Some(in_hex.unwrap_or(name))
}

/// Whether a device's spelling has its compute units, and not only its architecture.
pub fn has_units(device: &str) -> bool {
    device.len() > DEVICE_START.len() + ARCHITECTURE_LETTERS
}
