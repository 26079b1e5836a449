//! How alike two machines are, judged by what both have timed.
//!
//! Machines are alike if one's times are a constant multiple of the other's, however large, since
//! they then put configs in the same order. Their distance is the standard deviation of the
//! logarithm of that multiple, so it is 0 if the multiple never changes.

use std::cmp::Ordering;

use itertools::{EitherOrBoth, Itertools};

use crate::model::ConfigId;

/// A standard deviation with fewer degrees of freedom than this says nothing.
const MIN_DEGREES_OF_FREEDOM: usize = 2;
/// The distances that are assumed between machines that have too little in common to measure one.
const TYPICAL_WITHIN_AN_ARCHITECTURE: f64 = 0.25;
const TYPICAL_ACROSS_ARCHITECTURES: f64 = 0.5;
/// Added to every distance, so that a distance of 0 does not give an infinite weight.
const DISTANCE_OFFSET: f64 = 0.1;

/// What is known about how much another machine is like the asking one.
#[derive(Debug, Clone, Copy)]
pub struct Likeness {
    /// `None` if they have too little in common to tell.
    pub distance: Option<f64>,
    pub same_arch: bool,
}

impl Likeness {
    /// Of a machine to itself.
    pub const SAME: Self = Self {
        distance: Some(0.0),
        same_arch: true,
    };

    /// How much the other machine's times count. The more alike, the higher.
    pub fn weight(&self) -> f64 {
        let typical = if self.same_arch {
            TYPICAL_WITHIN_AN_ARCHITECTURE
        } else {
            TYPICAL_ACROSS_ARCHITECTURES
        };
        1.0 / (DISTANCE_OFFSET + self.distance.unwrap_or(typical))
    }

    /// The order in which machines are preferred as donors.
    pub fn most_alike_first(&self, other: &Self) -> Ordering {
        other.weight().total_cmp(&self.weight())
    }
}

/// One machine's times for the configs of one workload, as the logarithms of their seconds.
#[derive(Debug, Default)]
pub struct ConfigCosts {
    /// In order of config.
    by_config: Vec<(ConfigId, f64)>,
    best: Option<f64>,
}

impl ConfigCosts {
    /// `ranked` has the best record first, so a config's first cost is its lowest.
    pub fn of_ranked(ranked: impl IntoIterator<Item = (ConfigId, f64)>) -> Self {
        let logarithm = |(config, cost): (ConfigId, f64)| (config, cost.ln());
        let mut by_config = ranked.into_iter().map(logarithm).collect_vec();
        let best = by_config.first().map(|&(_, cost)| cost);
        by_config.sort_by_key(|&(config, _)| config);
        by_config.dedup_by_key(|&mut (config, _)| config);
        by_config.shrink_to_fit();
        Self { by_config, best }
    }

    /// The memory that it holds beside itself.
    pub fn bytes(&self) -> usize {
        size_of_val(self.by_config.as_slice())
    }
}

/// Works out the distance between two machines, one workload at a time.
#[derive(Debug, Default)]
pub struct MachineComparison {
    /// Of the log ratios of the configs that both timed. Each workload is a sample of its own.
    shared_configs: PooledVariance,
    /// For each workload, the log ratio of the two best times.
    best_ratios: Vec<f64>,
}

impl MachineComparison {
    pub fn add_workload(&mut self, ours: &ConfigCosts, theirs: &ConfigCosts) {
        let merged = ours
            .by_config
            .iter()
            .merge_join_by(&theirs.by_config, |a, b| a.0.cmp(&b.0));
        let shared = merged.filter_map(EitherOrBoth::both);
        let ratios = shared.map(|(ours, theirs)| ours.1 - theirs.1).collect_vec();
        self.shared_configs.add_sample(&ratios);

        if let Some((our_best, their_best)) = ours.best.zip(theirs.best) {
            self.best_ratios.push(our_best - their_best);
        }
    }

    /// `None` if the machines have too little in common.
    ///
    /// Shared configs decide. Logs that keep only winners have few, so best times are the fallback.
    pub fn distance(&self) -> Option<f64> {
        self.shared_configs.standard_deviation().or_else(|| {
            let mut best_times = PooledVariance::default();
            best_times.add_sample(&self.best_ratios);
            best_times.standard_deviation()
        })
    }
}

/// The variance of several samples together, where each value is measured from its sample's mean.
#[derive(Debug, Default)]
struct PooledVariance {
    sum_of_squares: f64,
    degrees_of_freedom: usize,
}

impl PooledVariance {
    fn add_sample(&mut self, sample: &[f64]) {
        if sample.is_empty() {
            return;
        }
        let mean = sample.iter().sum::<f64>() / sample.len() as f64;
        let squares = sample.iter().map(|value| (value - mean).powi(2));
        self.sum_of_squares += squares.sum::<f64>();
        self.degrees_of_freedom += sample.len() - 1;
    }

    fn standard_deviation(&self) -> Option<f64> {
        if self.degrees_of_freedom < MIN_DEGREES_OF_FREEDOM {
            return None;
        }
        let variance = self.sum_of_squares / self.degrees_of_freedom as f64;
        Some(variance.sqrt())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The costs of configs 0, 1 and so on.
    fn costs(seconds: &[f64]) -> ConfigCosts {
        let mut ranked: Vec<_> = (0..).map(ConfigId).zip(seconds.iter().copied()).collect();
        ranked.sort_by(|(_, a), (_, b)| a.total_cmp(b));
        ConfigCosts::of_ranked(ranked)
    }

    fn distance(ours: &[f64], theirs: &[f64]) -> Option<f64> {
        let mut comparison = MachineComparison::default();
        comparison.add_workload(&costs(ours), &costs(theirs));
        comparison.distance()
    }

    #[test]
    fn likeness_is_ranking_alike_not_running_as_fast() {
        let ours = [1.0, 2.0, 4.0];
        let ten_times_slower = distance(&ours, &[10.0, 20.0, 40.0]).unwrap();
        let reversed = distance(&ours, &[4.0, 2.0, 1.0]).unwrap();
        assert!(ten_times_slower < 1e-9);
        assert!((reversed - 4_f64.ln()).abs() < 1e-9);
    }

    #[test]
    fn two_shared_configs_are_too_few() {
        assert_eq!(distance(&[1.0, 2.0, 4.0], &[1.0, 2.0]), None);
    }
}
