//! Takes back what a long change moved before it was cancelled, failed or died.
//!
//! No reader ever saw those moves, and none sees them go. The records go back first and the series
//! afterwards, because reads distrust what a series says for as long as it is marked as changed.

use std::collections::BTreeSet;

use super::{
    Result, StoreWriter,
    claim::{NO_CLAIM, SeenClaim, TAKING_BACK},
    sql::{Sql, sql},
    writer::WriteTransaction,
};
use crate::model::Revision;

/// How many records are moved back in one transaction.
const PAGE_RECORDS: usize = 4096;

/// Whether the next revision can be made.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NextRevision {
    Free,
    /// Another process is making it.
    Claimed,
    /// A page of an abandoned change has been taken back, and there may be more.
    BeingFreed,
}

impl StoreWriter {
    /// If a long change has been abandoned, this takes back a page of it.
    pub async fn free_next_revision(&mut self) -> Result<NextRevision> {
        let claim = SeenClaim::read(self.connection().await?).await?;
        if claim.id == NO_CLAIM {
            return Ok(NextRevision::Free);
        }
        if !claim.is_abandoned(self.store())? {
            return Ok(NextRevision::Claimed);
        }

        let mut write = self.begin().await?;
        // Another writer may have got here first, or the owner may have ended after all.
        let take_over = sql!(
            "UPDATE head SET claim = {TAKING_BACK} WHERE claim IN ({seen}, {TAKING_BACK})
             RETURNING revision + 1",
            TAKING_BACK,
            seen = claim.id,
        );
        let unmade: Vec<Revision> = take_over.fetch_column(&mut write.transaction).await?;
        if let Some(&revision) = unmade.first() {
            write.take_back_page(revision).await?;
        }
        write.commit().await?;
        Ok(NextRevision::BeingFreed)
    }
}

impl WriteTransaction<'_> {
    async fn take_back_page(&mut self, revision: Revision) -> Result<()> {
        let query = sql!(
            "SELECT record FROM moves WHERE until = {revision}
             ORDER BY record LIMIT {PAGE_RECORDS}",
            revision,
            PAGE_RECORDS,
        );
        let records: Vec<i64> = query.fetch_column(&mut self.transaction).await?;
        if let Some(&last) = records.last() {
            return self.move_back(revision, last).await;
        }

        let series = self.changed_series(revision, 0).await?;
        if !series.is_empty() {
            return self.count_back(revision, &series).await;
        }

        let update = sql!("UPDATE head SET moved = revision");
        update.execute(&mut self.transaction).await?;
        self.end_claim().await
    }

    /// Moves back the records whose numbers are at most `last`.
    async fn move_back(&mut self, revision: Revision, last: i64) -> Result<()> {
        let update = sql!(
            "UPDATE records SET series = m.series, since = m.since
             FROM moves m
             WHERE m.until = {revision} AND m.record <= {last} AND records.seq = m.record",
            revision,
            last,
        );
        let delete = sql!(
            "DELETE FROM moves WHERE until = {revision} AND record <= {last}",
            revision,
            last,
        );
        for statement in [update, delete] {
            statement
                .plan_afresh()
                .execute(&mut self.transaction)
                .await?;
        }
        Ok(())
    }

    async fn count_back(&mut self, revision: Revision, series: &BTreeSet<i64>) -> Result<()> {
        let seqs = Sql::list(series.iter().copied());
        // When a series last changed is lost. A later revision than the true one is safe.
        let update = sql!(
            "UPDATE series
             SET records = series.records - c.records, failures = series.failures - c.failures,
                 changed = c.revision - 1
             FROM changes c
             WHERE c.revision = {revision} AND c.series IN {seqs} AND series.seq = c.series",
            revision,
            seqs = seqs.clone(),
        );
        let delete = sql!(
            "DELETE FROM changes WHERE revision = {revision} AND series IN {seqs}",
            revision,
            seqs,
        );
        for statement in [update, delete] {
            statement
                .plan_afresh()
                .execute(&mut self.transaction)
                .await?;
        }
        self.recount_recency(series, revision).await
    }
}
