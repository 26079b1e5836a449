//! Builds the setups of records that are read, and keeps a bounded cache of them.
//!
//! A log repeats the text of its setup on every line, so the cache saves parsing and hashing it.

use std::sync::{Arc, LazyLock};

use quick_cache::{Weighter, sync::Cache};

use super::reader::ReadDefaults;
use crate::{
    model::{Context, Device, Invalid, Key, Setup, SetupParts, Workload},
    text::FormatError,
};

const CACHE_BYTES: u64 = 32 << 20;
const EXPECTED_SETUPS: usize = 1024;
/// About what a setup takes beside its texts.
const SETUP_OVERHEAD_BYTES: usize = 2 << 10;
/// About how often a setup holds the text that it was parsed from, in one spelling or another.
const COPIES_OF_TEXT: usize = 4;
/// Ends each text in a cache key. No UTF-8 text has this byte.
const SEPARATOR: u8 = 0xff;

static SETUPS: LazyLock<Cache<Vec<u8>, Arc<Setup>, SetupWeighter>> =
    LazyLock::new(|| Cache::with_weighter(EXPECTED_SETUPS, CACHE_BYTES, SetupWeighter));

#[derive(Clone)]
struct SetupWeighter;

impl Weighter<Vec<u8>, Arc<Setup>> for SetupWeighter {
    fn weight(&self, key: &Vec<u8>, setup: &Arc<Setup>) -> u64 {
        let context = setup.context.as_ref();
        let context_text = context.and_then(|context| context.text.as_deref());
        let context_bytes = context_text.map_or(0, str::len);
        (SETUP_OVERHEAD_BYTES + COPIES_OF_TEXT * key.len() + context_bytes) as u64
    }
}

/// The setup that `build` makes, or made before for the same format and `texts`.
///
/// The whole process shares the cache, so `texts` must hold everything that `build` depends on.
pub fn cached(
    format: &str,
    texts: &[&str],
    build: impl FnOnce() -> Result<SetupParts, FormatError>,
) -> Result<Arc<Setup>, FormatError> {
    let key_texts = || std::iter::once(&format).chain(texts);
    let mut key = Vec::with_capacity(key_texts().map(|text| text.len() + 1).sum());
    for text in key_texts() {
        key.extend_from_slice(text.as_bytes());
        key.push(SEPARATOR);
    }

    if let Some(setup) = SETUPS.get(&key) {
        return Ok(setup);
    }
    let setup = Setup::new(build()?)?;
    SETUPS.insert(key, setup.clone());
    Ok(setup)
}

/// The workload with this JSON as its key, before its tuner has described it.
pub fn workload(tuner: &str, key: &str) -> Result<Workload, Invalid> {
    Workload::new(tuner, Key::parse(key)?, "")
}

/// Gives a workload a name and a family. An empty name is not set, and an empty family is the name.
pub fn with_names(workload: Workload, name: &str, family: &str) -> Workload {
    let mut workload = workload.named(name);
    // A family is tidied in the same way as a name.
    workload.family = workload.clone().named(family).family;
    workload
}

/// The parts that every record of a format starts from.
pub fn parts(format: &str, workload: Workload) -> SetupParts {
    SetupParts {
        format: format.into(),
        ..SetupParts::of(workload)
    }
}

/// The setup of a format that states no target, and keeps what its records share in a header.
pub fn under_header(
    parts: SetupParts,
    device: Option<&str>,
    header: Option<&Context>,
    defaults: &ReadDefaults,
) -> Result<Arc<Setup>, FormatError> {
    Ok(Setup::new(SetupParts {
        target: defaults.target.clone(),
        file_device: Device::parse(device.unwrap_or_default())?,
        context: header.cloned(),
        ..parts
    })?)
}

/// The context of a format whose records mean nothing without one. `what` says what it holds.
pub fn required_context<'a>(
    context: Option<&'a Context>,
    format: &str,
    what: &str,
) -> Result<&'a Context, FormatError> {
    context.ok_or_else(|| format!("a {format} record needs {what} as its context").into())
}

pub fn text_of(context: &Context) -> Result<&str, FormatError> {
    let text = context.text.as_deref();
    text.ok_or_else(|| format!("the text of context {} was not given", context.id).into())
}
