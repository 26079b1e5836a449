//! Writes tunedb's own lines, from which every record reads back whole.

use std::collections::HashSet;

use serde::Serialize;

use super::json::{ContextBudget, ContextLine, RecordLine, StatedVerdict, StrictFloat, VERSION};
use crate::{
    model::{ContextId, Record, limits::CONTEXT_BYTES},
    text::{FormatError, lenient_json::parse, python_json},
    tuners::{
        one_file::device_name,
        versions::stated_code,
        writer::{Output, Summary, Writer},
    },
};

#[derive(Default)]
pub struct LinesWriter {
    /// The contexts that a reader of the file remembers at this point.
    written: HashSet<ContextId>,
    budget: ContextBudget,
}

impl Writer for LinesWriter {
    fn needs_context(&self, id: ContextId) -> bool {
        !self.written.contains(&id)
    }

    fn push(
        &mut self,
        record: &Record,
        context_text: Option<&str>,
        out: &mut Output,
    ) -> Result<(), FormatError> {
        if let Some(context) = &record.setup.context
            && self.needs_context(context.id)
        {
            let context_text = context_text.ok_or("the text of its context is missing")?;
            if self.budget.overflows_with(context_text) {
                self.written.clear();
            }
            self.written.insert(context.id);
            let line = ContextLine {
                tunedb: VERSION,
                context_text,
            };
            write_line(&line, out)?;
        }
        write_record(record, out)
    }

    fn finish(self: Box<Self>, _: &mut Output, _: &mut Summary) -> Result<(), FormatError> {
        Ok(())
    }
}

fn write_record(record: &Record, out: &mut Output) -> Result<(), FormatError> {
    let Record { setup, trial, .. } = record;
    let workload = &setup.workload;
    let key = python_json::one_line(workload.key.json());
    let config = python_json::one_line(&trial.config);
    let tensors = serde_json::value::to_raw_value(&workload.tensors)?;
    let context_id = setup.context.as_ref().map(|context| context.id.to_string());

    let line = RecordLine {
        tunedb: VERSION,
        tuner: workload.tuner.as_str().into(),
        key: Some(parse("key", &key)?),
        variant: workload.variant.as_str().into(),
        name: workload.name.as_str().into(),
        family: workload.family.as_str().into(),
        tensors: Some(&tensors),
        target: setup.target.text().into(),
        file_device: device_name(setup.file_device.as_ref()).into(),
        label: label(record).into(),
        toolchain: setup.toolchain.as_str().into(),
        code: stated_code(setup).into(),
        config: Some(parse("config", &config)?),
        costs: trial.costs.iter().copied().map(StrictFloat).collect(),
        verdict: StatedVerdict::of(trial.verdict),
        error_no: trial.error_no,
        error_text: trial.error_text.as_str().into(),
        trial_time: trial.trial_time.map(StrictFloat),
        timestamp: trial.timestamp.map(StrictFloat),
        source: record.source.name.as_str().into(),
        worker: record.source.worker.as_str().into(),
        line: record.line,
        format: setup.format.as_str().into(),
        format_version: setup.format_version.as_str().into(),
        context: context_id.unwrap_or_default().into(),
        original: trial.original.as_str().into(),
        context_text: None,
    };
    write_line(&line, out)
}

/// The record's device, or nothing if the record would have that device without a label.
fn label(record: &Record) -> &str {
    let device = device_name(record.device.as_ref());
    if device == device_name(record.setup.own_device()) {
        return "";
    }
    device
}

fn write_line(line: &impl Serialize, out: &mut Output) -> Result<(), FormatError> {
    let text = serde_json::to_string(line)?;
    if text.len() > CONTEXT_BYTES {
        let cause = format!("its line would be longer than the limit of {CONTEXT_BYTES} bytes");
        return Err(cause.into());
    }
    out.line(&text);
    Ok(())
}
