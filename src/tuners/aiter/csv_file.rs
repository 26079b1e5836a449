//! aiter's CSV files: a header, and then a row for each winner, trial or untuned shape.

use super::{
    read::{FileReader, RowReader},
    table::Columns,
    workload::{FORMAT, KeyCells, TUNER},
    write::TableWriter,
};
use crate::{
    model::{Context, Record},
    text::{FormatError, csv_row::SEPARATORS},
    tuners::{
        format::{Format, Growth, Hints, Layout, LineFormat, Recognition, Syntax},
        reader::{ReadDefaults, Reader},
        setups,
        writer::{WriteOptions, Writer},
    },
};

pub struct CsvFile;

impl Format for CsvFile {
    fn name(&self) -> &'static str {
        FORMAT
    }

    fn tuner(&self) -> Option<&'static str> {
        Some(TUNER)
    }

    fn layout(&self) -> Layout {
        Layout::NamedFile
    }

    fn syntax(&'static self) -> Syntax {
        Syntax::Lines(self)
    }

    /// Only the header above a row shows whose it is.
    fn recognizes(&self, text: &str) -> Recognition {
        if text.starts_with(['{', '[']) || !text.contains(SEPARATORS) {
            Recognition::No
        } else if Columns::may_be_in(text) {
            Recognition::Yes
        } else {
            Recognition::Maybe
        }
    }

    fn reader(
        &self,
        context: Option<&Context>,
        defaults: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError> {
        let text = context.map(setups::text_of).transpose()?;
        Ok(Box::new(RowReader::new(text, defaults)?))
    }

    fn heeds_bans(&self) -> bool {
        true
    }

    fn writer(&self, options: &WriteOptions) -> Box<dyn Writer> {
        Box::new(TableWriter::new(options))
    }

    fn file_key(&self, record: &Record, _: &WriteOptions) -> Result<String, FormatError> {
        let key = KeyCells::of_workload(&record.setup.workload)?;
        Ok(if key.is_stage() {
            key.family.trials_file()
        } else {
            key.family.winners_file()
        })
    }

    fn rewrites_device(&self) -> bool {
        true
    }
}

impl LineFormat for CsvFile {
    fn file_reader(
        &self,
        hints: &Hints,
        defaults: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError> {
        Ok(Box::new(FileReader::new(hints, defaults)))
    }

    fn growth(&self, line: &str) -> Option<Growth> {
        let is_header = self.recognizes(line) == Recognition::Yes;
        is_header.then_some(Growth::Rows)
    }

    fn hides_cuts(&self) -> bool {
        true
    }
}
