//! Keeps workers alive and renews their leases. Heartbeats that come together share a commit.
//!
//! A renewal is on disk before its worker hears of it, so a restart or another server keeps it.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use itertools::Itertools;

use super::{
    Fleet,
    rounds::Round,
    workers::{registered_workers, unknown_worker},
};
use crate::{
    model::fleet::{Job, Worker},
    service::Result,
    store::FleetTransaction,
};

/// A heartbeat that names no lease is stored only once this share of the timeout has passed since
/// the last stored one. Release 1's idle workers send one every 2 seconds.
const IDLE_SPACING: f64 = 0.2;

pub(super) struct Heartbeat {
    worker: String,
    lease_ids: Vec<String>,
    time: f64,
}

/// Its replies are the leases that each heartbeat has lost.
type HeartbeatRound = Round<Heartbeat, Vec<String>>;

/// What a round has committed.
struct Renewed {
    /// Those of its workers that are registered.
    workers: HashMap<String, Worker>,
    jobs: Vec<Job>,
}

impl Fleet {
    /// Renews the worker and its leases, and gives those that it has lost.
    pub async fn heartbeat(
        &self,
        worker: String,
        lease_ids: Vec<String>,
        now: f64,
    ) -> Result<Vec<String>> {
        let heartbeat = Heartbeat {
            worker,
            lease_ids,
            time: now,
        };
        let answer = |round| self.clone().answer_heartbeats(round, now);
        self.heartbeats.join(heartbeat, answer).await
    }

    /// `now` is the time of the first, so that waiting for a round costs none its lease.
    async fn answer_heartbeats(
        self,
        round: Arc<HeartbeatRound>,
        now: f64,
    ) -> Result<Vec<Result<Vec<String>>>> {
        // The round stays open while it is queued. So a write that came after a heartbeat, and
        // would find its lease expired, cannot overtake it however long the queue is.
        let renewing = self.change(now, round.clone(), |fleet, round| {
            Box::pin(renew(fleet, round.close()))
        });
        let Renewed { workers, jobs } = renewing.await?;

        let holder = |job: &Job| (job.lease.clone(), job.worker.clone());
        let mut holders: HashMap<String, String> = jobs.iter().map(holder).collect();
        for lease in self.end_overspent(jobs, now).await? {
            holders.remove(&lease);
        }
        let lost_leases = |heartbeat: &Heartbeat| {
            if !workers.contains_key(&heartbeat.worker) {
                return Err(unknown_worker(&heartbeat.worker));
            }
            let is_lost = |id: &&String| holders.get(*id) != Some(&heartbeat.worker);
            let named = heartbeat.lease_ids.iter();
            Ok(named.filter(is_lost).cloned().collect())
        };
        Ok(round.close().iter().map(lost_leases).collect())
    }
}

async fn renew(fleet: &mut FleetTransaction<'_>, heartbeats: &[Heartbeat]) -> Result<Renewed> {
    let names = heartbeats.iter().map(|heartbeat| heartbeat.worker.clone());
    let mut workers = registered_workers(fleet, names.collect()).await?;

    let mut heard = HashSet::new();
    let mut named_leases: HashMap<&String, HashSet<&String>> = HashMap::new();
    for heartbeat in heartbeats {
        if let Some(worker) = workers.get_mut(&heartbeat.worker)
            && is_worth_storing(heartbeat, worker)
        {
            worker.note_heartbeat(heartbeat.time);
            heard.insert(&heartbeat.worker);
        }
        for lease in &heartbeat.lease_ids {
            let own = named_leases.entry(&heartbeat.worker).or_default();
            own.insert(lease);
        }
    }
    let heard = heard.into_iter().map(|name| &workers[name]).collect_vec();
    fleet.save_heartbeats(&heard).await?;

    let holders = named_leases.keys().copied().cloned().collect_vec();
    let mut jobs = Vec::new();
    for mut job in fleet.jobs_held_by(&holders).await? {
        if let Some(holder) = workers.get(&job.worker)
            && named_leases[&job.worker].contains(&job.lease)
        {
            job.renew(holder);
            jobs.push(job);
        }
    }
    fleet.save_renewals(&jobs).await?;
    Ok(Renewed { workers, jobs })
}

fn is_worth_storing(heartbeat: &Heartbeat, worker: &Worker) -> bool {
    let is_due = heartbeat.time >= worker.heartbeat_time + IDLE_SPACING * worker.timeout;
    is_due || worker.is_stopped || !heartbeat.lease_ids.is_empty()
}
