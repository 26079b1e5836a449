//! A bounded cache of setups, by the text that they were parsed from. A log repeats that text on every line.

use std::sync::{Arc, LazyLock};

use quick_cache::{Weighter, sync::Cache};

use super::{Fault, Format};
use crate::model::{Setup, SetupParts, Workload};

const CACHE_BYTES: u64 = 32 << 20;
/// About what a setup takes beside its texts.
const SETUP_BYTES: usize = 2 << 10;

static SETUPS: LazyLock<Cache<Vec<u8>, Arc<Setup>, Size>> =
    LazyLock::new(|| Cache::with_weighter(1024, CACHE_BYTES, Size));

#[derive(Clone)]
struct Size;

impl Weighter<Vec<u8>, Arc<Setup>> for Size {
    fn weight(&self, key: &Vec<u8>, setup: &Arc<Setup>) -> u64 {
        let context = setup.context.as_ref().and_then(|context| context.text.as_deref()).map_or(0, str::len);
        (SETUP_BYTES + 4 * key.len() + context) as u64
    }
}

/// The setup that `build` makes. `texts` must hold all that it depends on.
pub fn cached(
    format: Format,
    texts: &[&str],
    build: impl FnOnce() -> Result<SetupParts, Fault>,
) -> Result<Arc<Setup>, Fault> {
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

/// The parts that every record of a format starts from.
pub fn parts(format: Format, workload: impl Into<Arc<Workload>>) -> SetupParts {
    SetupParts { format: format.name().into(), ..SetupParts::of(workload) }
}
