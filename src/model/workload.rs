//! What was tuned: a tuner, that tuner's own key, and a variant where the key is not enough.

use std::{fmt, iter, ops::RangeInclusive};

use serde::{Deserialize, Serialize};

use super::{
    Digest, Invalid, Key, Rules, checked_text, id_rules,
    limits::{KEY_BYTES, NAME_BYTES, TENSORS},
    shorten,
};

/// A hash of tuner, key and variant, printed as 16 hex digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkloadId(pub u64);

impl WorkloadId {
    fn of(tuner: &str, canonical_key: &str, variant: &str) -> Self {
        let hash = Digest::new("workload/1")
            .field(tuner)
            .field(canonical_key)
            .field(variant);
        Self(hash.finish_u64())
    }

    /// The value of [`Workload::spelling_ids`].
    pub fn of_spellings(tuner: &str, key: &Key, variant: &str) -> Option<[Self; 2]> {
        let spellings = id_rules::joined_spellings(tuner, key.canonical())?;
        Some(spellings.map(|spelling| Self::of(tuner, &spelling, variant)))
    }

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
    /// Of its names and its shape.
    pub fn bytes(&self) -> usize {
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
    /// The ids of its key's spellings, the plain one first, if its tuner takes several for one.
    pub spelling_ids: Option<[WorkloadId; 2]>,
}

impl Workload {
    /// A workload named after the string that leads its key, or else after its tuner.
    pub fn new(tuner: &str, key: Key, variant: &str) -> Result<Self, Invalid> {
        let tuner = id_rules::checked_tuner_name(tuner)?;
        if tuner.is_empty() {
            return Err(Invalid::new("tuner", "is required"));
        }
        let variant = checked_text("variant", variant, NAME_BYTES)?.to_owned();
        let name = key.leading_string().unwrap_or_default();
        let unnamed = Self {
            id: WorkloadId::of(&tuner, key.canonical(), &variant),
            spelling_ids: WorkloadId::of_spellings(&tuner, &key, &variant),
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

    /// The size of its key, tuner, variant and name together.
    pub fn text_bytes(&self) -> usize {
        self.key.json().len() + self.tuner.len() + self.variant.len() + self.name.len()
    }

    /// Its id for a message, with the tuner and variant that tell it from others of its key.
    pub fn cited(&self) -> String {
        let tuner_and_variant = format!("{} {}", self.tuner, self.variant);
        format!("{} ({})", self.id, tuner_and_variant.trim())
    }

    /// Whether `key` names this workload, given that the two have the same lookup hash.
    pub fn answers_to(&self, key: &Key) -> bool {
        self.key == *key || id_rules::flattens_keys(&self.tuner) || self.is_joined_with(key)
    }

    fn is_joined_with(&self, key: &Key) -> bool {
        let plain = |key: &Key| id_rules::plain_spelling(key.canonical());
        self.has_other_spellings() && plain(&self.key) == plain(key)
    }

    /// Whether its records compete with those that are stored under another spelling of its key.
    pub fn has_other_spellings(&self) -> bool {
        self.spelling_ids.is_some()
    }

    /// The id that it shares with those spellings. Usually it is its own.
    pub fn joined_id(&self) -> WorkloadId {
        self.spelling_ids.map_or(self.id, |[plain, _]| plain)
    }

    /// Its own id, and then those of the other spellings, whether they are stored or not.
    pub fn ids(&self) -> impl Iterator<Item = WorkloadId> {
        let spellings = self.spelling_ids.into_iter().flatten();
        iter::once(self.id).chain(spellings.filter(|id| *id != self.id))
    }

    /// The workload as the rules of a revision see it. Release 1 joined no spellings.
    pub fn seen_by(mut self, rules: &Rules) -> Self {
        if rules.is_release_1() {
            self.spelling_ids = None;
        }
        self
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
    fn a_block_shapes_spellings_are_joined_and_keep_their_ids() {
        let plain = workload("vllm_moe", r#"["E=8,N=64,block_shape=[128,128]", 1]"#);
        let spaced = workload("vllm_moe", r#"["E=8,N=64,block_shape=[128, 128]", 1]"#);
        assert_ne!(spaced.id, plain.id);
        assert_eq!([plain.joined_id(), spaced.joined_id()], [plain.id; 2]);
        itertools::assert_equal(plain.ids(), [plain.id, spaced.id]);
        itertools::assert_equal(spaced.ids(), [spaced.id, plain.id]);
        assert_eq!(plain.key.lookup_hash(), spaced.key.lookup_hash());
        assert!(plain.answers_to(&spaced.key) && spaced.answers_to(&plain.key));

        let nested = Key::parse(r#"["E=8,N=64,block_shape=[128, 128]", [1]]"#).unwrap();
        assert!(!plain.answers_to(&nested));
        let of_another_tuner = workload("mine", spaced.key.json());
        assert_eq!(of_another_tuner.joined_id(), of_another_tuner.id);
        assert!(!of_another_tuner.answers_to(&plain.key));
    }

    #[test]
    fn the_name_comes_from_the_key() {
        assert_eq!(workload("mine", r#"["gemm", 8]"#).name, "gemm");
        assert_eq!(workload("mine", r#""gemm\n8""#).name, "gemm 8");
        assert_eq!(workload("mine", r#"{"m": 8}"#).name, "mine");
    }
}
