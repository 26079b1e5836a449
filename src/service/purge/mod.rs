//! Deletes retracted or old records for good. `docs/purge.md` has the rules.
//!
//! A purge is planned on readers, takes effect whole as one revision, and is then cleaned up after.
//! If the caller or the process goes before that is done, any server finishes it.

mod clean_up;
mod plan;

use std::{sync::Arc, time::Duration};

use tokio::sync::Mutex;

use self::plan::Plan;
use super::{Error, RecordQuery, Result, bulk, writes::Queue};
use crate::{
    model::Revision,
    store::{Hidden, Hiding, Store},
};

/// A plan is made again if a snapshot or another purge has come in its way.
const PLANS: usize = 5;
/// It is late enough for a short command to end without starting on another's clean-up.
const FIRST_RESUMPTION: Duration = Duration::from_secs(3);
const BETWEEN_RESUMPTIONS: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Unwanted {
    Retracted,
    /// Visible records, by their timestamp, or else by when they were stored.
    OlderThan {
        seconds: f64,
    },
}

#[derive(Debug, Clone)]
pub struct PurgeQuery {
    pub records: RecordQuery,
    pub unwanted: Unwanted,
    /// How many configs each place keeps.
    pub keep_top: usize,
    pub dry_run: bool,
}

/// How many of the chosen records stay, and why. Each counts under the first reason that it has.
#[derive(Debug, Default)]
pub struct Kept {
    pub for_snapshots: u64,
    pub as_best: u64,
    pub as_evidence: u64,
}

#[derive(Debug)]
pub struct Purged {
    pub records: u64,
    pub kept: Kept,
    pub revision: Revision,
    pub bytes_before: u64,
    pub bytes_after: u64,
    pub warnings: Vec<String>,
}

pub struct Purges {
    store: Store,
    writes: Queue,
    /// Purges take turns, since a plan holds all of a workload's records in memory.
    turn: Mutex<()>,
}

impl Purges {
    pub fn new(store: &Store, writes: &Queue) -> Self {
        Self {
            store: store.clone(),
            writes: writes.clone(),
            turn: Mutex::default(),
        }
    }

    pub async fn purge(&self, query: PurgeQuery) -> Result<Purged> {
        let _turn = self.turn.lock().await;
        let bytes_before = self.store.stored_bytes().await?;
        let (records, kept, revision) = self.plan_and_hide(&query).await?;

        let mut warnings = Vec::new();
        if !query.dry_run {
            // The records are gone whatever happens here, and the caller has to hear so.
            warnings = self.clean_up().await.unwrap_or_else(|error| {
                vec![format!(
                    "the room is not given back yet; purge again to go on: {error}"
                )]
            });
        }
        Ok(Purged {
            records,
            kept,
            revision,
            bytes_before,
            bytes_after: self.store.stored_bytes().await?,
            warnings,
        })
    }

    /// Cleans up after the purges that were cut short, in this process or in another.
    pub(super) async fn keep_resuming(self: Arc<Self>) {
        tokio::time::sleep(FIRST_RESUMPTION).await;
        loop {
            if let Ok(_turn) = self.turn.try_lock()
                && let Err(error) = self.clean_up().await
            {
                tracing::info!("cannot clean up after a purge yet: {error}");
            }
            tokio::time::sleep(BETWEEN_RESUMPTIONS).await;
        }
    }

    async fn plan_and_hide(&self, query: &PurgeQuery) -> Result<(u64, Kept, Revision)> {
        for _ in 0..PLANS {
            let plan = match bulk::run(Plan::make(self.store.clone(), query.clone())).await? {
                Err(error) if error.is_purged() => continue,
                planned => planned?,
            };
            let records = plan.records.as_list();
            if query.dry_run || records.runs().is_empty() {
                return Ok((records.numbers().count() as u64, plan.kept, plan.revision));
            }
            let hiding = Hiding::new(records, plan.revision);
            if let (Hidden::Records(count), revision) = self.writes.run_long(hiding).await? {
                return Ok((count, plan.kept, revision));
            }
        }
        let cause = "new snapshots or other purges kept coming in the way, so nothing was purged";
        Err(Error::Precondition(cause.into()))
    }
}
