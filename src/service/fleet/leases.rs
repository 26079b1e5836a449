//! Leases jobs to workers.
//!
//! A job has one holder at a time, also across servers. The holder keeps it for as long as its
//! heartbeats name the lease, up to the job's time limit.

use std::{sync::Arc, time::Duration};

use itertools::Itertools;
use tokio::time::sleep;

use super::{
    Fleet, blame,
    choosing::{Asker, Choice, choose_jobs},
    jobs::stored_job,
    modules::module_of,
    policy,
    retries::longest_hold,
    rounds::Round,
    workers::{registered_worker, registered_workers, unknown_worker},
};
use crate::{
    model::{
        ContextId,
        fleet::{Ending, Job, JobState},
    },
    service::{Error, Result},
    store::FleetTransaction,
};

#[derive(Debug)]
pub struct Lease {
    pub job: Job,
    /// The workload's module, if its tuner needs one.
    pub module: Option<ContextId>,
}

struct LeaseRequest {
    worker: String,
    request_id: String,
    /// The id that a new lease gets.
    lease_id: String,
}

/// Asks when a write could find a job for a worker.
pub(super) struct Poll {
    worker: String,
    request_id: String,
    time: f64,
}

struct FinishRequest {
    job_id: i64,
    lease_id: String,
    ending: Ending,
}

impl Fleet {
    /// Leases the next job that fits the worker.
    ///
    /// A `request_id` that already has a running lease gets that one again. If there is no job but
    /// a retry is nearly due, this waits for it.
    pub async fn lease_job(
        &self,
        worker: String,
        request_id: String,
        now: f64,
    ) -> Result<Option<Lease>> {
        // Idle workers ask often. They must not wait behind writes, or hold them up.
        let poll = Poll {
            worker: worker.clone(),
            request_id: request_id.clone(),
            time: now,
        };
        let answer = |round| self.clone().answer_polls(round, now);
        let Some(due_time) = self.polls.join(poll, answer).await? else {
            return Ok(None);
        };
        if due_time > now {
            sleep(Duration::from_secs_f64(due_time - now)).await;
        }
        let request = LeaseRequest {
            worker,
            request_id,
            lease_id: random_lease_id()?,
        };
        self.change(due_time, request, |fleet, request| {
            Box::pin(lease(fleet, request))
        })
        .await
    }

    /// Ends a lease as its holder says. Ending it again, as a retry does, changes nothing.
    pub async fn finish_job(
        &self,
        job_id: i64,
        lease_id: String,
        ending: Ending,
        now: f64,
    ) -> Result<Job> {
        let request = FinishRequest {
            job_id,
            lease_id,
            ending,
        };
        self.change(now, request, |fleet, request| {
            Box::pin(finish(fleet, request))
        })
        .await
    }

    /// For each poll, when a write could find it a job, unless that is too far off.
    async fn answer_polls(
        self,
        round: Arc<Round<Poll, Option<f64>>>,
        now: f64,
    ) -> Result<Vec<Result<Option<f64>>>> {
        let mut fleet = self.store.fleet(now).await?;
        let polls = round.close();
        if fleet.has_expired_leases().await? {
            // Only a write puts their jobs back in the queue, and any write does.
            drop(fleet);
            self.change(now, (), |_, ()| Box::pin(async { Ok(()) }))
                .await?;
            fleet = self.store.fleet(now).await?;
        }
        let names = polls.iter().map(|poll| poll.worker.clone()).collect();
        let workers = registered_workers(&mut fleet, names).await?;
        let askers = polls.iter().filter_map(|poll| {
            let worker = workers.get(&poll.worker)?;
            let request_id = &poll.request_id;
            Some(Asker { worker, request_id })
        });
        let askers = askers.collect_vec();
        let mut choices = choose_jobs(&mut fleet, &askers).await?.into_iter();

        let answer = |poll: &Poll| {
            let Some(worker) = workers.get(&poll.worker) else {
                return Err(unknown_worker(&poll.worker));
            };
            let due_time = match choices.next().expect("each asker has a choice") {
                Choice::Job(_) => poll.time,
                Choice::NothingUntil(time) => time.max(poll.time),
            };
            Ok((due_time <= poll.time + longest_hold(worker)).then_some(due_time))
        };
        Ok(polls.iter().map(answer).collect())
    }
}

async fn lease(fleet: &mut FleetTransaction<'_>, request: &LeaseRequest) -> Result<Option<Lease>> {
    let mut worker = registered_worker(fleet, &request.worker).await?;
    let asker = Asker {
        worker: &worker,
        request_id: &request.request_id,
    };
    let Some(Choice::Job(job)) = choose_jobs(fleet, &[asker]).await?.pop() else {
        return Ok(None);
    };
    let mut job = *job;
    // The job of a repeated request is running already.
    if job.state == JobState::Queued {
        job.lease_to(&worker, &request.lease_id, &request.request_id, fleet.now);
        fleet.save_job(&job).await?;
        worker.note_heartbeat(fleet.now);
        fleet.save_heartbeats(&[&worker]).await?;
    }

    let workload = &job.need.workload;
    let module = if policy::needs_module(workload) {
        module_of(fleet, workload.id).await?
    } else {
        None
    };
    Ok(Some(Lease {
        job,
        module: module.map(|module| module.context),
    }))
}

async fn finish(fleet: &mut FleetTransaction<'_>, request: &FinishRequest) -> Result<Job> {
    let mut job = stored_job(fleet, request.job_id).await?;
    let was_running = job.state == JobState::Running;
    let was_held = job.end_lease(&request.lease_id, &request.ending, fleet.now);
    if !was_held {
        return Err(Error::Precondition(format!(
            "lease_id: this lease is lost; job {} is now {}",
            job.id,
            job.state.name()
        )));
    }
    if !was_running {
        return Ok(job);
    }
    match request.ending {
        Ending::Done => blame::save_done(fleet, &job).await?,
        Ending::Failed(_) => job = blame::save_failed(fleet, job).await?,
        Ending::Released => fleet.save_job(&job).await?,
    }
    Ok(job)
}

fn random_lease_id() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::Internal(format!("cannot make a lease's id: {error}")))?;
    Ok(hex::encode(bytes))
}
