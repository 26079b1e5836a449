//! Writes an AutoTVM log in either protocol, from records that came in either or as fields.
//!
//! Whoever loads an export runs what its pickles name. So a pickle line goes out as it came only
//! if it names nothing but AutoTVM's own classes and the usual exceptions.

use super::{
    json_line, pickle_read, pickle_write,
    task::{OLD_VERSION, Task, TemplatedTask},
};
use crate::{
    model::Record,
    text::FormatError,
    tuners::{
        tvm::targets::TargetCleaner,
        writer::{Output, Summary, WriteOptions, Writer, original_in},
    },
};

#[derive(Clone, Copy)]
pub enum Protocol {
    Json,
    Pickle,
}

pub struct LogWriter {
    protocol: Protocol,
    targets: TargetCleaner,
    /// How many lines are in version 0.1.
    old_lines: u64,
    /// How many pickle lines named other code, and were written anew.
    unsafe_lines: u64,
    /// How many pickle lines were repeated with a traceback in place of their costs.
    traceback_lines: u64,
}

impl LogWriter {
    pub fn new(protocol: Protocol, options: &WriteOptions) -> Self {
        Self {
            protocol,
            targets: TargetCleaner::new(options),
            old_lines: 0,
            unsafe_lines: 0,
            traceback_lines: 0,
        }
    }

    /// The line that the record came as, if it may go out unchanged.
    fn line_to_repeat<'a>(&mut self, record: &'a Record) -> Option<&'a str> {
        if let Protocol::Json = self.protocol {
            return original_in(json_line::FORMAT, record);
        }
        let line = original_in(pickle_read::FORMAT, record)?;
        if !pickle_read::is_safe_to_load(line) {
            self.unsafe_lines += 1;
            return None;
        }
        if !record.trial.error_text.is_empty() {
            self.traceback_lines += 1;
        }
        Some(line)
    }
}

fn is_old(record: &Record) -> bool {
    record.setup.format_version == OLD_VERSION
}

/// A key is enough to rebuild a task in version 0.2. An older one is read from its line again.
fn task_of(record: &Record) -> Result<TemplatedTask, FormatError> {
    if !is_old(record) {
        return Ok(TemplatedTask {
            task: Task::of(&record.setup)?,
            template: None,
        });
    }
    match original_in(pickle_read::FORMAT, record) {
        Some(line) => pickle_read::old_task(line),
        None => json_line::old_task(&record.trial.original),
    }
}

impl Writer for LogWriter {
    fn push(
        &mut self,
        record: &Record,
        _: Option<&str>,
        out: &mut Output,
    ) -> Result<(), FormatError> {
        if is_old(record) {
            self.old_lines += 1;
        }
        let new_target = self.targets.clean_required(&record.setup)?;
        if new_target.is_none()
            && let Some(line) = self.line_to_repeat(record)
        {
            out.line(line);
            return Ok(());
        }

        let mut templated = task_of(record)?;
        if let Some(target) = new_target {
            templated.task.target = target;
        }
        let line = match self.protocol {
            Protocol::Json => json_line::write(&templated, record)?,
            Protocol::Pickle => pickle_write::write(&templated, record)?,
        };
        out.line(&line);
        Ok(())
    }

    fn finish(self: Box<Self>, _: &mut Output, summary: &mut Summary) -> Result<(), FormatError> {
        self.targets.warn(summary);
        if self.unsafe_lines > 0 {
            summary.warn(format!(
                "{} of the lines named Python code that loading would run; \
                 they are written anew without it",
                self.unsafe_lines
            ));
        }
        if self.traceback_lines > 0 {
            summary.warn(format!(
                "{} of the lines are failures as AutoTVM pickled them, \
                 which its own decode() fails on; it reads them in --format autotvm",
                self.traceback_lines
            ));
        }
        if self.old_lines > 0 {
            summary.warn(format!(
                "{} of the lines are in version 0.1, which TVM 0.7 and later skip",
                self.old_lines
            ));
        }
        Ok(())
    }
}
