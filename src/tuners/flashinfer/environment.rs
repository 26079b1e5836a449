//! The GPU and the library versions that a cache is for: v1's `_metadata`, or v2's manifest.
//!
//! FlashInfer ignores a cache if any of them differs, so all but the GPU make up the toolchain.

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::json;
use crate::text::{FormatError, lenient_json::parse};

pub const SCHEMA_MEMBER: &str = "cache_schema";
pub const VERSION_MEMBER: &str = "flashinfer_version";
const SCHEMA: &str = "v2";
const GPU_MEMBER: &str = "gpu";
/// In `_metadata` it matches any value.
const WILDCARD: &str = "*";
const HASH_DIGITS: usize = 16;
/// In FlashInfer's order. Each one's member has the ending.
const LIBRARIES: [&str; 6] = [
    "flashinfer",
    "cuda",
    "cublas",
    "cudnn",
    "cudnn_frontend",
    "cutlass_dsl",
];
const LIBRARY_ENDING: &str = "_version";

#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Environment(IndexMap<String, Value>);

impl Environment {
    pub fn of_manifest(text: &str) -> Result<Self, FormatError> {
        let Self(mut members) = parse("manifest.json", text)?;
        match members.shift_remove(SCHEMA_MEMBER) {
            Some(schema) if schema == SCHEMA => Ok(Self(members)),
            Some(other) => Err(format!("manifest.json is of schema {other}, not {SCHEMA}").into()),
            None => Err(format!("manifest.json has no {SCHEMA_MEMBER}").into()),
        }
    }

    /// What a toolchain such as `flashinfer=0.7.8 cuda=13.0` states. Any other states nothing.
    pub fn of_toolchain(toolchain: &str) -> Self {
        let pairs = toolchain.split(' ').filter_map(|word| word.split_once('='));
        let members = pairs.map(|(name, value)| {
            let ending = if LIBRARIES.contains(&name) {
                LIBRARY_ENDING
            } else {
                ""
            };
            (format!("{name}{ending}"), value.into())
        });
        Self(members.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Both layouts give the same text, though their members are in different orders.
    pub fn toolchain(&self) -> String {
        let members = self.0.iter().filter(|(name, _)| *name != GPU_MEMBER);
        let words = members.map(|(name, value)| {
            let library = name.strip_suffix(LIBRARY_ENDING);
            let position = LIBRARIES.iter().position(|known| Some(*known) == library);
            let name = position.map_or(name.as_str(), |position| LIBRARIES[position]);
            let value = value.as_str().map_or_else(|| value.to_string(), Into::into);
            (position.unwrap_or(usize::MAX), format!("{name}={value}"))
        });
        words.sorted().map(|(_, word)| word).join(" ")
    }

    pub fn gpu(&self) -> Option<&str> {
        let gpu = self.0.get(GPU_MEMBER)?.as_str();
        gpu.filter(|gpu| *gpu != WILDCARD)
    }

    pub fn set_gpu(&mut self, name: &str) {
        self.0.insert(GPU_MEMBER.into(), name.into());
    }

    pub fn metadata(&self) -> Result<String, FormatError> {
        Ok(serde_json::to_string(self)?)
    }

    /// The manifest as sorted JSON, which is what FlashInfer hashes.
    pub fn manifest(&self) -> Result<String, FormatError> {
        let mut manifest = self.clone();
        manifest.0.insert(SCHEMA_MEMBER.into(), SCHEMA.into());
        let text = json::sorted(&manifest.metadata()?);
        text.ok_or_else(|| "the metadata is nested too deeply".into())
    }

    /// The name of its folder in layout v2.
    pub fn hash(&self) -> Result<String, FormatError> {
        Ok(json::hash(&self.manifest()?)[..HASH_DIGITS].into())
    }

    /// FlashInfer finds a folder by the hash of its own environment, so no value may be left open.
    pub fn check_exact(&self) -> Result<(), FormatError> {
        let is_open = self.0.values().any(|value| value == WILDCARD);
        if is_open || !self.0.contains_key(VERSION_MEMBER) {
            let cause = "layout v2 needs the exact versions of FlashInfer and its libraries, \
                         which this record lacks; use --dialect v1";
            return Err(cause.into());
        }
        Ok(())
    }
}
