//! Writes a T4 file. Its metadata name the workload, so it imports without flags.
//!
//! The file has the first record's unit of time, so that results come back as their own text.

use super::{
    objectives::Score,
    scores::Scores,
    t4_read::FORMAT,
    t4_result::{CORRECT, T4Result},
    time_unit::TimeUnit,
    trial::{self, FailureWords, TIME, WORKLOAD_MEMBER},
};
use crate::{
    model::{ContextId, Record, Setup, Status, Trial},
    text::{
        FormatError,
        lenient_json::{self, Members, parse, quoted},
        python_json, timestamp,
    },
    tuners::{
        one_file,
        writer::{Output, Summary, Writer, original_in},
    },
};

pub struct T4Writer {
    first: Option<Record>,
    unit: TimeUnit,
    /// The context of the last record that came with one. A file's records come together.
    last_context: Option<(ContextId, String)>,
}

impl T4Writer {
    pub fn new() -> Self {
        Self {
            first: None,
            unit: TimeUnit::MILLISECONDS,
            last_context: None,
        }
    }

    fn compose_result(&self, record: &Record) -> Result<String, FormatError> {
        let trial = &record.trial;
        parse::<Members>("config", &trial.config)?;
        let header = self.last_context.as_ref().map(|(_, text)| text.as_str());
        let scores = if trial::is_unranked(trial) {
            Scores::of(record, header)?
        } else {
            Scores::default()
        };
        // With no score to show, a trial that was not timed would read back as a winner.
        let has_scores = !scores.values.is_empty();
        let has_failed = trial.status() == Status::Failed && !has_scores;
        let (invalidity, correctness) = if has_failed {
            (FailureWords::of(trial).t4, "0")
        } else {
            (CORRECT, "1")
        };

        let mut measurements = Vec::from_iter(self.time_measurement(trial, has_failed));
        let mut objectives = vec![TIME.to_owned()];
        if has_scores {
            measurements.extend(scores.values);
            objectives = scores.objectives;
        }

        let mut members = Vec::new();
        if let Some(seconds) = trial.timestamp {
            members.push(("timestamp", timestamp::to_json(seconds)?));
        }
        let measurements = measurements.iter().map(measurement_object);
        let objectives = objectives.iter().map(|name| quoted(name));
        members.extend([
            ("configuration", trial.config.clone()),
            ("times", self.times(trial)),
            ("invalidity", quoted(invalidity)),
            ("correctness", correctness.into()),
            ("measurements", python_json::list(measurements)),
            ("objectives", python_json::list(objectives)),
        ]);
        Ok(python_json::object(members))
    }

    fn times(&self, trial: &Trial) -> String {
        let mut times = Vec::new();
        if let Some(seconds) = trial.trial_time {
            times.push(("benchmark", self.unit.json(seconds)));
        }
        if trial.status() == Status::Timed {
            let runs = trial.costs.iter().map(|run| self.unit.json(*run));
            times.push(("runtimes", python_json::list(runs)));
        }
        python_json::object(times)
    }

    /// A failure has the cache's word for it in place of its time, as Kernel Tuner writes it.
    fn time_measurement(&self, trial: &Trial, has_failed: bool) -> Option<Score> {
        let json = if has_failed {
            quoted(FailureWords::of(trial).cache)
        } else {
            self.unit.json(trial.mean_cost()?)
        };
        let is_millis = self.unit == TimeUnit::MILLISECONDS;
        Some(Score {
            name: TIME.into(),
            json,
            unit: if is_millis { "ms" } else { self.unit.name }.into(),
        })
    }
}

impl Writer for T4Writer {
    fn needs_context(&self, id: ContextId) -> bool {
        self.last_context
            .as_ref()
            .is_none_or(|(last, _)| *last != id)
    }

    fn push(
        &mut self,
        record: &Record,
        context: Option<&str>,
        out: &mut Output,
    ) -> Result<(), FormatError> {
        if let (Some(own), Some(text)) = (&record.setup.context, context) {
            self.last_context = Some((own.id, text.into()));
        }
        let original = original_with_unit(record);
        if let Some(first) = &self.first {
            one_file::check_same_workload_and_device(first, record)?;
            out.text(",\n");
        } else {
            self.unit = original.map_or(self.unit, |(_, unit)| unit);
            out.line(&opening(&record.setup, self.unit));
            self.first = Some(record.clone());
        }
        match original {
            Some((text, unit)) if unit == self.unit => out.text(text),
            _ => out.text(&self.compose_result(record)?),
        }
        Ok(())
    }

    fn finish(self: Box<Self>, out: &mut Output, _: &mut Summary) -> Result<(), FormatError> {
        one_file::required(self.first)?;
        out.line("\n]}");
        Ok(())
    }
}

/// The record's own text and the unit of its runs. In a file of that unit, it reads as it did.
fn original_with_unit(record: &Record) -> Option<(&str, TimeUnit)> {
    let text = original_in(FORMAT, record)?;
    let file_unit = TimeUnit::find(&record.setup.format_version)?;
    let units = lenient_json::retrying(text, |json| T4Result::parse(json)?.units(file_unit));
    Some((text, units.ok()?.times))
}

/// The file up to its first result.
fn opening(setup: &Setup, unit: TimeUnit) -> String {
    let mut metadata = vec![
        ("timeunit", quoted(unit.name)),
        (WORKLOAD_MEMBER, setup.workload.key.json().into()),
    ];
    if let Some(device) = &setup.file_device {
        metadata.push(("device_name", quoted(device.name())));
    }
    let metadata = python_json::object(metadata);
    format!(r#"{{"schema_version": "1.0.0", "metadata": {metadata}, "results": ["#)
}

fn measurement_object(score: &Score) -> String {
    python_json::object([
        ("name", quoted(&score.name)),
        ("value", score.json.clone()),
        ("unit", quoted(&score.unit)),
    ])
}
