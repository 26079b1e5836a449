//! Reads one of AutoTVM's pickle lines as data. Nothing that a pickle names is called.
//!
//! Tabs separate the fields: the target; the task, config and result as pickles in base64; and,
//! after version 0.1, the log's version and TVM's.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{
    config::config_json,
    pickle_classes::{KNOB_CLASSES, UNKNOWN_KNOB, is_harmless},
    task::{FAILED_COST, Task, TemplatedTask, VERSION},
};
use crate::{
    model::{
        Invalid, Measurement, Trial,
        limits::{COSTS, RECORD_BYTES},
    },
    text::{
        FormatError,
        lenient_json::{self, quoted},
        pickle::{Pickle, PickleValue},
        python_json,
    },
    tuners::{
        reader::{Parsed, Reader},
        setups,
    },
};

pub const FORMAT: &str = "autotvm_pickle";
/// How the pickle of a list starts in base64, in protocols 2 and later, 0, and 1.
const LIST_STARTS: [&str; 3] = ["gA", "KGx", "XXE"];

/// Whether the line is not JSON, and its second field starts as the pickle of a list does.
pub fn is_pickle_line(line: &str) -> bool {
    if line.starts_with(['{', '[']) {
        return false;
    }
    let Some((_target, rest)) = line.split_once('\t') else {
        return false;
    };
    LIST_STARTS.iter().any(|start| rest.starts_with(start))
}

pub struct PickleReader;

impl Reader for PickleReader {
    fn read(&mut self, line: &str) -> Result<Parsed, FormatError> {
        let fields = PickleFields::split(line)?;
        // No field has a tab, so that marks version 0.1 apart from an empty TVM version.
        let texts = [
            fields.target,
            fields.task,
            fields.tvm_version.unwrap_or("\t"),
        ];
        let setup = setups::cached(FORMAT, &texts, || {
            let tvm_version = fields.tvm_version.unwrap_or_default();
            fields.task()?.setup(FORMAT, tvm_version)
        })?;
        let trial = Trial {
            config: read_field("config", fields.config, read_config)?,
            original: line.into(),
            ..read_field("result", fields.result, read_result)?
        };
        Ok(Measurement::new(setup, trial)?.into())
    }
}

/// The task and template of a line in version 0.1.
pub fn old_task(line: &str) -> Result<TemplatedTask, FormatError> {
    let fields = PickleFields::split(line)?;
    let task = fields.task()?;
    let template = read_field("config", fields.config, |config| {
        match config.attribute("template_key") {
            Some(template) => template.json(),
            None => Ok("null".into()),
        }
    })?;
    Ok(TemplatedTask {
        task,
        template: Some(template),
    })
}

/// Whether Python could load the line without running any code but AutoTVM's own.
pub fn is_safe_to_load(line: &str) -> bool {
    let Ok(fields) = PickleFields::split(line) else {
        return false;
    };
    let is_safe = |field| unpickle(field).is_ok_and(|pickle| pickle.classes().all(is_harmless));
    is_safe(fields.task) && is_safe(fields.config) && is_safe(fields.result)
}

struct PickleFields<'a> {
    target: &'a str,
    task: &'a str,
    config: &'a str,
    result: &'a str,
    /// Absent in version 0.1.
    tvm_version: Option<&'a str>,
}

impl<'a> PickleFields<'a> {
    fn split(line: &'a str) -> Result<Self, FormatError> {
        Invalid::check_limit("line", line.len(), RECORD_BYTES, "bytes")?;
        // A seventh field is enough to show that there are too many.
        let fields: Vec<&str> = line.splitn(7, '\t').collect();
        let [target, task, config, result, ref versions @ ..] = fields[..] else {
            let count = fields.len();
            let cause = format!("incomplete: a pickle line has 6 fields, but this has {count}");
            return Err(cause.into());
        };
        let tvm_version = match versions {
            [] => None,
            [VERSION] => Some(""),
            [VERSION, tvm_version] => Some(*tvm_version),
            _ => {
                let cause = format!("a pickle line must end with {VERSION} and TVM's version");
                return Err(cause.into());
            }
        };
        Ok(Self {
            target,
            task,
            config,
            result,
            tvm_version,
        })
    }

    /// The task's pickle is `[name, args, kwargs]`, and in version 0.1 has the workload last.
    fn task(&self) -> Result<Task, FormatError> {
        read_field("task", self.task, |task| {
            let workload = match (self.tvm_version, task.item(3)) {
                (Some(_), _) => None,
                (None, Some(workload)) => Some(workload),
                (None, None) => return Err("incomplete: the line ends before its version".into()),
            };
            let item = |index| task.item(index).ok_or("it is not [name, args, kwargs]");
            Ok(Task {
                target: self.target.into(),
                name: item(0)?.text().ok_or("its name is not text")?.into(),
                args: strict_json(item(1)?)?,
                workload: workload.map(strict_json).transpose()?,
            })
        })
    }
}

fn strict_json(value: PickleValue) -> Result<String, FormatError> {
    Ok(lenient_json::mend(&value.json()?).into_owned())
}

fn unpickle(field: &str) -> Result<Pickle, FormatError> {
    match BASE64_STANDARD.decode(field) {
        Ok(bytes) => Pickle::decode(&bytes),
        Err(error) => Err(format!("it is not base64 ({error})").into()),
    }
}

/// Gives a field's value to `read`. `what` names the field in an error.
fn read_field<T>(
    what: &str,
    field: &str,
    read: impl FnOnce(PickleValue) -> Result<T, FormatError>,
) -> Result<T, FormatError> {
    let value = unpickle(field).and_then(|pickle| read(pickle.root()));
    value.map_err(|FormatError(cause)| format!("bad {what}: {cause}").into())
}

/// A `ConfigEntity` as the JSON that a JSON log has for it.
fn read_config(config: PickleValue) -> Result<String, FormatError> {
    let attribute = |name| {
        config
            .attribute(name)
            .ok_or_else(|| format!("it has no {name}"))
    };
    let by_name = attribute("_entity_map")?.pairs();

    let mut knobs = Vec::new();
    let mut bytes = 0;
    for (name, knob) in by_name.ok_or("its knobs are not a dict")? {
        let knob = read_knob(name, knob)?;
        // A small pickle can refer to one large value many times.
        bytes += knob.len();
        Invalid::check_limit("knobs", bytes, RECORD_BYTES, "bytes")?;
        knobs.push(knob);
    }

    let index = attribute("index")?.json()?;
    let code_hash = attribute("code_hash")?.json()?;
    let json = config_json(&index, &code_hash, &python_json::list(knobs));
    Ok(lenient_json::mend(&json).into())
}

/// A knob as `[name, tag, value]`.
fn read_knob(name: PickleValue, knob: PickleValue) -> Result<String, FormatError> {
    let class = KNOB_CLASSES
        .iter()
        .find(|class| Some(class.name) == knob.class());
    let class = class.ok_or(UNKNOWN_KNOB)?;
    let name = name.json()?;
    let value = knob
        .attribute(class.attribute)
        .ok_or("a knob has no value")?;
    Ok(python_json::list([name, quoted(class.tag), value.json()?]))
}

fn read_result(result: PickleValue) -> Result<Trial, FormatError> {
    let not_a_result = "it is not (costs, error_no, all_cost, timestamp)";
    let item = |index| result.item(index).ok_or(not_a_result);
    let mut trial = Trial {
        error_no: read_error_no(item(1)?).ok_or("the error number is not an integer")?,
        trial_time: read_time(item(2)?)?,
        timestamp: read_time(item(3)?)?,
        ..Trial::default()
    };

    let costs = item(0)?;
    match read_costs(costs) {
        Some(costs) => trial.costs = costs,
        None if trial.error_no == 0 => return Err("the costs of a success are not numbers".into()),
        None => {
            trial.costs = vec![FAILED_COST];
            trial.set_error_text(failure_text(costs).unwrap_or_default().trim_end());
        }
    }
    Ok(trial)
}

/// The error number is a plain integer, or a call of an enum with one.
fn read_error_no(value: PickleValue) -> Option<i32> {
    let in_call = || value.arguments()?.item(0)?.number();
    let number = value.number().or_else(in_call)?;
    let whole = number as i32;
    (f64::from(whole) == number).then_some(whole)
}

fn read_time(time: PickleValue) -> Result<Option<f64>, FormatError> {
    if time.is_none() {
        return Ok(None);
    }
    Ok(Some(time.number().ok_or("a time is not a number")?))
}

/// Reads at most one cost over the limit, which is enough for the record to be refused.
fn read_costs(costs: PickleValue) -> Option<Vec<f64>> {
    costs
        .items()?
        .take(COSTS + 1)
        .map(PickleValue::number)
        .collect()
}

/// A failure has `(traceback, exception)` for costs, or in old logs the exception alone.
fn failure_text(costs: PickleValue) -> Option<String> {
    let first = costs.item(0).unwrap_or(costs);
    if let Some(traceback) = first.text() {
        return Some(traceback.into());
    }
    let class = first.class()?;
    let message = first.arguments()?.item(0).and_then(text_or_json);
    Some(format!("{class}: {}", message.unwrap_or_default()))
}

fn text_or_json(value: PickleValue) -> Option<String> {
    match value.text() {
        Some(text) => Some(text.into()),
        None => value.json().ok(),
    }
}
