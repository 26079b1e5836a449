//! Makes the records of several devices into a file that one device's tool will load.
//!
//! Some tools check the device and the toolchain that a file names. TVM needs no such help, since
//! it takes any record whose target shares a key, so its lines go out as they came.

use crate::{
    model::{Device, Invalid, Record, Setup, SetupParts},
    tuners,
};

#[derive(Default)]
pub struct Adoption {
    /// The device as its own records spell it, or else as it was asked for.
    device: Option<Device>,
    /// The device as its own files name it.
    file_device: Option<Device>,
    has_own_record: bool,
    toolchain: Shared,
    code: Shared,
}

/// A value that a file has once. It is empty if its records disagree.
#[derive(Default)]
struct Shared(Option<String>);

impl Shared {
    fn note(&mut self, value: &str) {
        let shared = self.0.get_or_insert_with(|| value.to_owned());
        if shared != value {
            shared.clear();
        }
    }

    fn overrule(&mut self, asked: &str) {
        if !asked.is_empty() {
            self.0 = Some(asked.to_owned());
        }
    }

    fn value(&self) -> String {
        self.0.clone().unwrap_or_default()
    }
}

impl Adoption {
    /// Takes in one of the records that the file will hold.
    pub fn note(&mut self, record: &Record, is_borrowed: bool) {
        self.toolchain.note(&record.setup.toolchain);
        self.code.note(&record.setup.code);
        if !is_borrowed && !self.has_own_record {
            self.has_own_record = true;
            self.device = record.device.clone();
            self.file_device = record.setup.file_device.clone();
        }
    }

    /// Says what the file is for, once every record has been noted.
    pub fn asked_for(mut self, device: Option<&Device>, toolchain: &str) -> Self {
        self.toolchain.overrule(toolchain);
        self.device = self.device.or(device.cloned());
        self
    }

    pub fn adopt(&self, record: &mut Record) -> Result<(), Invalid> {
        record.device = self.device.clone();
        if !record.setup.target.is_empty() {
            return Ok(());
        }

        let own = record.setup.clone();
        let mut parts = SetupParts::clone(&own);
        if !tuners::named(&own.workload.tuner).needs().same_toolchain {
            parts.toolchain = self.toolchain.value();
        }
        // A file's own code names the folder that it must be in, so it stays.
        if own.file_code.is_empty() {
            parts.code = self.code.value();
        }
        if own.file_device.is_some() {
            parts.file_device = self.file_device.clone().or(self.device.clone());
            // The header of its own file says otherwise, so it is written from its values.
            if parts.file_device != own.file_device {
                record.trial.original.clear();
            }
            if parts.toolchain != own.toolchain {
                parts.context = None;
            }
        }
        record.setup = Setup::new(parts)?;
        Ok(())
    }
}
