//! What a caller gets: a hit and how far to trust it, or a miss and its reason.

use std::sync::Arc;

use super::Match;
use crate::{
    model::{Device, Record, Revision, Setup, Workload},
    service::{Caveat, freshness::Basis},
};

/// Guesses of the memory that things take, beside their text.
const RECORD_BYTES: usize = 400;
const SETUP_BYTES: usize = 1200;

#[derive(Debug, Clone)]
pub struct Answer {
    pub outcome: Result<Hit, Miss>,
    /// The workload, if the query names exactly one that has records.
    pub workload: Option<Arc<Workload>>,
    pub revision: Revision,
    /// `None` if any write may change it.
    pub(super) basis: Option<Basis>,
}

impl Answer {
    /// About how much memory it keeps from being freed.
    pub(super) fn bytes(&self) -> usize {
        // The factor allows for what is derived from the key.
        let setup_bytes = |setup: &Setup| SETUP_BYTES + 3 * setup.workload.key.json().len();
        match &self.outcome {
            Ok(hit) => record_bytes(&hit.record) + setup_bytes(&hit.record.setup),
            Err(miss) => {
                let choices = miss.choices.iter().map(|choice| setup_bytes(&choice.setup));
                miss.reason.len() + choices.sum::<usize>()
            }
        }
    }
}

/// About how much memory a record takes beside its setup.
pub(super) fn record_bytes(record: &Record) -> usize {
    RECORD_BYTES + record.trial.original.len() + record.trial.field_bytes()
}

#[derive(Debug, Clone)]
pub struct Hit {
    pub matched: Match,
    pub record: Arc<Record>,
    /// How often the record's config was timed, in the trials that counted.
    pub measurements: u64,
    /// How often it failed there.
    pub failures: u64,
    /// The median of those times, if it won by that.
    pub median_cost: Option<f64>,
    /// By what share the runner-up is slower.
    pub margin: Option<f64>,
    pub caveats: Vec<Caveat>,
}

impl Hit {
    /// Whether the query names a toolchain and the record has another.
    pub fn has_other_toolchain(&self) -> bool {
        self.caveats.contains(&Caveat::OtherToolchain)
    }

    /// What to beware of before using this config, as a sentence; empty if nothing.
    pub fn caveat(&self) -> String {
        let mut parts = Vec::from_iter(self.match_caveat());
        parts.extend(
            self.caveats
                .iter()
                .filter_map(|caveat| self.explain(caveat)),
        );
        if self.record.trial.mean_cost().is_none() {
            parts.push("its source kept no time".into());
        }
        parts.join("; ")
    }

    fn explain(&self, caveat: &Caveat) -> Option<String> {
        let setup = &self.record.setup;
        let text = match caveat {
            // The match tells of the first. The second is true of most hits, so it would be noise.
            Caveat::Borrowed | Caveat::Unconfirmed => return None,
            Caveat::OtherToolchain => {
                format!("measured under another toolchain, {:?}", setup.toolchain)
            }
            Caveat::OldToolchain { latest } => {
                format!("never timed under the device's latest toolchain, {latest:?}")
            }
            Caveat::OtherCode if setup.code.is_empty() => {
                "the records stored last have no code, and others have one".into()
            }
            Caveat::OtherCode => {
                format!("of the code {:?}; the device has others", setup.code)
            }
            Caveat::UnknownCode => "its code is unknown, so it may be another kernel's".into(),
        };
        Some(text)
    }

    fn match_caveat(&self) -> Option<String> {
        let device = device_name(&self.record);
        let caveat = match self.matched {
            Match::Exact | Match::Model => return None,
            Match::Device => "measured on this device, but with other target options".into(),
            Match::Unnamed => {
                "no device is named, so it may have been measured on any machine".into()
            }
            Match::Arch => format!("borrowed from {device}, which has the same architecture"),
            Match::Family => format!("borrowed from {device}, which is only of the same family"),
            Match::Key => format!(
                "measured on {device}; TVM's rule takes the fastest device with a shared key"
            ),
        };
        Some(caveat)
    }
}

/// The record's device, as a sentence names it.
pub(super) fn device_name(record: &Record) -> &str {
    record
        .device
        .as_ref()
        .map_or("a device with no name", Device::name)
}

#[derive(Debug, Clone)]
pub struct Miss {
    pub kind: MissKind,
    /// A sentence for people.
    pub reason: String,
    pub choices: Vec<Choice>,
}

/// Why no record answers. `docs/matching.md` defines each kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MissKind {
    NeverTried,
    AllFailed,
    Ambiguous,
    OtherDevices,
    UnnamedOnly,
    OtherTargets,
    OtherToolchains,
    OtherCode,
}

/// A place where the workload does have records, which the caller could ask about instead.
#[derive(Debug, Clone)]
pub struct Choice {
    pub setup: Arc<Setup>,
    pub device: Option<Device>,
    /// Empty if it stands for several.
    pub toolchain: String,
}
