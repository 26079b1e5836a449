//! Reads one line of auto_scheduler's log. A record's config is its list of steps.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use super::workload::{self, TUNER};
use crate::{
    model::{Measurement, SetupParts},
    text::{
        FormatError,
        lenient_json::{self, or_null, parse},
    },
    tuners::{
        reader::{Parsed, Reader},
        setups,
        tvm::{
            results::{self, ResultJson},
            targets::logged_target,
        },
    },
};

pub const FORMAT: &str = "auto_scheduler";

#[derive(Deserialize)]
pub struct StepsLine<'a> {
    #[serde(rename = "i", borrow)]
    pub input: Option<&'a RawValue>,
    #[serde(rename = "r")]
    result: Option<ResultJson>,
    #[serde(rename = "v", borrow)]
    version: Option<&'a RawValue>,
}

/// The parts of a line's input, as JSON.
pub struct TaskAndSteps<'a> {
    /// `[workload key, target, ...]`. Later versions have more elements.
    pub task: &'a str,
    steps: &'a str,
}

impl<'a> TaskAndSteps<'a> {
    /// Parses `[task, [stages, steps]]`.
    pub fn parse(input: &'a str) -> Result<Self, FormatError> {
        let (task, state): (&RawValue, (IgnoredAny, &RawValue)) = parse("\"i\"", input)?;
        let (_stages, steps) = state;
        Ok(Self {
            task: task.get(),
            steps: steps.get(),
        })
    }
}

pub struct StepsReader;

impl Reader for StepsReader {
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError> {
        lenient_json::retrying(text, |json| {
            let line: StepsLine = parse("record", json)?;
            let Some(input) = line.input.filter(|input| results::starts_with_array(input)) else {
                return Ok(Parsed::OtherFormat);
            };
            let result = line.result.ok_or("the record has no \"r\"")?;
            let TaskAndSteps { task, steps } = TaskAndSteps::parse(input.get())?;
            let version = or_null(line.version);

            let setup = setups::cached(FORMAT, &[task, version], || read_task(task, version))?;
            check_steps(steps)?;
            let trial = results::trial(result, steps.into(), text);
            Ok(Measurement::new(setup, trial)?.into())
        })
    }
}

fn read_task(task: &str, version: &str) -> Result<SetupParts, FormatError> {
    let task: Vec<&RawValue> = parse("task", task)?;
    let (key, target) = match task[..] {
        [key, target, ..] if task.len() <= 6 => (key.get(), target.get()),
        _ => {
            let cause = format!("the task has {} elements, but must have 2 to 6", task.len());
            return Err(cause.into());
        }
    };
    parse::<String>("workload key", key)?;
    let target = logged_target(&parse::<String>("target", target)?)?;
    let workload = workload::describe(setups::workload(TUNER, key)?)?;
    Ok(SetupParts {
        target,
        format_version: serde_json::from_str(version).unwrap_or_default(),
        ..setups::parts(FORMAT, workload)
    })
}

pub fn check_steps(steps: &str) -> Result<(), FormatError> {
    parse::<Vec<Vec<IgnoredAny>>>("steps", steps).map(drop)
}
