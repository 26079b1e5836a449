//! Answers best-config queries, in three steps.
//!
//! 1. The cache gives the best record of each of the workload's series. Of a workload that has
//!    many, `parts` first reads only those that can give a hit.
//! 2. The policy chooses the series that may answer, or says why none may.
//! 3. `winners` picks one record among those series. If its rules leave none, step 2 is repeated.
//!
//! A query that comes again skips all three, since its answer is remembered while it holds.

mod answer;
mod cache;
mod hit;
mod lenders;
mod matching;
mod miss;
mod outcome;
mod parts;
mod policy;
mod query;
mod statuses;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, sync::Arc};

pub use self::{
    answer::{Answer, Choice, Hit, Miss, MissKind},
    matching::Match,
    query::{BestQuery, Policy},
};
use self::{
    cache::{BestCache, CachedWorkload},
    parts::Parts,
};
use super::{
    At, Error, IdOrKey, Result, WorkloadRef,
    freshness::{Basis, Freshness},
    likeness::Distances,
    naming,
    remembered::{Fresh, Remembered, Spelling},
    revisions::Revisions,
};
use crate::{
    model::{Invalid, LookupHash, Revision, WorkloadId},
    store::Store,
};

/// How many workload ids have their lookup hash remembered.
const REMEMBERED_IDS: usize = 1 << 15;

pub struct Best {
    store: Store,
    revisions: Arc<Revisions>,
    distances: Arc<Distances>,
    cache: BestCache,
    parts: Parts,
    answers: Remembered<(Arc<BestQuery>, Answer)>,
    /// Never stale, since a workload's key does not change.
    lookups_by_id: quick_cache::sync::Cache<WorkloadId, LookupHash>,
}

impl Best {
    pub fn new(
        store: &Store,
        freshness: &Arc<Freshness>,
        revisions: &Arc<Revisions>,
        distances: &Arc<Distances>,
        cache_bytes: u64,
    ) -> Self {
        let answers_bytes = cache_bytes / 3;
        Self {
            store: store.clone(),
            revisions: revisions.clone(),
            distances: distances.clone(),
            cache: BestCache::new(store, freshness, cache_bytes - answers_bytes),
            parts: Parts::new(store),
            answers: Remembered::new(freshness, answers_bytes),
            lookups_by_id: quick_cache::sync::Cache::new(REMEMBERED_IDS),
        }
    }

    /// As [`Self::answer`], for a query that is parsed only if its answer is not remembered.
    pub async fn answer_as_spelt(
        &self,
        spelling: Spelling,
        at: &At,
        parse: impl FnOnce() -> Result<BestQuery, Invalid>,
    ) -> Result<(Arc<BestQuery>, Answer)> {
        if *at == At::Latest
            && let Some(((query, answer), revision)) = self.answers.latest(spelling)
        {
            return Ok((query, Answer { revision, ..answer }));
        }
        // Boxing keeps this future out of a cached answer's, which is copied several times.
        Box::pin(self.answer_and_remember(spelling, at, parse()?)).await
    }

    async fn answer_and_remember(
        &self,
        spelling: Spelling,
        at: &At,
        query: BestQuery,
    ) -> Result<(Arc<BestQuery>, Answer)> {
        let mut at = at.clone();
        if at != At::Latest {
            let revision = self.revisions.resolve(&at).await?;
            if let Some((query, answer)) = self.answers.at(spelling, revision) {
                return Ok((query, Answer { revision, ..answer }));
            }
            at = At::Revision(revision);
        }
        let seen_before = self.answers.seen();
        let mut answer = self.answer(&query, &at).await?;
        let query = Arc::new(query);
        // A new workload can make the prefix of an id ambiguous.
        let is_prefix = matches!(&query.workload.by, IdOrKey::Id(ids) if ids.start() != ids.end());
        if let Some(basis) = answer.basis.take().filter(|_| !is_prefix) {
            let fresh = Fresh {
                answer: (query.clone(), answer.clone()),
                bytes: query.bytes() + answer.bytes(),
                basis,
                revision: answer.revision,
                seen_before,
            };
            self.answers.keep(spelling, fresh);
        }
        Ok((query, answer))
    }

    /// Answers one query. A miss is an answer, not an error.
    pub async fn answer(&self, query: &BestQuery, at: &At) -> Result<Answer> {
        // The database is not asked for the latest revision, since that would be I/O.
        let pinned = match at {
            At::Latest => None,
            _ => Some(self.revisions.resolve(at).await?),
        };
        let Some(lookup) = self.lookup_hash(&query.workload).await? else {
            let revision = pinned.unwrap_or_else(|| self.revisions.latest_seen());
            let never_tried = CachedWorkload::default();
            return self.answer_from(query, None, &never_tried, revision).await;
        };

        let (at_hand, is_costly) = match pinned {
            None => {
                let at_hand = self.cache.latest_if_cheap(lookup).await?;
                let is_costly = at_hand.is_none();
                (at_hand, is_costly)
            }
            Some(revision) => (None, self.cache.is_costly_at(lookup, revision)),
        };
        if is_costly
            && let Some(answer) = Box::pin(self.answer_from_part(query, lookup, pinned)).await?
        {
            return Ok(answer);
        }
        let (cached, revision) = match (at_hand, pinned) {
            (Some(found), _) => found,
            (None, None) => self.cache.latest(lookup).await?,
            (None, Some(revision)) => {
                let by_lookup = Box::pin(self.cache.at(&[lookup], revision)).await?;
                (by_lookup[&lookup].clone(), revision)
            }
        };
        self.answer_from(query, Some(lookup), &cached, revision)
            .await
    }

    /// `None` unless a part of the workload settles the answer.
    async fn answer_from_part(
        &self,
        query: &BestQuery,
        lookup: LookupHash,
        pinned: Option<Revision>,
    ) -> Result<Option<Answer>> {
        let named_at = pinned.unwrap_or_else(|| self.revisions.latest_seen());
        let rules = self.store.rules(named_at).await?;
        let Some(part) = self.parts.read(query, lookup, &rules).await? else {
            return Ok(None);
        };
        let revision = pinned.unwrap_or(part.bests.revision);
        if part.bests.since > revision {
            return Ok(None);
        }
        let answer = self
            .answer_from(query, Some(lookup), &part, revision)
            .await?;
        let hit = answer.outcome.as_ref();
        let is_settled = hit.is_ok_and(|hit| parts::is_settled(query, &part, hit));
        Ok(is_settled.then_some(answer))
    }

    /// Answers queries at one revision, reading all that is not cached in one statement.
    ///
    /// An invalid query gets an error of its own, and the others are still answered.
    pub async fn answer_many(
        &self,
        queries: &[&BestQuery],
        revision: Revision,
    ) -> Result<Vec<Result<Answer>>> {
        let mut lookups = Vec::with_capacity(queries.len());
        let mut wanted = Vec::with_capacity(queries.len());
        for query in queries {
            let lookup = self.lookup_hash(&query.workload).await;
            match lookup {
                Err(error @ Error::Store(_)) => return Err(error),
                Ok(Some(hash)) => wanted.push(hash),
                _ => {}
            }
            lookups.push(lookup);
        }
        let by_lookup = self.cache.at(&wanted, revision).await?;

        let never_tried = CachedWorkload::default();
        let mut answers = Vec::with_capacity(queries.len());
        for (query, lookup) in queries.iter().zip(lookups) {
            let answer = match lookup {
                Ok(Some(hash)) => Ok(self
                    .answer_from(query, Some(hash), &by_lookup[&hash], revision)
                    .await?),
                Ok(None) => Ok(self
                    .answer_from(query, None, &never_tried, revision)
                    .await?),
                Err(invalid) => Err(invalid),
            };
            answers.push(answer);
        }
        Ok(answers)
    }

    /// The best record of every series of the workloads with these lookup hashes, from the cache.
    pub(super) async fn workload_bests(
        &self,
        lookups: &[LookupHash],
        revision: Revision,
    ) -> Result<HashMap<LookupHash, Arc<CachedWorkload>>> {
        self.cache.at(lookups, revision).await
    }

    /// `None` if the reference is an id that no workload has.
    async fn lookup_hash(&self, reference: &WorkloadRef) -> Result<Option<LookupHash>> {
        let ids = match &reference.by {
            IdOrKey::Key(key) => return Ok(Some(key.lookup_hash())),
            IdOrKey::Id(ids) => ids,
        };
        // A mere prefix is looked up each time, since a new workload can make it ambiguous.
        let is_whole_id = ids.start() == ids.end();
        if is_whole_id && let Some(lookup) = self.lookups_by_id.get(&WorkloadId(*ids.start())) {
            return Ok(Some(lookup));
        }

        let mut workloads = Box::pin(naming::named_workloads(&self.store, reference)).await?;
        let Some(workload) = workloads.pop() else {
            return Ok(None);
        };
        let lookup = workload.key.lookup_hash();
        self.lookups_by_id.insert(workload.id, lookup);
        Ok(Some(lookup))
    }

    async fn answer_from(
        &self,
        query: &BestQuery,
        lookup: Option<LookupHash>,
        cached: &CachedWorkload,
        revision: Revision,
    ) -> Result<Answer> {
        let mut basis = lookup.map(Basis::of_workload).unwrap_or_default();
        let (outcome, workload) = match policy::named_series(query, &cached.bests.series_bests) {
            Ok(all_series) => {
                let outcome = self.outcome(query, cached, &all_series, revision, &mut basis);
                (
                    outcome.await?,
                    Some(all_series[0].record.setup.workload.clone()),
                )
            }
            Err(miss) => (Err(miss), None),
        };
        Ok(Answer {
            outcome,
            workload,
            revision,
            basis: lookup.and(Some(basis)),
        })
    }
}
