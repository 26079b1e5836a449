//! A choice of records. Every part that is set must hold.

use std::sync::Arc;

use super::{Device, RecordId, Status, Target, WorkloadId};

#[derive(Debug, Clone, Default, PartialEq)]
pub enum DeviceFilter {
    #[default]
    Any,
    Unnamed,
    Named(Device),
}

impl DeviceFilter {
    pub fn accepts(&self, device: Option<&Device>) -> bool {
        match self {
            Self::Any => true,
            Self::Unnamed => device.is_none(),
            Self::Named(named) => device == Some(named),
        }
    }
}

#[derive(Debug, Clone)]
pub enum TargetFilter {
    /// The same kind, with at least these options.
    Having(Arc<Target>),
    /// The same kind and options.
    Exactly(Arc<Target>),
}

impl TargetFilter {
    pub fn accepts(&self, target: &Target) -> bool {
        match self {
            Self::Having(wanted) => target.has_options_of(wanted),
            Self::Exactly(wanted) => target.same_options(wanted),
        }
    }
}

/// Empty strings and lists choose everything; `workloads: Some(vec![])` chooses nothing.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub workloads: Option<Vec<WorkloadId>>,
    pub tuner: String,
    /// Part of the workload's name, in any case.
    pub name: String,
    pub target: Option<TargetFilter>,
    pub device: DeviceFilter,
    pub toolchain: String,
    /// A source's whole name, a folder above it, or the last parts of its path.
    pub source: String,
    pub worker: String,
    pub token_id: String,
    pub ids: Vec<RecordId>,
    pub status: Option<Status>,
    pub since: Option<f64>,
    pub until: Option<f64>,
    /// Choose among retracted records instead of visible ones.
    pub retracted: bool,
}

impl Filter {
    /// Whether it says anything about workload, target, device or toolchain.
    pub fn narrows_setups(&self) -> bool {
        self.workloads.is_some()
            || self.target.is_some()
            || self.device != DeviceFilter::Any
            || !self.ids.is_empty()
            || [&self.tuner, &self.name, &self.toolchain]
                .iter()
                .any(|text| !text.is_empty())
    }

    pub fn narrows_sources(&self) -> bool {
        [&self.source, &self.worker, &self.token_id]
            .iter()
            .any(|text| !text.is_empty())
    }

    pub fn chooses_all(&self) -> bool {
        !(self.narrows_setups()
            || self.narrows_sources()
            || self.status.is_some()
            || self.since.or(self.until).is_some())
    }
}
