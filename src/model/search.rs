//! What a person types to find workloads, misses, jobs or workers.

use super::{DeviceFilter, Invalid, checked_text, limits::NAME_BYTES};

const WORDS: usize = 16;

/// Every part that is set must hold.
#[derive(Debug, Clone, Default)]
pub struct Search {
    /// Each is part of a name, tuner, device, key or shape, in any case; or the start of a workload's id.
    pub words: Vec<String>,
    pub tuner: String,
    /// A workload's whole name.
    pub operator: String,
    pub device: DeviceFilter,
}

impl Search {
    /// Splits at spaces, but keeps a shape such as `1, 64, 56` together, as `1,64,56`.
    pub fn words(text: &str) -> Result<Vec<String>, Invalid> {
        let text = text
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .replace(", ", ",");
        let words: Vec<String> = checked_text("search", &text, NAME_BYTES)?
            .split_whitespace()
            .map(Into::into)
            .collect();
        Invalid::check_limit("search", words.len(), WORDS, "words")?;
        Ok(words)
    }
}
