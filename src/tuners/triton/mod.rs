//! Triton's autotuner, and its cache file `HASH/KERNEL.autotune.json`.
//!
//! A workload's key is the kernel's name, then the file's own key. The hash changes when the kernel
//! is edited, so it is the records' code. It cannot be rebuilt, and is kept in the context.
//!
//! The adapter ends a key with an object that describes the real inputs, and states a code of its
//! own. Triton's keys hold no objects, so that tells its workloads from those of files.

mod write;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use self::write::AutotuneWriter;
use super::{
    format::{DocumentFormat, Format, FormatRef, Hints, Layout, MemberRole, Syntax},
    header::Header,
    leftovers::without_copy_marks,
    reader::{Parsed, ReadDefaults, Reader},
    setups,
    tuner::Tuner,
    writer::{WriteOptions, Writer},
};
use crate::{
    learning::shape::WorkloadShape,
    model::{Context, Device, Measurement, Record, Setup, SetupParts, Trial, Verdict, Workload},
    text::{
        FormatError,
        lenient_json::{self, Members, Number, parse, quoted},
        millis, python_json,
    },
};

/// The name of both the tuner and its format.
const NAME: &str = "triton";
const FILE_ENDING: &str = ".autotune.json";
/// Triton writes a file in a folder whose name starts with this, and then moves it.
const TEMPORARY_FOLDER: &str = "tmp.pid_";
/// The length of a SHA-256 in base32 with no padding.
const HASH_LENGTH: usize = 52;

pub struct Triton;

impl Tuner for Triton {
    fn name(&self) -> &'static str {
        NAME
    }

    fn formats(&self) -> &'static [FormatRef] {
        &[&AutotuneFile]
    }

    fn shape(&self, workload: &Workload) -> WorkloadShape {
        let mut key: Value = serde_json::from_str(workload.key.json()).unwrap_or_default();
        let items = key.as_array_mut().filter(|_| names_inputs(workload));
        match items.and_then(Vec::pop) {
            Some(inputs) => WorkloadShape::of_json(&key).with_inputs(&inputs),
            None => WorkloadShape::of_json(&key),
        }
    }

    /// It compares the median, then the 20th percentile, and then the 80th.
    fn breaks_ties_by_costs(&self) -> bool {
        true
    }
}

struct AutotuneFile;

impl Format for AutotuneFile {
    fn name(&self) -> &'static str {
        NAME
    }

    fn tuner(&self) -> Option<&'static str> {
        Some(NAME)
    }

    fn layout(&self) -> Layout {
        Layout::NamedFile
    }

    fn syntax(&'static self) -> Syntax {
        Syntax::Document(self)
    }

    fn is_leftover(&self, hints: &Hints) -> bool {
        let name = hints.base_name();
        let Some((stem, _)) = name.split_once(".json") else {
            return false;
        };
        let is_temporary = |folder: &str| folder.starts_with(TEMPORARY_FOLDER);
        let is_in_use =
            name.ends_with(FILE_ENDING) && !hints.folder_name().is_some_and(is_temporary);
        without_copy_marks(stem).ends_with(".autotune") && !is_in_use
    }

    /// Nothing in a file or its hash says which version of a kernel is the later.
    fn is_ordered_by_time(&self, name: &str) -> bool {
        name.ends_with(FILE_ENDING)
    }

    fn implied_code(&self, context: &Context) -> String {
        let text = context.text.as_deref();
        text.and_then(hash_in).unwrap_or_default()
    }

    fn reader(
        &self,
        context: Option<&Context>,
        defaults: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError> {
        let context = setups::required_context(context, NAME, "the workload")?;
        let file: AutotuneContext = parse("context", setups::text_of(context)?)?;
        let parts = SetupParts {
            file_code: self.implied_code(context),
            ..setups::parts(NAME, setups::workload(NAME, file.workload.get())?)
        };
        let setup = setups::under_header(parts, None, Some(context), defaults)?;
        Ok(Box::new(AutotuneReader { setup }))
    }

    fn writer(&self, _: &WriteOptions) -> Box<dyn Writer> {
        Box::<AutotuneWriter>::default()
    }

    /// The adapter's records of one code go under the latest of their hashes, so it is left out.
    fn file_key(&self, record: &Record, _: &WriteOptions) -> Result<String, FormatError> {
        let Record { setup, device, .. } = record;
        let hash = if names_inputs(&setup.workload) {
            ""
        } else {
            &setup.file_code
        };
        let device = device.as_ref().map_or("", Device::folded);
        let (workload, code) = (setup.workload.id, &setup.code);
        Ok(format!("{workload} {device:?} {code:?} {hash}"))
    }

    /// Triton has one file for the workloads that differ only in their real inputs.
    fn keeps_latest_of_one_path(&self) -> bool {
        true
    }
}

impl DocumentFormat for AutotuneFile {
    fn is_first_member(&self, name: &str) -> bool {
        matches!(name, "key" | "configs_timings")
    }

    fn member_role(&self, name: &str, value_start: u8) -> MemberRole {
        match (name, value_start) {
            ("configs_timings", b'[') => MemberRole::Entries,
            _ => MemberRole::Header,
        }
    }

    /// No other program is known to have `configs_timings`.
    fn confirms(&self, _: &Header, _: Option<&str>) -> bool {
        true
    }

    fn is_header_complete(&self, header: &Header) -> bool {
        header.has("key")
    }

    fn context(&self, header: &Header, hints: &Hints) -> Result<String, FormatError> {
        let key = header.read(|members| workload_key(members, hints))?;
        let hash = hints.folder_name().filter(|folder| is_hash(folder));
        Ok(serde_json::to_string(&AutotuneContext {
            workload: RawValue::from_string(python_json::spaced(&key))?,
            hash: hash.unwrap_or_default().into(),
        })?)
    }
}

/// The context of a file's records.
#[derive(Serialize, Deserialize)]
struct AutotuneContext {
    workload: Box<RawValue>,
    /// Empty if the file was not in a folder that is named by a hash.
    #[serde(default)]
    hash: String,
}

/// Whether the key is a list that ends with an object, as the adapter's keys do.
fn names_inputs(workload: &Workload) -> bool {
    let items: Vec<&RawValue> = serde_json::from_str(workload.key.json()).unwrap_or_default();
    items.last().is_some_and(|last| last.get().starts_with('{'))
}

fn hash_in(context: &str) -> Option<String> {
    let AutotuneContext { hash, .. } = parse("context", context).ok()?;
    is_hash(&hash).then_some(hash)
}

fn is_hash(name: &str) -> bool {
    name.len() == HASH_LENGTH && name.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// The kernel is named by the file, or else by the caller, who may instead give the whole key.
fn workload_key(header: &Members, hints: &Hints) -> Result<String, FormatError> {
    let own_key: Vec<&RawValue> = header.parse("key")?;
    let given_key = hints.key.as_ref().map(|key| key.json().trim());
    let kernel = match (hints.base_name().strip_suffix(FILE_ENDING), given_key) {
        (Some(kernel), _) => quoted(kernel),
        (None, Some(kernel)) if kernel.starts_with('"') => kernel.into(),
        (None, Some(whole_key)) => return Ok(whole_key.into()),
        (None, None) => {
            return Err(FormatError(format!(
                "the file is not named KERNEL{FILE_ENDING}; \
                 name the kernel with --workload '\"KERNEL\"'"
            )));
        }
    };
    let values = own_key.iter().map(|value| value.get());
    Ok(python_json::list(
        [kernel.as_str()].into_iter().chain(values),
    ))
}

struct AutotuneReader {
    setup: Arc<Setup>,
}

impl Reader for AutotuneReader {
    /// An entry is `[config, [median, p20, p80]]`, in milliseconds.
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError> {
        let text = python_json::one_line(text);
        lenient_json::retrying(&text, |json| {
            let (config, timings): (&RawValue, &RawValue) = parse("entry", json)?;
            parse::<Members>("config", config.get())?;
            let costs = read_costs(timings)?;
            let trial = Trial {
                config: config.get().into(),
                verdict: costs
                    .first()
                    .copied()
                    .map_or(Verdict::Failed, Verdict::RankBy),
                costs,
                original: text.to_string(),
                ..Trial::default()
            };
            Ok(Measurement::new(self.setup.clone(), trial)?.into())
        })
    }
}

fn read_costs(timings: &RawValue) -> Result<Vec<f64>, FormatError> {
    // A custom benchmark function may return one number.
    let timings = match Number::of(timings) {
        Some(only) => vec![only],
        None => Number::all(parse("timings", timings.get())?),
    };
    Ok(timings.into_iter().map(millis::to_seconds).collect())
}
