//! Which of two records is better.

use std::{cmp::Ordering, sync::Arc};

use super::{ConfigId, Record, Revision, Status, Version};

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
    /// The revision that was read.
    pub read_at: Revision,
    /// Its place in the order of arrival: `seq`, unless it is untimed and has come again since.
    pub turn: i64,
    /// Its timestamp, or else when it was stored, in Unix seconds.
    pub time: f64,
    pub config: ConfigId,
    pub status: Status,
    /// Seconds; 0 unless it is timed.
    pub cost: f64,
    /// The stored size of its body.
    pub bytes: i64,
}

impl RecordRef {
    /// Its time in seconds, if it has one.
    pub fn timed_cost(&self) -> Option<f64> {
        (self.status == Status::Timed).then_some(self.cost)
    }

    pub fn rank_key(&self) -> RankKey {
        RankKey {
            status: self.status,
            cost: self.cost,
            seq: self.seq,
        }
    }
}

/// How lately the records of a series arrived, and were measured.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Recency {
    /// The latest of their turns.
    pub turn: i64,
    /// The latest of their times.
    pub time: f64,
}

impl Recency {
    /// That of both sets of records together.
    pub fn with(self, other: Self) -> Self {
        Self {
            turn: self.turn.max(other.turn),
            time: self.time.max(other.time),
        }
    }

    /// Sorts the records that were measured more lately after the others.
    pub fn measuring_order(self, other: Self) -> Ordering {
        let by_time = self.time.total_cmp(&other.time);
        by_time.then(self.turn.cmp(&other.turn))
    }
}

/// How often one config was measured.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Repeats {
    pub timed: u64,
    pub failed: u64,
}

/// The best record of one series. It is a failed record only if the series has no other kind.
#[derive(Debug, Clone)]
pub struct SeriesBest {
    pub reference: RecordRef,
    /// The whole record. Its setup and device are those of the series.
    pub record: Arc<Record>,
    /// At an earlier revision it is known only if the workload has several codes or toolchains.
    pub recency: Recency,
    /// It is known only at the latest revision. An untimed best is then the one that came last.
    pub lead: Option<Lead>,
}

impl SeriesBest {
    /// Whether the series has a record that did not fail.
    pub fn has_worked(&self) -> bool {
        self.reference.status != Status::Failed
    }
}

/// How the best record of a series stands among the others.
#[derive(Debug, Clone, Copy)]
pub struct Lead {
    /// How often the series measured the record's config.
    pub repeats: Repeats,
    /// `None` if every record of another config has failed.
    pub rival: Option<Rival>,
    /// How many records the whole series has, and how many of those failed.
    pub records: u64,
    pub failures: u64,
    /// The last revision that changed the series.
    pub changed: Revision,
}

/// The best record of another config than the best one's.
#[derive(Debug, Clone, Copy)]
pub struct Rival {
    pub config: ConfigId,
    pub rank: RankKey,
    /// How often its config failed in the series.
    pub failures: u64,
}

/// A record's time in one series, from its `since` on.
#[derive(Clone, Copy)]
pub struct Stay {
    pub record: RecordRef,
    /// The revision at which it was relabelled or retracted, if it has been.
    pub until: Option<Revision>,
}

/// The position of the winner among untimed records, each given by its toolchain and its turn.
///
/// The one that arrived last wins, unless another has a higher version. A record whose toolchain
/// has no version is not known to be older, so it competes with those of the highest.
pub fn last_untimed<'a>(records: impl IntoIterator<Item = (&'a str, i64)>) -> Option<usize> {
    let with_version = |(toolchain, turn)| (Version::of(toolchain), turn);
    let records: Vec<(Option<Version>, i64)> = records.into_iter().map(with_version).collect();
    let highest = records.iter().map(|(version, _)| version).max()?;
    let numbered = records.iter().enumerate();
    let current = numbered.filter(|(_, (version, _))| version.is_none() || version == highest);
    let (position, _) = current.max_by_key(|(_, (_, turn))| turn)?;
    Some(position)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(status: Status, cost: f64, seq: i64) -> RankKey {
        RankKey { status, cost, seq }
    }

    #[test]
    fn status_counts_first_then_cost_then_the_order_of_storing() {
        let best_first = [
            key(Status::Timed, 0.1, 9),
            key(Status::Timed, 0.2, 5),
            key(Status::Timed, 0.2, 6),
            key(Status::Untimed, 0.0, 3),
            key(Status::Untimed, 0.0, 4),
            key(Status::Failed, 0.0, 1),
            key(Status::Failed, 0.0, 2),
        ];
        for (left_rank, left) in best_first.iter().enumerate() {
            for (right_rank, right) in best_first.iter().enumerate() {
                assert_eq!(left.cmp(right), left_rank.cmp(&right_rank), "{left:?}");
                assert_eq!(left == right, left_rank == right_rank, "{left:?}");
            }
        }
    }

    #[test]
    fn the_last_untimed_record_of_the_highest_version_wins() {
        let cases: [(&[(&str, i64)], usize); 4] = [
            (&[("", 1), ("", 3), ("", 2)], 1),
            (&[("triton 3.10", 1), ("triton 3.9", 2)], 0),
            (&[("", 1), ("triton 3.5", 2)], 1),
            (&[("triton 3.5", 1), ("", 2), ("triton 3.4", 3)], 1),
        ];
        for (records, winner) in cases {
            let found = last_untimed(records.iter().copied());
            assert_eq!(found, Some(winner), "{records:?}");
        }
    }
}
