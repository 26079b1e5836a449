//! Adds up the rows of a comparison.

use super::{Axis, Change, ComparedRow, Sides};
use crate::model::Revision;

#[derive(Debug, Clone, Default)]
pub struct ComparisonSummary {
    /// Each side's whole name.
    pub before: String,
    pub after: String,
    pub before_revision: Revision,
    pub after_revision: Revision,
    pub threshold: f64,
    /// How many rows have a ratio.
    pub compared: u64,
    /// These two go by the threshold alone.
    pub slower: u64,
    pub faster: u64,
    pub slower_within_noise: u64,
    pub faster_within_noise: u64,
    pub winners_changed: u64,
    pub only_before: u64,
    pub only_after: u64,
    pub untimed: u64,
    /// The geometric mean of the ratios, weighted by the rows' counts.
    pub ratio: Option<f64>,
    /// Seconds for all calls of the rows that have a ratio.
    pub total_before: f64,
    pub total_after: f64,
    pub warnings: Vec<String>,
    calls: f64,
    sum_of_logs: f64,
    with_other_code: u64,
}

impl ComparisonSummary {
    /// With no row yet.
    pub(super) fn of(sides: &Sides, threshold: f64) -> Self {
        Self {
            before: sides.before.name.clone(),
            after: sides.after.name.clone(),
            before_revision: sides.before.selection.revision,
            after_revision: sides.after.selection.revision,
            threshold,
            warnings: sides.warnings.clone(),
            ..Self::default()
        }
    }

    pub(super) fn add(&mut self, row: &ComparedRow) {
        match row.change {
            Change::Slower => {
                self.slower += 1;
                self.slower_within_noise += u64::from(row.within_noise);
            }
            Change::Faster => {
                self.faster += 1;
                self.faster_within_noise += u64::from(row.within_noise);
            }
            Change::Same => {}
            Change::OnlyBefore => self.only_before += 1,
            Change::Untimed => self.untimed += 1,
            Change::OnlyAfter => self.only_after += 1,
        }
        self.winners_changed += u64::from(row.winner_changed);

        if let (Some(before), Some(after)) = (&row.before, &row.after)
            && let (Some(cost_before), Some(cost_after)) = (before.cost, after.cost)
        {
            let count = row.count as f64;
            self.compared += 1;
            self.with_other_code += u64::from(before.code != after.code);
            self.calls += count;
            self.sum_of_logs += count * (cost_after / cost_before).ln();
            self.total_before += count * cost_before;
            self.total_after += count * cost_after;
        }
    }

    /// `left_out` is how many winners are in no row.
    pub(super) fn finish(&mut self, axis: Axis, left_out: usize) {
        self.ratio = (self.calls > 0.0).then(|| (self.sum_of_logs / self.calls).exp());
        if left_out > 0 {
            self.warnings.push(format!(
                "{left_out} winners are left out, since another target or toolchain stands for \
                 their device; --target and --toolchain choose"
            ));
        }
        if self.with_other_code > 0 && axis != Axis::Code {
            self.warnings.push(format!(
                "in {} of the rows the sides also differ in their code; --code chooses one",
                self.with_other_code
            ));
        }
        let has_no_pair = self.compared + self.untimed == 0;
        if has_no_pair && self.only_before > 0 && self.only_after > 0 {
            let rule = match axis {
                Axis::Device => "",
                _ => " on the same device and target",
            };
            self.warnings
                .push(format!("the sides have no workload in common{rule}"));
        }
    }
}
