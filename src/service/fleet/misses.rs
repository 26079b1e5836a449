//! Lists the misses that are still untuned, the most frequent first, and removes misses.
//!
//! Storing a record does not touch the misses. Instead, each miss is looked up again when it is
//! listed, and is forgotten if it has an answer by then.

use std::sync::Arc;

use itertools::{Itertools, izip};

use super::{Fleet, needs, policy};
use crate::{
    model::{
        Workload,
        fleet::{Job, JobKind, Need},
    },
    service::{At, IdOrKey, MissKind, Result, WorkloadRef},
    store::{JoinedMisses, MissCount, MissFilter, Store},
};

/// How many misses are read at a time.
const MISSES_AT_ONCE: usize = 128;

#[derive(Debug)]
pub struct MissedLookup {
    pub count: MissCount,
    /// Why the lookup misses at the latest revision.
    pub kind: MissKind,
    /// Whether its tuner needs a module that the server lacks.
    pub needs_module: bool,
    /// Its open job, or else its newest.
    pub job: Option<Job>,
}

/// Reads the stored counts that a filter chooses, a page at a time.
pub(super) struct MissPages<'a> {
    store: &'a Store,
    /// The filter for the next page. It is `None` after the last.
    rest: Option<MissFilter>,
    /// It is read with the first page.
    joined: Option<JoinedMisses>,
    now: f64,
}

impl<'a> MissPages<'a> {
    pub fn new(store: &'a Store, filter: MissFilter, now: f64) -> Self {
        Self {
            store,
            rest: Some(filter),
            joined: None,
            now,
        }
    }

    /// Gives each name of a device its own count.
    fn unjoined(mut self) -> Self {
        self.joined = Some(JoinedMisses::default());
        self
    }

    pub async fn next(&mut self) -> Result<Option<Vec<MissCount>>> {
        let Some(mut filter) = self.rest.take() else {
            return Ok(None);
        };
        let mut fleet = self.store.fleet(self.now).await?;
        let joined = match &mut self.joined {
            Some(joined) => joined,
            unread => unread.insert(fleet.joined_misses(&filter).await?),
        };
        let page = fleet.misses(&filter, joined, MISSES_AT_ONCE).await?;
        // Only a full page can have misses after it.
        if let Some(last) = page.get(MISSES_AT_ONCE - 1) {
            filter.after = Some(last.rank());
            self.rest = Some(filter);
        }
        Ok(Some(page))
    }
}

impl Fleet {
    /// Up to `limit` misses, the most frequent first. Those that have been tuned are left out.
    pub async fn misses(
        &self,
        filter: &MissFilter,
        limit: usize,
        now: f64,
    ) -> Result<Vec<MissedLookup>> {
        self.counter.flush_before_read(now).await;
        let mut misses = Vec::new();
        let mut pages = MissPages::new(&self.store, filter.clone(), now);
        while misses.len() < limit
            && let Some(counts) = pages.next().await?
        {
            misses.extend(self.still_missing(counts, now).await?);
        }
        misses.truncate(limit);
        Ok(misses)
    }

    /// Forgets the misses that the filter chooses, or only those of `workload`, and counts them.
    pub async fn remove_misses(
        &self,
        filter: MissFilter,
        workload: Option<&WorkloadRef>,
        now: f64,
    ) -> Result<usize> {
        // What is still in memory would bring them back.
        self.counter.flush(now).await;
        self.counter.drop_backlog();

        let is_chosen = |count: &&MissCount| {
            workload.is_none_or(|reference| needs::is_named(reference, &count.need.workload))
        };
        // Each name of a device has a row to remove.
        let mut pages = MissPages::new(&self.store, filter, now).unjoined();
        let mut chosen = Vec::new();
        while let Some(counts) = pages.next().await? {
            chosen.extend(counts.iter().filter(is_chosen).map(|count| count.need.id()));
        }

        let removed = chosen.len();
        let removing = self
            .writes
            .run_without_revision(chosen, move |writer, chosen| {
                Box::pin(async move {
                    let mut fleet = writer.fleet_counts(now).await?;
                    fleet.forget_misses(chosen).await?;
                    fleet.commit().await
                })
            });
        removing.await?;
        Ok(removed)
    }

    /// The counts whose lookups would miss again. The others are forgotten.
    pub(super) async fn still_missing(
        &self,
        counts: Vec<MissCount>,
        now: f64,
    ) -> Result<Vec<MissedLookup>> {
        let needs = counts.iter().map(|count| &count.need).collect_vec();
        let kinds = self.miss_kinds(&needs).await?;

        let workload_ids = counts
            .iter()
            .map(|count| count.need.workload.id)
            .collect_vec();
        let mut fleet = self.store.fleet(now).await?;
        let jobs = fleet.jobs_for(&needs, JobKind::Tune).await?;
        let modules = fleet.modules(&workload_ids).await?;

        let mut misses = Vec::new();
        for (mut count, kind, job) in izip!(counts, kinds, jobs) {
            let Some(kind) = kind else {
                self.counter.forget_miss(count.need.id());
                continue;
            };
            let workload = &mut count.need.workload;
            let module = modules.get(&workload.id);
            if let Some(module) = module {
                // A module names its workload better than the key alone does.
                Arc::make_mut(workload).name.clone_from(&module.name);
            }
            let needs_module = module.is_none() && policy::needs_module(workload);
            misses.push(MissedLookup {
                count,
                kind,
                needs_module,
                job,
            });
        }
        Ok(misses)
    }

    /// The one workload that `reference` names among those that have been missed.
    pub(super) async fn missed_workload(
        &self,
        reference: &WorkloadRef,
        now: f64,
    ) -> Result<Option<Arc<Workload>>> {
        self.counter.flush_before_read(now).await;
        let mut filter = MissFilter {
            tuner: reference.tuner.clone(),
            ..MissFilter::default()
        };
        match &reference.by {
            IdOrKey::Id(ids) => filter.workloads = Some(ids.clone()),
            IdOrKey::Key(key) => filter.lookup = Some(key.lookup_hash()),
        }

        let mut found = None;
        let mut pages = MissPages::new(&self.store, filter, now).unjoined();
        while let Some(counts) = pages.next().await? {
            let on_this_page = counts.into_iter().map(|count| count.need.workload);
            let candidates = found.into_iter().chain(on_this_page);
            found = needs::named_among_missed(reference, candidates)?;
        }
        Ok(found)
    }

    /// Why each need misses at the latest revision, or `None` if tuning would not help it.
    pub async fn miss_kinds(&self, needs: &[&Need]) -> Result<Vec<Option<MissKind>>> {
        let queries = needs.iter().copied().map(needs::query_of).collect_vec();
        let queries = queries.iter().collect_vec();
        let revision = self.revisions.resolve(&At::Latest).await?;
        let mut kinds = Vec::with_capacity(needs.len());
        for answer in self.best.answer_many(&queries, revision).await? {
            let kind = answer?.outcome.err().map(|miss| miss.kind);
            kinds.push(kind.filter(|kind| policy::tuning_would_help(*kind)));
        }
        Ok(kinds)
    }
}
