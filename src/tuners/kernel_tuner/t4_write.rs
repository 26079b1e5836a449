//! Writes a T4 file in milliseconds. Its metadata name the workload, so it imports without flags.

use super::{
    t4_read::{CORRECT, FORMAT, MILLISECONDS},
    trial::FailureWords,
};
use crate::{
    model::{Record, Setup, Status, Trial},
    text::{
        FormatError,
        lenient_json::{Members, parse, quoted},
        millis, python_json, timestamp,
    },
    tuners::{
        one_file,
        writer::{Output, Summary, Writer, original_in},
    },
};

#[derive(Default)]
pub struct T4Writer {
    first: Option<Record>,
}

impl Writer for T4Writer {
    fn push(
        &mut self,
        record: &Record,
        _: Option<&str>,
        out: &mut Output,
    ) -> Result<(), FormatError> {
        if let Some(first) = &self.first {
            one_file::check_same_workload_and_device(first, record)?;
            out.text(",\n");
        } else {
            out.line(&opening(&record.setup));
            self.first = Some(record.clone());
        }
        match original_in(FORMAT, record) {
            Some(original) if record.setup.format_version == MILLISECONDS => out.text(original),
            _ => out.text(&compose_result(&record.trial)?),
        }
        Ok(())
    }

    fn finish(self: Box<Self>, out: &mut Output, _: &mut Summary) -> Result<(), FormatError> {
        one_file::required(self.first)?;
        out.line("\n]}");
        Ok(())
    }
}

/// The file up to its first result.
fn opening(setup: &Setup) -> String {
    let mut metadata = vec![
        ("timeunit", quoted(MILLISECONDS)),
        ("workload", setup.workload.key.json().into()),
    ];
    if let Some(device) = &setup.file_device {
        metadata.push(("device_name", quoted(device.name())));
    }
    let metadata = python_json::object(metadata);
    format!(r#"{{"schema_version": "1.0.0", "metadata": {metadata}, "results": ["#)
}

fn compose_result(trial: &Trial) -> Result<String, FormatError> {
    parse::<Members>("config", &trial.config)?;
    let (invalidity, correctness) = match trial.status() {
        Status::Failed => (FailureWords::of(trial).t4, "0"),
        Status::Timed | Status::Untimed => (CORRECT, "1"),
    };

    let mut members = Vec::new();
    if let Some(seconds) = trial.timestamp {
        members.push(("timestamp", timestamp::to_json(seconds)?));
    }
    members.extend([
        ("configuration", trial.config.clone()),
        ("times", times(trial)),
        ("invalidity", quoted(invalidity)),
        ("correctness", correctness.into()),
        ("measurements", python_json::list(time_measurement(trial))),
        ("objectives", python_json::list([quoted("time")])),
    ]);
    Ok(python_json::object(members))
}

fn times(trial: &Trial) -> String {
    let mut times = Vec::new();
    if let Some(seconds) = trial.trial_time {
        times.push(("benchmark", millis::of_seconds(seconds)));
    }
    if trial.status() == Status::Timed {
        times.push(("runtimes", millis::costs(trial)));
    }
    python_json::object(times)
}

/// A failure has the cache's word for it in place of its time, as Kernel Tuner writes it.
fn time_measurement(trial: &Trial) -> Option<String> {
    let value = match trial.status() {
        Status::Failed => quoted(FailureWords::of(trial).cache),
        Status::Timed | Status::Untimed => millis::of_seconds(trial.mean_cost()?),
    };
    let members = [
        ("name", quoted("time")),
        ("value", value),
        ("unit", quoted("ms")),
    ];
    Some(python_json::object(members))
}
