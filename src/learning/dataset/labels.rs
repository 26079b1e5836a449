//! Works out a dataset's labels: the numbers that a cost model is trained to predict.
//!
//! A label is at most 1, and higher is faster. Of either kind, it is a number that the row's whole
//! group shares, called the group's scale, divided by the row's cost.

use itertools::Itertools;

use super::row::RowGroup;
use crate::model::{Invalid, Workload};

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

impl GroupScales {
    /// With no `wanted` kind, it is throughput if every tuner uses that and it can be worked out.
    pub fn new(
        groups: &[RowGroup],
        wanted: Option<LabelKind>,
        labelling_of: impl Fn(&Workload) -> Labelling,
    ) -> Result<Self, Invalid> {
        let labelling = |group: &RowGroup| labelling_of(&group.setup.workload);
        let labellings = groups.iter().map(labelling).collect_vec();
        let flops = flops(groups, &labellings);

        let uses_throughput = |labelling: &Labelling| labelling.usual == LabelKind::Throughput;
        let kind = match wanted {
            Some(kind) => kind,
            None if flops.is_ok() && labellings.iter().all(uses_throughput) => {
                LabelKind::Throughput
            }
            None => LabelKind::Relative,
        };
        let scales = match kind {
            LabelKind::Relative => relative_scales(groups),
            LabelKind::Throughput => throughput_scales(groups, &flops?),
        };
        Ok(Self { kind, scales })
    }
}

/// The floating-point operations of each group's workload.
fn flops(groups: &[RowGroup], labellings: &[Labelling]) -> Result<Vec<f64>, Invalid> {
    let mut workloads = groups.iter().map(|group| group.setup.workload.id);
    if workloads.all_equal() {
        // The count is on both sides of each label's division, so any number will do.
        return Ok(vec![1.0; groups.len()]);
    }
    let mut flops = Vec::new();
    for (group, labelling) in groups.iter().zip(labellings) {
        let Some(flop) = labelling.flop else {
            return Err(unknown_flop(&group.setup.workload));
        };
        flops.push(flop);
    }
    Ok(flops)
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
