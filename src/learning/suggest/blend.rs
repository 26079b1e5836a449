//! What to expect of one config on a new shape, from its results on several near shapes.
//!
//! One shape's winner may have been lucky, or may suit only that shape. A config that does well on
//! all the nearest shapes is a safer start, so its log slowdowns there are averaged.
//!
//! The weights depend only on the ratios of distances. So they are the same whether the known
//! shapes lie close together or far apart, and however often a key repeats its sizes.

use super::{NEAR_SHAPE, evidence::Donor};

/// The log slowdown that is expected for each doubling between two shapes.
const SLOWDOWN_PER_DOUBLING: f64 = 0.05;

/// How one config did on one shape.
pub struct Outcome {
    /// The shape's position among the donors.
    pub shape: usize,
    pub log_slowdown: f64,
}

/// How far each donor is from the new shape.
pub struct Blend {
    /// In doublings. None is less than the one before it.
    ordered_distances: Vec<f64>,
    /// What a donor's weight depends on.
    distances: Vec<f64>,
    /// Each donor's part of the weight of all donors.
    shares: Vec<f64>,
}

impl Blend {
    pub fn new(donors: &[Donor]) -> Self {
        // The donors are in the order in which the tuner itself would choose a neighbour, which
        // their distances need not follow. So none counts as nearer than one that comes before it.
        let mut ordered_distances = Vec::new();
        let mut farthest = 0.0_f64;
        for donor in donors {
            farthest = farthest.max(donor.shape_distance);
            ordered_distances.push(farthest);
        }

        let distances: Vec<f64> = donors.iter().map(distance_with_machine).collect();
        Self {
            ordered_distances,
            shares: shares(&distances),
            distances,
        }
    }

    /// The log slowdown to expect from one result alone: a little more for each doubling.
    pub fn alone(&self, outcome: &Outcome) -> f64 {
        outcome.log_slowdown + SLOWDOWN_PER_DOUBLING * self.ordered_distances[outcome.shape]
    }

    /// The log slowdown to expect from all of a config's results, which are in the donors' order.
    ///
    /// It is `None` if there are none.
    pub fn together(&self, outcomes: &[Outcome]) -> Option<f64> {
        let nearest = outcomes.first()?.shape;

        let mut distances = Vec::new();
        let mut untried_share = 1.0;
        for outcome in outcomes {
            distances.push(self.distances[outcome.shape]);
            untried_share -= self.shares[outcome.shape];
        }
        let weighted = outcomes.iter().zip(shares(&distances));
        let mean: f64 = weighted
            .map(|(outcome, share)| outcome.log_slowdown * share)
            .sum();

        // A config that the near shapes never tried is less certain, by up to one more doubling.
        let doublings = self.ordered_distances[nearest] + untried_share;
        Some(mean + SLOWDOWN_PER_DOUBLING * doublings)
    }
}

/// Another machine says about as much as the asker's own records of a shape a little further off.
fn distance_with_machine(donor: &Donor) -> f64 {
    if donor.is_own {
        donor.shape_distance
    } else {
        donor.shape_distance + NEAR_SHAPE
    }
}

/// Weights that add up to 1, from a bell curve that is as wide as the least distance.
///
/// A shape that is twice as far as the nearest gets a twentieth of its weight.
fn shares(distances: &[f64]) -> Vec<f64> {
    let least = distances.iter().copied().fold(f64::INFINITY, f64::min);
    let weight = |&distance: &f64| {
        // The least distance may be 0, and 0 over 0 is no number.
        if distance == least {
            return 1.0;
        }
        (1.0 - (distance / least).powi(2)).exp()
    };
    let total: f64 = distances.iter().map(weight).sum();
    distances.iter().map(|at| weight(at) / total).collect()
}
