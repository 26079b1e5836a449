//! How alike two devices are, from what both have measured.
//!
//! Devices are alike when one's times are a constant multiple of the other's, however large: then they rank configs
//! alike. The distance is the standard deviation of the log of that ratio.

use std::collections::BTreeMap;

use crate::model::ConfigId;

/// One device's lowest seconds for each config of one workload.
pub type Costs = BTreeMap<ConfigId, f64>;

/// Fewer comparisons than this say nothing.
const MIN_DEGREES: usize = 2;

/// Deviations from their own mean, pooled over several samples.
#[derive(Debug, Default, Clone, Copy)]
struct Spread {
    squares: f64,
    degrees: usize,
}

impl Spread {
    fn add(&mut self, sample: &[f64]) {
        let mean = sample.iter().sum::<f64>() / sample.len() as f64;
        self.squares += sample
            .iter()
            .map(|value| (value - mean).powi(2))
            .sum::<f64>();
        self.degrees += sample.len().saturating_sub(1);
    }

    fn deviation(self) -> Option<f64> {
        (self.degrees >= MIN_DEGREES).then(|| (self.squares / self.degrees as f64).sqrt())
    }
}

#[derive(Debug, Default, Clone)]
pub struct Likeness {
    configs: Spread,
    best_ratios: Vec<f64>,
}

impl Likeness {
    /// Takes in one workload that both devices measured.
    pub fn compare(&mut self, ours: &Costs, theirs: &Costs) {
        let ratio = |ours: f64, theirs: f64| ours.ln() - theirs.ln();
        let shared = ours
            .iter()
            .filter_map(|(config, cost)| Some(ratio(*cost, *theirs.get(config)?)));
        self.configs.add(&shared.collect::<Vec<_>>());
        let lowest = |costs: &Costs| costs.values().copied().reduce(f64::min);
        self.best_ratios.extend(
            lowest(ours)
                .zip(lowest(theirs))
                .map(|(ours, theirs)| ratio(ours, theirs)),
        );
    }

    /// 0 for devices that rank alike. Shared configs decide; logs that keep only winners are compared by workload.
    pub fn distance(&self) -> Option<f64> {
        let mut workloads = Spread::default();
        workloads.add(&self.best_ratios);
        self.configs.deviation().or(workloads.deviation())
    }
}

/// How much to trust a device: by its measured distance, or failing that by a typical one.
pub fn weight(distance: Option<f64>, same_arch: bool) -> f64 {
    1.0 / (0.1 + distance.unwrap_or(if same_arch { 0.25 } else { 0.5 }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn likeness_is_ranking_alike_not_running_as_fast() {
        let measured = |costs: &[f64]| (0..).map(ConfigId).zip(costs.iter().copied()).collect();
        let distance = |theirs: &[f64]| {
            let mut likeness = Likeness::default();
            likeness.compare(&measured(&[1.0, 2.0, 4.0]), &measured(theirs));
            likeness.distance()
        };
        assert!(distance(&[10.0, 20.0, 40.0]).unwrap() < 1e-9);
        assert!((distance(&[4.0, 2.0, 1.0]).unwrap() - 4_f64.ln()).abs() < 1e-9);
        assert_eq!(distance(&[1.0, 2.0]), None);
    }
}
