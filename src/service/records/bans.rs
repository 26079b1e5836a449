//! Bans configs, lifts bans and lists them. `service::winners` and the suggestions obey them.

use super::Records;
use crate::{
    model::{Ban, BanScope, Revision, Workload, WorkloadScope, limits::BANS},
    service::{Error, IdOrKey, Result, WorkloadRef, naming},
    store::{BanOutcome, BanReach, BanSubject, Unbanned},
};

/// A ban as a caller names it.
pub struct BanQuery {
    pub workloads: BannedWorkloads,
    /// Valid JSON.
    pub config_json: String,
}

pub enum BannedWorkloads {
    One(WorkloadRef),
    /// Those whose name contains this, in any letter case.
    Named(String),
}

pub struct Banned {
    /// False if the ban was in force already.
    pub is_new: bool,
    pub reach: BanReach,
}

impl Records {
    pub async fn ban(&self, query: BanQuery, reason: String) -> Result<(Banned, Revision)> {
        let input = (self.ban_subject(query).await?, reason);
        let ((outcome, reach), revision) = self
            .writes
            .run(input, |writer, (subject, reason)| {
                Box::pin(writer.ban(subject, reason))
            })
            .await?;
        if outcome == BanOutcome::TooMany {
            return Err(Error::Precondition(format!(
                "the limit of {BANS} bans is reached; lift some, or ban by name"
            )));
        }
        let is_new = outcome == BanOutcome::Added;
        Ok((Banned { is_new, reach }, revision))
    }

    pub async fn unban(&self, query: BanQuery) -> Result<(Unbanned, Revision)> {
        let subject = self.ban_subject(query).await?;
        self.writes
            .run(subject, |writer, subject| Box::pin(writer.unban(subject)))
            .await
    }

    /// Up to `limit` of the bans in force at `revision` whose numbers come after `after`.
    pub async fn bans(&self, revision: Revision, after: i64, limit: usize) -> Result<Vec<Ban>> {
        let rules = self.store.rules(revision).await?;
        let later = rules.bans().filter(|ban| ban.seq > after);
        Ok(later.take(limit).cloned().collect())
    }

    /// The bans in force at `revision` that cover a workload.
    pub async fn bans_of(&self, workload: &Workload, revision: Revision) -> Result<Vec<Ban>> {
        let rules = self.store.rules(revision).await?;
        let bans = rules.bans_of(workload).into_iter();
        Ok(bans.map(|banned| banned.ban.clone()).collect())
    }

    async fn ban_subject(&self, query: BanQuery) -> Result<BanSubject> {
        let scope = match query.workloads {
            BannedWorkloads::One(reference) => BanScope::Workload(self.scope_of(reference).await?),
            BannedWorkloads::Named(name) => BanScope::Name(name.to_lowercase()),
        };
        Ok(BanSubject {
            scope,
            config_json: query.config_json,
        })
    }

    /// The stored workload that is meant, or else whichever comes to have the key.
    async fn scope_of(&self, reference: WorkloadRef) -> Result<WorkloadScope> {
        let stored = naming::named_workload(&self.store, &reference).await;
        match (stored, reference.by) {
            (Ok(workload), _) => Ok(WorkloadScope::of(&workload)),
            (Err(Error::NotFound(_)), IdOrKey::Key(key)) => Ok(WorkloadScope {
                key,
                tuner: reference.tuner,
                variant: reference.variant,
            }),
            (Err(error), _) => Err(error),
        }
    }
}
