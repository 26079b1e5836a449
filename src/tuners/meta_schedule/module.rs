//! Reads the records of one module, which is one line of MetaSchedule's workload file.
//!
//! The workload's key is the module's hash, and its variant is `VERSION/MODE`: the version of TVM
//! that saved the module, and the equality under which it was hashed.

use std::sync::Arc;

use serde::de::IgnoredAny;

use super::{
    graph,
    json::{FORMAT, LineKind, ScheduleLine, TUNER, check_trace},
};
use crate::{
    model::{
        Context, Key, Measurement, Setup, SetupParts, Target, Tensor, Trial, Verdict, Workload,
        excerpt, json,
    },
    text::{
        FormatError,
        lenient_json::{self, parse, quoted},
    },
    tuners::{
        reader::{Parsed, ReadDefaults, Reader},
        setups,
    },
};

const DEFAULT_MODE: &str = "structural";
const EQUALITY_MODES: [&str; 4] = [
    DEFAULT_MODE,
    "ignore-tensor",
    "ignore-ndarray",
    "anchor-block",
];

/// The workload that a line of the workload file holds.
pub fn workload(module: &Context, variant: &str) -> Result<Workload, FormatError> {
    let defaults = ReadDefaults {
        variant: variant.into(),
        ..ReadDefaults::default()
    };
    let parts = ModuleReader::new(module, &defaults)?.parts("null")?;
    Ok(Arc::unwrap_or_clone(parts.workload))
}

pub struct ModuleReader {
    /// The module's line, with no white space.
    context: Context,
    mode: &'static str,
    default_target: Arc<Target>,
    /// The target's text and the setup of the last record. A large module is too heavy for the
    /// shared cache, and would otherwise be decoded for every record.
    last: Option<(String, Arc<Setup>)>,
}

impl ModuleReader {
    pub fn new(module: &Context, defaults: &ReadDefaults) -> Result<Self, FormatError> {
        Ok(Self {
            mode: equality_mode(&defaults.variant)?,
            context: compacted(module)?,
            default_target: defaults.target.clone(),
            last: None,
        })
    }

    /// A workload keeps the tensors of its first record, so in a run of records with one target
    /// only the first one's `arguments` count.
    fn setup(&mut self, target: &str, arguments: &str) -> Result<Arc<Setup>, FormatError> {
        if let Some((last_target, setup)) = &self.last
            && last_target == target
        {
            return Ok(setup.clone());
        }
        let module_id = self.context.id.to_string();
        let texts = [&module_id, self.mode, target, self.default_target.text()];
        // The arguments are left out of what is cached: they vary, and decoding a module is slow.
        let of_module = setups::cached(FORMAT, &texts, || self.parts(target))?;
        let setup = with_stated_tensors(of_module, arguments)?;
        self.last = Some((target.into(), setup.clone()));
        Ok(setup)
    }

    fn parts(&self, target: &str) -> Result<SetupParts, FormatError> {
        let line = setups::text_of(&self.context)?;
        let (hash, encoded): (String, String) = parse("workload line", line)?;
        let module = graph::describe(&encoded)?;

        let version = module.tvm_version.as_deref().unwrap_or("unknown");
        let variant = format!("{version}/{}", self.mode);
        let mut workload = Workload::new(TUNER, Key::parse(&quoted(&hash))?, &variant)?;
        if let Some((name, family)) = module.name_and_family {
            workload = setups::with_names(workload, &name, &family);
        }

        let target = match target {
            "null" => self.default_target.clone(),
            stated => Target::parse(stated)?.into(),
        };
        Ok(SetupParts {
            target,
            toolchain: module.tvm_version.unwrap_or_default(),
            context: Some(self.context.clone()),
            ..setups::parts(FORMAT, workload.with_tensors(module.tensors)?)
        })
    }
}

impl Reader for ModuleReader {
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError> {
        if LineKind::of(text) != Some(LineKind::Record) {
            return Ok(Parsed::OtherFormat);
        }
        lenient_json::retrying(text, |json| {
            let record = ScheduleLine::parse(json)?;
            let mut trial = Trial {
                config: record.trace.into(),
                costs: record.costs,
                original: text.into(),
                ..Trial::default()
            };
            // What follows `EnterPostproc` is not part of the schedule.
            if check_trace(record.trace)?.is_none_or(|first| first == "EnterPostproc") {
                trial.verdict = Verdict::Failed;
                trial.error_text = "the trace is empty".into();
            }
            let setup = self.setup(record.target, record.arguments)?;
            Ok(Measurement::new(setup, trial)?.into())
        })
    }
}

/// Also takes a stored workload's whole variant, which has the version in front.
fn equality_mode(variant: &str) -> Result<&'static str, FormatError> {
    let wanted = variant.rsplit('/').next().unwrap_or_default();
    if wanted.is_empty() {
        return Ok(DEFAULT_MODE);
    }
    let known = EQUALITY_MODES.into_iter().find(|mode| *mode == wanted);
    known.ok_or_else(|| {
        let modes = EQUALITY_MODES.join(", ");
        format!(
            "the variant {} is not an equality mode, one of {modes}",
            excerpt(wanted)
        )
        .into()
    })
}

/// A module from Python has spaces that the same one from a file has not.
fn compacted(module: &Context) -> Result<Context, FormatError> {
    let text = setups::text_of(module)?;
    if memchr::memchr3(b' ', b'\n', b'\r', text.as_bytes()).is_none() {
        return Ok(module.clone());
    }
    Ok(Context::new(&json::compact(text))?)
}

/// Takes a record's tensors in place of the module's, if those are unknown or have other sizes.
fn with_stated_tensors(setup: Arc<Setup>, arguments: &str) -> Result<Arc<Setup>, FormatError> {
    let stated = stated_tensors(arguments);
    if stated.is_empty() || have_same_sizes(&setup.workload.tensors, &stated) {
        return Ok(setup);
    }
    let workload = Workload::clone(&setup.workload).with_tensors(stated)?;
    Ok(Setup::new(SetupParts {
        workload: workload.into(),
        ..SetupParts::clone(&setup)
    })?)
}

/// A schedule may change a tensor's layout, but not its number of elements.
fn have_same_sizes(left: &[Tensor], right: &[Tensor]) -> bool {
    let elements = |tensor: &Tensor| tensor.shape.iter().copied().fold(1, i64::wrapping_mul);
    left.iter().map(elements).eq(right.iter().map(elements))
}

/// The tensors of a record's `args_info`, each of which is `[tag, dtype, shape]`.
fn stated_tensors(arguments: &str) -> Vec<Tensor> {
    let arguments: Vec<(IgnoredAny, String, Vec<i64>)> =
        serde_json::from_str(arguments).unwrap_or_default();
    let tensors = arguments.into_iter().map(|(_tag, dtype, shape)| Tensor {
        dtype,
        shape,
        ..Tensor::default()
    });
    tensors.collect()
}
