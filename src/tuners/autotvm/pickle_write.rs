//! Writes one of AutoTVM's pickle lines from a record's values. It names only AutoTVM's classes.

use serde_json::value::RawValue;

use super::{
    config::ConfigJson,
    pickle_classes::{KNOB_CLASSES, SPACE_MODULE, UNKNOWN_KNOB},
    task::{FAILED_COST, Task, TemplatedTask, VERSION},
};
use crate::{
    model::{Record, Trial},
    text::{FormatError, lenient_json::parse, pickle::Encoder},
    tuners::tvm::results::LoggedResult,
};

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

/// A record's line, in the version of its task.
pub fn write(templated: &TemplatedTask, record: &Record) -> Result<String, FormatError> {
    let TemplatedTask { task, template } = templated;
    let config = ConfigJson::parse(&record.trial.config)?;
    let mut fields = vec![
        task.target.replace(|c: char| c.is_ascii_whitespace(), " "),
        Encoder::base64(|out| write_task(task, out))?,
        Encoder::base64(|out| write_config(&config, template.as_deref(), out))?,
        Encoder::base64(|out| write_result(&record.trial, out))?,
    ];
    if task.workload.is_none() {
        fields.extend([VERSION.into(), record.setup.toolchain.clone()]);
    }
    Ok(fields.join("\t"))
}

fn write_task(task: &Task, out: &mut Encoder) -> Result<(), FormatError> {
    out.list(|out| {
        out.text(&task.name)?;
        out.hashable_json(&task.args)?;
        out.json("{}")?;
        if let Some(workload) = &task.workload {
            out.hashable_json(workload)?;
        }
        Ok(())
    })
}

fn write_config(
    config: &ConfigJson,
    template: Option<&str>,
    out: &mut Encoder,
) -> Result<(), FormatError> {
    let mut attributes = vec![("index", config.index()), ("code_hash", config.code_hash())];
    attributes.extend(template.map(|template| ("template_key", template)));
    attributes.extend(BLANK_ATTRIBUTES);

    out.object(SPACE_MODULE, "ConfigEntity", |out| {
        for (name, json) in attributes {
            out.text(name)?;
            out.json(json)?;
        }
        out.text("_entity_map")?;
        out.ordered_dict(|out| write_knobs(config.knobs(), out))
    })
}

fn write_knobs(knobs: &str, out: &mut Encoder) -> Result<(), FormatError> {
    let knobs: Vec<(&RawValue, String, &RawValue)> = parse("knobs", knobs)?;
    for (name, tag, value) in knobs {
        let class = KNOB_CLASSES.iter().find(|class| class.tag == tag);
        let class = class.ok_or(UNKNOWN_KNOB)?;
        out.hashable_json(name.get())?;
        out.object(SPACE_MODULE, class.name, |out| {
            out.text(class.attribute)?;
            out.json(value.get())
        })?;
    }
    Ok(())
}

fn write_result(trial: &Trial, out: &mut Encoder) -> Result<(), FormatError> {
    let mut logged = LoggedResult::of(trial, FAILED_COST)?;
    if logged.error_no != 0 {
        logged.costs = vec![FAILED_COST];
    }
    out.tuple(|out| {
        out.tuple(|out| {
            logged
                .costs
                .iter()
                .try_for_each(|cost| out.float(Some(*cost)))
        })?;
        out.integer(logged.error_no.into())?;
        out.float(trial.trial_time)?;
        out.float(trial.timestamp)
    })
}
