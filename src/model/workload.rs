//! What was tuned: a tuner, that tuner's own key, and a variant where the key is not enough.

use std::{fmt, ops::RangeInclusive};

use serde::{Deserialize, Serialize};

use super::{
    Digest, Invalid, Key, checked_text, id_rules,
    limits::{KEY_BYTES, NAME_BYTES, TENSORS},
    shorten,
};

/// A hash of tuner, key and variant, printed as 16 hex digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkloadId(pub u64);

impl WorkloadId {
    /// The ids that start with these 1 to 16 hex digits.
    pub fn starting_with(digits: &str) -> Option<RangeInclusive<u64>> {
        let is_hex = digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !is_hex || digits.len() > 16 {
            return None;
        }
        let prefix = u64::from_str_radix(digits, 16).ok()?;
        let free_bits = 64 - 4 * digits.len();
        let first = prefix << free_bits;
        let last = first | ((1 << free_bits) - 1);
        Some(first..=last)
    }
}

impl fmt::Display for WorkloadId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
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

impl Tensor {
    fn bytes(&self) -> usize {
        self.name.len() + self.dtype.len() + self.layout.len() + size_of_val(&self.shape[..])
    }
}

/// Only tuner, key and variant say which workload it is.
///
/// The other fields describe it, and the store keeps the first description that it is given.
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
            .field(key.canonical())
            .field(&variant)
            .finish_u64();
        let name = key.leading_string().unwrap_or_default();
        let unnamed = Self {
            id: WorkloadId(id),
            name: tuner.clone(),
            tuner,
            key,
            variant,
            family: String::new(),
            tensors: Vec::new(),
        };
        Ok(unnamed.named(&name))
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
        let bytes = tensors.iter().map(Tensor::bytes).sum();
        Invalid::check_limit("tensors", bytes, KEY_BYTES, "bytes")?;
        Ok(Self { tensors, ..self })
    }

    /// Its id for a message, with the tuner and variant that tell it from others of its key.
    pub fn cited(&self) -> String {
        let tuner_and_variant = format!("{} {}", self.tuner, self.variant);
        format!("{} ({})", self.id, tuner_and_variant.trim())
    }

    /// Whether `key` names this workload, given that the two have the same lookup hash.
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
    fn the_id_is_frozen() {
        let id = workload("mine", r#"["h[\"", [4, 32]]"#).id;
        assert_eq!(id.to_string(), "092ab41fbd200a64");
    }

    #[test]
    fn the_name_comes_from_the_key() {
        assert_eq!(workload("mine", r#"["gemm", 8]"#).name, "gemm");
        assert_eq!(workload("mine", r#""gemm\n8""#).name, "gemm 8");
        assert_eq!(workload("mine", r#"{"m": 8}"#).name, "mine");
    }
}
