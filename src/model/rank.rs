//! Which of two records is better.

use std::{cmp::Ordering, sync::Arc};

use super::{ConfigId, Record, Revision, Status};

/// Sorts the better record first: timed before untimed before failed, then the faster one, and
/// then the one that was stored first. The store's index has the same order.
#[derive(Debug, Clone, Copy)]
pub struct RankKey {
    pub status: Status,
    /// Seconds; 0 unless the record is timed.
    pub cost: f64,
    pub seq: i64,
}

impl RankKey {
    pub fn of(record: &Record) -> Self {
        Self {
            status: record.trial.status(),
            cost: record.trial.mean_cost().unwrap_or(0.0),
            seq: record.seq,
        }
    }
}

impl Ord for RankKey {
    fn cmp(&self, other: &Self) -> Ordering {
        self.status
            .cmp(&other.status)
            .then(self.cost.total_cmp(&other.cost))
            .then(self.seq.cmp(&other.seq))
    }
}

impl PartialOrd for RankKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for RankKey {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for RankKey {}

/// A stored record without its body: enough to rank it, and to fetch the rest.
#[derive(Debug, Clone, Copy)]
pub struct RecordRef {
    /// Its number in the order in which records were first stored.
    pub seq: i64,
    /// The number of its series at the revision that was read, whether it is retracted or not.
    pub series: i64,
    /// The revision that put it in that series.
    pub since: Revision,
    pub config: ConfigId,
    pub status: Status,
    /// Seconds; 0 unless it is timed.
    pub cost: f64,
    /// The stored size of its body.
    pub bytes: i64,
}

impl RecordRef {
    pub fn rank_key(&self) -> RankKey {
        RankKey {
            status: self.status,
            cost: self.cost,
            seq: self.seq,
        }
    }
}

/// How often one config was measured.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Repeats {
    pub timed: u64,
    pub failed: u64,
}

/// The best record of one series. It is a failed record only if the series has no other kind.
#[derive(Debug)]
pub struct SeriesBest {
    pub reference: RecordRef,
    /// The whole record. Its setup and device are those of the series.
    pub record: Arc<Record>,
    /// How often the series measured the record's config, if that was counted.
    pub repeats: Option<Repeats>,
}

/// The lowest median time of any config, and that config's record that is nearest to it.
///
/// Every record must be timed. If two configs tie, the one that was stored first wins.
pub fn lowest_median(mut timed: Vec<RecordRef>) -> Option<(RecordRef, f64)> {
    timed.sort_unstable_by_key(|record| (record.config.0, record.rank_key()));
    let medians = timed
        .chunk_by(|a, b| a.config == b.config)
        .map(ConfigMedian::of);
    let best = medians.min_by(|a, b| {
        a.cost
            .total_cmp(&b.cost)
            .then(a.first_seq.cmp(&b.first_seq))
    });
    best.map(|median| (median.nearest, median.cost))
}

/// The median of one config's times.
struct ConfigMedian {
    cost: f64,
    /// The record that stands for the config. Of the two in the middle, it is the faster.
    nearest: RecordRef,
    /// The number of the config's first stored record.
    first_seq: i64,
}

impl ConfigMedian {
    /// `records` is ranked and not empty.
    fn of(records: &[RecordRef]) -> Self {
        let lower = records[(records.len() - 1) / 2];
        let upper = records[records.len() / 2];
        // Of several records with that time, this is the one stored first.
        let nearest = records[records.partition_point(|record| record.cost < lower.cost)];
        let first_seq = records
            .iter()
            .map(|record| record.seq)
            .fold(i64::MAX, i64::min);
        Self {
            cost: lower.cost.midpoint(upper.cost),
            nearest,
            first_seq,
        }
    }
}
