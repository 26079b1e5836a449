//! Reads the results of a T4 file, in whatever unit of time it states.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::{
    objectives,
    t4_result::T4Result,
    time_unit::TimeUnit,
    trial::{self, TUNER, WORKLOAD_MEMBER},
};
use crate::{
    model::{Context, Measurement, Setup, SetupParts},
    text::{
        FormatError,
        lenient_json::{self, Members, parse, quoted},
        python_json,
    },
    tuners::{
        format::Hints,
        reader::{Parsed, ReadDefaults, Reader},
        setups,
    },
};

pub const FORMAT: &str = "t4";

/// The text of the context: the file's metadata, with the caller's workload if they name none.
pub fn context(header: &Members, hints: &Hints) -> Result<String, FormatError> {
    let metadata = metadata(header)?;
    let stated_key = metadata.get(WORKLOAD_MEMBER).map(RawValue::get);
    let given_key = hints.key.as_ref().map(|key| key.json());
    let Some(key) = stated_key.or(given_key) else {
        let mut cause = String::from(
            "a T4 file names no workload; give one with --workload '[\"kernel\", problem_size]'",
        );
        if !hints.has_label {
            cause.push_str(", and the hardware with --device");
        }
        return Err(cause.into());
    };

    let mut members = Vec::new();
    let mut replaced = vec![WORKLOAD_MEMBER];
    // Some files state their unit beside the metadata, and not inside them.
    if unit_in(&metadata)?.is_none()
        && let Some(unit) = unit_in(header)?
    {
        members.push(("timeunit", quoted(unit.name)));
        replaced.push("timeunit");
    }
    let others = metadata
        .texts()
        .filter(|(name, _)| !replaced.contains(name));
    members.extend(others.map(|(name, json)| (name, json.into())));
    members.push((WORKLOAD_MEMBER, key.into()));
    Ok(python_json::object(members))
}

/// Whether the file has metadata that state a unit. No later member then changes the context.
pub fn has_unit_in_metadata(header: &Members) -> Result<bool, FormatError> {
    Ok(unit_in(&metadata(header)?)?.is_some())
}

fn metadata<'a>(header: &Members<'a>) -> Result<Members<'a>, FormatError> {
    Ok(header.parse::<Option<_>>("metadata")?.unwrap_or_default())
}

/// A plain `unit` here may be the objective's, so it counts only if it is a unit of time.
fn unit_in(object: &Members) -> Result<Option<TimeUnit>, FormatError> {
    let plain = TimeUnit::of_member(object, "unit").unwrap_or_default();
    Ok(TimeUnit::stated_in(object)?.or(plain))
}

pub struct T4Reader {
    setup: Arc<Setup>,
    unit: TimeUnit,
    warning: Option<String>,
}

impl T4Reader {
    pub fn new(context: &Context, defaults: &ReadDefaults) -> Result<Self, FormatError> {
        let metadata: Members = parse("metadata", setups::text_of(context)?)?;
        let unit = unit_in(&metadata)?.unwrap_or(TimeUnit::MILLISECONDS);
        let key = metadata
            .get(WORKLOAD_MEMBER)
            .ok_or("the metadata name no \"workload\"")?;
        let parts = SetupParts {
            // An export needs the file's unit to read the record's text again.
            format_version: unit.name.into(),
            ..setups::parts(FORMAT, setups::workload(TUNER, key.get())?)
        };
        let device: Option<String> = metadata.parse("device_name")?;
        Ok(Self {
            setup: setups::under_header(parts, device.as_deref(), Some(context), defaults)?,
            unit,
            warning: None,
        })
    }
}

impl Reader for T4Reader {
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError> {
        let text = python_json::one_line(text);
        let (mut trial, warning) = lenient_json::retrying(&text, |json| {
            let result = T4Result::parse(json)?;
            let warning = objectives::warning(result.time_name(), &result.objectives);
            Ok((result.trial(self.unit)?, warning))
        })?;
        trial.original = text.into();
        // A failure may lack the measurement that shows its objective to be a time.
        let has_run = trial.mean_cost().is_some() || trial::is_unranked(&trial);
        if self.warning.is_none() && has_run {
            self.warning = warning;
        }
        Ok(Measurement::new(self.setup.clone(), trial)?.into())
    }

    fn warning(&self) -> Option<String> {
        self.warning.clone()
    }
}
