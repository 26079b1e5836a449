//! Makes the records of several devices into a file that one device's tool will load.
//!
//! Some tools check the device and the toolchain that a file names. TVM needs no such help, since
//! it takes any record whose target shares a key, so its lines go out as they came.

use crate::{
    model::{Context, Device, Invalid, Record, Setup, SetupParts, Version},
    tuners::{self, FormatRef, layout},
};

#[derive(Default)]
pub struct Adoption {
    /// The device as its own records spell it, or else as it was asked for.
    device: Option<Device>,
    /// The device as its own files name it.
    file_device: Option<Device>,
    has_own_record: bool,
    asked_toolchain: String,
    toolchain: Shared,
    code: Shared,
    model: Option<Model>,
}

/// The record after whose own file the new one is laid out.
struct Model {
    /// The device's own records come first, and then the highest version.
    claim: (bool, Option<Version>),
    toolchain: String,
    context: Option<Context>,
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

        let claim = (!is_borrowed, Version::of(&record.setup.toolchain));
        if self.model.as_ref().is_none_or(|model| claim > model.claim) {
            self.model = Some(Model {
                claim,
                toolchain: record.setup.toolchain.clone(),
                context: record.setup.context.clone(),
            });
        }
    }

    /// Says what the file is for, once every record has been noted.
    pub fn asked_for(mut self, device: Option<&Device>, toolchain: &str) -> Self {
        self.asked_toolchain = toolchain.to_owned();
        self.device = self.device.or(device.cloned());
        self
    }

    /// For one file of a folder, whose records have yet to be noted.
    pub fn for_one_file(&self) -> Self {
        Self {
            asked_toolchain: self.asked_toolchain.clone(),
            ..self.without_versions()
        }
    }

    /// One that drops toolchains and codes, so that a table of several versions is still one file.
    pub fn without_versions(&self) -> Self {
        Self {
            device: self.device.clone(),
            file_device: self.file_device.clone(),
            has_own_record: true,
            ..Self::default()
        }
    }

    pub fn adopt(&self, record: &mut Record, format: FormatRef) -> Result<(), Invalid> {
        record.device = self.device.clone();
        if !record.setup.target.is_empty() {
            return Ok(());
        }

        let own = record.setup.clone();
        let mut parts = SetupParts::clone(&own);
        let keeps_toolchain = tuners::named(&own.workload.tuner).needs().same_toolchain;
        if !keeps_toolchain {
            parts.toolchain = self.toolchain();
        }
        // A file's own code names the folder that it must be in, so it stays.
        if own.file_code.is_empty() {
            parts.code = self.code.value();
        }
        if own.file_device.is_some() {
            parts.file_device = self.file_device.clone().or(self.device.clone());
            // The header of its own file says otherwise, so it is written from its values.
            if parts.file_device != own.file_device && !format.rewrites_device() {
                record.trial.original.clear();
            }
            // A context may say where the tuner looks for the file, so such a file needs one.
            let model = self.model.as_ref().filter(|_| layout::fills_folder(format));
            match model {
                Some(model) if model.toolchain != own.toolchain && !keeps_toolchain => {
                    parts.context = model.context.clone();
                    record.trial.original.clear();
                }
                None if parts.toolchain != own.toolchain => parts.context = None,
                _ => {}
            }
        }
        record.setup = Setup::new(parts)?;
        Ok(())
    }

    fn toolchain(&self) -> String {
        if self.asked_toolchain.is_empty() {
            self.toolchain.value()
        } else {
            self.asked_toolchain.clone()
        }
    }
}
