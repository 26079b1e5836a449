//! Gives records the toolchain and code that their sender states, whatever their format.
//!
//! What a record states itself stands. A code that its file only implies is replaced.

use std::sync::Arc;

use crate::model::{Invalid, Measurement, Setup, SetupParts};

/// What records were measured under, as their sender states it. Either may be empty.
#[derive(Debug, Default, Clone)]
pub struct Versions {
    pub toolchain: String,
    pub code: String,
}

impl Versions {
    /// These, with the defaults in place of those that are empty.
    pub fn or(mut self, defaults: &Self) -> Self {
        if self.toolchain.is_empty() {
            self.toolchain.clone_from(&defaults.toolchain);
        }
        if self.code.is_empty() {
            self.code.clone_from(&defaults.code);
        }
        self
    }

    /// The setup's own toolchain, if that stands against a different one here.
    pub fn other_toolchain<'a>(&self, setup: &'a Setup) -> Option<&'a str> {
        conflict(&setup.toolchain, &self.toolchain)
    }

    /// The setup's own code, if that stands against a different one here.
    pub fn other_code<'a>(&self, setup: &'a Setup) -> Option<&'a str> {
        conflict(stated_code(setup), &self.code)
    }

    fn adds_to(&self, setup: &Setup) -> bool {
        let adds_toolchain = !self.toolchain.is_empty() && setup.toolchain.is_empty();
        let adds_code = !self.code.is_empty() && stated_code(setup).is_empty();
        adds_toolchain || adds_code
    }

    fn filled(&self, setup: &Setup, replaces_toolchain: bool) -> Result<Arc<Setup>, Invalid> {
        let mut own = Self {
            toolchain: setup.toolchain.clone(),
            code: stated_code(setup).into(),
        };
        if replaces_toolchain {
            own.toolchain.clear();
        }
        let Self { toolchain, code } = own.or(self);
        Setup::new(SetupParts {
            toolchain,
            code,
            ..SetupParts::clone(setup)
        })
    }
}

/// The setup's code, unless its file only implies that code.
pub fn stated_code(setup: &Setup) -> &str {
    // On some processors, comparing two empty strings takes as long as hashing a config.
    if setup.code.is_empty() || setup.code == setup.file_code {
        return "";
    }
    &setup.code
}

fn conflict<'a>(own: &'a str, given: &str) -> Option<&'a str> {
    (!own.is_empty() && !given.is_empty() && own != given).then_some(own)
}

/// Fills in the versions of a series of records. Those of one setup share the work.
pub struct VersionFiller {
    versions: Versions,
    replaces_toolchain: bool,
    /// Records come in runs of one setup, so only the last is remembered.
    last: Option<FilledSetup>,
}

struct FilledSetup {
    /// The digest of the setup as it was read.
    read_as: [u8; 16],
    setup: Arc<Setup>,
}

impl VersionFiller {
    pub fn new(versions: &Versions) -> Self {
        Self {
            versions: versions.clone(),
            replaces_toolchain: false,
            last: None,
        }
    }

    /// Lets the sender's toolchain, if it states one, replace that of a record.
    pub fn replacing_toolchain(mut self, replaces: bool) -> Self {
        self.replaces_toolchain = replaces && !self.versions.toolchain.is_empty();
        self
    }

    /// The measurement with what it lacked. Its id changes too, since versions count towards it.
    pub fn fill(&mut self, measurement: Measurement) -> Result<Measurement, Invalid> {
        let setup = &measurement.setup;
        if !self.replaces_toolchain && !self.versions.adds_to(setup) {
            return Ok(measurement);
        }
        Measurement::new(self.filled_setup(setup)?, measurement.trial)
    }

    fn filled_setup(&mut self, setup: &Setup) -> Result<Arc<Setup>, Invalid> {
        if let Some(last) = &self.last
            && last.read_as == setup.digest()
        {
            return Ok(last.setup.clone());
        }
        let filled = self.versions.filled(setup, self.replaces_toolchain)?;
        self.last = Some(FilledSetup {
            read_as: setup.digest(),
            setup: filled.clone(),
        });
        Ok(filled)
    }
}
