//! Named sets of workloads with counts, and what is tuned of them.
//!
//! A suite has no history, so a read at any revision uses it as it is now. Its answers come from
//! `best`, and count no miss.

mod answers;
mod from_list;
mod from_source;
mod jobs;

use std::sync::Arc;

pub use self::{
    answers::{SuiteAnswer, SuiteQuery, SuiteTotals},
    from_list::NewSuiteEntry,
    jobs::SuiteJobs,
};
use super::{
    Error, Result, best::Best, bulk, fleet::Fleet, naming, now, revisions::Revisions, writes::Queue,
};
use crate::{
    model::{Counting, RepeatedCount, Suite, SuiteEntry, excerpt, limits::SUITES},
    store::{Store, SuiteOutcome},
};

/// About the memory of an entry, beside its text.
const ENTRY_BYTES: usize = 384;

/// What a suite is made from.
pub enum SuiteOrigin {
    Source { name: String, counting: Counting },
    List(Vec<NewSuiteEntry>, RepeatedCount),
}

pub struct Suites {
    store: Store,
    writes: Queue,
    revisions: Arc<Revisions>,
    best: Arc<Best>,
    fleet: Arc<Fleet>,
}

impl Suites {
    pub fn new(
        store: &Store,
        writes: &Queue,
        revisions: &Arc<Revisions>,
        best: &Arc<Best>,
        fleet: &Arc<Fleet>,
    ) -> Self {
        Self {
            store: store.clone(),
            writes: writes.clone(),
            revisions: revisions.clone(),
            best: best.clone(),
            fleet: fleet.clone(),
        }
    }

    /// Stores a suite, and says whether it replaced another. To store the same again is no error.
    pub async fn create(
        self: &Arc<Self>,
        name: &str,
        origin: SuiteOrigin,
        may_replace: bool,
    ) -> Result<(Suite, bool)> {
        let suites = self.clone();
        let (source, entries) = bulk::run(async move { suites.gather(origin).await }).await??;
        let suite = Suite::new(name, &source, &entries, now());

        let text_bytes = entries.iter().map(SuiteEntry::text_bytes).sum();
        let permit = self.writes.reserve(memory_for(entries.len(), text_bytes))?;
        let input = (suite.clone(), entries, permit);
        let saving = self
            .writes
            .run_without_revision(input, move |writer, input| {
                let (suite, entries, _) = input;
                Box::pin(writer.save_suite(suite, entries, may_replace))
            });
        match saving.await? {
            SuiteOutcome::Created => Ok((suite, false)),
            SuiteOutcome::Replaced => Ok((suite, true)),
            SuiteOutcome::Unchanged(stored) => Ok((stored, false)),
            SuiteOutcome::NameTaken => Err(Error::AlreadyExists(format!(
                "name: the suite {} exists with other entries; give --replace to replace it",
                excerpt(name)
            ))),
            SuiteOutcome::TooMany => Err(Error::Precondition(format!(
                "a database may have at most {SUITES} suites; delete some"
            ))),
        }
    }

    pub async fn delete(&self, name: &str) -> Result<Suite> {
        let deleting = self
            .writes
            .run_without_revision(name.to_owned(), |writer, name| {
                Box::pin(writer.delete_suite(name))
            });
        match deleting.await? {
            Some(deleted) => Ok(deleted),
            None => Err(naming::unknown_suite(&self.store, name).await),
        }
    }

    /// It is `NotFound`, with the nearest names, if there is none.
    pub async fn named(&self, name: &str) -> Result<Suite> {
        naming::named_suite(&self.store, name).await
    }

    /// Up to `limit` suites whose names come after `after`.
    pub async fn list(&self, after: &str, limit: usize) -> Result<Vec<Suite>> {
        Ok(self.store.suites(after, limit).await?)
    }

    /// Up to `limit` entries from the position `start` on. There are fewer only at the end.
    pub async fn entries(
        &self,
        suite: &Suite,
        start: usize,
        limit: usize,
    ) -> Result<Vec<SuiteEntry>> {
        let entries = self.store.suite_entries(suite, start, limit).await?;
        if entries.len() < limit.min(suite.workloads.saturating_sub(start)) {
            return Err(replaced_meanwhile(suite));
        }
        Ok(entries)
    }

    /// As [`Self::named`], for a reader who has begun with the suite that has this id.
    pub async fn still_named(&self, name: &str, id: i64) -> Result<Suite> {
        let suite = self.named(name).await?;
        if suite.id != id {
            return Err(replaced_meanwhile(&suite));
        }
        Ok(suite)
    }

    /// The name of the source, which is empty for a list, and the entries.
    async fn gather(&self, origin: SuiteOrigin) -> Result<(String, Vec<SuiteEntry>)> {
        match origin {
            SuiteOrigin::Source { name, counting } => self.read_source(name, counting).await,
            SuiteOrigin::List(list, repeated) => {
                Ok((String::new(), self.read_list(&list, repeated).await?))
            }
        }
    }
}

/// A key is held in two spellings.
fn memory_for(entries: usize, text_bytes: usize) -> usize {
    entries * ENTRY_BYTES + 2 * text_bytes
}

fn replaced_meanwhile(suite: &Suite) -> Error {
    Error::Precondition(format!(
        "the suite {} was replaced or deleted while it was being read; ask again",
        excerpt(&suite.name)
    ))
}
