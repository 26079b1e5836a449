//! The families of kernels. Each has a table of its own, and only a file's path says which.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::columns::{BATCH, GEMM_SIZES};
use crate::{model::excerpt, text::FormatError, tuners::format::Hints};

const NAME_BYTES: usize = 100;
/// The file's own name, and the folders above it that may name its family.
const SEARCHED_PARTS: usize = 3;
/// Words that may be added to a family's name, or left out of it.
const FILLERS: [&str; 7] = ["tuned", "gemm", "csv", "all", "trials", "config", "configs"];

pub const FMOE: &str = "tuned_fmoe";
pub const FHMOE: &str = "tuned_fhmoe";
pub const BF16_GEMM: &str = "bf16_tuned_gemm";

/// The known families, by their tables' names.
const FAMILIES: [&str; 22] = [
    "a4w4_blockscale_tuned_gemm",
    "a4w4_mxscale_bpreshuffle_tuned_gemm",
    "a4w6_asm_tuned_gemm",
    "a6w4_asm_tuned_gemm",
    "a6w6_blockscale_tuned_gemm",
    "a8w8_blockscale_abpreshuffle_tuned_gemm",
    "a8w8_blockscale_bpreshuffle_tuned_gemm",
    "a8w8_blockscale_group32_tuned_gemm",
    "a8w8_blockscale_mxscale_bpreshuffle_tuned_gemm",
    "a8w8_blockscale_tuned_gemm",
    "a8w8_bpreshuffle_tuned_gemm",
    "a8w8_mxfp8_bpreshuffle_tuned_gemm",
    "a8w8_tuned_batched_gemm",
    "a8w8_tuned_gemm",
    WITHOUT_VARIABLE,
    "batched_gemm_a8w8_blockscale_mxscale_bpreshuffle_tuned",
    "batched_gemm_a8w8_blockscale_mxscale_tuned",
    "bf16_tuned_batched_gemm",
    BF16_GEMM,
    FHMOE,
    FMOE,
    "tuned_grouped_fmoe",
];
/// An old table whose path is fixed.
const WITHOUT_VARIABLE: &str = "asm_a8w8_gemm";

/// A family, by the name of its table without `.csv`. It need not be a known one.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Family(String);

impl Family {
    /// The name becomes a file's, so only plain ones will do.
    pub fn named(name: &str) -> Result<Self, FormatError> {
        let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
        if name.is_empty() || name.len() > NAME_BYTES || !name.bytes().all(is_plain) {
            return Err(format!("{} is no name of a family, such as {FMOE}", excerpt(name)).into());
        }
        Ok(Self(name.into()))
    }

    /// The known family that the file's name holds, or else the name of a folder above it.
    pub fn of_path(hints: &Hints, is_moe: bool) -> Option<Self> {
        let mut parts = hints.path_parts().take(SEARCHED_PARTS);
        let name = parts.find_map(|part| family_in(part, is_moe))?;
        Some(Self(name.into()))
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    /// The variable that points aiter to the family's tables, if one is known.
    pub fn variable(&self) -> Option<String> {
        let name = self.name();
        if !FAMILIES.contains(&name) || name == WITHOUT_VARIABLE {
            return None;
        }
        let end = match (name, name.strip_suffix("_tuned_gemm")) {
            ("a4w4_blockscale_tuned_gemm", _) => "gemm_a4w4".into(),
            ("a6w6_blockscale_tuned_gemm", _) => "gemm_a6w6".into(),
            (_, Some(kind)) => format!("gemm_{kind}"),
            (_, None) => name.split('_').filter(|word| *word != "tuned").join("_"),
        };
        Some(format!("AITER_CONFIG_{}", end.to_uppercase()))
    }

    /// The key columns that older files lack, with the one value that aiter then supported.
    pub fn implied_keys(&self) -> &'static [(&'static str, &'static str)] {
        match self.name() {
            "a8w8_tuned_gemm" => &[("q_dtype_w", "torch.int8")],
            BF16_GEMM => &[("bpreshuffle", "False")],
            _ => &[],
        }
    }

    /// A column's name in this family's files.
    pub fn spell(&self, column: &str) -> String {
        let is_size = column == BATCH || GEMM_SIZES.contains(&column);
        if is_size && self.0.starts_with("batched_gemm") {
            column.to_lowercase()
        } else {
            column.into()
        }
    }

    pub fn winners_file(&self) -> String {
        format!("{}.csv", self.0)
    }

    pub fn trials_file(&self) -> String {
        self.file_with("profile")
    }

    pub fn untuned_file(&self) -> String {
        self.file_with("untuned")
    }

    fn file_with(&self, word: &str) -> String {
        match self.0.rsplit_once("tuned") {
            Some((before, after)) => format!("{before}{word}{after}.csv"),
            None => format!("{word}_{}.csv", self.0),
        }
    }
}

fn family_in(name: &str, is_moe: bool) -> Option<&'static str> {
    let name = name.to_lowercase().replace(['-', ' ', '.'], "_");
    let name = name.replace("untuned", "tuned").replace("profile", "tuned");
    let families = || {
        let all = FAMILIES.into_iter();
        all.filter(move |family| family.ends_with("moe") == is_moe)
    };
    // This is aiter's own rule, which allows a model's name on either side.
    let inside = families().filter(|family| name.contains(family));
    let longest = inside.max_by_key(|family| family.len());
    longest.or_else(|| families().find(|family| telling_words(family) == telling_words(&name)))
}

fn telling_words(name: &str) -> BTreeSet<&str> {
    let words = name.split('_');
    words.filter(|word| !FILLERS.contains(word)).collect()
}
