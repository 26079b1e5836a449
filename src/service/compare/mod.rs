//! Compares each workload's winner between two revisions, toolchains, devices, codes or sources.
//!
//! Each side's winners go to a temporary file as they are found. Memory holds only their positions,
//! by which they are paired and then sorted.

mod pairing;
mod row;
mod sides;
mod summary;
mod winner_list;

use std::{collections::BTreeMap, sync::Arc};

use tokio::{sync::OwnedSemaphorePermit, task::coop::consume_budget};

use self::{
    pairing::pair_up,
    sides::{Side, Sides},
    winner_list::WinnerList,
};
pub use self::{
    row::{Change, ComparedRow},
    summary::ComparisonSummary,
    winner_list::SideWinner,
};
use super::{
    At, Rank, RecordQuery, Result, bulk, naming,
    recent::{Question, Recent},
    revisions::Revisions,
    slots::Slots,
};
use crate::{
    model::{
        Rules, WorkloadId,
        memory::{KEPT, Share},
    },
    store::Store,
};

pub const DEFAULT_THRESHOLD: f64 = 0.05;
/// How many comparisons are kept for those who sort them and page through them.
const BROWSED: usize = 2;

/// What the two sides differ in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Axis {
    At,
    Toolchain,
    Device,
    Code,
    Source,
}

#[derive(Debug, Clone)]
pub struct CompareQuery {
    pub axis: Axis,
    /// Each side as the caller typed it.
    pub before: String,
    pub after: String,
    /// The records that count on both sides.
    pub records: RecordQuery,
    /// Where both sides are read. It must be the latest for [`Axis::At`].
    pub at: At,
    /// By what share a time must change to count as slower or faster.
    pub threshold: f64,
    pub rank: Rank,
}

pub struct Comparisons {
    store: Store,
    revisions: Arc<Revisions>,
    outgoing_streams: Slots,
    browsed: Recent<Comparison>,
}

/// How often a suite calls each workload. It is empty with no suite.
type Calls = BTreeMap<WorkloadId, u64>;

/// A finished comparison. It holds no connection to the database.
pub struct Comparison {
    pub summary: ComparisonSummary,
    before: WinnerList,
    after: WinnerList,
    /// In the order in which they are given.
    rows: Vec<RowOutline>,
    memory: Share,
    /// `None` if it is browsed, and so holds no stream open.
    slot: Option<OwnedSemaphorePermit>,
}

/// Enough of a row to sort it, and to read it again.
struct RowOutline {
    change: Change,
    /// 0 if it has none.
    ratio: f64,
    count: u64,
    /// The positions of its winners in their lists.
    before: Option<u32>,
    after: Option<u32>,
}

impl Comparisons {
    pub fn new(store: &Store, revisions: &Arc<Revisions>, outgoing_streams: &Slots) -> Self {
        Self {
            store: store.clone(),
            revisions: revisions.clone(),
            outgoing_streams: outgoing_streams.clone(),
            browsed: Recent::new(BROWSED),
        }
    }

    /// It is `NotFound` if a side has no record. It counts no miss.
    pub async fn compare(&self, query: CompareQuery) -> Result<Comparison> {
        let slot = self.outgoing_streams.take()?;
        let sides = Sides::find(&self.store, &self.revisions, &query).await?;
        let calls = self.calls(&query).await?;
        let mut comparison = self.compare_sides(&query, sides, &calls).await?;
        comparison.slot = Some(slot);
        Ok(comparison)
    }

    /// As [`Self::compare`], but it gives a recent comparison again if its sides are unchanged.
    pub async fn browse(&self, query: CompareQuery) -> Result<Arc<Comparison>> {
        let _slot = self.outgoing_streams.take()?;
        // This fails if a purge has since taken records of a side.
        let sides = Sides::find(&self.store, &self.revisions, &query).await?;
        let calls = self.calls(&query).await?;
        let meant = [&sides.before, &sides.after]
            .map(|side| (&side.name, &side.filter, side.selection.revision));
        let question = Question::of((&query, meant, &calls));
        if let Some(comparison) = self.browsed.get(question) {
            return Ok(comparison);
        }
        let comparison = Arc::new(self.compare_sides(&query, sides, &calls).await?);
        self.browsed.keep(question, comparison.clone());
        Ok(comparison)
    }

    async fn calls(&self, query: &CompareQuery) -> Result<Calls> {
        Ok(match query.records.suite.as_str() {
            "" => Calls::new(),
            suite => Calls::from_iter(naming::suite_counts(&self.store, suite).await?),
        })
    }

    async fn compare_sides(
        &self,
        query: &CompareQuery,
        sides: Sides,
        calls: &Calls,
    ) -> Result<Comparison> {
        let summary = ComparisonSummary::of(&sides, query.threshold);
        // One revision's rules name the devices of both sides, so an alias changes no pairing.
        let later = summary.before_revision.max(summary.after_revision);
        let rules = self.store.rules(later).await?;
        let (before, after) = tokio::try_join!(
            self.winners_of(sides.before, query.rank, rules.clone()),
            self.winners_of(sides.after, query.rank, rules),
        )?;

        let mut comparison = Comparison {
            summary,
            before,
            after,
            rows: Vec::new(),
            memory: KEPT.share(),
            slot: None,
        };
        comparison.make_rows(query.axis, calls).await?;
        Ok(comparison)
    }

    /// Each side is a task of its own, so that the two are read at the same time.
    async fn winners_of(&self, side: Side, rank: Rank, rules: Rules) -> Result<WinnerList> {
        let store = self.store.clone();
        bulk::run(async move { WinnerList::read(&store, &side.selection, rank, &rules).await })
            .await?
    }
}

impl Comparison {
    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// The rows that have a ratio come first, the highest first. `position` must be in range.
    pub fn row(&self, position: usize) -> Result<ComparedRow> {
        let outline = &self.rows[position];
        let before = outline.before.map(|at| self.before.get(at)).transpose()?;
        let after = outline.after.map(|at| self.after.get(at)).transpose()?;
        let threshold = self.summary.threshold;
        Ok(ComparedRow::new(before, after, outline.count, threshold))
    }

    async fn make_rows(&mut self, axis: Axis, calls: &Calls) -> Result<()> {
        let mut left_out = 0;
        for workload in WinnerList::workloads_of_both(&self.before, &self.after) {
            let before = self.before.of_workload(workload)?;
            let after = self.after.of_workload(workload)?;
            let pairing = pair_up(axis, &before, &after);
            left_out += pairing.left_out;

            for (before, after) in pairing.pairs {
                // A suite counts by the stored spelling, which `workload` need not be.
                let stored = after
                    .or(before)
                    .map(|listed| WorkloadId(listed.winner.stored_id));
                let count = stored.and_then(|id| calls.get(&id).copied()).unwrap_or(1);
                let row = ComparedRow::new(
                    before.map(|listed| listed.winner.clone()),
                    after.map(|listed| listed.winner.clone()),
                    count,
                    self.summary.threshold,
                );
                self.summary.add(&row);
                self.rows.push(RowOutline {
                    change: row.change,
                    ratio: row.ratio.unwrap_or(0.0),
                    count,
                    before: before.map(|listed| listed.position),
                    after: after.map(|listed| listed.position),
                });
            }
            self.memory.resize(size_of_val(&self.rows[..]))?;
            consume_budget().await;
        }
        // The sort is stable, so equal rows stay in order of workload id.
        self.rows
            .sort_by(|a, b| a.change.cmp(&b.change).then(b.ratio.total_cmp(&a.ratio)));
        self.summary.finish(axis, left_out);
        Ok(())
    }
}
