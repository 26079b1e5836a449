//! auto_scheduler's (Ansor's) JSON lines, v0.2 to v0.6.

use serde::de::IgnoredAny;
use serde_json::{Value, value::RawValue};

use crate::{
    model::{Invalid, Key, Measurement, Record, SetupParts, Tensor, Workload},
    text::{
        FormatError,
        lenient_json::{self, or_null, parse, quoted},
        python_json,
    },
    tuners::{
        Format,
        autotvm::{log as autotvm, log::Outcome},
        export::{NonFinite, Output, Summary, TvmTargets, Writer},
        line::Object,
        setups,
    },
};

/// What auto_scheduler and MetaSchedule write as the cost of a failure.
pub const FAILED_COST: f64 = 1e10;
/// Where a task has its target and its host's.
const TARGET_PLACES: [usize; 2] = [1, 3];
/// v0.4 wrote a task of this length when it had a host, and no TVM reads it.
const UNREADABLE_TASK_LENGTH: usize = 4;

/// `[task, [stages, steps]]`
type Input<'a> = (&'a RawValue, (IgnoredAny, &'a RawValue));

/// The key is a string that holds JSON; the workload's key is that JSON.
pub fn described(mut workload: Workload) -> Result<Workload, Invalid> {
    let inner = serde_json::from_str::<String>(workload.key.json())
        .ok()
        .filter(|inner| inner.starts_with('['));
    if let Some(key) = inner.and_then(|inner| Key::parse(&inner).ok()) {
        workload = Workload::new(&workload.tuner, key, &workload.variant)?;
    }
    let key: Vec<Value> = serde_json::from_str(workload.key.json()).unwrap_or_default();
    // After a hash every array is a shape. After a function's name it may as well be strides or padding.
    let is_hash =
        workload.name.len() == 32 && workload.name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let tensor = |argument: Value| {
        let (shape, dtype) = match serde_json::from_value::<(String, _, _)>(argument.clone()) {
            Ok((tag, shape, dtype)) if tag == "TENSOR" => (shape, dtype),
            _ => (
                serde_json::from_value(argument).ok().filter(|_| is_hash)?,
                String::new(),
            ),
        };
        Some(Tensor {
            shape,
            dtype,
            ..Tensor::default()
        })
    };
    workload.with_tensors(key.into_iter().filter_map(tensor).collect())
}

pub fn read(
    input: &RawValue,
    outcome: Outcome,
    version: Option<&RawValue>,
    original: &str,
) -> Result<Measurement, FormatError> {
    let (task, (_, steps)): Input = parse("\"i\"", input.get())?;
    let version = or_null(version);
    let setup = setups::cached(Format::AutoScheduler, &[task.get(), version], || {
        let task: Vec<&RawValue> = parse("task", task.get())?;
        let (2..=6, [key, target, ..]) = (task.len(), &task[..]) else {
            return Err(
                format!("the task has {} elements, but must have 2 to 6", task.len()).into(),
            );
        };
        parse::<String>("workload key", key.get())?;
        Ok(SetupParts {
            target: setups::logged_target(&parse::<String>("target", target.get())?)?,
            format_version: serde_json::from_str(version).unwrap_or_default(),
            ..setups::parts(Format::AutoScheduler, key.get())?
        })
    })?;
    check_steps(steps.get())?;
    Ok(Measurement::new(
        setup,
        autotvm::trial(outcome, steps.get().into(), original),
    )?)
}

fn check_steps(steps: &str) -> Result<(), FormatError> {
    parse::<Vec<Vec<IgnoredAny>>>("steps", steps).map(drop)
}

pub struct LogWriter {
    targets: TvmTargets,
    non_finite: NonFinite,
    unreadable_tasks: u64,
}

impl LogWriter {
    pub fn new(targets: TvmTargets) -> Self {
        Self {
            targets,
            non_finite: NonFinite::default(),
            unreadable_tasks: 0,
        }
    }

    /// The record's line, with its targets cleaned if that was asked for.
    fn repeat(&mut self, record: &Record) -> Result<String, FormatError> {
        let mut line = record.trial.original.clone();
        let mended = lenient_json::mend(&record.trial.original);
        let input = or_null(parse::<Object>("record", &mended)?.i);
        let task: Vec<&RawValue> = parse("task", parse::<Input>("\"i\"", input)?.0.get())?;
        self.unreadable_tasks += u64::from(task.len() == UNREADABLE_TASK_LENGTH);
        if self.non_finite.replaces(record) {
            line = written(
                input,
                record,
                &[FAILED_COST],
                record.trial.error_no,
                &record.setup.format_version,
            );
        }
        for target in TARGET_PLACES
            .iter()
            .filter_map(|place| Some(task.get(*place)?.get()))
        {
            if let Some(cleaned) = parse::<String>("target", target)
                .ok()
                .and_then(|text| self.targets.cleaned(&text))
            {
                line = line.replacen(target, &quoted(&cleaned), 1);
            }
        }
        Ok(line)
    }

    /// A line in the oldest version, which asks for nothing that a record sent as fields lacks.
    fn compose(&mut self, record: &Record) -> Result<String, FormatError> {
        let (setup, steps) = (&record.setup, &record.trial.config);
        check_steps(steps)?;
        let target = self
            .targets
            .replacement(setup)?
            .unwrap_or_else(|| setup.target.text().into());
        let key = python_json::spaced(setup.workload.key.json());
        let key = if key.starts_with('"') {
            key
        } else {
            quoted(&key)
        };
        let input = format!(
            "[[{key}, {}], [[], {}]]",
            quoted(&target),
            python_json::spaced(steps)
        );
        let (costs, error_no) = autotvm::logged_result(&record.trial, FAILED_COST)?;
        let costs = if self.non_finite.replaces(record) {
            vec![FAILED_COST]
        } else {
            costs
        };
        Ok(written(&input, record, &costs, error_no, "v0.2"))
    }
}

fn written(input: &str, record: &Record, costs: &[f64], error_no: i32, version: &str) -> String {
    let times = [record.trial.trial_time, record.trial.timestamp];
    let [trial_time, timestamp] =
        times.map(|time| python_json::float(time.filter(|time| time.is_finite()).unwrap_or(0.0)));
    let (costs, version) = (python_json::floats(costs.iter().copied()), quoted(version));
    format!(
        r#"{{"i": {input}, "r": [{costs}, {error_no}, {trial_time}, {timestamp}], "v": {version}}}"#
    )
}

impl Writer for LogWriter {
    fn push(
        &mut self,
        record: &Record,
        _: Option<&str>,
        out: &mut Output,
    ) -> Result<(), FormatError> {
        out.line(&if Format::AutoScheduler.wrote(record) {
            self.repeat(record)?
        } else {
            self.compose(record)?
        });
        Ok(())
    }

    fn finish(self: Box<Self>, _: &mut Output, summary: &mut Summary) -> Result<(), FormatError> {
        self.targets.warn(summary);
        self.non_finite.warn(summary);
        if self.unreadable_tasks > 0 {
            let count = self.unreadable_tasks;
            summary.warnings.push(format!(
                "{count} of the lines are v0.4 with a host target, which TVM wrote but cannot read"
            ));
        }
        Ok(())
    }
}
