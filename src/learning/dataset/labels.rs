//! Works out a dataset's labels: the numbers that a cost model is trained to predict.
//!
//! A label is at most 1, and higher is faster. Of either kind, it is a number that the row's whole
//! group shares, called the group's scale, divided by the row's cost.

use super::row::RowGroup;
use crate::model::{Invalid, Workload, WorkloadId};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum LabelKind {
    /// The row's floating-point operations a second, over the highest in the dataset.
    Throughput,
    /// The best cost of the row's group over the row's own.
    #[default]
    Relative,
}

/// What a tuner knows about labelling the rows of one workload.
#[derive(Debug, Clone, Copy, Default)]
pub struct Labelling {
    /// The label that the tuner's own cost model is trained on.
    pub usual: LabelKind,
    /// How many floating-point operations one run takes, if that is known.
    pub flop: Option<f64>,
}

/// The labels of one dataset.
#[derive(Debug)]
pub struct GroupScales {
    pub kind: LabelKind,
    /// One for each group.
    pub scales: Vec<f64>,
}

/// What the workloads of a dataset's groups say about its labels.
#[derive(Debug)]
pub struct GroupLabels {
    labelling_of: fn(&Workload) -> Labelling,
    /// The floating-point operations of each group's workload, as far as they are known.
    flops: Vec<f64>,
    /// About the first workload whose count is not known.
    unknown_flop: Option<Invalid>,
    first_workload: Option<WorkloadId>,
    has_one_workload: bool,
    all_use_throughput: bool,
}

impl GroupLabels {
    pub fn new(labelling_of: fn(&Workload) -> Labelling) -> Self {
        Self {
            labelling_of,
            flops: Vec::new(),
            unknown_flop: None,
            first_workload: None,
            has_one_workload: true,
            all_use_throughput: true,
        }
    }

    pub fn add_group(&mut self, workload: &Workload) {
        let labelling = (self.labelling_of)(workload);
        self.all_use_throughput &= labelling.usual == LabelKind::Throughput;
        self.has_one_workload &= *self.first_workload.get_or_insert(workload.id) == workload.id;
        self.flops.extend(labelling.flop);
        if labelling.flop.is_none() && self.unknown_flop.is_none() {
            self.unknown_flop = Some(unknown_flop(workload));
        }
    }

    /// With no `wanted` kind, it is throughput if every tuner uses that and it can be worked out.
    pub fn scales(
        self,
        groups: &[RowGroup],
        wanted: Option<LabelKind>,
    ) -> Result<GroupScales, Invalid> {
        let flops = match self.unknown_flop {
            // The count is on both sides of each label's division, so any number will do.
            _ if self.has_one_workload => Ok(vec![1.0; groups.len()]),
            Some(unknown) => Err(unknown),
            None => Ok(self.flops),
        };
        let kind = match wanted {
            Some(kind) => kind,
            None if flops.is_ok() && self.all_use_throughput => LabelKind::Throughput,
            None => LabelKind::Relative,
        };
        let scales = match kind {
            LabelKind::Relative => relative_scales(groups),
            LabelKind::Throughput => throughput_scales(groups, &flops?),
        };
        Ok(GroupScales { kind, scales })
    }
}

fn unknown_flop(Workload { name, id, .. }: &Workload) -> Invalid {
    let cause = format!("the FLOP count of {name} ({id}) is not known; use the relative label");
    Invalid::new("label", cause)
}

fn relative_scales(groups: &[RowGroup]) -> Vec<f64> {
    // If a group has no best cost then all its rows failed, and its scale is never used.
    let scale = |group: &RowGroup| group.best_cost.unwrap_or(0.0);
    groups.iter().map(scale).collect()
}

fn throughput_scales(groups: &[RowGroup], flops: &[f64]) -> Vec<f64> {
    let mut highest_throughput = f64::MIN_POSITIVE;
    for (group, flop) in groups.iter().zip(flops) {
        if let Some(best_cost) = group.best_cost {
            highest_throughput = highest_throughput.max(flop / best_cost);
        }
    }
    flops.iter().map(|flop| flop / highest_throughput).collect()
}
