//! AutoTVM's JSON lines, versions 0.1 and 0.2, and the task that its pickle lines share with them.

use std::borrow::Cow;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use crate::{
    model::{Invalid, Measurement, Record, Setup, SetupParts, Status, Trial, Workload},
    text::{
        FormatError,
        lenient_json::{self, Number, or_null, parse, quoted},
        python_json,
    },
    tuners::{
        Format,
        autotvm::{pickle_log as autotvm_pickle, tensors as autotvm_tensors},
        export::{Output, Summary, TvmTargets, Writer},
        line::Object,
        setups,
    },
};

pub const OLD_VERSION: &str = "0.1";
pub const VERSION: &str = "0.2";
/// What AutoTVM writes as the cost of a failure.
pub const FAILED_COST: f64 = 1e9;
/// The error number, shared with auto_scheduler, for a failure that has none.
const UNKNOWN_ERROR: i32 = 8;

/// `[costs, error_no, all_cost, timestamp]`, which auto_scheduler has too.
pub type Outcome = (Vec<Number>, i32, Option<Number>, Option<Number>);

pub fn trial(
    (costs, error_no, trial_time, timestamp): Outcome,
    config: String,
    original: &str,
) -> Trial {
    Trial {
        config,
        costs: Number::all(costs),
        error_no,
        trial_time: trial_time.map(|time| time.0),
        timestamp: timestamp.map(|time| time.0),
        original: original.into(),
        ..Trial::default()
    }
}

/// The costs and error number with which a TVM log says what `trial` says.
pub fn logged_result(trial: &Trial, failed_cost: f64) -> Result<(Vec<f64>, i32), FormatError> {
    let by_costs = Trial {
        costs: trial.costs.clone(),
        error_no: trial.error_no,
        ..Trial::default()
    };
    match trial.status() {
        Status::Untimed => Err("it has no time, which this format needs".into()),
        Status::Timed if by_costs.costs.is_empty() => {
            Ok((trial.mean_cost().into_iter().collect(), 0))
        }
        Status::Failed if by_costs.costs.is_empty() && trial.error_no != 0 => {
            Ok((vec![failed_cost], trial.error_no))
        }
        Status::Failed if by_costs.status() == Status::Timed => Ok((by_costs.costs, UNKNOWN_ERROR)),
        _ => Ok((by_costs.costs, trial.error_no)),
    }
}

pub fn described(workload: Workload) -> Result<Workload, Invalid> {
    let tensors =
        serde_json::from_str(workload.key.json()).map(|key| autotvm_tensors::tensors(&key));
    workload.with_tensors(tensors.unwrap_or_default())
}

/// What was tuned. `args` and `workload` are JSON.
pub struct Task {
    pub target: String,
    pub name: String,
    pub args: String,
    /// Only version 0.1 stores it; there it cannot be derived from the rest.
    pub workload: Option<String>,
}

impl Task {
    pub fn setup(&self, format: Format, tvm_version: &str) -> Result<SetupParts, FormatError> {
        let args: Vec<&RawValue> = parse("task arguments", &self.args)?;
        let name = quoted(&self.name);
        let derived =
            || python_json::list([&*name].into_iter().chain(args.iter().map(|arg| arg.get())));
        let key = self
            .workload
            .clone()
            .filter(|workload| workload != "null")
            .unwrap_or_else(derived);
        Ok(SetupParts {
            target: setups::logged_target(&self.target)?,
            toolchain: tvm_version.into(),
            format_version: if self.workload.is_some() {
                OLD_VERSION
            } else {
                VERSION
            }
            .into(),
            ..setups::parts(format, &key)?
        })
    }

    /// The task of a 0.2 record.
    pub fn of(setup: &Setup) -> Result<Self, FormatError> {
        let key: Vec<&RawValue> = parse(
            "key, which must be [task name, arguments...]",
            setup.workload.key.json(),
        )?;
        let name = parse("task name", key.first().map_or("null", |name| name.get()))?;
        let args = python_json::spaced(&python_json::list(key[1..].iter().map(|arg| arg.get())));
        Ok(Self {
            target: setup.target.text().into(),
            name,
            args,
            workload: None,
        })
    }
}

/// A config's three parts as JSON, and in version 0.1 the name of its template.
#[derive(Deserialize)]
pub struct Config<'a> {
    #[serde(alias = "i", borrow)]
    pub index: Option<&'a RawValue>,
    #[serde(alias = "c", borrow)]
    pub code_hash: Option<&'a RawValue>,
    #[serde(alias = "e", borrow)]
    pub entity: &'a RawValue,
    #[serde(rename = "t", borrow)]
    template: Option<&'a RawValue>,
}

impl<'a> Config<'a> {
    /// Also takes the knobs alone, which is all that a record sent as fields may have.
    pub fn parse(text: &'a str) -> Result<Self, FormatError> {
        let config = match text.trim_start().starts_with('[') {
            true => Self {
                index: None,
                code_hash: None,
                entity: parse("config", text)?,
                template: None,
            },
            false => parse("config", text)?,
        };
        parse::<Knobs>("knobs", config.entity.get())?;
        Ok(config)
    }

    pub fn index(&self) -> &str {
        self.index.map_or("0", RawValue::get)
    }

    pub fn json(&self) -> String {
        config_json(
            self.index(),
            or_null(self.code_hash),
            &python_json::spaced(self.entity.get()),
        )
    }
}

pub fn config_json(index: &str, code_hash: &str, entity: &str) -> String {
    format!(r#"{{"index": {index}, "code_hash": {code_hash}, "entity": {entity}}}"#)
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KnobType {
    Sp,
    Re,
    An,
    Ot,
}

type Knobs = Vec<(IgnoredAny, KnobType, IgnoredAny)>;

/// What TVM's reader needs of a config. One that lacks any of it would make a whole exported log unreadable.
#[derive(Deserialize)]
struct Readable {
    #[serde(rename = "index")]
    _index: IgnoredAny,
    #[serde(rename = "code_hash")]
    _code_hash: IgnoredAny,
    #[serde(rename = "entity")]
    _entity: Knobs,
}

pub fn read(object: Object, original: &str) -> Result<Measurement, FormatError> {
    let input = object.input.ok_or("the record has no \"input\"")?.get();
    let config = object.config.ok_or("the record has no \"config\"")?.get();
    let outcome = object.result.ok_or("the record has no \"result\"")?;
    let tvm_version = or_null(object.tvm_version);
    let setup = setups::cached(Format::Autotvm, &[input, tvm_version], || {
        let (target, name, args, _kwargs): (_, _, &RawValue, IgnoredAny) = parse("input", input)?;
        let tvm_version: Option<String> = parse("tvm_version", tvm_version)?;
        let task = Task {
            target,
            name,
            args: args.get().into(),
            workload: None,
        };
        task.setup(Format::Autotvm, &tvm_version.unwrap_or_default())
    })?;
    parse::<Readable>("config", config)?;
    Ok(Measurement::new(
        setup,
        trial(outcome, config.into(), original),
    )?)
}

/// `[target, task name, args, kwargs, workload, config]`
type OldInput<'a> = (
    Cow<'a, str>,
    Cow<'a, str>,
    &'a RawValue,
    IgnoredAny,
    &'a RawValue,
    &'a RawValue,
);

fn old_task((target, name, args, _, workload, _): &OldInput) -> Task {
    let (args, workload) = (args.get().into(), Some(workload.get().into()));
    Task {
        target: target.to_string(),
        name: name.to_string(),
        args,
        workload,
    }
}

pub fn read_old(
    input: &RawValue,
    outcome: Outcome,
    original: &str,
) -> Result<Measurement, FormatError> {
    let input: OldInput = parse("input", input.get())?;
    let (target, name, args, _, workload, config) = &input;
    let setup = setups::cached(
        Format::Autotvm,
        &[target, name, args.get(), workload.get()],
        || old_task(&input).setup(Format::Autotvm, ""),
    )?;
    Ok(Measurement::new(
        setup,
        trial(outcome, Config::parse(config.get())?.json(), original),
    )?)
}

/// The task and the template's name, as JSON, of a version 0.1 line.
fn old_parts(line: &str) -> Result<(Task, String), FormatError> {
    let line = lenient_json::mend(line);
    let object: Object = parse("record", &line)?;
    let input: OldInput = parse("input", or_null(object.i))?;
    Ok((
        old_task(&input),
        or_null(Config::parse(input.5.get())?.template).into(),
    ))
}

/// A record's JSON line, written from its values. `template` is JSON, and is for version 0.1.
fn line(task: &Task, template: &str, record: &Record) -> Result<String, FormatError> {
    let (trial, config) = (&record.trial, Config::parse(&record.trial.config)?);
    let (costs, error_no) = logged_result(trial, FAILED_COST)?;
    let (trial_time, timestamp) = (
        python_json::optional_float(trial.trial_time),
        python_json::optional_float(trial.timestamp),
    );
    let result = format!(
        "[{}, {error_no}, {trial_time}, {timestamp}]",
        python_json::floats(costs)
    );
    let input = format!(
        "{}, {}, {}, {{}}",
        quoted(&task.target),
        quoted(&task.name),
        task.args
    );
    let Some(workload) = &task.workload else {
        let (config, version) = (config.json(), quoted(&record.setup.toolchain));
        let rest = format!(r#""result": {result}, "version": {VERSION}, "tvm_version": {version}"#);
        return Ok(format!(
            r#"{{"input": [{input}], "config": {config}, {rest}}}"#
        ));
    };
    let (index, code_hash, entity) = (config.index(), or_null(config.code_hash), config.entity);
    let config = format!(r#"{{"i": {index}, "t": {template}, "c": {code_hash}, "e": {entity}}}"#);
    Ok(format!(
        r#"{{"i": [{input}, {workload}, {config}], "r": {result}, "v": {OLD_VERSION}}}"#
    ))
}

/// Writes a log in either protocol.
pub struct LogWriter {
    format: Format,
    targets: TvmTargets,
    old_lines: u64,
    pickles: autotvm_pickle::Repeats,
}

impl LogWriter {
    pub fn new(format: Format, targets: TvmTargets) -> Self {
        Self {
            format,
            targets,
            old_lines: 0,
            pickles: autotvm_pickle::Repeats::default(),
        }
    }
}

impl Writer for LogWriter {
    fn push(
        &mut self,
        record: &Record,
        _: Option<&str>,
        out: &mut Output,
    ) -> Result<(), FormatError> {
        let (setup, original) = (&record.setup, &record.trial.original);
        let (is_old, to_pickle) = (
            setup.format_version == OLD_VERSION,
            self.format == Format::AutotvmPickle,
        );
        self.old_lines += u64::from(is_old);
        let new_target = self.targets.replacement(setup)?;
        if new_target.is_none()
            && self.format.wrote(record)
            && (!to_pickle || self.pickles.allows(record))
        {
            out.line(original);
            return Ok(());
        }
        let (task, template) = match is_old {
            true if Format::AutotvmPickle.wrote(record) => autotvm_pickle::old_parts(original)?,
            true => old_parts(original)?,
            false => (Task::of(setup)?, String::new()),
        };
        let task = Task {
            target: new_target.unwrap_or(task.target),
            ..task
        };
        out.line(&if to_pickle {
            autotvm_pickle::line
        } else {
            line
        }(&task, &template, record)?);
        Ok(())
    }

    fn finish(self: Box<Self>, _: &mut Output, summary: &mut Summary) -> Result<(), FormatError> {
        self.targets.warn(summary);
        self.pickles.warn(summary);
        if self.old_lines > 0 {
            summary.warnings.push(format!(
                "{} of the lines are in version 0.1, which TVM 0.7 and later skip",
                self.old_lines
            ));
        }
        Ok(())
    }
}
