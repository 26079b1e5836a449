//! MetaSchedule's database: a file of modules, and a file of records that point at them by line.
//!
//! A record's context is its module's line, so it always goes out with the module that it was
//! measured on.

use super::{
    json::{FILES, FORMAT, LineKind, TUNER},
    module::ModuleReader,
    read::DatabaseReader,
    write::DatabaseWriter,
};
use crate::{
    model::Context,
    text::FormatError,
    tuners::{
        format::{Format, Growth, Hints, Layout, LineFormat, Recognition, Syntax},
        reader::{ReadDefaults, Reader},
        setups,
        writer::{WriteOptions, Writer},
    },
};

pub struct Database;

impl Format for Database {
    fn name(&self) -> &'static str {
        FORMAT
    }

    fn tuner(&self) -> Option<&'static str> {
        Some(TUNER)
    }

    fn layout(&self) -> Layout {
        Layout::Pair(FILES)
    }

    fn syntax(&'static self) -> Syntax {
        Syntax::Lines(self)
    }

    fn recognizes(&self, text: &str) -> Recognition {
        match LineKind::of(text) {
            Some(_) => Recognition::Yes,
            None => Recognition::No,
        }
    }

    fn reader(
        &self,
        context: Option<&Context>,
        defaults: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError> {
        let module = setups::required_context(context, FORMAT, "its workload line")?;
        Ok(Box::new(ModuleReader::new(module, defaults)?))
    }

    fn writer(&self, options: &WriteOptions) -> Box<dyn Writer> {
        Box::new(DatabaseWriter::new(options))
    }
}

impl LineFormat for Database {
    fn file_reader(
        &self,
        _: &Hints,
        defaults: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError> {
        Ok(Box::new(DatabaseReader::new(defaults)))
    }

    fn growth(&self, line: &str) -> Option<Growth> {
        match LineKind::of(line)? {
            LineKind::Record => Some(Growth::Lines),
            // Any records that follow need this line.
            LineKind::Module => Some(Growth::Whole),
        }
    }
}
