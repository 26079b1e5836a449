//! What Helion looks a winner up by, and the file name that follows from it.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::python_repr;
use crate::text::FormatError;

/// How a field appears in the text that Helion hashes.
#[derive(Clone, Copy)]
enum Spelling {
    Bare,
    /// Left out if it has this value.
    BareUnless(&'static str),
    Quoted,
}

/// In the order of that text. A key has only the fields of its class and its version of Helion.
const FIELDS: &[(&str, Spelling)] = &[
    ("specialization_key", Spelling::Bare),
    ("extra_results", Spelling::Bare),
    ("kernel_source_hash", Spelling::Quoted),
    ("hardware", Spelling::Quoted),
    ("runtime_name", Spelling::Quoted),
    ("backend", Spelling::Quoted),
    ("config_spec_hash", Spelling::Quoted),
    ("extra_cache_key", Spelling::Quoted),
    ("helion_key", Spelling::Quoted),
    ("torch_key", Spelling::Quoted),
    ("triton_key", Spelling::Quoted),
    ("compiler_seed_results", Spelling::BareUnless("()")),
    ("best_of_k", Spelling::BareUnless("1")),
    ("search_policy_hash", Spelling::Quoted),
];

#[derive(Deserialize)]
pub struct CacheKey {
    #[serde(rename = "type")]
    class: String,
    /// Each as Python's `str` gives it.
    pub fields: BTreeMap<String, String>,
}

impl CacheKey {
    pub fn required(&self, name: &str) -> Result<&str, FormatError> {
        let value = self.fields.get(name).filter(|value| !value.is_empty());
        let missing = || format!("\"key\" has no {name:?} among its \"fields\"").into();
        value.map(String::as_str).ok_or_else(missing)
    }

    /// The hash that names the key's file, unless the key has something that is not known here.
    pub fn hash(&self) -> Option<String> {
        let is_known = |name: &String| FIELDS.iter().any(|(known, _)| known == name);
        if !self.fields.keys().all(is_known) {
            return None;
        }
        let mut parts = Vec::new();
        for &(name, spelling) in FIELDS {
            let Some(value) = self.fields.get(name) else {
                continue;
            };
            let text = match spelling {
                Spelling::BareUnless(default) if value == default => continue,
                Spelling::Bare | Spelling::BareUnless(_) => value.clone(),
                Spelling::Quoted => python_repr::of_string(value)?,
            };
            parts.push(format!("{name}={text}"));
        }
        let text = format!("{}({})", self.class, parts.iter().join(", "));
        Some(hex::encode(Sha256::digest(text)))
    }
}

/// Whether the text is a SHA-256 as Helion writes one.
pub fn is_hash(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
