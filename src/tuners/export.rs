//! Writes stored records as one file of a format, a record at a time.

use super::{
    detect,
    format::FormatRef,
    writer::{Output, Summary, WriteOptions, Writer},
};
use crate::{
    model::{ContextId, Record, Rules},
    text::FormatError,
};

/// An error from any method means that one file cannot hold these records, and ends the export.
pub struct Exporter {
    format: FormatRef,
    writer: Box<dyn Writer>,
}

impl Exporter {
    pub fn new(format: FormatRef, drop_old_options: bool, rules: Rules) -> Self {
        let writer = format.writer(&WriteOptions {
            drop_old_options,
            dialect: None,
            is_in_folder: false,
            rules,
            is_reserved_member: detect::is_reserved_member,
        });
        Self { format, writer }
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
        let format = self.format;
        let tuner = &record.setup.workload.tuner;
        let pushed = match format.tuner() {
            Some(own) if own != tuner => {
                Err(format!("its tuner is {tuner}, and this format is {own}'s").into())
            }
            _ => self.writer.push(record, context, out),
        };
        pushed.map_err(|FormatError(cause)| {
            format!("cannot write record {} as {format}: {cause}", record.id)
        })
    }

    pub fn finish(self, out: &mut Output) -> Result<Summary, String> {
        let mut summary = Summary::default();
        match self.writer.finish(out, &mut summary) {
            Ok(()) => Ok(summary),
            Err(FormatError(cause)) => Err(cause),
        }
    }
}
