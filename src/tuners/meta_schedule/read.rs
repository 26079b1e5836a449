//! Reads MetaSchedule's pair of files, or the two joined into one stream with the modules first.
//!
//! A bad line of the workload file keeps its index, and fails only the records that point at it.

use std::io;

use serde::de::IgnoredAny;

use super::{
    json::{LineKind, RECORD_FILE, WORKLOAD_FILE},
    module::ModuleReader,
};
use crate::{
    model::{Context, limits::HELD_BYTES},
    text::{
        FormatError,
        input::Input,
        lenient_json::{self, parse},
    },
    tuners::{
        contexts::HeldContexts,
        reader::{Parsed, ReadDefaults, Reader},
    },
};

/// About what it takes to hold a module, beside its text.
const MODULE_OVERHEAD_BYTES: usize = 256;

pub struct DatabaseReader {
    defaults: ReadDefaults,
    modules: HeldContexts<Result<ModuleReader, FormatError>>,
    /// Why a module could not be kept. None after it is, since each would get a wrong index.
    failure: Option<FormatError>,
    /// The size of all modules so far. Those that come after the limit is passed are not kept.
    bytes: usize,
    /// Whether the data's last line was a module, and not a record.
    awaits_records: bool,
}

impl DatabaseReader {
    pub fn new(defaults: &ReadDefaults) -> Self {
        Self {
            defaults: defaults.clone(),
            modules: HeldContexts::default(),
            failure: None,
            bytes: 0,
            awaits_records: false,
        }
    }

    fn add_module(&mut self, line: Result<&str, FormatError>) -> io::Result<()> {
        let text_bytes = line.as_ref().map_or(0, |text| text.len());
        self.bytes = self
            .bytes
            .saturating_add(MODULE_OVERHEAD_BYTES + text_bytes);
        if self.bytes <= HELD_BYTES && self.failure.is_none() {
            self.modules.push(line.as_ref().copied())?;
        }
        Ok(())
    }

    /// The module that a record's line points at.
    fn module_of(&mut self, record: &str) -> Result<&mut ModuleReader, FormatError> {
        let first_item = record.trim_start_matches('[').split(',').next();
        let index: usize = first_item.unwrap_or_default().trim().parse()?;
        if index >= self.modules.len() {
            return Err(self.why_missing(index));
        }
        let open = |line: Result<String, FormatError>| open_module(&line?, &self.defaults);
        let module = self.modules.get(index, open)?.as_mut();
        module.map_err(|FormatError(cause)| {
            format!("workload {index} of {WORKLOAD_FILE} is bad: {cause}").into()
        })
    }

    fn why_missing(&self, index: usize) -> FormatError {
        if let Some(failure) = &self.failure {
            return failure.clone();
        }
        FormatError(match self.modules.len() {
            _ if self.bytes > HELD_BYTES => {
                format!("{WORKLOAD_FILE} is over the limit of {HELD_BYTES} bytes")
            }
            0 => format!(
                "a MetaSchedule record needs {WORKLOAD_FILE} beside its file; \
                 if that has another name or folder, name both files"
            ),
            count => format!(
                "it is of workload {index}, but {WORKLOAD_FILE} has only {count}, counted from 0"
            ),
        })
    }
}

fn open_module(line: &str, defaults: &ReadDefaults) -> Result<ModuleReader, FormatError> {
    lenient_json::retrying(line, |json| {
        parse::<(IgnoredAny, IgnoredAny)>("workload line", json)
    })?;
    ModuleReader::new(&Context::new(line)?, defaults)
}

impl Reader for DatabaseReader {
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError> {
        match LineKind::of(text) {
            Some(LineKind::Module) => {
                self.awaits_records = true;
                if let Err(error) = self.add_module(Ok(text)) {
                    self.failure = Some(error.into());
                }
                Ok(Parsed::Context)
            }
            Some(LineKind::Record) => {
                self.awaits_records = false;
                self.module_of(text)?.read(text)
            }
            None => Ok(Parsed::OtherFormat),
        }
    }

    fn read_companion(&mut self, input: &mut Input) -> io::Result<Vec<String>> {
        let mut bytes = Vec::new();
        let mut has_title = false;
        while let Some(line) = input.read_line(&mut bytes)? {
            match line.text(&bytes).transpose() {
                Some(Ok(text)) if self.modules.len() == 0 && !text.starts_with('[') => {
                    has_title = true;
                }
                Some(text) => self.add_module(text)?,
                None => {}
            }
        }

        let mut warnings = Vec::new();
        if has_title {
            warnings.push(format!(
                "{WORKLOAD_FILE} starts with text that is not a workload, \
                 which was not counted as one"
            ));
        }
        if let Some(damage) = &input.damage {
            warnings.push(format!("{WORKLOAD_FILE}: {damage}"));
        }
        Ok(warnings)
    }

    fn check_complete(&self) -> Result<(), FormatError> {
        if self.awaits_records {
            return Err(FormatError(format!(
                "these are MetaSchedule's workloads alone; the records are in {RECORD_FILE}"
            )));
        }
        Ok(())
    }
}
