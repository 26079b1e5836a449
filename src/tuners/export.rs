//! Writes stored records as one file of a format, a record at a time.

use super::{
    detect,
    format::FormatRef,
    writer::{Output, Summary, WriteOptions, Writer},
};
use crate::{
    model::{ContextId, Invalid, Record, Rules, excerpt},
    text::FormatError,
};

/// An error from any method means that one file cannot hold these records, and ends the export.
pub struct Exporter {
    format: FormatRef,
    writer: Box<dyn Writer>,
}

impl Exporter {
    #[cfg(test)]
    pub fn new(format: FormatRef, drop_old_options: bool, rules: Rules) -> Self {
        let options = WriteOptions {
            drop_old_options,
            ..Self::usual_options(rules)
        };
        Self::with_options(format, &options)
    }

    pub fn with_options(format: FormatRef, options: &WriteOptions) -> Self {
        let writer = format.writer(options);
        Self { format, writer }
    }

    /// Those of a single file that has each record as it came.
    pub fn usual_options(rules: Rules) -> WriteOptions {
        WriteOptions {
            drop_old_options: false,
            dialect: None,
            is_in_folder: false,
            is_by_source: false,
            is_for_one_machine: false,
            rules,
            is_reserved_member: detect::is_reserved_member,
        }
    }

    /// The format's dialect that a user names, in any letter case. An empty name is none.
    pub fn dialect_named(format: FormatRef, name: &str) -> Result<Option<&'static str>, Invalid> {
        let name = name.trim();
        let dialects = format.dialects();
        let found = dialects
            .iter()
            .find(|known| known.eq_ignore_ascii_case(name));
        if found.is_some() || name.is_empty() {
            return Ok(found.copied());
        }
        let cause = match dialects {
            [] => format!("{format} has no dialects"),
            _ => format!("{} is not one of {}", excerpt(name), dialects.join(", ")),
        };
        Err(Invalid::new("dialect", cause))
    }

    /// Which file of a folder holds the record. See [`super::Format::file_key`].
    pub fn file_key(
        format: FormatRef,
        record: &Record,
        options: &WriteOptions,
    ) -> Result<String, String> {
        check_tuner(format, record)
            .and_then(|()| format.file_key(record, options))
            .map_err(|error| cannot_write(format, record, error))
    }

    /// Says that the records come in their file's own order.
    pub fn keep_order(&mut self) {
        self.writer.keep_order();
    }

    /// The memory in which it holds records until the end.
    pub fn held_bytes(&self) -> usize {
        self.writer.held_bytes()
    }

    /// The context whose text `push` needs with this record.
    pub fn needs_context(&self, record: &Record) -> Option<ContextId> {
        let id = record.setup.context.as_ref()?.id;
        self.writer.needs_context(id).then_some(id)
    }

    pub fn push(
        &mut self,
        record: &Record,
        context: Option<&str>,
        out: &mut Output,
    ) -> Result<(), String> {
        check_tuner(self.format, record)
            .and_then(|()| self.writer.push(record, context, out))
            .map_err(|error| cannot_write(self.format, record, error))
    }

    pub fn finish(self, out: &mut Output) -> Result<Summary, String> {
        let mut summary = Summary::default();
        match self.writer.finish(out, &mut summary) {
            Ok(()) => Ok(summary),
            Err(FormatError(cause)) => Err(cause),
        }
    }
}

fn check_tuner(format: FormatRef, record: &Record) -> Result<(), FormatError> {
    let tuner = &record.setup.workload.tuner;
    match format.tuner() {
        Some(own) if own != tuner => {
            Err(format!("its tuner is {tuner}, and this format is {own}'s").into())
        }
        _ => Ok(()),
    }
}

fn cannot_write(format: FormatRef, record: &Record, FormatError(cause): FormatError) -> String {
    format!("cannot write record {} as {format}: {cause}", record.id)
}
