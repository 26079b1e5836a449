//! Parses each spelling of a target once.
//!
//! A fleet uses a handful of targets, and every query and every stored setup carries one.

use std::sync::{Arc, LazyLock};

use quick_cache::sync::Cache;

use super::Target;
use crate::model::Invalid;

const CACHED_TARGETS: usize = 512;

static PARSED: LazyLock<Cache<String, Arc<Target>>> = LazyLock::new(|| Cache::new(CACHED_TARGETS));

impl Target {
    /// As [`Target::parse`], but a text that was parsed lately is not parsed again.
    pub fn parse_cached(text: &str) -> Result<Arc<Self>, Invalid> {
        PARSED.get_or_insert_with(text, || Self::parse(text).map(Arc::new))
    }
}
