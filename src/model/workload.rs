//! What was tuned: a tuner plus that tuner's own key.

use std::{borrow::Cow, fmt, ops::RangeInclusive};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{
    Digest, Invalid, checked_text, id_rules,
    json::{self, Bools},
    limits::{KEY_BYTES, NAME_BYTES, TENSORS},
    shorten,
};

/// A hash of tuner, key and variant, printed as 16 hex digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkloadId(pub u64);

impl WorkloadId {
    /// The ids that start with these 1 to 16 hex digits.
    pub fn starting_with(digits: &str) -> Option<RangeInclusive<u64>> {
        let is_hex = digits.len() <= 16 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        let prefix = u64::from_str_radix(digits, 16).ok().filter(|_| is_hex)?;
        let free_bits = 64 - 4 * digits.len();
        Some(prefix << free_bits..=prefix << free_bits | ((1 << free_bits) - 1))
    }
}

impl fmt::Display for WorkloadId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

/// A hash of a key with its nesting removed. It needs no tuner, and finds every workload that the key could mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LookupHash(pub u64);

/// A tuner's key: JSON that compares by value, with `true` equal to `1` as in Python.
#[derive(Debug, Clone)]
pub struct Key {
    text: String,
    canonical: String,
}

impl Key {
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        Invalid::check_limit("key", text.len(), KEY_BYTES, "bytes")?;
        let canonical = json::canonical(text, Bools::AsNumbers)
            .map_err(|error| Invalid::new("key", format!("is not valid JSON: {error}")))?;
        Ok(Self {
            text: text.into(),
            canonical,
        })
    }

    /// The key as JSON text, as it was written.
    pub fn json(&self) -> &str {
        &self.text
    }

    pub fn lookup_hash(&self) -> LookupHash {
        // auto_scheduler hands out its keys as strings that hold JSON, and callers pass them on as they are.
        let quoted = self.canonical.starts_with("\"[").then(|| {
            let inner: String = serde_json::from_str(&self.canonical).ok()?;
            json::canonical(&inner, Bools::AsNumbers).ok()
        });
        let canonical = quoted
            .flatten()
            .map_or(Cow::from(&self.canonical), Cow::from);
        let mut flat = Vec::with_capacity(canonical.len());
        let (mut quoted, mut escaped) = (false, false);
        for &byte in canonical.as_bytes() {
            let separates = !quoted && matches!(byte, b'[' | b']' | b',');
            if !separates {
                flat.push(byte);
            } else if flat.last().is_some_and(|last| *last != b',') {
                flat.push(b',');
            }
            quoted ^= byte == b'"' && !escaped;
            escaped = quoted && byte == b'\\' && !escaped;
        }
        LookupHash(Digest::new("lookup/1").field(flat).finish_u64())
    }

    /// The key itself if it is a string, or the string that leads it.
    fn leading_string(&self) -> Option<String> {
        let items: Option<Vec<&RawValue>> = serde_json::from_str(&self.canonical).ok();
        let first = items
            .as_ref()
            .and_then(|items| items.first())
            .map_or(&*self.canonical, |item| item.get());
        serde_json::from_str(first).ok()
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.canonical == other.canonical
    }
}

/// A tensor in the tuner's own spelling. Empty strings mean "not stated".
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tensor {
    pub name: String,
    pub shape: Vec<i64>,
    pub dtype: String,
    pub layout: String,
}

/// Only tuner, key and variant say which workload it is; the rest describes it, and the first stored is kept.
#[derive(Debug, Clone, PartialEq)]
pub struct Workload {
    pub id: WorkloadId,
    pub tuner: String,
    pub key: Key,
    pub variant: String,
    pub name: String,
    /// Shared by workloads that are one operator at different shapes.
    pub family: String,
    pub tensors: Vec<Tensor>,
}

impl Workload {
    /// A workload named after the string that leads its key, or else after its tuner.
    pub fn new(tuner: &str, key: Key, variant: &str) -> Result<Self, Invalid> {
        let tuner = id_rules::checked_tuner_name(tuner)?;
        if tuner.is_empty() {
            return Err(Invalid::new("tuner", "is required"));
        }
        let variant = checked_text("variant", variant, NAME_BYTES)?.to_owned();
        let id = Digest::new("workload/1")
            .field(&tuner)
            .field(&key.canonical)
            .field(&variant)
            .finish_u64();
        let name = key.leading_string().unwrap_or_default();
        let (id, family, tensors) = (WorkloadId(id), String::new(), Vec::new());
        Ok(Self {
            id,
            name: tuner.clone(),
            tuner,
            key,
            variant,
            family,
            tensors,
        }
        .named(&name))
    }

    /// Sets name and family. A name only describes, so an awkward one is tidied, not refused.
    pub fn named(mut self, name: &str) -> Self {
        let name = name.replace(char::is_control, " ");
        if !name.trim().is_empty() {
            self.name = shorten(name.trim(), NAME_BYTES).into();
        }
        self.family = self.name.clone();
        self
    }

    pub fn with_tensors(self, tensors: Vec<Tensor>) -> Result<Self, Invalid> {
        Invalid::check_limit("tensors", tensors.len(), TENSORS, "tensors")?;
        let size = |tensor: &Tensor| {
            tensor.name.len() + tensor.dtype.len() + tensor.layout.len() + 8 * tensor.shape.len()
        };
        Invalid::check_limit(
            "tensors",
            tensors.iter().map(size).sum(),
            KEY_BYTES,
            "bytes",
        )?;
        Ok(Self { tensors, ..self })
    }

    /// Its id, with what tells it from other workloads of its key.
    pub fn cited(&self) -> String {
        format!(
            "{} ({})",
            self.id,
            [&*self.tuner, &self.variant].join(" ").trim()
        )
    }

    /// Whether `key`, whose lookup hash is this workload's, names it.
    pub fn answers_to(&self, key: &Key) -> bool {
        self.key == *key || id_rules::flattens_keys(&self.tuner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn workload(tuner: &str, key: &str) -> Workload {
        Workload::new(tuner, Key::parse(key).unwrap(), "").unwrap()
    }

    #[test]
    fn keys_compare_by_value() {
        let id = workload("autotvm", r#"["dense", [8, 4], true]"#).id;
        assert_eq!(id, workload("AutoTVM", r#"["dense",[8.0,4],1]"#).id);
        assert_ne!(id, workload("autotvm", r#"["dense",["8",4],1]"#).id);
        assert_ne!(id, workload("autotvm", r#"["dense",8,4,1]"#).id);
        assert_ne!(id, workload("mine", r#"["dense",[8,4],1]"#).id);
    }

    #[test]
    fn lookup_ignores_nesting_but_not_boundaries() {
        let hash = |key| Key::parse(key).unwrap().lookup_hash();
        assert_eq!(
            hash(r#"["h", [4, 32], [], [[4], 32]]"#),
            hash(r#"["h", 4, 32, 4, 32]"#)
        );
        assert_eq!(hash(r#""[\"h\", [4, 32]]""#), hash(r#"["h", 4, 32]"#));
        assert_ne!(hash(r#"["h", 4, 32]"#), hash(r#"["h", 43, 2]"#));
        assert_ne!(hash(r#"["h[", 4]"#), hash(r#"["h]", 4]"#));
    }

    #[test]
    fn the_name_comes_from_the_key() {
        assert_eq!(workload("mine", r#"["gemm", 8]"#).name, "gemm");
        assert_eq!(workload("mine", r#""gemm\n8""#).name, "gemm 8");
        assert_eq!(workload("mine", r#"{"m": 8}"#).name, "mine");
    }
}
