//! What a person types to find workloads, misses, jobs or workers.

use itertools::Itertools;

use super::{DeviceFilter, Invalid, checked_text, limits::NAME_BYTES};

const MAX_WORDS: usize = 16;

/// Every part that is set must hold.
#[derive(Debug, Clone, Default)]
pub struct Search {
    /// Each must be part of a name, tuner, device, key or shape, in any letter case, or else the
    /// start of a workload's id.
    pub words: Vec<String>,
    pub tuner: String,
    /// A workload's whole name.
    pub operator: String,
    pub device: DeviceFilter,
}

impl Search {
    /// Splits at spaces, but keeps a shape such as `1, 64, 56` together, as `1,64,56`.
    pub fn words(text: &str) -> Result<Vec<String>, Invalid> {
        let single_spaced = text.split_whitespace().join(" ");
        let joined_shapes = single_spaced.replace(", ", ",");
        let checked = checked_text("search", &joined_shapes, NAME_BYTES)?;
        let words: Vec<String> = checked.split_whitespace().map(Into::into).collect();
        Invalid::check_limit("search", words.len(), MAX_WORDS, "words")?;
        Ok(words)
    }
}
