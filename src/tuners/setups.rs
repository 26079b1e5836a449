//! A bounded cache of setups, by the text that they were parsed from. A log repeats that text on every line.

use std::sync::{Arc, LazyLock};

use quick_cache::{Weighter, sync::Cache};

use super::Format;
use crate::{
    model::{Context, Device, Key, Setup, SetupParts, Target},
    text::FormatError,
};

const CACHE_BYTES: u64 = 32 << 20;
/// About what a setup takes beside its texts.
const SETUP_BYTES: usize = 2 << 10;

static SETUPS: LazyLock<Cache<Vec<u8>, Arc<Setup>, Size>> =
    LazyLock::new(|| Cache::with_weighter(1024, CACHE_BYTES, Size));

#[derive(Clone)]
struct Size;

impl Weighter<Vec<u8>, Arc<Setup>> for Size {
    fn weight(&self, key: &Vec<u8>, setup: &Arc<Setup>) -> u64 {
        let context = setup
            .context
            .as_ref()
            .and_then(|context| context.text.as_deref())
            .map_or(0, str::len);
        (SETUP_BYTES + 4 * key.len() + context) as u64
    }
}

/// The setup that `build` makes. `texts` must hold all that it depends on.
pub fn cached(
    format: Format,
    texts: &[&str],
    build: impl FnOnce() -> Result<SetupParts, FormatError>,
) -> Result<Arc<Setup>, FormatError> {
    let mut key = Vec::with_capacity(1 + texts.iter().map(|text| text.len() + 1).sum::<usize>());
    key.push(format as u8);
    for text in texts {
        key.extend_from_slice(text.as_bytes());
        // No UTF-8 text has this byte.
        key.push(0xff);
    }
    if let Some(setup) = SETUPS.get(&key) {
        return Ok(setup);
    }
    let setup = Setup::new(build()?)?;
    SETUPS.insert(key, setup.clone());
    Ok(setup)
}

/// What the caller says of records, beside their text and their context.
#[derive(Clone, Default)]
pub struct ReadDefaults {
    /// For records that state none; may be empty.
    pub target: Arc<Target>,
    pub variant: String,
}

/// The parts that every record of a format starts from.
pub fn parts(format: Format, key: &str) -> Result<SetupParts, FormatError> {
    let workload = super::workload(format.tuner().unwrap_or_default(), Key::parse(key)?, "")?;
    Ok(SetupParts {
        format: format.name().into(),
        ..SetupParts::of(workload)
    })
}

/// The setup of a format that has no target, and keeps what its records share in a header.
pub fn under_header(
    parts: SetupParts,
    device: Option<&str>,
    header: Option<&Context>,
    given: &ReadDefaults,
) -> Result<Arc<Setup>, FormatError> {
    let file_device = Device::parse(device.unwrap_or_default())?;
    Ok(Setup::new(SetupParts {
        target: given.target.clone(),
        file_device,
        context: header.cloned(),
        ..parts
    })?)
}

/// The target of a TVM log's line, which must have one.
pub fn logged_target(text: &str) -> Result<Arc<Target>, FormatError> {
    let target = Target::parse(text)?;
    if target.is_empty() {
        Err("the target is empty".into())
    } else {
        Ok(target.into())
    }
}

pub fn text_of(context: &Context) -> Result<&str, FormatError> {
    context
        .text
        .as_deref()
        .ok_or_else(|| format!("the text of context {} was not given", context.id).into())
}
