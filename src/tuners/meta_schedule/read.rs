//! MetaSchedule's pair of files: modules, and records that point at them by line.
//!
//! A record's context is its module's line, so it always goes out with the module that it was measured on.

use std::{io, sync::Arc};

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::graph;
use crate::{
    model::{
        Context, Key, Measurement, Setup, SetupParts, Target, Tensor, Trial, Verdict, Workload,
        excerpt, json, limits::HELD_BYTES,
    },
    text::{
        FormatError,
        input::Input,
        lenient_json::{self, Number, or_null, parse},
    },
    tuners::{
        Format,
        line::Records,
        report::Report,
        setups::{self, ReadDefaults},
    },
};

pub const RECORD_FILE: &str = "database_tuning_record.json";
pub const WORKLOAD_FILE: &str = "database_workload.json";
const EQUALITY_MODES: [&str; 4] = [
    "structural",
    "ignore-tensor",
    "ignore-ndarray",
    "anchor-block",
];
/// About what it takes to hold a module, beside its text.
const MODULE_BYTES: usize = 256;

/// The names of the record file and the workload file, if `name` is either. They may have any common start.
pub fn pair_of(name: &str) -> Option<(String, String)> {
    let [records, workloads] =
        [RECORD_FILE, WORKLOAD_FILE].map(|usual| usual.trim_start_matches("database_"));
    let start = name
        .strip_suffix(records)
        .or(name.strip_suffix(workloads))?;
    Some((format!("{start}{records}"), format!("{start}{workloads}")))
}

/// `[workload line, [trace, run_secs, target, args_info]]`
pub(super) type Line<'a> = (
    u64,
    (
        &'a RawValue,
        Option<Vec<Number>>,
        Option<&'a RawValue>,
        Option<&'a RawValue>,
    ),
);
/// `[instructions, decisions]`, where an instruction is `[name, inputs, attrs, outputs]`.
pub(super) type Trace = (
    Vec<(String, IgnoredAny, IgnoredAny, IgnoredAny)>,
    IgnoredAny,
);

/// One workload line.
pub struct Module {
    context: Context,
    mode: String,
    default_target: Arc<Target>,
    /// The target's text and the setup of the last record. A large module is too heavy for the shared cache.
    last: Option<(String, Arc<Setup>)>,
}

impl Module {
    pub fn new(context: &Context, given: &ReadDefaults) -> Result<Self, FormatError> {
        // A stored workload's variant, which has the version in front, is taken too.
        let mode = given
            .variant
            .rsplit('/')
            .next()
            .filter(|mode| !mode.is_empty())
            .unwrap_or(EQUALITY_MODES[0]);
        if !EQUALITY_MODES.contains(&mode) {
            let modes = EQUALITY_MODES.join(", ");
            return Err(format!(
                "the variant {} is not an equality mode, one of {modes}",
                excerpt(mode)
            )
            .into());
        }
        let text = setups::text_of(context)?;
        let is_compact = memchr::memchr3(b' ', b'\n', b'\r', text.as_bytes()).is_none();
        let context = if is_compact {
            context.clone()
        } else {
            Context::new(&json::compact(text))?
        };
        Ok(Self {
            context,
            mode: mode.into(),
            default_target: given.target.clone(),
            last: None,
        })
    }

    fn setup(&mut self, target: &str, arguments: &str) -> Result<Arc<Setup>, FormatError> {
        if let Some((_, setup)) = self.last.as_ref().filter(|last| last.0 == target) {
            return Ok(setup.clone());
        }
        let texts = [
            &self.context.id.to_string(),
            &self.mode,
            target,
            self.default_target.text(),
        ];
        let setup = setups::cached(Format::MetaSchedule, &texts, || {
            self.parts(target, arguments)
        })?;
        Ok(self.last.insert((target.into(), setup)).1.clone())
    }

    fn parts(&self, target: &str, arguments: &str) -> Result<SetupParts, FormatError> {
        let (hash, encoded): (String, String) =
            parse("workload line", setups::text_of(&self.context)?)?;
        let module = graph::describe(&encoded, stated_tensors(arguments))?;
        let variant = format!(
            "{}/{}",
            module.tvm_version.as_deref().unwrap_or("unknown"),
            self.mode
        );
        let mut workload = Workload::new(
            "meta_schedule",
            Key::parse(&lenient_json::quoted(&hash))?,
            &variant,
        )?;
        if let Some((name, family)) = module.name_and_family {
            let family = workload.clone().named(&family).family;
            workload = Workload {
                family,
                ..workload.named(&name)
            };
        }
        Ok(SetupParts {
            target: if target == "null" {
                self.default_target.clone()
            } else {
                Target::parse(target)?.into()
            },
            toolchain: module.tvm_version.unwrap_or_default(),
            format: Format::MetaSchedule.name().into(),
            context: Some(self.context.clone()),
            ..SetupParts::of(workload.with_tensors(module.tensors)?)
        })
    }
}

/// The tensors of a record's `args_info`, which are those of the function after scheduling.
fn stated_tensors(arguments: &str) -> Vec<Tensor> {
    let arguments: Vec<(IgnoredAny, String, Vec<i64>)> =
        serde_json::from_str(arguments).unwrap_or_default();
    arguments
        .into_iter()
        .map(|(_, dtype, shape)| Tensor {
            dtype,
            shape,
            ..Tensor::default()
        })
        .collect()
}

impl Records for Module {
    fn read(&mut self, text: &str) -> Result<Measurement, FormatError> {
        lenient_json::retrying(text, |json| {
            let (_, (trace, costs, target, arguments)): Line = parse("record", json)?;
            let (instructions, _): Trace = parse("trace", trace.get())?;
            let is_empty = instructions
                .first()
                .is_none_or(|first| first.0 == "EnterPostproc");
            let trial = Trial {
                config: trace.get().into(),
                costs: Number::all(costs.unwrap_or_default()),
                verdict: if is_empty {
                    Verdict::Failed
                } else {
                    Verdict::Mean
                },
                error_text: if is_empty { "the trace is empty" } else { "" }.into(),
                original: text.into(),
                ..Trial::default()
            };
            Ok(Measurement::new(
                self.setup(or_null(target), or_null(arguments))?,
                trial,
            )?)
        })
    }
}

/// A workload file. A line that is bad keeps its place, and fails the records that point at it.
pub struct Modules {
    given: ReadDefaults,
    modules: Vec<Result<Module, FormatError>>,
    bytes: usize,
    /// Whether modules came among the records, and no record has yet.
    await_records: bool,
}

impl Modules {
    pub fn read(input: &mut Input, given: &ReadDefaults, report: &mut Report) -> io::Result<Self> {
        let mut all = Self {
            given: given.clone(),
            modules: Vec::new(),
            bytes: 0,
            await_records: false,
        };
        let (mut bytes, mut has_title) = (Vec::new(), false);
        while let Some(line) = input.read_line(&mut bytes)? {
            match line.text(&bytes).transpose() {
                Some(Ok(text)) if all.modules.is_empty() && !text.starts_with('[') => {
                    has_title = true
                }
                Some(text) => all.push(text),
                None => {}
            }
        }
        if has_title {
            report
                .warn(format!("{WORKLOAD_FILE} starts with text that is not a workload, which was not counted as one"));
        }
        if let Some(damage) = &input.damage {
            report.warn(format!("{WORKLOAD_FILE}: {damage}"));
        }
        Ok(all)
    }

    fn push(&mut self, text: Result<&str, FormatError>) {
        self.bytes = self
            .bytes
            .saturating_add(MODULE_BYTES + text.as_ref().map_or(0, |text| text.len()));
        if self.bytes <= HELD_BYTES {
            self.modules.push(text.and_then(|text| {
                lenient_json::retrying(text, |json| {
                    parse::<(IgnoredAny, IgnoredAny)>("workload line", json)
                })?;
                Module::new(&Context::new(text)?, &self.given)
            }));
        }
    }

    /// For the two files joined into one stream, the workloads first.
    pub fn push_inline(&mut self, text: &str) {
        self.await_records = true;
        self.push(Ok(text));
    }

    pub fn lack_records(&self) -> Option<FormatError> {
        self.await_records.then(|| {
            format!("these are MetaSchedule's workloads alone; the records are in {RECORD_FILE}")
                .into()
        })
    }

    pub fn record(&mut self, text: &str) -> Result<Measurement, FormatError> {
        self.await_records = false;
        let index: usize = text
            .trim_start_matches('[')
            .split(',')
            .next()
            .unwrap_or_default()
            .trim()
            .parse()?;
        let count = self.modules.len();
        match self.modules.get_mut(index) {
            Some(Ok(module)) => module.read(text),
            Some(Err(FormatError(cause))) => {
                Err(format!("workload {index} of {WORKLOAD_FILE} is bad: {cause}").into())
            }
            None if self.bytes > HELD_BYTES => {
                Err(format!("{WORKLOAD_FILE} is over the limit of {HELD_BYTES} bytes").into())
            }
            None if count == 0 => {
                Err(format!("a MetaSchedule record needs {WORKLOAD_FILE} beside its file").into())
            }
            None => Err(format!(
                "it is of workload {index}, but {WORKLOAD_FILE} has only {count}, counted from 0"
            )
            .into()),
        }
    }
}

/// The workload that a line of the workload file holds.
pub fn module_workload(module: &Context, variant: &str) -> Result<Workload, FormatError> {
    let defaults = ReadDefaults {
        variant: variant.into(),
        ..ReadDefaults::default()
    };
    let parts = Module::new(module, &defaults)?.parts("null", "null")?;
    Ok(Arc::unwrap_or_clone(parts.workload))
}
