//! AutoTVM's two kinds of log. A trial is the same record in both.

use super::{
    json_line::{self, JsonReader},
    pickle_read::{self, PickleReader, is_pickle_line},
    workload::TUNER,
    writer::{LogWriter, Protocol},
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

pub struct JsonLog;

impl Format for JsonLog {
    fn name(&self) -> &'static str {
        json_line::FORMAT
    }

    fn tuner(&self) -> Option<&'static str> {
        Some(TUNER)
    }

    fn syntax(&'static self) -> Syntax {
        Syntax::Lines(self)
    }

    fn recognizes(&self, text: &str) -> Recognition {
        Recognition::of_object(text, &[r#"{"input":[""#, r#"{"i":[""#])
    }

    fn reader(
        &self,
        _: Option<&Context>,
        _: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError> {
        Ok(Box::new(JsonReader))
    }

    fn writer(&self, options: &WriteOptions) -> Box<dyn Writer> {
        Box::new(LogWriter::new(Protocol::Json, options))
    }
}

impl LineFormat for JsonLog {
    fn growth(&self, line: &str) -> Option<Growth> {
        let is_own = match self.recognizes(line) {
            Recognition::Yes => true,
            // Some logs have their members in another order.
            Recognition::Maybe => line.contains("\"entity\""),
            Recognition::No => false,
        };
        is_own.then_some(Growth::Lines)
    }

    fn is_record_member(&self, name: &str) -> bool {
        matches!(name, "input" | "i")
    }
}

pub struct PickleLog;

impl Format for PickleLog {
    fn name(&self) -> &'static str {
        pickle_read::FORMAT
    }

    fn tuner(&self) -> Option<&'static str> {
        Some(TUNER)
    }

    fn syntax(&'static self) -> Syntax {
        Syntax::Lines(self)
    }

    fn recognizes(&self, text: &str) -> Recognition {
        if is_pickle_line(text) {
            Recognition::Yes
        } else {
            Recognition::No
        }
    }

    fn reader(
        &self,
        _: Option<&Context>,
        _: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError> {
        Ok(Box::new(PickleReader))
    }

    fn writer(&self, options: &WriteOptions) -> Box<dyn Writer> {
        Box::new(LogWriter::new(Protocol::Pickle, options))
    }
}

impl LineFormat for PickleLog {
    fn growth(&self, line: &str) -> Option<Growth> {
        is_pickle_line(line).then_some(Growth::Lines)
    }

    /// The last field is TVM's version, and any part of that is a version too.
    fn hides_cuts(&self) -> bool {
        true
    }
}
