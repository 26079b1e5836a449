//! What was tuned, as both kinds of AutoTVM log state it, in versions 0.1 and 0.2.

use serde_json::value::RawValue;

use super::workload::{self, TUNER};
use crate::{
    model::{Setup, SetupParts},
    text::{
        FormatError,
        lenient_json::{or_null, parse, quoted},
        python_json,
    },
    tuners::{setups, tvm::targets::logged_target},
};

pub const OLD_VERSION: &str = "0.1";
pub const VERSION: &str = "0.2";
/// What AutoTVM writes as the cost of a failure.
pub const FAILED_COST: f64 = 1e9;

pub struct Task {
    pub target: String,
    pub name: String,
    /// A JSON array.
    pub args: String,
    /// The key, as JSON. Only version 0.1 stores it, and there it cannot be derived from the rest.
    pub workload: Option<String>,
}

/// A task, and the name of the template that one of its configs is for.
pub struct TemplatedTask {
    pub task: Task,
    /// JSON. Only version 0.1 has it.
    pub template: Option<String>,
}

impl Task {
    /// The task of a record in version 0.2.
    pub fn of(setup: &Setup) -> Result<Self, FormatError> {
        let key: Vec<&RawValue> = parse(
            "key, which must be [task name, arguments...]",
            setup.workload.key.json(),
        )?;
        let name = parse("task name", or_null(key.first().copied()))?;
        let args = python_json::list(key.iter().skip(1).map(|arg| arg.get()));
        Ok(Self {
            target: setup.target.text().into(),
            name,
            args: python_json::spaced(&args),
            workload: None,
        })
    }

    pub fn setup(&self, format: &str, tvm_version: &str) -> Result<SetupParts, FormatError> {
        let key = self.key()?;
        let target = logged_target(&self.target)?;
        let workload = workload::describe(setups::workload(TUNER, &key)?)?;
        let version = match self.workload {
            Some(_) => OLD_VERSION,
            None => VERSION,
        };
        Ok(SetupParts {
            target,
            toolchain: tvm_version.into(),
            format_version: version.into(),
            ..setups::parts(format, workload)
        })
    }

    fn key(&self) -> Result<String, FormatError> {
        let args: Vec<&RawValue> = parse("task arguments", &self.args)?;
        if let Some(stored) = self.workload.as_deref().filter(|key| *key != "null") {
            return Ok(stored.into());
        }
        let name = quoted(&self.name);
        let args = args.iter().map(|arg| arg.get());
        Ok(python_json::list([name.as_str()].into_iter().chain(args)))
    }
}
