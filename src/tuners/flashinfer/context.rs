//! What the entries of one file, or of one store, share.

use std::sync::Arc;

use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{environment::Environment, location::Location};
use crate::text::{
    FormatError,
    lenient_json::{self, parse},
};

/// Its name is a record's format version, and what `--dialect` takes.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CacheLayout {
    #[default]
    V1,
    V2,
}

impl CacheLayout {
    pub const NAMES: [&str; 2] = ["v1", "v2"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::V1, Self::V2]
            .into_iter()
            .find(|layout| layout.name() == name)
    }
}

#[derive(Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct CacheContext {
    pub layout: CacheLayout,
    pub metadata: Environment,
    pub location: Location,
    /// The JSON of `_records`, in which some operators keep data of their own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub records: Option<Arc<str>>,
    pub has_generation: bool,
    /// The first member of the file that is neither an entry nor known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown_member: Option<String>,
}

impl CacheContext {
    pub fn parse(text: &str) -> Result<Self, FormatError> {
        let context: Self = parse("context", text)?;
        if !context.location.is_safe() {
            return Err("the context's location is not a plain path".into());
        }
        if let Some(records) = &context.records {
            lenient_json::retrying(records, |json| parse::<IgnoredAny>("context", json))?;
        }
        Ok(context)
    }
}
