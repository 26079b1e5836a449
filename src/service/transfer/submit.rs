//! Stores a batch of submitted records in one revision. A bad item costs only itself.

use std::sync::Arc;

use super::{
    Item, ItemOutcome, Submission, Transfer,
    items::{self, ParsedItems, Refusal, WorkloadsById},
};
use crate::{
    model::{Revision, Status, memory::PARSING},
    service::{
        Error, IdOrKey, Result, naming,
        writes::{Ingested, QueuePermit},
    },
    store::{IngestOutcome, NewRecord},
    text::unparsed::bytes_to_parse,
};

/// A larger submission is parsed off the runtime's threads, since reads are waiting for them.
const INLINE_BYTES: usize = 8 << 10;
/// What a queued record holds beyond its text.
const ITEM_OVERHEAD_BYTES: usize = 512;

impl Transfer {
    /// Gives an outcome for each item, in order, and the revision that holds the records.
    pub async fn submit(&self, submission: Submission) -> Result<(Vec<ItemOutcome>, Revision)> {
        let permit = self.writes.reserve(queued_bytes(&submission))?;
        let source = submission.source.clone();
        let ParsedItems { records, refusals } = self.parse_items(submission).await?;
        let (stored, revision) = self
            .store_and_count(records, &source.worker, permit)
            .await?;
        Ok((merge_outcomes(refusals, stored), revision))
    }

    async fn parse_items(&self, submission: Submission) -> Result<ParsedItems> {
        let by_id = self.workloads_named_by_id(&submission).await?;
        if submission.bytes <= INLINE_BYTES {
            return Ok(items::parse(submission, &by_id)?);
        }
        let turn = self.parsers.clone().acquire_owned().await;
        let workspace = PARSING.take(parsing_bytes(&submission)).await;
        let parsing = tokio::task::spawn_blocking(move || {
            // The thread outlives this call if that is cancelled, so the thread holds both.
            let _held = (turn, workspace);
            items::parse(submission, &by_id)
        });
        Ok(parsing.await??)
    }

    /// Looks up each id prefix once, so that parsing needs no I/O.
    async fn workloads_named_by_id(&self, submission: &Submission) -> Result<WorkloadsById> {
        let mut by_id = WorkloadsById::new();
        for item in &submission.items {
            if let Ok(Item::Fields(fields)) = item
                && let IdOrKey::Id(ids) = &fields.workload.by
                && !by_id.contains_key(ids)
            {
                let workload = match naming::named_workload(&self.store, &fields.workload).await {
                    Ok(workload) => Ok(Arc::new(workload)),
                    // A failure of the database is not the item's fault, so the call fails.
                    Err(error @ Error::Store(_)) => return Err(error),
                    Err(error) => Err(format!("fields.{error}")),
                };
                by_id.insert(ids.clone(), workload);
            }
        }
        Ok(by_id)
    }

    /// Stores the records, and counts the new ones as the worker's.
    async fn store_and_count(
        &self,
        records: Vec<NewRecord>,
        worker: &str,
        permit: QueuePermit,
    ) -> Ingested {
        if records.is_empty() {
            return Ok((Vec::new(), self.revisions.latest_seen()));
        }
        let status = |record: &NewRecord| record.measurement.trial.status();
        let statuses: Vec<Status> = records.iter().map(status).collect();
        let dry_run = false;
        let (outcomes, revision) = self.writes.ingest(records, dry_run, Some(permit)).await?;

        let added = outcomes
            .iter()
            .zip(statuses)
            .filter(|(outcome, _)| matches!(outcome, IngestOutcome::Added(_)))
            .map(|(_, status)| status);
        self.fleet_counter.count_sent(worker, added);
        Ok((outcomes, revision))
    }
}

/// The most memory that it takes to parse one of the submission's lines.
fn parsing_bytes(submission: &Submission) -> usize {
    let line_bytes = |item: &Item| match item {
        Item::Line { text, .. } => text.len(),
        Item::Fields(_) => 0,
    };
    let longest_line = submission.items.iter().flatten().map(line_bytes).max();
    let longest_context = submission.contexts.iter().map(String::len).max();
    bytes_to_parse(longest_line.unwrap_or(0), longest_context.unwrap_or(0))
}

/// About how much memory the submission's records hold while they wait for the writer.
fn queued_bytes(submission: &Submission) -> usize {
    // A record's config is a second copy of a part of its line.
    2 * submission.bytes + ITEM_OVERHEAD_BYTES * submission.items.len()
}

/// Gives each item its refusal, or else the next of the store's outcomes.
fn merge_outcomes(refusals: Vec<Option<Refusal>>, stored: Vec<IngestOutcome>) -> Vec<ItemOutcome> {
    let mut stored = stored.into_iter().map(ItemOutcome::from);
    let outcome = |refusal| match refusal {
        Some(reason) => Some(ItemOutcome::Refused { id: None, reason }),
        None => stored.next(),
    };
    refusals.into_iter().filter_map(outcome).collect()
}
