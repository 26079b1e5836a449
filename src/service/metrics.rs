//! What a server counts, for Prometheus.
//!
//! No label holds a caller's text, so the number of time series is bounded. Counting allocates
//! nothing once a label has been seen.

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
    registry::Registry,
};

use super::health::FaultKind;
use crate::{model::Revision, store::WorkerCounts, text::words::enum_word};

/// `N` pairs of a label's name and its value.
type Labels<const N: usize, Value = &'static str> = [(&'static str, Value); N];

/// The name of a value of an API enum, such as `MISS_NEVER_TRIED`.
///
/// As a label it is spelt as on the command line, `never_tried`. That is worked out only during a
/// scrape.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct EnumLabel(&'static str);

impl EncodeLabelValue for EnumLabel {
    fn encode(&self, encoder: &mut LabelValueEncoder) -> fmt::Result {
        encoder.write_str(&enum_word(self.0).unwrap_or_default())
    }
}

/// Counts one write in the queue's depth until it is dropped.
pub(super) struct QueueDepthGuard(Gauge);

impl Drop for QueueDepthGuard {
    fn drop(&mut self) {
        self.0.dec();
    }
}

/// What is read afresh for each scrape.
pub(super) struct Gauges {
    pub queued_bytes: usize,
    pub revision: Revision,
    pub database_up: bool,
    pub is_read_only: bool,
    pub fault: Option<FaultKind>,
    /// `None` if the database did not say.
    pub workers: Option<WorkerCounts>,
}

/// The help text in [`Self::registry`] says what each field is.
pub struct Metrics {
    calls: Family<Labels<2>, Counter>,
    call_seconds: Family<Labels<1>, Histogram>,
    hits: Family<Labels<1, EnumLabel>, Counter>,
    misses: Family<Labels<1, EnumLabel>, Counter>,
    commit_records: Histogram,
    commit_seconds: Histogram,
    queued_writes: Gauge,
    queued_bytes: Gauge,
    workers: Family<Labels<1>, Gauge>,
    revision: Gauge,
    database_up: Gauge,
    read_only: Gauge,
    faults: Family<Labels<1>, Gauge>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            calls: Family::default(),
            call_seconds: Family::new_with_constructor(seconds_histogram),
            hits: Family::default(),
            misses: Family::default(),
            commit_records: Histogram::new(exponential_buckets(1.0, 4.0, 8)),
            commit_seconds: seconds_histogram(),
            queued_writes: Gauge::default(),
            queued_bytes: Gauge::default(),
            workers: Family::default(),
            revision: Gauge::default(),
            database_up: Gauge::default(),
            read_only: Gauge::default(),
            faults: Family::default(),
        }
    }
}

fn seconds_histogram() -> Histogram {
    Histogram::new([
        0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0,
    ])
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

    /// `matched` is the API's name for the match.
    pub fn hit(&self, matched: &'static str) {
        let labels = [("match", EnumLabel(matched))];
        self.hits.get_or_create(&labels).inc();
    }

    /// `miss` is the API's name for the kind of miss.
    pub fn missed(&self, miss: &'static str) {
        let labels = [("miss", EnumLabel(miss))];
        self.misses.get_or_create(&labels).inc();
    }

    pub(super) fn committed(&self, records: usize, took: Duration) {
        self.commit_records.observe(records as f64);
        self.commit_seconds.observe(took.as_secs_f64());
    }

    pub(super) fn count_queued_write(&self) -> QueueDepthGuard {
        self.queued_writes.inc();
        QueueDepthGuard(self.queued_writes.clone())
    }

    /// Every metric, in Prometheus's text format.
    pub(super) fn encode(&self, gauges: Gauges) -> String {
        self.set_gauges(gauges);
        let mut text = String::new();
        prometheus_text::encode(&mut text, &self.registry()).expect("a String takes any text");
        text
    }

    fn set_gauges(&self, gauges: Gauges) {
        self.queued_bytes.set(gauges.queued_bytes as i64);
        self.revision.set(gauges.revision);
        self.database_up.set(if gauges.database_up { 1 } else { 0 });
        self.read_only.set(gauges.is_read_only.into());
        for kind in FaultKind::ALL {
            let gauge = self.faults.get_or_create(&[("fault", kind.name())]);
            gauge.set((gauges.fault == Some(kind)).into());
        }
        match gauges.workers {
            Some(counts) => {
                for (state, count) in [
                    ("alive", counts.alive),
                    ("set_aside", counts.set_aside),
                    ("silent", counts.silent),
                    ("stopped", counts.stopped),
                ] {
                    self.workers.get_or_create(&[("state", state)]).set(count);
                }
            }
            None => self.workers.clear(),
        }
    }

    /// Gives each metric its name and help text. The clones share their values with the fields.
    fn registry(&self) -> Registry {
        let mut registry = Registry::with_prefix("tunedb");
        registry.register(
            "calls",
            "gRPC calls, by method and the code that their reply began with",
            self.calls.clone(),
        );
        registry.register(
            "call_seconds",
            "Time until a call's reply began",
            self.call_seconds.clone(),
        );
        registry.register(
            "best_hits",
            "Best-config queries that found a record, by match",
            self.hits.clone(),
        );
        registry.register(
            "best_misses",
            "Best-config queries that found none, by cause",
            self.misses.clone(),
        );
        registry.register(
            "commit_records",
            "Records offered in one transaction",
            self.commit_records.clone(),
        );
        registry.register(
            "commit_seconds",
            "Time of such a transaction, with its wait for the lock",
            self.commit_seconds.clone(),
        );
        registry.register(
            "queued_writes",
            "Writes that are not yet committed",
            self.queued_writes.clone(),
        );
        registry.register(
            "queued_bytes",
            "Memory that waiting writes hold",
            self.queued_bytes.clone(),
        );
        registry.register(
            "workers",
            "Registered workers in the whole database, by state",
            self.workers.clone(),
        );
        registry.register(
            "revision",
            "The latest revision that this server knows of",
            self.revision.clone(),
        );
        registry.register(
            "database_up",
            "1 if the database answered when last polled",
            self.database_up.clone(),
        );
        registry.register(
            "database_read_only",
            "1 if the database is set up to take no writes from this server",
            self.read_only.clone(),
        );
        registry.register(
            "health_fault",
            "1 for the fault that keeps the server from serving",
            self.faults.clone(),
        );
        registry
    }
}
