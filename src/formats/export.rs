//! Writes stored records as one tuner's file, a record at a time.

use super::{Fault, Format, autotvm, old_options};
use crate::model::{ContextId, Record, Setup};

/// Bytes that are ready. The caller may take them between records.
#[derive(Debug, Default)]
pub struct Output {
    pub data: Vec<u8>,
    /// MetaSchedule's workload file.
    pub companion: Vec<u8>,
}

impl Output {
    pub(super) fn text(&mut self, text: &str) {
        self.data.extend_from_slice(text.as_bytes());
    }

    pub(super) fn line(&mut self, line: &str) {
        self.text(line);
        self.data.push(b'\n');
    }
}

#[derive(Debug)]
pub struct Summary {
    /// The name that the tuner expects the file to have; empty where any will do.
    pub file_name: String,
    pub warnings: Vec<String>,
}

/// One format's side of an export.
pub(super) trait Writer: Send + Sync {
    /// Whether the next record that has this context must come with its text.
    fn needs_context(&self, _: ContextId) -> bool {
        false
    }

    fn push(&mut self, record: &Record, context: Option<&str>, out: &mut Output) -> Result<(), Fault>;

    /// Ends the file, and gives its name.
    fn finish(self: Box<Self>, out: &mut Output, warnings: &mut Vec<String>) -> Result<String, Fault>;
}

/// An error from any method means that one file of the format cannot hold these records, and ends the export.
pub struct Exporter {
    format: Format,
    writer: Box<dyn Writer>,
}

impl Exporter {
    pub fn new(format: Format, drop_old_options: bool) -> Self {
        let targets = TvmTargets { drop_old_options, with_old_options: 0 };
        Self { format, writer: Box::new(autotvm::LogWriter::new(format, targets)) }
    }

    /// The context whose text `push` needs with this record.
    pub fn needs_context(&self, record: &Record) -> Option<ContextId> {
        record.setup.context.as_ref().map(|context| context.id).filter(|id| self.writer.needs_context(*id))
    }

    pub fn push(&mut self, record: &Record, context: Option<&str>, out: &mut Output) -> Result<(), String> {
        let tuner = &record.setup.workload.tuner;
        let pushed = match self.format.tuner() {
            Some(own) if own != tuner => Err(format!("its tuner is {tuner}, and this format is {own}'s").into()),
            _ => self.writer.push(record, context, out),
        };
        pushed.map_err(|Fault(cause)| format!("cannot write record {} as {}: {cause}", record.id, self.format))
    }

    pub fn finish(self, out: &mut Output) -> Result<Summary, String> {
        let mut warnings = Vec::new();
        let file_name = self.writer.finish(out, &mut warnings).map_err(|fault| fault.0)?;
        Ok(Summary { file_name, warnings })
    }
}

/// Drops the options that later TVMs refuse from each target, or else counts the records that have them.
pub(super) struct TvmTargets {
    drop_old_options: bool,
    with_old_options: u64,
}

impl TvmTargets {
    /// The target to write, if it is not the record's own.
    pub fn replacement(&mut self, setup: &Setup) -> Result<Option<String>, Fault> {
        if setup.target.is_empty() {
            return Err("it has no target, which this format needs".into());
        }
        Ok(self.cleaned(setup.target.text()))
    }

    pub fn cleaned(&mut self, target: &str) -> Option<String> {
        let cleaned = old_options::dropped(target);
        self.with_old_options += u64::from(cleaned.is_some());
        cleaned.filter(|_| self.drop_old_options)
    }

    pub fn warn(&self, warnings: &mut Vec<String>) {
        if self.with_old_options > 0 && !self.drop_old_options {
            warnings.push(
                "some targets have options, such as -link-params, that make newer TVMs refuse the whole file; \
                 --drop-old-options leaves them out"
                    .into(),
            );
        }
    }
}
