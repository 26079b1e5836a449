//! Answers best-config queries, in three steps.
//!
//! 1. The cache gives the best record of each of the workload's series.
//! 2. The policy chooses the series that may answer, or says why none may.
//! 3. `winners` picks one record among those series. If its rules leave none, step 2 is repeated.
//!
//! A cached answer does no I/O. Each step that does is boxed, so that the future of a cached answer
//! stays small: it is copied several times on its way through the server.

mod answer;
mod cache;
mod hit;
mod lenders;
mod loader;
mod matching;
mod miss;
mod policy;
mod query;
mod statuses;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;

pub use self::{
    answer::{Answer, Choice, Hit, Miss, MissKind},
    matching::Match,
    query::{BestQuery, Policy},
};
use self::{
    cache::{BestCache, CachedWorkload},
    matching::Group,
    policy::{Offer, Question},
    statuses::Statuses,
};
use super::{
    At, Error, IdOrKey, Result, WorkloadRef,
    freshness::Freshness,
    likeness::Distances,
    naming,
    revisions::Revisions,
    winners::{KnownSeries, Ruling},
};
use crate::{
    model::{LookupHash, Machine, Revision, SeriesBest, Status, WorkloadId},
    store::Store,
};

/// How many workload ids have their lookup hash remembered.
const REMEMBERED_IDS: usize = 1 << 15;

pub struct Best {
    store: Store,
    revisions: Arc<Revisions>,
    distances: Arc<Distances>,
    cache: BestCache,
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
        Self {
            store: store.clone(),
            revisions: revisions.clone(),
            distances: distances.clone(),
            cache: BestCache::new(store, freshness, cache_bytes),
            lookups_by_id: quick_cache::sync::Cache::new(REMEMBERED_IDS),
        }
    }

    /// Answers one query. A miss is an answer, not an error.
    pub async fn answer(&self, query: &BestQuery, at: &At) -> Result<Answer> {
        // The database is not asked for the latest revision, since that would be I/O.
        let pinned = match at {
            At::Latest => None,
            _ => Some(Box::pin(self.revisions.resolve(at)).await?),
        };
        let Some(lookup) = self.lookup_hash(&query.workload).await? else {
            let revision = pinned.unwrap_or_else(|| self.revisions.latest_seen());
            return self
                .answer_from(query, &CachedWorkload::default(), revision)
                .await;
        };
        let (cached, revision) = match pinned {
            None => self.cache.latest(lookup).await?,
            Some(revision) => {
                let by_lookup = Box::pin(self.cache.at(&[lookup], revision)).await?;
                (by_lookup[&lookup].clone(), revision)
            }
        };
        self.answer_from(query, &cached, revision).await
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
                Ok(Some(hash)) => Ok(self.answer_from(query, &by_lookup[&hash], revision).await?),
                Ok(None) => Ok(self.answer_from(query, &never_tried, revision).await?),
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
        cached: &CachedWorkload,
        revision: Revision,
    ) -> Result<Answer> {
        let (outcome, workload) = match policy::named_series(query, &cached.bests.series_bests) {
            Ok(all_series) => {
                let outcome = self.outcome(query, cached, &all_series, revision).await?;
                (outcome, Some(all_series[0].record.setup.workload.clone()))
            }
            Err(miss) => (Err(miss), None),
        };
        Ok(Answer {
            outcome,
            workload,
            revision,
        })
    }

    /// Tries what the policy offers, until the rules leave one of its offers a winner.
    async fn outcome(
        &self,
        query: &BestQuery,
        cached: &CachedWorkload,
        all_series: &[&SeriesBest],
        revision: Revision,
    ) -> Result<Result<Hit, Miss>> {
        let rules = match query.policy {
            // An alias can tell the vendor of a device that this workload has no records on.
            Policy::Closest => Box::pin(self.store.rules(revision)).await?,
            Policy::Own | Policy::Tvm => cached.bests.rules.clone(),
        };
        let query = &*query.seen_by(&rules);
        let mut question = Question {
            query,
            is_release_1: rules.is_release_1(),
            statuses: Statuses::default(),
        };
        let mut ruling = Ruling::of(rules);
        if query.policy == Policy::Tvm {
            ruling = ruling.like_tvm();
        }

        loop {
            let mut offer = match policy::decide(&question, all_series) {
                Ok(offer) => offer,
                Err(miss) => return Ok(Err(miss)),
            };
            let group = self.take_group(query, &mut offer, revision).await?;
            let witnesses = if ruling.follows_evidence {
                lenders::witnesses(offer.own_series, &group, &query.toolchain)
            } else {
                Group::new()
            };
            let known = KnownSeries {
                workload: &cached.bests,
                group: &group,
                witnesses: &witnesses,
                rank: query.rank,
            };
            let Some(winning) = hit::winning_record(&self.store, cached, &known, &ruling).await?
            else {
                question.statuses.lower(&group, Status::Failed);
                continue;
            };
            let status = winning.assessment.winner.record.status;
            if status > offer.status {
                question.statuses.lower(&group, status);
                continue;
            }
            let caveats = winning
                .assessment
                .caveats(all_series, query.wanted(), &ruling);
            return Ok(Ok(winning.into_hit(offer.matched, caveats)));
        }
    }

    async fn take_group<'a>(
        &self,
        query: &BestQuery,
        offer: &mut Offer<'a>,
        revision: Revision,
    ) -> Result<Group<'a>> {
        let position = match offer.groups.len() {
            1 => 0,
            _ => Box::pin(self.most_alike(query, &offer.groups, revision)).await?,
        };
        Ok(offer.groups.swap_remove(position))
    }

    /// The position of the donor whose measurements are most like those of the query's device.
    async fn most_alike(
        &self,
        query: &BestQuery,
        donors: &[Group<'_>],
        revision: Revision,
    ) -> Result<usize> {
        let machines = donors
            .iter()
            .map(|donor| donor[0].record.machine())
            .collect_vec();
        let target = if query.target.is_empty() {
            &machines[0].target
        } else {
            &query.target
        };
        let own = Machine {
            target: target.clone(),
            device: query.device().cloned(),
        };
        self.distances.most_alike(&own, &machines, revision).await
    }
}
