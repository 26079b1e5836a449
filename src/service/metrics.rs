//! What a server counts, for Prometheus. No label holds a caller's text, so the number of series is bounded.

use std::{
    fmt::{self, Write},
    time::Duration,
};

use prometheus_client::{
    encoding::{EncodeLabelValue, LabelValueEncoder, prometheus_text},
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};

use crate::{store::WorkerCounts, text::words::enum_word};

type Labels<const N: usize, Value = &'static str> = [(&'static str, Value); N];

/// The name of an API enum's value, which becomes a label as the command line spells it: `MISS_NEVER_TRIED` is
/// `never_tried`. The spelling is left to the scrape, so that counting allocates nothing.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Word(&'static str);

impl EncodeLabelValue for Word {
    fn encode(&self, encoder: &mut LabelValueEncoder) -> fmt::Result {
        encoder.write_str(&enum_word(self.0).unwrap_or_default())
    }
}

pub struct Metrics {
    registry: Registry,
    calls: Family<Labels<2>, Counter>,
    call_seconds: Family<Labels<1>, Histogram>,
    hits: Family<Labels<1, Word>, Counter>,
    misses: Family<Labels<1, Word>, Counter>,
    commit_records: Histogram,
    commit_seconds: Histogram,
    queued_writes: Gauge,
    queued_bytes: Gauge,
    workers: Family<Labels<1>, Gauge>,
    revision: Gauge,
    database_up: Gauge,
}

/// A write that is counted in the queue's depth until this is dropped.
pub struct Queued(Gauge);

impl Drop for Queued {
    fn drop(&mut self) {
        self.0.dec();
    }
}

fn seconds() -> Histogram {
    Histogram::new([
        0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0,
    ])
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("tunedb");
        let all = &mut registry;
        Self {
            calls: add(
                all,
                "calls",
                "gRPC calls, by method and the code that their reply began with",
                Family::default(),
            ),
            call_seconds: add(
                all,
                "call_seconds",
                "Time until a call's reply began",
                Family::new_with_constructor(seconds),
            ),
            hits: add(
                all,
                "best_hits",
                "Best-config queries that found a record, by match",
                Family::default(),
            ),
            misses: add(
                all,
                "best_misses",
                "Best-config queries that found none, by cause",
                Family::default(),
            ),
            commit_records: add(
                all,
                "commit_records",
                "Records offered in one transaction",
                Histogram::new(exponential_buckets(1.0, 4.0, 8)),
            ),
            commit_seconds: add(
                all,
                "commit_seconds",
                "Time of such a transaction, with its wait for the lock",
                seconds(),
            ),
            queued_writes: add(
                all,
                "queued_writes",
                "Writes that are not yet committed",
                Gauge::default(),
            ),
            queued_bytes: add(
                all,
                "queued_bytes",
                "Memory that waiting writes hold",
                Gauge::default(),
            ),
            workers: add(
                all,
                "workers",
                "Registered workers in the whole database, by state",
                Family::default(),
            ),
            revision: add(
                all,
                "revision",
                "The latest revision that this server knows of",
                Gauge::default(),
            ),
            database_up: add(
                all,
                "database_up",
                "1 if the database answered when last polled",
                Gauge::default(),
            ),
            registry,
        }
    }
}

impl Metrics {
    pub fn called(&self, method: &'static str, code: &'static str, took: Duration) {
        self.calls
            .get_or_create(&[("method", method), ("code", code)])
            .inc();
        self.call_seconds
            .get_or_create(&[("method", method)])
            .observe(took.as_secs_f64());
    }

    pub fn hit(&self, matched: &'static str) {
        self.hits.get_or_create(&[("match", Word(matched))]).inc();
    }

    pub fn missed(&self, miss: &'static str) {
        self.misses.get_or_create(&[("miss", Word(miss))]).inc();
    }

    pub(super) fn committed(&self, records: usize, took: Duration) {
        self.commit_records.observe(records as f64);
        self.commit_seconds.observe(took.as_secs_f64());
    }

    pub(super) fn queued(&self) -> Queued {
        self.queued_writes.inc();
        Queued(self.queued_writes.clone())
    }

    /// Every metric, in Prometheus's text format.
    pub(super) fn encode(&self, gauges: Gauges) -> String {
        self.queued_bytes.set(gauges.queued_bytes as i64);
        self.revision.set(gauges.revision);
        self.database_up.set(i64::from(gauges.database_up));
        match gauges.workers {
            Some(WorkerCounts { alive, silent }) => {
                for (state, count) in [("alive", alive), ("silent", silent)] {
                    self.workers.get_or_create(&[("state", state)]).set(count);
                }
            }
            None => self.workers.clear(),
        }
        let mut text = String::new();
        prometheus_text::encode(&mut text, &self.registry).expect("a String takes any text");
        text
    }
}

/// What is read afresh for each scrape.
pub(super) struct Gauges {
    pub queued_bytes: usize,
    pub revision: crate::model::Revision,
    pub database_up: bool,
    /// How many are alive and how many silent. `None` if the database did not say.
    pub workers: Option<WorkerCounts>,
}
