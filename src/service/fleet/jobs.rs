//! Making, listing and withdrawing jobs. A need has at most one that is queued or running.

use super::Fleet;
use std::sync::Arc;

use super::{
    MissedLookup,
    misses::{MISSES_AT_ONCE, need_of},
};
use crate::{
    model::{
        Invalid, Search, Workload,
        fleet::{Job, JobState, JobTerms, Need},
        limits::{CHUNK_BYTES, KEPT_JOBS, OPEN_JOBS},
    },
    service::{BestQuery, Error, IdOrKey, Result, WorkloadRef},
    store::{FleetTransaction, MissFilter},
};

/// About what a job takes in a reply, beside its key, target, toolchain and resources.
const JOB_BYTES: usize = 512;

impl Fleet {
    /// Queues a job for what `query` asks, or finds the open one. True if it is new.
    pub async fn create_job(
        self: &std::sync::Arc<Self>,
        query: &BestQuery,
        terms: JobTerms,
        now: f64,
    ) -> Result<(Job, bool)> {
        let need = need_of(query, self.known_workload(&query.workload, now).await?)?;
        if need.workload.tuner.is_empty() {
            return Err(Invalid::new(
                "workload.tuner",
                "is required, since no record of this workload says",
            )
            .into());
        }
        self.change_fleet(now, (need, terms), |fleet, (need, terms)| {
            Box::pin(async move {
                if let Some(open) = open_job(fleet, need).await? {
                    return Ok((open, false));
                }
                let mut need = need.clone();
                if crate::tuners::named(&need.workload.tuner).needs().module {
                    let module = fleet
                        .modules(&[need.workload.id])
                        .await?
                        .into_values()
                        .next();
                    let module = module.ok_or_else(|| no_module(&need.workload.tuner))?;
                    Arc::make_mut(&mut need.workload).name = module.name;
                }
                check_room(fleet, 1).await?;
                Ok((add_job(fleet, need, terms).await?, true))
            })
        })
        .await
    }

    /// Queues jobs for up to `limit` of the most frequent misses that want one. Also counts the misses that were
    /// passed over because no worker could be told what to tune.
    pub async fn create_jobs_from_misses(
        self: &std::sync::Arc<Self>,
        filter: MissFilter,
        limit: usize,
        terms: JobTerms,
        now: f64,
    ) -> Result<(Vec<Job>, u64)> {
        self.settle_counts(now).await;
        let (mut needs, mut incomplete, mut bytes, mut rest) = (Vec::new(), 0, 0, Some(filter));
        let common_bytes = JOB_BYTES + terms.resources.to_string().len();
        'pages: while let Some(filter) = rest {
            let page;
            (page, rest) = self.page_of_misses(filter, now).await?;
            for MissedLookup {
                count,
                needs_module,
                ..
            } in page.into_iter().filter(wants_job)
            {
                let need = count.need;
                if needs.len() >= limit || bytes >= CHUNK_BYTES {
                    break 'pages;
                } else if needs_module || need.workload.tuner.is_empty() {
                    incomplete += 1;
                } else {
                    bytes +=
                        common_bytes + need.workload.key.json().len() + need.target.text().len();
                    bytes += need.toolchain.len();
                    needs.push(need);
                }
            }
        }
        if needs.is_empty() {
            return Ok((Vec::new(), incomplete));
        }
        let made = self.change_fleet(now, (needs, terms), |fleet, (needs, terms)| {
            Box::pin(async move {
                check_room(fleet, needs.len()).await?;
                let mut jobs = Vec::new();
                for need in needs {
                    // Another caller may have been quicker.
                    if open_job(fleet, need).await?.is_none() {
                        jobs.push(add_job(fleet, need.clone(), terms).await?);
                    }
                }
                Ok(jobs)
            })
        });
        Ok((made.await?, incomplete))
    }

    pub async fn job(&self, id: i64, now: f64) -> Result<Job> {
        stored_job(&mut self.store.fleet(now).await?, id).await
    }

    /// Up to `limit` jobs with ids below `before`, the newest first. No `states` means all.
    pub async fn jobs(
        &self,
        search: &Search,
        states: &[JobState],
        before: i64,
        limit: usize,
        now: f64,
    ) -> Result<Vec<Job>> {
        let states: Vec<_> = JobState::ALL
            .into_iter()
            .filter(|state| states.is_empty() || states.contains(state))
            .collect();
        Ok(self
            .store
            .fleet(now)
            .await?
            .jobs(search, &states, before, limit)
            .await?)
    }

    pub async fn cancel_job(&self, id: i64, now: f64) -> Result<Job> {
        self.change_fleet(now, id, |fleet, id| {
            Box::pin(async move {
                let mut job = unfinished_job(fleet, *id).await?;
                if job.state != JobState::Cancelled {
                    job.cancel(fleet.now);
                    fleet.save_job(&job).await?;
                }
                Ok(job)
            })
        })
        .await
    }

    pub async fn retry_job(&self, id: i64, now: f64) -> Result<Job> {
        self.change_fleet(now, id, |fleet, id| {
            Box::pin(async move {
                let mut job = unfinished_job(fleet, *id).await?;
                if job.state.is_open() {
                    return Ok(job);
                }
                if let Some(Job { id, state, .. }) = open_job(fleet, &job.need).await? {
                    return Err(Error::Precondition(format!(
                        "id: job {id} tunes the same, and is {}",
                        state.name()
                    )));
                }
                check_room(fleet, 1).await?;
                job.retry(fleet.now);
                fleet.save_job(&job).await?;
                Ok(job)
            })
        })
        .await
    }

    /// The one workload that `reference` names among the stored ones, or else among the missed ones.
    async fn known_workload(
        self: &std::sync::Arc<Self>,
        reference: &WorkloadRef,
        now: f64,
    ) -> Result<Option<Arc<Workload>>> {
        match crate::service::naming::named_workload(&self.store, reference).await {
            Err(Error::NotFound(_)) => self.settle_counts(now).await,
            stored => return Ok(Some(stored?.into())),
        }
        let (workloads, lookup) = match &reference.by {
            IdOrKey::Id(ids) => (Some(ids.clone()), None),
            IdOrKey::Key(key) => (None, Some(key.lookup_hash())),
        };
        let mut filter = MissFilter {
            workloads,
            tuner: reference.tuner.clone(),
            ..MissFilter::default()
        };
        let mut found: Option<Arc<Workload>> = None;
        loop {
            let page = self
                .store
                .fleet(now)
                .await?
                .misses(&filter, MISSES_AT_ONCE)
                .await?;
            let Some(last) = page.last() else {
                return Ok(found);
            };
            filter.after = Some(last.rank());
            for workload in page.into_iter().map(|miss| miss.need.workload) {
                let named = reference.names(&workload)
                    && lookup.is_none_or(|own| own == workload.key.lookup_hash());
                if named
                    && !workload.tuner.is_empty()
                    && found.get_or_insert(workload.clone()).id != workload.id
                {
                    return Err(Invalid::new(
                        "workload",
                        "fits several misses; name one by its whole id",
                    )
                    .into());
                }
            }
        }
    }
}

/// A job that has ended is followed by another only if a lookup has missed since.
fn wants_job(miss: &MissedLookup) -> bool {
    let superseded = |job: &Job| {
        matches!(job.state, JobState::Done | JobState::Cancelled)
            && job.update_time < miss.count.last_time
    };
    miss.job.as_ref().is_none_or(superseded)
}

fn no_module(tuner: &str) -> Error {
    let cause = format!(
        "workload: the server lacks its module; look it up once from {tuner} with write access"
    );
    Error::Precondition(cause)
}

pub(super) async fn stored_job(fleet: &mut FleetTransaction<'_>, id: i64) -> Result<Job> {
    fleet
        .job(id)
        .await?
        .ok_or_else(|| Error::NotFound(format!("id: there is no job {id}")))
}

async fn unfinished_job(fleet: &mut FleetTransaction<'_>, id: i64) -> Result<Job> {
    let job = Some(stored_job(fleet, id).await?).filter(|job| job.state != JobState::Done);
    job.ok_or_else(|| Error::Precondition(format!("id: job {id} is done")))
}

async fn open_job(fleet: &mut FleetTransaction<'_>, need: &Need) -> Result<Option<Job>> {
    Ok(fleet
        .jobs_for(&[need.id()])
        .await?
        .into_values()
        .find(|job| job.state.is_open()))
}

async fn check_room(fleet: &mut FleetTransaction<'_>, more: usize) -> Result<()> {
    if fleet.open_jobs().await? + more > OPEN_JOBS {
        return Err(Error::Precondition(format!(
            "at most {OPEN_JOBS} jobs may be queued or running; cancel some"
        )));
    }
    Ok(())
}

async fn add_job(fleet: &mut FleetTransaction<'_>, need: Need, terms: &JobTerms) -> Result<Job> {
    let job = Job::new(
        fleet.next_job_id(KEPT_JOBS).await?,
        need,
        terms.clone(),
        fleet.now,
    );
    fleet.add_job(&job).await?;
    Ok(job)
}
