//! Reads tunedb's own lines. A line cannot pass off another record's text as its original.

use std::sync::Arc;

use serde::Deserialize;

use super::{
    contexts::FileContexts,
    json::{FORMAT, RecordLine, VERSION},
};
use crate::{
    model::{
        Context, Device, Invalid, Key, Measurement, Setup, SetupParts, Source, Target, Tensor,
        Trial, Verdict, Workload,
    },
    text::{
        FormatError,
        decode::without_mark,
        lenient_json::{self, or_null, parse},
    },
    tuners::{
        format::{FormatRef, Recognition},
        reader::{Entry, Parsed, ReadDefaults, Reader},
        setups,
    },
};

/// Gives the workload that has a tuner's name, a key and a variant, as that tuner describes it.
pub type WorkloadOf = fn(&str, Key, &str) -> Result<Workload, Invalid>;
/// Finds any tuner's format by its name.
pub type FormatNamed = fn(&str) -> Result<FormatRef, Invalid>;

/// The one member that every version has. It is read first, since the others depend on it.
#[derive(Deserialize)]
struct Versioned {
    tunedb: Option<u64>,
}

pub struct LinesReader {
    workload_of: WorkloadOf,
    format_named: FormatNamed,
    contexts: FileContexts,
    /// The source of the lines that name none.
    file_name: String,
}

impl Reader for LinesReader {
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError> {
        lenient_json::retrying(text, |json| {
            match parse::<Versioned>("record", json)?.tunedb {
                Some(VERSION) => self.read_line(parse("record", json)?),
                Some(version) => Err(FormatError(format!(
                    "the line is in version {version} of this format, \
                     but this build knows {VERSION}; upgrade"
                ))),
                None => Ok(Parsed::OtherFormat),
            }
        })
    }
}

impl LinesReader {
    /// `context` counts as if an earlier line had held it.
    pub fn new(
        workload_of: WorkloadOf,
        format_named: FormatNamed,
        context: Option<&Context>,
    ) -> Self {
        Self {
            workload_of,
            format_named,
            contexts: FileContexts::starting_with(context),
            file_name: String::new(),
        }
    }

    pub fn of_file(self, file_name: &str) -> Self {
        Self {
            file_name: file_name.into(),
            ..self
        }
    }

    fn read_line(&mut self, line: RecordLine) -> Result<Parsed, FormatError> {
        if let Some(text) = line.context_text {
            self.contexts
                .add(&parse::<String>("context_text", text.get())?)?;
            return Ok(Parsed::Context);
        }

        let setup = self.setup(&line)?;
        let config = line.config.ok_or("the record has no \"config\"")?;
        let trial = Trial {
            config: config.get().into(),
            costs: line.costs.iter().map(|cost| cost.0).collect(),
            verdict: line.verdict.map_or(Verdict::Mean, Verdict::from),
            error_no: line.error_no,
            error_text: line.error_text.into(),
            trial_time: line.trial_time.map(|time| time.0),
            timestamp: line.timestamp.map(|time| time.0),
            original: line.original.into(),
        };
        let measurement = Measurement::new(setup, trial)?;
        self.check_original(&measurement)?;
        let mut source = Source::new(&line.source, &line.worker)?;
        let has_source = !source.name.is_empty();
        if !has_source {
            source.name.clone_from(&self.file_name);
        }
        let entry = Entry {
            line: line.line,
            measurement,
            source: Some(Arc::new(source)),
            label: Device::parse(&line.label)?,
        };
        Ok(if has_source {
            Parsed::StoredRecord(entry)
        } else {
            Parsed::LabelledRecord(entry)
        })
    }

    fn setup(&mut self, line: &RecordLine) -> Result<Arc<Setup>, FormatError> {
        let context = self.contexts.get(&line.context)?;
        let context = context.as_ref();
        let key = line.key.ok_or("the record has no \"key\"")?.get();
        let texts = [
            key,
            or_null(line.tensors),
            &line.tuner,
            &line.variant,
            &line.name,
            &line.family,
            &line.target,
            &line.file_device,
            &line.toolchain,
            &line.code,
            &line.format,
            &line.format_version,
            &line.context,
        ];
        setups::cached(FORMAT, &texts, || {
            Ok(SetupParts {
                workload: self.workload(line, key)?.into(),
                target: Target::parse(&line.target)?.into(),
                file_device: Device::parse(&line.file_device)?,
                toolchain: line.toolchain.to_string(),
                code: line.code.to_string(),
                file_code: self.implied_code(&line.format, context),
                format: line.format.to_string(),
                format_version: line.format_version.to_string(),
                context: context.cloned(),
            })
        })
    }

    fn implied_code(&self, format: &str, context: Option<&Context>) -> String {
        match ((self.format_named)(format), context) {
            (Ok(format), Some(context)) => format.implied_code(context),
            _ => String::new(),
        }
    }

    /// What the line states of its workload comes before what the tuner derives from the key.
    fn workload(&self, line: &RecordLine, key: &str) -> Result<Workload, FormatError> {
        let derived = (self.workload_of)(&line.tuner, Key::parse(key)?, &line.variant)?;
        let stated_tensors: Option<Vec<Tensor>> = parse("tensors", or_null(line.tensors))?;
        let tensors = stated_tensors.unwrap_or_else(|| derived.tensors.clone());
        let workload = setups::with_names(derived, &line.name, &line.family);
        Ok(workload.with_tensors(tensors)?)
    }

    /// An export repeats the original text unread, so that text must be this very record.
    fn check_original(&self, claimed: &Measurement) -> Result<(), FormatError> {
        if claimed.trial.original.is_empty() {
            return Ok(());
        }
        let format = (self.format_named)(&claimed.setup.format)?;
        if format.tuner().is_none() {
            return Err("\"original\" must be in a tuner's format".into());
        }
        let read = read_original(format, &claimed.setup, &claimed.trial.original)
            .map_err(|FormatError(cause)| format!("bad \"original\": {cause}"))?;
        let is_same = read.setup.workload.id == claimed.setup.workload.id
            && read.setup.format == claimed.setup.format
            && read.setup.format_version == claimed.setup.format_version
            && read.config_id == claimed.config_id
            && read.trial.mean_cost() == claimed.trial.mean_cost()
            && read.trial.original == claimed.trial.original;
        if !is_same {
            let cause = "\"original\" is another record than the other members say; remove it";
            return Err(cause.into());
        }
        Ok(())
    }
}

/// Reads a record's original text as an import of its exported file would.
fn read_original(
    format: FormatRef,
    setup: &Setup,
    original: &str,
) -> Result<Measurement, FormatError> {
    let text = without_mark(original).trim();
    let not_its_format = || format!("it is not a record in the format {format}").into();
    if format.syntax().lines().is_some() {
        if text.contains(['\n', '\r']) {
            return Err("holds more than one line".into());
        }
        if format.recognizes(text) == Recognition::No {
            return Err(not_its_format());
        }
    }
    let defaults = ReadDefaults {
        variant: setup.workload.variant.clone(),
        ..ReadDefaults::default()
    };
    match format
        .reader(setup.context.as_ref(), &defaults)?
        .read(text)?
    {
        Parsed::Record(measurement) => Ok(measurement),
        _ => Err(not_its_format()),
    }
}
