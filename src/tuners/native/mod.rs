//! tunedb's own JSON Lines, which hold any tuner's record whole.
//!
//! A context has a line of its own, before the first record that has it.

mod contexts;
mod json;
mod read;
mod write;

use self::{
    read::{FormatNamed, LinesReader, WorkloadOf},
    write::LinesWriter,
};
use super::{
    format::{Format, Growth, Hints, LineFormat, Recognition, Syntax},
    reader::{ReadDefaults, Reader},
    writer::{WriteOptions, Writer},
};
use crate::{model::Context, text::FormatError};

/// The format, with the two things that it needs from the tuners whose records it holds.
pub struct Native {
    pub workload: WorkloadOf,
    pub format_named: FormatNamed,
}

impl Format for Native {
    fn name(&self) -> &'static str {
        json::FORMAT
    }

    fn tuner(&self) -> Option<&'static str> {
        None
    }

    fn syntax(&'static self) -> Syntax {
        Syntax::Lines(self)
    }

    fn recognizes(&self, text: &str) -> Recognition {
        Recognition::of_object(text, &[r#"{"tunedb":1,"#])
    }

    fn reader(
        &self,
        context: Option<&Context>,
        _: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError> {
        let reader = LinesReader::new(self.workload, self.format_named, context);
        Ok(Box::new(reader))
    }

    fn writer(&self, _: &WriteOptions) -> Box<dyn Writer> {
        Box::<LinesWriter>::default()
    }
}

impl LineFormat for Native {
    fn file_reader(&self, hints: &Hints, _: &ReadDefaults) -> Result<Box<dyn Reader>, FormatError> {
        let reader = LinesReader::new(self.workload, self.format_named, None);
        Ok(Box::new(reader.of_file(&hints.file_name)))
    }

    /// A record may need a context from any earlier line.
    fn growth(&self, line: &str) -> Option<Growth> {
        (line.starts_with('{') && line.contains("\"tunedb\"")).then_some(Growth::Whole)
    }
}
