//! The format of both databases. A record's text is a line with only its own item.
//!
//! Its context is the name of its file, if that is one of MIOpen's.

use super::{
    file_name::FileName,
    item::split_line,
    read::{DatabaseReader, starts_like_convolution},
    workload::TUNER,
    write::{self, DatabaseWriter},
};
use crate::{
    model::{Context, Record},
    text::FormatError,
    tuners::{
        format::{Format, Growth, Hints, Layout, LineFormat, Recognition, Syntax},
        reader::{ReadDefaults, Reader},
        writer::{WriteOptions, Writer},
    },
};

pub struct UserDatabase;

impl Format for UserDatabase {
    fn name(&self) -> &'static str {
        TUNER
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

    fn claims_file_name(&self, name: &str) -> bool {
        FileName::parse(name).is_some()
    }

    fn is_leftover(&self, hints: &Hints) -> bool {
        FileName::is_copy(hints.base_name())
    }

    fn recognizes(&self, text: &str) -> Recognition {
        match split_line(text) {
            Some((key, _)) if starts_like_convolution(key) => Recognition::Yes,
            Some(_) => Recognition::Maybe,
            None => Recognition::No,
        }
    }

    fn reader(
        &self,
        context: Option<&Context>,
        defaults: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError> {
        Ok(Box::new(DatabaseReader::under(context, defaults)?))
    }

    fn writer(&self, options: &WriteOptions) -> Box<dyn Writer> {
        Box::new(DatabaseWriter::new(options))
    }

    fn file_key(&self, record: &Record, _: &WriteOptions) -> Result<String, FormatError> {
        Ok(write::file_name_of(record)?.to_string())
    }

    /// Only the file's name has the device.
    fn rewrites_device(&self) -> bool {
        true
    }
}

impl LineFormat for UserDatabase {
    fn file_reader(
        &self,
        hints: &Hints,
        defaults: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError> {
        Ok(Box::new(DatabaseReader::of_file(hints, defaults)?))
    }

    /// MIOpen rewrites a line when it times a problem again.
    fn growth(&self, line: &str) -> Option<Growth> {
        (self.recognizes(line) == Recognition::Yes).then_some(Growth::Rows)
    }

    fn hides_cuts(&self) -> bool {
        true
    }
}
