//! What a record's key is, and what it says about its workload.
//!
//! Solvers compete on a problem, so the key of a time is MIOpen's own, as a string. Parameters are
//! one solver's and compete with no other's, so their key is `[key, solver]`.

use serde::{Deserialize, Serialize};

use super::convolution::Convolution;
use crate::model::{Invalid, Workload};

pub const TUNER: &str = "miopen";

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum WorkloadKey {
    Times(String),
    Parameters(String, String),
}

impl WorkloadKey {
    pub fn of(workload: &Workload) -> Option<Self> {
        serde_json::from_str(workload.key.json()).ok()
    }

    /// The text before the `=` of its line.
    pub fn problem(&self) -> &str {
        match self {
            Self::Times(problem) | Self::Parameters(problem, _) => problem,
        }
    }
}

pub fn convolution_of(workload: &Workload) -> Option<Convolution> {
    Convolution::parse(WorkloadKey::of(workload)?.problem())
}

pub fn describe(workload: Workload) -> Result<Workload, Invalid> {
    let Some(key) = WorkloadKey::of(&workload) else {
        return Ok(workload);
    };
    let convolution = Convolution::parse(key.problem());
    let operator = match &convolution {
        Some(convolution) => convolution.operator(),
        None if workload.variant.is_empty() => TUNER.into(),
        None => workload.variant.clone(),
    };
    // The name is also the family, within which configs are suggested.
    let name = match key {
        WorkloadKey::Times(_) => operator,
        WorkloadKey::Parameters(_, solver) => format!("{operator}:{solver}"),
    };
    let tensors = convolution.map(|convolution| convolution.tensors());
    let named = workload.named(&name);
    named.with_tensors(tensors.unwrap_or_default())
}
