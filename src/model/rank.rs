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

#[cfg(test)]
mod tests {
    use super::*;

    fn key(status: Status, cost: f64, seq: i64) -> RankKey {
        RankKey { status, cost, seq }
    }

    /// Timed records, each from its config and cost, numbered from 1 in the order given.
    fn stored(trials: &[(u64, f64)]) -> Vec<RecordRef> {
        let record = |(seq, &(config, cost))| RecordRef {
            seq,
            series: 1,
            since: 1,
            read_at: 1,
            turn: seq,
            time: 0.0,
            config: ConfigId(config),
            status: Status::Timed,
            cost,
            bytes: 0,
        };
        (1..).zip(trials).map(record).collect()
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
    fn the_lowest_median_wins() {
        struct Case {
            rule: &'static str,
            trials: &'static [(u64, f64)],
            winner_seq: i64,
            median: f64,
        }
        let cases = [
            Case {
                rule: "one time is its own median",
                trials: &[(1, 3.0), (2, 2.0)],
                winner_seq: 2,
                median: 2.0,
            },
            Case {
                rule: "a lucky time does not win",
                trials: &[(1, 0.5), (1, 5.0), (1, 6.0), (2, 4.0), (2, 2.0), (2, 3.0)],
                winner_seq: 6,
                median: 3.0,
            },
            Case {
                rule: "the faster of the two middle records stands for their mean",
                trials: &[(1, 4.0), (1, 2.0), (1, 1.0), (1, 9.0)],
                winner_seq: 2,
                median: 3.0,
            },
            Case {
                rule: "of records with the median time, the first stored stands for it",
                trials: &[(1, 5.0), (1, 2.0), (1, 2.0)],
                winner_seq: 2,
                median: 2.0,
            },
            Case {
                rule: "of configs that tie, the one with the first stored record wins",
                trials: &[(2, 9.0), (1, 2.0), (2, 2.0), (2, 1.0)],
                winner_seq: 3,
                median: 2.0,
            },
        ];
        for case in cases {
            let mut records = stored(case.trials);
            // The order in which the records are given must not count.
            for _ in 0..records.len() {
                records.rotate_left(1);
                let (winner, median) = lowest_median(records.clone()).unwrap();
                assert_eq!(winner.seq, case.winner_seq, "{}", case.rule);
                assert_eq!(median, case.median, "{}", case.rule);
            }
        }
    }

    #[test]
    fn no_records_have_no_median() {
        assert!(lowest_median(Vec::new()).is_none());
    }
}
