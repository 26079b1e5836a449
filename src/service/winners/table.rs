//! Keeps configs in the order of a rank, as their standings change. These are pure functions.

use std::collections::{BTreeMap, HashMap};

use super::{Rank, standing::Standing};
use crate::model::{ConfigId, RankKey, RecordRef};

/// Under rank `Stable`, a config has a median once it is timed this often.
pub const STABLE_TIMINGS: u64 = 3;

/// A timed config, with the figure that it is ranked by.
#[derive(Clone, Copy)]
pub struct Row {
    /// The record that stands for the config.
    pub record: RecordRef,
    /// Seconds.
    pub cost: f64,
    pub is_median: bool,
}

pub struct Table {
    rank: Rank,
    standings: HashMap<ConfigId, Standing>,
    by_fastest: BTreeMap<RankKey, Row>,
    /// Only the configs whose median counts under the rank.
    by_median: BTreeMap<RankKey, Row>,
}

impl Table {
    pub fn new(rank: Rank) -> Self {
        Self {
            rank,
            standings: HashMap::new(),
            by_fastest: BTreeMap::new(),
            by_median: BTreeMap::new(),
        }
    }

    /// Replaces what is known of a config. With no standing, it leaves the table.
    pub fn set(&mut self, config: ConfigId, standing: Option<Standing>) {
        if let Some(old) = self.standings.remove(&config) {
            if let Some((key, _)) = fastest_row(&old) {
                self.by_fastest.remove(&key);
            }
            if let Some((key, _)) = self.median_row(&old) {
                self.by_median.remove(&key);
            }
        }
        if let Some(standing) = standing {
            self.by_fastest.extend(fastest_row(&standing));
            self.by_median.extend(self.median_row(&standing));
            self.standings.insert(config, standing);
        }
    }

    /// The timed configs that the rank compares, the best first.
    pub fn rows(&self) -> impl Iterator<Item = Row> {
        let rows = if self.by_median.is_empty() {
            &self.by_fastest
        } else {
            &self.by_median
        };
        rows.values().copied()
    }

    /// The config's row, if its median counts.
    pub fn median_of(&self, config: ConfigId) -> Option<Row> {
        let (_, row) = self.median_row(self.standings.get(&config)?)?;
        Some(row)
    }

    /// Whether the config can win.
    pub fn has(&self, config: ConfigId) -> bool {
        self.standings.contains_key(&config)
    }

    /// The standing of a config that is in the table.
    pub fn standing(&self, config: ConfigId) -> &Standing {
        &self.standings[&config]
    }

    pub fn untimed(&self) -> impl Iterator<Item = RecordRef> {
        let standings = self.standings.values();
        standings.flat_map(|standing| standing.untimed.iter().copied())
    }

    fn median_row(&self, standing: &Standing) -> Option<(RankKey, Row)> {
        let counts = match self.rank {
            Rank::Lowest => false,
            Rank::Median => true,
            Rank::Stable => standing.repeats.timed >= STABLE_TIMINGS,
        };
        let median = standing.median.filter(|_| counts)?;
        let row = Row {
            record: median.nearest,
            cost: median.rank.cost,
            is_median: true,
        };
        Some((median.rank, row))
    }
}

fn fastest_row(standing: &Standing) -> Option<(RankKey, Row)> {
    let record = standing.fastest?;
    let row = Row {
        record,
        cost: record.cost,
        is_median: false,
    };
    Some((record.rank_key(), row))
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::model::Status;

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
                let mut table = Table::new(Rank::Median);
                for (config, own) in records
                    .iter()
                    .copied()
                    .into_group_map_by(|record| record.config)
                {
                    table.set(config, Standing::of(&own));
                }
                let winner = table.rows().next().unwrap();
                assert_eq!(winner.record.seq, case.winner_seq, "{}", case.rule);
                assert_eq!(winner.cost, case.median, "{}", case.rule);
            }
        }
    }
}
