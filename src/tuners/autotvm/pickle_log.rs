//! AutoTVM's pickle lines: the target, then task, config and result as pickles in base64, then two versions.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::value::RawValue;

use crate::{
    model::{
        Invalid, Measurement, Record, Trial,
        limits::{COSTS, RECORD_BYTES},
    },
    text::{
        FormatError,
        lenient_json::{self, or_null, parse, quoted},
        pickle::{Encoder, Pickle, PickleValue},
        python_json,
    },
    tuners::{
        Format, Summary,
        autotvm::{
            log as autotvm,
            log::{Config, FAILED_COST, Task, VERSION},
        },
        setups,
    },
};

const SPACE: &str = "tvm.autotvm.task.space";
/// Each type of knob: its tag in JSON, its class, and the attribute that has its value.
const KNOBS: [(&str, &str, &str); 4] = [
    ("sp", "SplitEntity", "size"),
    ("re", "ReorderEntity", "perm"),
    ("an", "AnnotateEntity", "anns"),
    ("ot", "OtherOptionEntity", "val"),
];
/// The attributes that a `ConfigEntity` has beside its own three, as its constructor leaves them.
const BLANK_ATTRIBUTES: [(&str, &str); 13] = [
    ("space_map", "{}"),
    ("_space_map", "null"),
    ("_collect", "false"),
    ("_length", "null"),
    ("_range_length", "null"),
    ("_dims", "null"),
    ("_constraints", "[]"),
    ("errors", "[]"),
    ("flop", "0"),
    ("cost", "null"),
    ("is_fallback", "false"),
    ("_shared_filter", "null"),
    ("_shared_filter_cache", "null"),
];

/// Whether the second field starts as the pickle of a list does, in any protocol.
pub fn resembles(line: &str) -> bool {
    line.split_once('\t').is_some_and(|(_, rest)| {
        ["gA", "KGx", "XXE"]
            .iter()
            .any(|start| rest.starts_with(start))
    })
}

struct Fields<'a> {
    target: &'a str,
    task: &'a str,
    config: &'a str,
    result: &'a str,
    /// Absent in version 0.1.
    tvm_version: Option<&'a str>,
}

impl<'a> Fields<'a> {
    fn split(line: &'a str) -> Result<Self, FormatError> {
        Invalid::check_limit("line", line.len(), RECORD_BYTES, "bytes")?;
        let fields: Vec<&str> = line.splitn(7, '\t').collect();
        let [target, task, config, result, ref versions @ ..] = fields[..] else {
            return Err(format!(
                "incomplete: a pickle line has 6 fields, but this has {}",
                fields.len()
            )
            .into());
        };
        let tvm_version = match versions {
            [] => None,
            [VERSION] => Some(""),
            [VERSION, tvm_version] => Some(*tvm_version),
            _ => {
                return Err(
                    format!("a pickle line must end with {VERSION} and TVM's version").into(),
                );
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

    fn task(&self) -> Result<Task, FormatError> {
        decoded("task", self.task, |task| {
            let part = |index| task.item(index).ok_or("it is not [name, args, kwargs]");
            let json = |index| {
                Ok::<_, FormatError>(lenient_json::mend(&part(index)?.json()?).into_owned())
            };
            if self.tvm_version.is_none() && task.item(3).is_none() {
                return Err("incomplete: the line ends before its version".into());
            }
            Ok(Task {
                target: self.target.into(),
                name: part(0)?.text().ok_or("its name is not text")?.into(),
                args: json(1)?,
                workload: self.tvm_version.is_none().then(|| json(3)).transpose()?,
            })
        })
    }
}

fn decoded<T>(
    what: &str,
    field: &str,
    read: impl FnOnce(PickleValue) -> Result<T, FormatError>,
) -> Result<T, FormatError> {
    unpickled(field)
        .and_then(|pickle| read(pickle.root()))
        .map_err(|FormatError(cause)| format!("bad {what}: {cause}").into())
}

fn unpickled(field: &str) -> Result<Pickle, FormatError> {
    Pickle::decode(
        &BASE64_STANDARD
            .decode(field)
            .map_err(|error| format!("it is not base64 ({error})"))?,
    )
}

pub fn read(line: &str) -> Result<Measurement, FormatError> {
    let fields = Fields::split(line)?;
    let texts = [
        fields.target,
        fields.task,
        fields.tvm_version.unwrap_or("\t"),
    ];
    let setup = setups::cached(Format::AutotvmPickle, &texts, || {
        fields.task()?.setup(
            Format::AutotvmPickle,
            fields.tvm_version.unwrap_or_default(),
        )
    })?;
    let (config, trial) = (
        decoded("config", fields.config, config)?,
        decoded("result", fields.result, result)?,
    );
    Ok(Measurement::new(
        setup,
        Trial {
            config,
            original: line.into(),
            ..trial
        },
    )?)
}

fn config(config: PickleValue) -> Result<String, FormatError> {
    let attribute = |name| {
        config
            .attribute(name)
            .ok_or_else(|| format!("it has no {name}"))
    };
    let (mut knobs, mut size) = (Vec::new(), 0);
    for (name, knob) in attribute("_entity_map")?
        .pairs()
        .ok_or("its knobs are not a dict")?
    {
        let (tag, _, attribute) = KNOBS
            .into_iter()
            .find(|known| Some(known.1) == knob.class())
            .ok_or("a knob is of no known type")?;
        let knob = python_json::list([
            name.json()?,
            quoted(tag),
            knob.attribute(attribute)
                .ok_or("a knob has no value")?
                .json()?,
        ]);
        size += knob.len();
        Invalid::check_limit("knobs", size, RECORD_BYTES, "bytes")?;
        knobs.push(knob);
    }
    let json = autotvm::config_json(
        &attribute("index")?.json()?,
        &attribute("code_hash")?.json()?,
        &python_json::list(knobs),
    );
    Ok(lenient_json::mend(&json).into())
}

fn result(result: PickleValue) -> Result<Trial, FormatError> {
    let part = |index| {
        result
            .item(index)
            .ok_or("it is not (costs, error_no, all_cost, timestamp)")
    };
    let time = |index| match part(index)? {
        time if time.is_none() => Ok(None),
        time => time.number().map(Some).ok_or("a time is not a number"),
    };
    // The error number is a call of an enum, or a plain integer.
    let error_no = part(1)?
        .number()
        .or_else(|| part(1).ok()?.arguments()?.item(0)?.number());
    let error_no = error_no
        .map(|number| number as i32)
        .filter(|whole| Some(f64::from(*whole)) == error_no);
    let error_no = error_no.ok_or("the error number is not an integer")?;
    let mut trial = Trial {
        error_no,
        trial_time: time(2)?,
        timestamp: time(3)?,
        ..Trial::default()
    };
    match part(0)?
        .items()
        .and_then(|costs| costs.take(COSTS + 1).map(PickleValue::number).collect())
    {
        Some(costs) => trial.costs = costs,
        None if error_no == 0 => return Err("the costs of a success are not numbers".into()),
        None => {
            trial.costs = vec![FAILED_COST];
            trial.set_error_text(&failure_text(part(0)?));
        }
    }
    Ok(trial)
}

/// A failure has `(traceback, exception)` for costs, or in old logs the exception alone.
fn failure_text(costs: PickleValue) -> String {
    let first = costs.item(0).unwrap_or(costs);
    let exception = || {
        let message = first
            .arguments()?
            .item(0)
            .and_then(|message| message.text().map(str::to_owned).or(message.json().ok()));
        Some(format!(
            "{}: {}",
            first.class()?,
            message.unwrap_or_default()
        ))
    };
    first
        .text()
        .map(str::to_owned)
        .or_else(exception)
        .unwrap_or_default()
        .trim_end()
        .into()
}

/// The task and the template's name, as JSON, of a version 0.1 line.
pub fn old_parts(line: &str) -> Result<(Task, String), FormatError> {
    let fields = Fields::split(line)?;
    let template = |config: PickleValue| {
        config
            .attribute("template_key")
            .map_or_else(|| Ok("null".into()), PickleValue::json)
    };
    Ok((fields.task()?, decoded("config", fields.config, template)?))
}

/// A record's line, written from its values. `template` is JSON, and is for version 0.1.
pub fn line(task: &Task, template: &str, record: &Record) -> Result<String, FormatError> {
    let (trial, config) = (&record.trial, Config::parse(&record.trial.config)?);
    let task_field = Encoder::base64(|out| {
        out.list(|out| {
            out.text(&task.name)?;
            out.hashable_json(&task.args)?;
            out.json("{}")?;
            task.workload
                .iter()
                .try_for_each(|workload| out.hashable_json(workload))
        })
    })?;
    let template = task.workload.as_ref().map(|_| ("template_key", template));
    let config_field = Encoder::base64(|out| write_config(&config, template, out))?;
    let (costs, error_no) = autotvm::logged_result(trial, FAILED_COST)?;
    let costs = if error_no == 0 {
        costs
    } else {
        vec![FAILED_COST]
    };
    let result_field = Encoder::base64(|out| {
        out.tuple(|out| {
            out.tuple(|out| costs.into_iter().try_for_each(|cost| out.float(Some(cost))))?;
            out.integer(error_no.into())?;
            out.float(trial.trial_time)?;
            out.float(trial.timestamp)
        })
    })?;
    let target = task.target.replace(|c: char| c.is_ascii_whitespace(), " ");
    let versions = if task.workload.is_some() {
        String::new()
    } else {
        format!("\t{VERSION}\t{}", record.setup.toolchain)
    };
    Ok(format!(
        "{target}\t{task_field}\t{config_field}\t{result_field}{versions}"
    ))
}

fn write_config(
    config: &Config,
    template: Option<(&str, &str)>,
    out: &mut Encoder,
) -> Result<(), FormatError> {
    let knobs: Vec<(&RawValue, String, &RawValue)> = parse("knobs", config.entity.get())?;
    let own = [
        ("index", config.index()),
        ("code_hash", or_null(config.code_hash)),
    ];
    out.object(SPACE, "ConfigEntity", |out| {
        for (name, json) in own.into_iter().chain(template).chain(BLANK_ATTRIBUTES) {
            out.text(name)?;
            out.json(json)?;
        }
        out.text("_entity_map")?;
        out.ordered_dict(|out| {
            knobs.iter().try_for_each(|(name, tag, value)| {
                let (_, class, attribute) = KNOBS
                    .into_iter()
                    .find(|known| known.0 == tag)
                    .ok_or("a knob is of no known type")?;
                out.hashable_json(name.get())?;
                out.object(SPACE, class, |out| {
                    out.text(attribute).and_then(|()| out.json(value.get()))
                })
            })
        })
    })
}

/// Decides which pickle lines go out as they came. Whoever loads an export runs what its pickles name, so a line
/// that names anything but AutoTVM's own classes and the usual exceptions is written anew from its values.
#[derive(Default)]
pub struct Repeats {
    rewritten: u64,
    with_tracebacks: u64,
}

fn is_harmless(class: &str) -> bool {
    match class.rsplit_once('.').unwrap_or_default() {
        (SPACE, name) => {
            ["ConfigEntity", "InstantiationError"].contains(&name)
                || KNOBS.iter().any(|knob| knob.1 == name)
        }
        ("builtins" | "__builtin__" | "exceptions", name) => {
            ["object", "RuntimeError", "TimeoutError", "ValueError"].contains(&name)
        }
        ("collections", "OrderedDict")
        | ("copy_reg" | "copyreg", "_reconstructor")
        | ("tvm.autotvm.measure.measure", "MeasureErrorNo")
        | ("tvm._ffi.base", "TVMError") => true,
        _ => false,
    }
}

impl Repeats {
    pub fn allows(&mut self, record: &Record) -> bool {
        let has_traceback = !record.trial.error_text.is_empty();
        let is_plain =
            |field| unpickled(field).is_ok_and(|pickle| pickle.classes().all(is_harmless));
        let fields = Fields::split(&record.trial.original);
        let allowed = fields.is_ok_and(|fields| {
            [fields.task, fields.config, fields.result]
                .into_iter()
                .all(is_plain)
        });
        self.rewritten += u64::from(!allowed);
        self.with_tracebacks += u64::from(allowed && has_traceback);
        allowed
    }

    pub fn warn(&self, summary: &mut Summary) {
        if self.rewritten > 0 {
            let count = self.rewritten;
            summary.warnings.push(format!(
                "{count} of the lines named Python code that loading would run; they are written anew without it"
            ));
        }
        if self.with_tracebacks > 0 {
            summary.warnings.push(format!(
                "{} of the lines are failures as AutoTVM pickled them, which its own decode() fails on; it reads them in --format autotvm",
                self.with_tracebacks
            ));
        }
    }
}
