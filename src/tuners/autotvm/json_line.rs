//! Reads and writes one of AutoTVM's JSON lines, in version 0.1 or 0.2.

use std::borrow::Cow;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use super::{
    config::{ConfigJson, check_loadable},
    task::{FAILED_COST, OLD_VERSION, Task, TemplatedTask, VERSION},
    usual_line::UsualLine,
};
use crate::{
    model::{Measurement, Record, Trial},
    text::{
        FormatError,
        lenient_json::{self, or_null, parse, quoted},
        python_json,
    },
    tuners::{
        reader::{Parsed, Reader},
        setups,
        tvm::results::{self, LoggedResult, ResultJson},
    },
};

pub const FORMAT: &str = "autotvm";

/// The members of a line in either version.
#[derive(Deserialize)]
struct LineJson<'a> {
    #[serde(borrow)]
    input: Option<&'a RawValue>,
    #[serde(borrow)]
    config: Option<&'a RawValue>,
    result: Option<ResultJson>,
    #[serde(borrow)]
    tvm_version: Option<&'a RawValue>,
    #[serde(rename = "i", borrow)]
    old_input: Option<&'a RawValue>,
    #[serde(rename = "r")]
    old_result: Option<ResultJson>,
}

/// Version 0.1's `[target, task name, args, kwargs, workload, config]`.
type OldInputJson<'a> = (
    Cow<'a, str>,
    Cow<'a, str>,
    &'a RawValue,
    IgnoredAny,
    &'a RawValue,
    &'a RawValue,
);

struct OldInput<'a> {
    target: Cow<'a, str>,
    name: Cow<'a, str>,
    args: &'a str,
    workload: &'a str,
    config: &'a str,
}

impl<'a> OldInput<'a> {
    fn parse(text: &'a str) -> Result<Self, FormatError> {
        let (target, name, args, _kwargs, workload, config): OldInputJson = parse("input", text)?;
        Ok(Self {
            target,
            name,
            args: args.get(),
            workload: workload.get(),
            config: config.get(),
        })
    }

    fn task(&self) -> Task {
        Task {
            target: self.target.to_string(),
            name: self.name.to_string(),
            args: self.args.into(),
            workload: Some(self.workload.into()),
        }
    }
}

pub struct JsonReader;

impl Reader for JsonReader {
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError> {
        match read_usual(text) {
            Some(measurement) => Ok(measurement.into()),
            None => read_any(text),
        }
    }
}

/// `None` if the line has another spelling, or anything is wrong with it.
fn read_usual(text: &str) -> Option<Measurement> {
    let line = UsualLine::cut(text)?;
    let result = parse("result", line.result).ok()?;
    measurement(line.input, line.config, result, line.tvm_version, text).ok()
}

fn read_any(text: &str) -> Result<Parsed, FormatError> {
    lenient_json::retrying(text, |json| {
        let line: LineJson = parse("record", json)?;
        match line.old_input {
            // Version 0.1 starts its input with the target, never with an array.
            Some(input) if results::starts_with_array(input) => Ok(Parsed::OtherFormat),
            Some(input) => {
                let result = line.old_result.ok_or("the record has no \"r\"")?;
                Ok(read_old(input.get(), result, text)?.into())
            }
            None if line.input.is_none() && line.result.is_none() => Ok(Parsed::OtherFormat),
            None => Ok(read_current(line, text)?.into()),
        }
    })
}

fn read_current(line: LineJson, original: &str) -> Result<Measurement, FormatError> {
    let input = line.input.ok_or("the record has no \"input\"")?.get();
    let config = line.config.ok_or("the record has no \"config\"")?.get();
    let result = line.result.ok_or("the record has no \"result\"")?;
    measurement(input, config, result, or_null(line.tvm_version), original)
}

/// It fails unless `input`, `config` and `tvm_version` are each one JSON value.
fn measurement(
    input: &str,
    config: &str,
    result: ResultJson,
    tvm_version: &str,
    original: &str,
) -> Result<Measurement, FormatError> {
    let setup = setups::cached(FORMAT, &[input, tvm_version], || {
        let (target, name, args, _kwargs): (_, _, &RawValue, IgnoredAny) = parse("input", input)?;
        let tvm_version: Option<String> = parse("tvm_version", tvm_version)?;
        let task = Task {
            target,
            name,
            args: args.get().into(),
            workload: None,
        };
        task.setup(FORMAT, &tvm_version.unwrap_or_default())
    })?;
    check_loadable(config)?;
    let trial = results::trial(result, config.into(), original);
    Ok(Measurement::new(setup, trial)?)
}

fn read_old(input: &str, result: ResultJson, original: &str) -> Result<Measurement, FormatError> {
    let input = OldInput::parse(input)?;
    let texts = [&input.target, &input.name, input.args, input.workload];
    let setup = setups::cached(FORMAT, &texts, || input.task().setup(FORMAT, ""))?;
    let config = ConfigJson::parse(input.config)?.json();
    let trial = results::trial(result, config, original);
    Ok(Measurement::new(setup, trial)?)
}

/// The task and template of a line in version 0.1.
pub fn old_task(line: &str) -> Result<TemplatedTask, FormatError> {
    let json = lenient_json::mend(line);
    let line: LineJson = parse("record", &json)?;
    let input = OldInput::parse(or_null(line.old_input))?;
    Ok(TemplatedTask {
        task: input.task(),
        template: Some(ConfigJson::parse(input.config)?.template().into()),
    })
}

/// A record's line, written from its values, in the version of its task.
pub fn write(templated: &TemplatedTask, record: &Record) -> Result<String, FormatError> {
    let TemplatedTask { task, template } = templated;
    let config = ConfigJson::parse(&record.trial.config)?;
    let result = result_json(&record.trial)?;
    let input = format!(
        "{}, {}, {}, {{}}",
        quoted(&task.target),
        quoted(&task.name),
        task.args
    );

    if let Some(workload) = &task.workload {
        let config = python_json::object([
            ("i", config.index()),
            ("t", template.as_deref().unwrap_or("null")),
            ("c", config.code_hash()),
            ("e", config.knobs()),
        ]);
        return Ok(format!(
            r#"{{"i": [{input}, {workload}, {config}], "r": {result}, "v": {OLD_VERSION}}}"#
        ));
    }
    Ok(python_json::object([
        ("input", format!("[{input}]")),
        ("config", config.json()),
        ("result", result),
        ("version", VERSION.into()),
        ("tvm_version", quoted(&record.setup.toolchain)),
    ]))
}

fn result_json(trial: &Trial) -> Result<String, FormatError> {
    let logged = LoggedResult::of(trial, FAILED_COST)?;
    Ok(python_json::list([
        python_json::floats(logged.costs),
        logged.error_no.to_string(),
        python_json::optional_float(trial.trial_time),
        python_json::optional_float(trial.timestamp),
    ]))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINE: &str = concat!(
        r#"{"input": ["llvm", "dense", [["TENSOR", [1, 8], "float32"]], {}], "#,
        r#""config": {"index": 3, "code_hash": null, "entity": [["x", "sp", [-1, 2]]]}, "#,
        r#""result": [[0.5, 0.25], 0, 1.5, 1700000000.5], "version": 0.2, "tvm_version": "0.8"}"#,
    );

    #[test]
    fn a_line_that_is_cut_into_members_reads_as_it_does_whole() {
        let insertions = [
            " ",
            "1",
            "}",
            "\"",
            r#""a": 1, "config": {}"#,
            r#", "config": {"index": 1, "code_hash": null, "entity": []}"#,
            r#", "result": [[1], 0, 1, 1]"#,
            r#", "i": [[]]"#,
        ];
        let mut lines = vec![LINE.to_owned()];
        for at in 0..LINE.len() {
            let (before, after) = LINE.split_at(at);
            lines.push(format!("{before}{}", &after[1..]));
            lines.extend(insertions.map(|text| format!("{before}{text}{after}")));
        }

        assert!(read_usual(LINE).is_some());
        for line in lines {
            let Some(quick) = read_usual(&line) else {
                continue;
            };
            let whole = read_any(&line).expect(&line).into_entry(1).expect(&line);
            assert_eq!(format!("{quick:?}"), format!("{:?}", whole.measurement));
        }
    }
}
