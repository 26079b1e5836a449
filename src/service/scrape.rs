//! Answers a Prometheus scrape, after reading the gauges that no part keeps up to date.

use std::{sync::Arc, time::Duration};

use super::{
    health::Health,
    metrics::{Gauges, Metrics},
    now,
    revisions::Revisions,
    writes::Queue,
};
use crate::store::{Store, WorkerCounts};

/// A scrape leaves out what the database does not tell it in this time.
const SCRAPE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Scraper {
    store: Store,
    metrics: Arc<Metrics>,
    health: Arc<Health>,
    writes: Queue,
    revisions: Arc<Revisions>,
}

impl Scraper {
    pub fn new(
        store: &Store,
        metrics: &Arc<Metrics>,
        health: &Arc<Health>,
        writes: &Queue,
        revisions: &Arc<Revisions>,
    ) -> Self {
        Self {
            store: store.clone(),
            metrics: metrics.clone(),
            health: health.clone(),
            writes: writes.clone(),
            revisions: revisions.clone(),
        }
    }

    /// Every metric, in Prometheus's text format.
    pub async fn scrape(&self) -> String {
        let gauges = Gauges {
            queued_bytes: self.writes.queued_bytes(),
            revision: self.revisions.latest_seen(),
            database_up: self.health.is_up(),
            is_read_only: self.health.read_only_cause().is_some(),
            fault: self.health.fault().map(|fault| fault.kind),
            workers: self.worker_counts().await,
        };
        self.metrics.encode(gauges)
    }

    async fn worker_counts(&self) -> Option<WorkerCounts> {
        if !self.health.is_up() {
            return None;
        }
        let counts = tokio::time::timeout(SCRAPE_TIMEOUT, self.store.worker_counts(now())).await;
        counts.ok()?.ok()
    }
}
