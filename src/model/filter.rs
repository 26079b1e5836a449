//! A choice of records. Every condition that is set must hold.
//!
//! A condition that is ignored widens the choice, which is harmful in a retraction. So whatever
//! applies a filter takes it apart with [`Filter::parts`], and then names every field of each part,
//! with no `..`. A new field does not compile until all of those places have dealt with it.

use std::sync::Arc;

use super::{Device, RecordId, Rules, Setup, Status, Target, WorkloadId};

#[derive(Debug, Clone, Default, PartialEq)]
pub enum DeviceFilter {
    #[default]
    Any,
    Unnamed,
    Named(Device),
}

impl DeviceFilter {
    /// Only this device, or only records that name none.
    pub fn only(device: Option<Device>) -> Self {
        device.map_or(Self::Unnamed, Self::Named)
    }

    /// `device` decides which names are joined, so it must be as the read's revision sees it.
    pub fn accepts(&self, device: Option<&Device>) -> bool {
        match self {
            Self::Any => true,
            Self::Unnamed => device.is_none(),
            Self::Named(name) => device.is_some_and(|device| device.is_called(name)),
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
    /// The filter as the rules of a revision see it, for targets that are seen by the same.
    pub fn seen_by(&self, rules: &Rules) -> Self {
        match self {
            Self::Having(wanted) => Self::Having(wanted.seen_by(rules)),
            Self::Exactly(wanted) => Self::Exactly(wanted.seen_by(rules)),
        }
    }

    pub fn accepts(&self, target: &Target) -> bool {
        match self {
            Self::Having(wanted) => target.has_options_of(wanted),
            Self::Exactly(wanted) => wanted.may_mean(target),
        }
    }
}

/// Conditions on records. An empty string or list is no condition.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// `Some` of an empty list chooses nothing.
    pub workloads: Option<Vec<WorkloadId>>,
    pub tuner: String,
    /// Part of the workload's name, in any letter case.
    pub name: String,
    pub target: Option<TargetFilter>,
    pub device: DeviceFilter,
    pub toolchain: String,
    pub code: String,
    /// A source's whole name, a folder above it, or the last parts of its path.
    pub source: String,
    pub worker: String,
    pub token_id: String,
    pub ids: Vec<RecordId>,
    pub status: Option<Status>,
    /// Measured at or after this time, in Unix seconds.
    pub since: Option<f64>,
    /// Measured before this time, in Unix seconds.
    pub until: Option<f64>,
    /// Choose among retracted records instead of visible ones.
    pub retracted: bool,
}

impl Filter {
    /// Its conditions, sorted by what they are about.
    pub fn parts(&self) -> FilterParts<'_> {
        let Self {
            workloads,
            tuner,
            name,
            target,
            device,
            toolchain,
            code,
            source,
            worker,
            token_id,
            ids,
            status,
            since,
            until,
            retracted,
        } = self;
        FilterParts {
            workload: WorkloadConditions {
                ids: workloads.as_deref(),
                record_ids: ids,
                tuner,
                name,
            },
            series: SeriesConditions {
                target: target.as_ref(),
                device,
                toolchain,
                code,
            },
            source: SourceConditions {
                name: source,
                worker,
                token_id,
            },
            record: RecordConditions {
                ids,
                status: *status,
                since: *since,
                until: *until,
            },
            retracted: *retracted,
        }
    }

    /// Whether it has no condition, and so chooses every visible or every retracted record.
    pub fn chooses_all(&self) -> bool {
        let FilterParts {
            workload,
            series,
            source,
            record,
            retracted: _,
        } = self.parts();
        workload.is_empty() && series.is_empty() && source.is_empty() && record.is_empty()
    }
}

/// The fields of a [`Filter`], sorted by what they are about.
#[derive(Clone, Copy)]
pub struct FilterParts<'a> {
    pub workload: WorkloadConditions<'a>,
    pub series: SeriesConditions<'a>,
    pub source: SourceConditions<'a>,
    pub record: RecordConditions<'a>,
    pub retracted: bool,
}

/// What a filter asks of a record's workload.
#[derive(Clone, Copy)]
pub struct WorkloadConditions<'a> {
    pub ids: Option<&'a [WorkloadId]>,
    /// Half of a record's id is its workload's id.
    pub record_ids: &'a [RecordId],
    pub tuner: &'a str,
    pub name: &'a str,
}

impl WorkloadConditions<'_> {
    pub fn is_empty(&self) -> bool {
        let Self {
            ids,
            record_ids,
            tuner,
            name,
        } = self;
        ids.is_none() && record_ids.is_empty() && tuner.is_empty() && name.is_empty()
    }
}

/// What a filter asks of where a record was measured.
#[derive(Clone, Copy)]
pub struct SeriesConditions<'a> {
    pub target: Option<&'a TargetFilter>,
    pub device: &'a DeviceFilter,
    pub toolchain: &'a str,
    pub code: &'a str,
}

impl SeriesConditions<'_> {
    pub fn is_empty(&self) -> bool {
        let Self {
            target,
            device,
            toolchain,
            code,
        } = self;
        target.is_none() && **device == DeviceFilter::Any && toolchain.is_empty() && code.is_empty()
    }

    /// Whether they hold for the records of this setup on this device.
    pub fn accepts(&self, setup: &Setup, measured_on: Option<&Device>) -> bool {
        let Self {
            target,
            device,
            toolchain,
            code,
        } = self;
        device.accepts(measured_on)
            && target.is_none_or(|wanted| wanted.accepts(&setup.target))
            && (toolchain.is_empty() || *toolchain == setup.toolchain)
            && (code.is_empty() || *code == setup.code)
    }
}

/// What a filter asks of where a record came from.
#[derive(Clone, Copy)]
pub struct SourceConditions<'a> {
    pub name: &'a str,
    pub worker: &'a str,
    pub token_id: &'a str,
}

impl SourceConditions<'_> {
    pub fn is_empty(&self) -> bool {
        let Self {
            name,
            worker,
            token_id,
        } = self;
        name.is_empty() && worker.is_empty() && token_id.is_empty()
    }
}

/// What a filter asks of a record's own values.
#[derive(Clone, Copy)]
pub struct RecordConditions<'a> {
    pub ids: &'a [RecordId],
    pub status: Option<Status>,
    pub since: Option<f64>,
    pub until: Option<f64>,
}

impl RecordConditions<'_> {
    pub fn is_empty(&self) -> bool {
        let Self {
            ids,
            status,
            since,
            until,
        } = self;
        ids.is_empty() && status.is_none() && since.is_none() && until.is_none()
    }
}
