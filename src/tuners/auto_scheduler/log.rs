//! auto_scheduler's log: JSON lines, in versions 0.2 to 0.6.

use super::{
    read::{FORMAT, StepsReader},
    workload::TUNER,
    write::StepsWriter,
};
use crate::{
    model::Context,
    text::FormatError,
    tuners::{
        format::{Format, Growth, LineFormat, Recognition, Syntax},
        reader::{ReadDefaults, Reader},
        writer::{WriteOptions, Writer},
    },
};

pub struct StepsLog;

impl Format for StepsLog {
    fn name(&self) -> &'static str {
        FORMAT
    }

    fn tuner(&self) -> Option<&'static str> {
        Some(TUNER)
    }

    fn syntax(&'static self) -> Syntax {
        Syntax::Lines(self)
    }

    fn recognizes(&self, text: &str) -> Recognition {
        Recognition::of_object(text, &[r#"{"i":[[""#])
    }

    fn reader(
        &self,
        _: Option<&Context>,
        _: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError> {
        Ok(Box::new(StepsReader))
    }

    fn writer(&self, options: &WriteOptions) -> Box<dyn Writer> {
        Box::new(StepsWriter::new(options))
    }
}

impl LineFormat for StepsLog {
    fn growth(&self, line: &str) -> Option<Growth> {
        (self.recognizes(line) == Recognition::Yes).then_some(Growth::Lines)
    }

    fn is_record_member(&self, name: &str) -> bool {
        name == "i"
    }
}
