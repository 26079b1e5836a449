//! TunableOp's results: `Validator` rows, which are the context, then `op,params,solution[,ms]`.

use super::{
    read::{ResultsFileReader, ResultsReader},
    row::{FORMAT, RowKind},
    workload::TUNER,
    write::ResultsWriter,
};
use crate::{
    model::Context,
    text::FormatError,
    tuners::{
        format::{Format, Growth, Hints, LineFormat, Recognition, Syntax},
        reader::{ReadDefaults, Reader},
        writer::{WriteOptions, Writer},
    },
};

pub struct ResultsCsv;

impl Format for ResultsCsv {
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
        match RowKind::of(text) {
            Some(_) => Recognition::Yes,
            None => Recognition::No,
        }
    }

    fn reader(
        &self,
        context: Option<&Context>,
        defaults: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError> {
        Ok(Box::new(ResultsReader::under(context, defaults)?))
    }

    fn writer(&self, _: &WriteOptions) -> Box<dyn Writer> {
        Box::<ResultsWriter>::default()
    }
}

impl LineFormat for ResultsCsv {
    fn file_reader(
        &self,
        _: &Hints,
        defaults: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError> {
        Ok(Box::new(ResultsFileReader::new(defaults)))
    }

    fn growth(&self, line: &str) -> Option<Growth> {
        match RowKind::of(line)? {
            RowKind::Validator | RowKind::Result => Some(Growth::Rows),
            RowKind::Empty => None,
        }
    }

    fn hides_cuts(&self) -> bool {
        true
    }
}
