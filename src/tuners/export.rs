//! Writes stored records as one tuner's file, a record at a time.

use super::{
    Format,
    auto_scheduler::log as auto_scheduler,
    autotvm::log as autotvm,
    kernel_tuner::{cache as kernel_tuner, t4},
    native as tunedb, old_options, triton, tunableop, vllm_moe,
};
use crate::{
    model::{ContextId, Record, Setup},
    text::FormatError,
};

/// Bytes that are ready. The caller may take them between records.
#[derive(Debug, Default)]
pub struct Output {
    pub data: Vec<u8>,
    /// MetaSchedule's workload file.
    pub companion: Vec<u8>,
}

impl Output {
    pub fn text(&mut self, text: &str) {
        self.data.extend_from_slice(text.as_bytes());
    }

    pub fn line(&mut self, line: &str) {
        self.text(line);
        self.data.push(b'\n');
    }
}

#[derive(Debug, Default)]
pub struct Summary {
    /// The name that the tuner expects the file to have; empty where any will do.
    pub file_name: String,
    /// How many of the records that were pushed the file has no place for.
    pub left_out: u64,
    pub warnings: Vec<String>,
}

/// One format's side of an export.
pub trait Writer: Send + Sync {
    /// Whether the next record that has this context must come with its text.
    fn needs_context(&self, _: ContextId) -> bool {
        false
    }

    fn push(
        &mut self,
        record: &Record,
        context: Option<&str>,
        out: &mut Output,
    ) -> Result<(), FormatError>;

    fn finish(self: Box<Self>, out: &mut Output, summary: &mut Summary) -> Result<(), FormatError>;
}

/// An error from any method means that one file of the format cannot hold these records, and ends the export.
pub struct Exporter {
    format: Format,
    writer: Box<dyn Writer>,
}

impl Exporter {
    pub fn new(format: Format, drop_old_options: bool) -> Self {
        let targets = TvmTargets {
            drop_old_options,
            has_old_options: false,
        };
        let writer: Box<dyn Writer> = match format {
            Format::Autotvm | Format::AutotvmPickle => {
                Box::new(autotvm::LogWriter::new(format, targets))
            }
            Format::AutoScheduler => Box::new(auto_scheduler::LogWriter::new(targets)),
            Format::MetaSchedule => Box::new(super::meta_schedule::write::PairWriter::new(targets)),
            Format::KernelTuner => Box::<kernel_tuner::CacheWriter>::default(),
            Format::T4 => Box::<t4::ResultsWriter>::default(),
            Format::Tunableop => Box::<tunableop::CsvWriter>::default(),
            Format::Triton => Box::<triton::CacheWriter>::default(),
            Format::VllmMoe => Box::<vllm_moe::ConfigsWriter>::default(),
            Format::Tunedb => Box::<tunedb::LinesWriter>::default(),
        };
        Self { format, writer }
    }

    /// The context whose text `push` needs with this record.
    pub fn needs_context(&self, record: &Record) -> Option<ContextId> {
        record
            .setup
            .context
            .as_ref()
            .map(|context| context.id)
            .filter(|id| self.writer.needs_context(*id))
    }

    pub fn push(
        &mut self,
        record: &Record,
        context: Option<&str>,
        out: &mut Output,
    ) -> Result<(), String> {
        let tuner = &record.setup.workload.tuner;
        let pushed = match self.format.tuner() {
            Some(own) if own != tuner => {
                Err(format!("its tuner is {tuner}, and this format is {own}'s").into())
            }
            _ => self.writer.push(record, context, out),
        };
        pushed.map_err(|FormatError(cause)| {
            format!(
                "cannot write record {} as {}: {cause}",
                record.id, self.format
            )
        })
    }

    pub fn finish(self, out: &mut Output) -> Result<Summary, String> {
        let mut summary = Summary::default();
        self.writer
            .finish(out, &mut summary)
            .map_err(|fault| fault.0)?;
        Ok(summary)
    }
}

/// Drops the options that later TVMs refuse from each target, or else warns of them.
pub struct TvmTargets {
    drop_old_options: bool,
    has_old_options: bool,
}

impl TvmTargets {
    /// The target to write, if it is not the record's own.
    pub fn replacement(&mut self, setup: &Setup) -> Result<Option<String>, FormatError> {
        if setup.target.is_empty() {
            return Err("it has no target, which this format needs".into());
        }
        Ok(self.cleaned(setup.target.text()))
    }

    pub fn cleaned(&mut self, target: &str) -> Option<String> {
        let cleaned = old_options::dropped(target);
        self.has_old_options |= cleaned.is_some();
        cleaned.filter(|_| self.drop_old_options)
    }

    pub fn warn(&self, summary: &mut Summary) {
        if self.has_old_options && !self.drop_old_options {
            summary.warnings.push(
                "some targets have options, such as -link-params, that make newer TVMs refuse the whole file; \
                 --drop-old-options leaves them out"
                    .into(),
            );
        }
    }
}

/// Counts the records whose costs hold `inf` or `nan`. TVM's C++ tuners write those, and then cannot load the file.
#[derive(Default)]
pub struct NonFinite(u64);

impl NonFinite {
    /// Whether the record must be written with the tuner's placeholder in place of its costs.
    pub fn replaces(&mut self, record: &Record) -> bool {
        let found = record.trial.costs.iter().any(|cost| !cost.is_finite());
        self.0 += u64::from(found);
        found
    }

    pub fn warn(&self, summary: &mut Summary) {
        if self.0 > 0 {
            summary.warnings.push(format!(
                "{} of the records have a cost of inf or nan, which TVM cannot read; it is written as 1e10",
                self.0
            ));
        }
    }
}
