//! Asks `best` about each workload of a suite, and adds the answers up.

use std::sync::Arc;

use itertools::Itertools;

use super::Suites;
use crate::{
    model::{Device, Revision, Suite, SuiteEntry, Target, Workload},
    service::{Answer, BestQuery, IdOrKey, Policy, Rank, Result, WorkloadRef, fleet::is_borrowing},
};

/// A query about every workload of a suite. The fields are those of a [`BestQuery`].
#[derive(Debug, Clone)]
pub struct SuiteQuery {
    /// Empty for each entry's own.
    pub target: Arc<Target>,
    pub label: Option<Device>,
    pub toolchain: String,
    /// Empty for each entry's own.
    pub code: String,
    pub policy: Policy,
    pub rank: Rank,
}

impl Default for SuiteQuery {
    fn default() -> Self {
        Self {
            target: Arc::default(),
            label: None,
            toolchain: String::new(),
            code: String::new(),
            policy: Policy::Own,
            rank: Rank::Lowest,
        }
    }
}

impl SuiteQuery {
    pub(super) fn about(&self, entry: &SuiteEntry) -> BestQuery {
        let workload = &entry.workload;
        let target = if self.target.is_empty() {
            &entry.target
        } else {
            &self.target
        };
        let code = if self.code.is_empty() {
            &entry.code
        } else {
            &self.code
        };
        BestQuery {
            workload: WorkloadRef {
                by: IdOrKey::Key(workload.key.clone()),
                tuner: workload.tuner.clone(),
                variant: (!entry.any_variant).then(|| workload.variant.clone()),
            },
            target: target.clone(),
            label: self.label.clone(),
            toolchain: self.toolchain.clone(),
            code: code.clone(),
            policy: self.policy,
            rank: self.rank,
        }
    }
}

#[derive(Debug)]
pub struct SuiteAnswer {
    pub entry: SuiteEntry,
    pub answer: Answer,
}

impl SuiteAnswer {
    /// The stored workload if it has records, since that says more than the entry does.
    pub fn workload(&self) -> &Arc<Workload> {
        let stored = self.answer.workload.as_ref();
        stored.unwrap_or(&self.entry.workload)
    }

    /// The seconds of one call, by which the winner won. `None` if it is untuned or untimed.
    pub fn cost(&self) -> Option<f64> {
        let hit = self.answer.outcome.as_ref().ok()?;
        hit.median_cost.or(hit.record.trial.mean_cost())
    }
}

/// What some answers add up to. All numbers but the cost count workloads.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct SuiteTotals {
    pub tuned: u64,
    pub untuned: u64,
    /// Those of the tuned ones whose winner has no time.
    pub untimed: u64,
    /// Those of the tuned ones whose winner is another device's or toolchain's.
    pub borrowed: u64,
    /// The sum of count times cost over the timed ones.
    pub cost: f64,
}

impl SuiteTotals {
    pub fn add(&mut self, answered: &SuiteAnswer) {
        if answered.answer.outcome.is_err() {
            self.untuned += 1;
            return;
        }
        self.tuned += 1;
        self.borrowed += u64::from(is_borrowing(&answered.answer));
        match answered.cost() {
            Some(cost) => self.cost += answered.entry.count as f64 * cost,
            None => self.untimed += 1,
        }
    }

    /// `None` if no workload has a time.
    pub fn total_cost(&self) -> Option<f64> {
        (self.tuned > self.untimed).then_some(self.cost)
    }

    /// Whether every workload is in the total.
    pub fn is_complete(&self) -> bool {
        self.untuned == 0 && self.untimed == 0
    }

    /// What the total leaves out, as in `2 untuned and 1 untimed of 12 workloads`.
    pub fn left_out(&self) -> Option<String> {
        if self.is_complete() {
            return None;
        }
        let kinds = [(self.untuned, "untuned"), (self.untimed, "untimed")];
        let present = kinds.into_iter().filter(|(number, _)| *number > 0);
        let mut parts = present.map(|(number, kind)| format!("{number} {kind}"));
        let all = self.tuned + self.untuned;
        let noun = if all == 1 { "workload" } else { "workloads" };
        Some(format!("{} of {all} {noun}", parts.join(" and ")))
    }
}

impl Suites {
    /// How many answers to hold at a time, since each has a whole record.
    pub const ANSWERS_AT_ONCE: usize = 128;

    /// The answers for up to `limit` entries from the position `start` on.
    pub async fn answers(
        &self,
        suite: &Suite,
        query: &SuiteQuery,
        revision: Revision,
        start: usize,
        limit: usize,
    ) -> Result<Vec<SuiteAnswer>> {
        let entries = self.entries(suite, start, limit).await?;
        let queries = entries.iter().map(|entry| query.about(entry)).collect_vec();
        let queries = queries.iter().collect_vec();
        let answers = self.best.answer_many(&queries, revision).await?;

        let mut answered = Vec::with_capacity(entries.len());
        for (entry, answer) in entries.into_iter().zip(answers) {
            let answer = answer?;
            answered.push(SuiteAnswer { entry, answer });
        }
        Ok(answered)
    }

    /// What the answers for the whole suite add up to.
    pub async fn totals(
        &self,
        suite: &Suite,
        query: &SuiteQuery,
        revision: Revision,
    ) -> Result<SuiteTotals> {
        let mut totals = SuiteTotals::default();
        for start in (0..suite.workloads).step_by(Self::ANSWERS_AT_ONCE) {
            let answers = self.answers(suite, query, revision, start, Self::ANSWERS_AT_ONCE);
            for answered in answers.await? {
                totals.add(&answered);
            }
        }
        Ok(totals)
    }
}
