//! Writes auto_scheduler's log. A line keeps the version that it came in.

use serde_json::value::RawValue;

use super::read::{FORMAT, StepsLine, TaskAndSteps, check_steps};
use crate::{
    model::{Record, Trial},
    text::{
        FormatError,
        lenient_json::{self, or_null, parse, quoted},
        python_json,
    },
    tuners::{
        tvm::{
            results::{FAILED_COST, LoggedResult, NonFiniteCosts},
            targets::TargetCleaner,
        },
        writer::{Output, Summary, WriteOptions, Writer, original_in},
    },
};

/// Where a task has its target and its host's.
const TARGET_INDEXES: [usize; 2] = [1, 3];
/// Version 0.4 wrote a task of this length when it had a host, and no TVM reads it.
const UNREADABLE_TASK_LENGTH: usize = 4;
/// The one version that asks for nothing that a record sent as fields lacks.
const OLDEST_VERSION: &str = "v0.2";

pub struct StepsWriter {
    targets: TargetCleaner,
    non_finite: NonFiniteCosts,
    unreadable_tasks: u64,
}

impl StepsWriter {
    pub fn new(options: &WriteOptions) -> Self {
        Self {
            targets: TargetCleaner::new(options),
            non_finite: NonFiniteCosts::default(),
            unreadable_tasks: 0,
        }
    }

    /// The record's own line, changed only where TVM could not read it.
    fn repeat(&mut self, record: &Record, original: &str) -> Result<String, FormatError> {
        let json = lenient_json::mend(original);
        let input = or_null(parse::<StepsLine>("record", &json)?.input);
        let task: Vec<&RawValue> = parse("task", TaskAndSteps::parse(input)?.task)?;
        if task.len() == UNREADABLE_TASK_LENGTH {
            self.unreadable_tasks += 1;
        }

        let mut line = if self.non_finite.must_replace(&record.trial) {
            let result = LoggedResult {
                costs: vec![FAILED_COST],
                error_no: record.trial.error_no,
            };
            write_line(input, result, &record.trial, &record.setup.format_version)
        } else {
            original.into()
        };
        for target in TARGET_INDEXES.iter().filter_map(|index| task.get(*index)) {
            if let Ok(text) = parse::<String>("target", target.get())
                && let Some(cleaned) = self.targets.clean(&text)
            {
                line = line.replacen(target.get(), &quoted(&cleaned), 1);
            }
        }
        Ok(line)
    }

    /// A line written from the record's values.
    fn compose(&mut self, record: &Record) -> Result<String, FormatError> {
        let Record { setup, trial, .. } = record;
        check_steps(&trial.config)?;
        let cleaned_target = self.targets.clean_required(setup)?;
        let target = quoted(cleaned_target.as_deref().unwrap_or(setup.target.text()));
        let mut key = python_json::spaced(setup.workload.key.json());
        if !key.starts_with('"') {
            key = quoted(&key);
        }
        let steps = python_json::spaced(&trial.config);
        let input = format!("[[{key}, {target}], [[], {steps}]]");

        let mut result = LoggedResult::of(trial, FAILED_COST)?;
        if self.non_finite.must_replace(trial) {
            result.costs = vec![FAILED_COST];
        }
        Ok(write_line(&input, result, trial, OLDEST_VERSION))
    }
}

fn write_line(input: &str, result: LoggedResult, trial: &Trial, version: &str) -> String {
    let finite_or_zero = |time: Option<f64>| time.filter(|time| time.is_finite()).unwrap_or(0.0);
    let result = python_json::list([
        python_json::floats(result.costs),
        result.error_no.to_string(),
        python_json::float(finite_or_zero(trial.trial_time)),
        python_json::float(finite_or_zero(trial.timestamp)),
    ]);
    format!(
        r#"{{"i": {input}, "r": {result}, "v": {}}}"#,
        quoted(version)
    )
}

impl Writer for StepsWriter {
    fn push(
        &mut self,
        record: &Record,
        _: Option<&str>,
        out: &mut Output,
    ) -> Result<(), FormatError> {
        let line = match original_in(FORMAT, record) {
            Some(original) => self.repeat(record, original)?,
            None => self.compose(record)?,
        };
        out.line(&line);
        Ok(())
    }

    fn finish(self: Box<Self>, _: &mut Output, summary: &mut Summary) -> Result<(), FormatError> {
        self.targets.warn(summary);
        self.non_finite.warn(summary);
        let count = self.unreadable_tasks;
        if count > 0 {
            summary.warn(format!(
                "{count} of the lines are v0.4 with a host target, which TVM wrote but cannot read"
            ));
        }
        Ok(())
    }
}
