//! Predicts a machine's times from its own trials, by Gaussian-process regression.
//!
//! Each config has an expected log slowdown, from the donors. A trial's residual is its log cost
//! less that expectation. The regression predicts an untried config's residual as a weighted sum of
//! the trials' residuals, in which similar configs count for more.
//!
//! The covariance of two residuals says how similar their configs are. It has three parts:
//!
//! - Speed: the machine may be faster or slower on every config. This is a constant.
//! - Resemblance: it may be more like some donors than others. Configs that are slow on the same
//!   donors then have similar residuals.
//! - Quirks: it may like some knob values more than any donor does. Configs that agree in most
//!   features then have similar residuals.

use indexmap::IndexSet;
use itertools::Itertools;

use crate::learning::knobs::Feature;

// How much each part, and the noise of a timing, is believed to vary, in log seconds squared.
const SPEED_VARIANCE: f64 = 10.0;
const RESEMBLANCE_VARIANCE: f64 = 0.1;
const QUIRK_VARIANCE: f64 = 0.1;
const NOISE_VARIANCE: f64 = 0.01;
/// Added to the noise of a trial whose expectation or time is only a guess.
const GUESS_VARIANCE: f64 = 0.3;

/// Configs that differ in every feature share only e to the minus this of their quirks.
const QUIRK_DECAY: f64 = 3.0;
/// A failure counts as e times slower than expected, which is enough to steer away from its like.
const FAILURE_RESIDUAL: f64 = 1.0;
/// Further features are not compared.
const MAX_FEATURES: usize = 96;

/// What is known about a config before it is measured.
pub struct Point<'a> {
    /// Its expected log slowdown.
    pub expected: f64,
    /// Its log slowdown on each donor.
    pub log_slowdowns: &'a [f64],
    pub features: Vec<Feature>,
}

/// A config that the machine has tried.
pub struct Observation<'a> {
    pub point: Point<'a>,
    /// The logarithm of its seconds, or `None` if it has no time.
    pub log_cost: Option<f64>,
    /// Whether no donor has measured the config.
    pub expectation_is_guessed: bool,
}

impl Observation<'_> {
    fn residual(&self) -> Option<f64> {
        Some(self.log_cost? - self.point.expected)
    }

    fn noise_variance(&self) -> f64 {
        if self.expectation_is_guessed || self.log_cost.is_none() {
            NOISE_VARIANCE + GUESS_VARIANCE
        } else {
            NOISE_VARIANCE
        }
    }
}

/// The logarithm of the seconds that each candidate is predicted to take.
pub fn predict(trials: &[Observation], candidates: &[Point]) -> Vec<f64> {
    let tried = trials.iter().map(|trial| &trial.point);
    let covariances = Covariances::new(tried.chain(candidates).collect());

    // The process has a mean of 0, so the mean residual is taken out here and put back at the end.
    let timed = trials
        .iter()
        .filter_map(Observation::residual)
        .collect_vec();
    let mean_residual = timed.iter().sum::<f64>() / timed.len().max(1) as f64;
    let centred = trials.iter().map(|trial| match trial.residual() {
        Some(residual) => residual - mean_residual,
        None => FAILURE_RESIDUAL,
    });
    let weights = solve(covariances.of_trials(trials), centred.collect());

    let prediction = |(position, candidate): (usize, &Point)| {
        let point = trials.len() + position;
        let terms = weights.iter().enumerate();
        let terms = terms.map(|(trial, weight)| weight * covariances.between(point, trial));
        candidate.expected + mean_residual + terms.sum::<f64>()
    };
    candidates.iter().enumerate().map(prediction).collect()
}

/// The covariance function over a list of points, in which the trials come first.
struct Covariances<'a> {
    points: Vec<&'a Point<'a>>,
    /// A row of features for each point.
    features: Vec<Vec<u64>>,
    /// The quirk part for each number of features in which two points may differ.
    quirks: Vec<f64>,
}

impl<'a> Covariances<'a> {
    fn new(points: Vec<&'a Point<'a>>) -> Self {
        let features = varying_features(&points);
        let width = features.first().map_or(0, Vec::len);
        let quirk = |differing: usize| {
            let decay = -QUIRK_DECAY * differing as f64 / width.max(1) as f64;
            QUIRK_VARIANCE * decay.exp()
        };
        Self {
            points,
            features,
            quirks: (0..=width).map(quirk).collect(),
        }
    }

    fn between(&self, first: usize, second: usize) -> f64 {
        let pairs = self.features[first].iter().zip(&self.features[second]);
        let differing = pairs.filter(|(a, b)| a != b).count();
        let resemblance = dot(
            self.points[first].log_slowdowns,
            self.points[second].log_slowdowns,
        );
        SPEED_VARIANCE + RESEMBLANCE_VARIANCE * resemblance + self.quirks[differing]
    }

    /// The lower triangle of the trials' covariance matrix, with their noise on its diagonal.
    fn of_trials(&self, trials: &[Observation]) -> Vec<Vec<f64>> {
        let mut triangle = Vec::new();
        for (row, trial) in trials.iter().enumerate() {
            let mut cells = (0..=row)
                .map(|column| self.between(row, column))
                .collect_vec();
            cells[row] += trial.noise_variance();
            triangle.push(cells);
        }
        triangle
    }
}

/// A row for each point, with a column for each feature that is not the same in all of them.
///
/// A missing feature is 0. A cell holds a float's bits, so that NaN is equal to itself.
fn varying_features(points: &[&Point]) -> Vec<Vec<u64>> {
    let mut names: IndexSet<&str> = IndexSet::new();
    let mut rows = Vec::new();
    for point in points {
        let mut row = [0; MAX_FEATURES];
        for feature in &point.features {
            let (column, _) = names.insert_full(&feature.name);
            if column < MAX_FEATURES {
                row[column] = feature.value.to_bits();
            }
        }
        rows.push(row);
    }

    let varies = |&column: &usize| !rows.iter().map(|row| row[column]).all_equal();
    let width = names.len().min(MAX_FEATURES);
    let varying = (0..width).filter(varies).collect_vec();
    let narrowed = |row: &[u64; MAX_FEATURES]| varying.iter().map(|&column| row[column]).collect();
    rows.iter().map(narrowed).collect()
}

/// The dot product, as far as the shorter of the two goes.
fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}

/// Solves `matrix * x = values`, given the lower triangle of a positive definite matrix.
///
/// Cholesky's method writes the matrix as `L * transpose(L)`, where `L` is triangular. That leaves
/// two triangular systems, and each of those is solved one unknown at a time.
fn solve(triangle: Vec<Vec<f64>>, mut values: Vec<f64>) -> Vec<f64> {
    let factor = cholesky_factor(triangle);
    let size = factor.len();

    // Forward substitution solves `L * y = values`.
    for row in 0..size {
        let known = dot(&factor[row][..row], &values);
        values[row] = (values[row] - known) / factor[row][row];
    }
    // Back substitution solves `transpose(L) * x = y`.
    for row in (0..size).rev() {
        let terms = (row + 1..size).map(|later| factor[later][row] * values[later]);
        let known: f64 = terms.sum();
        values[row] = (values[row] - known) / factor[row][row];
    }
    values
}

/// Turns a matrix's lower triangle into its factor `L`, in place.
fn cholesky_factor(mut triangle: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    for row in 0..triangle.len() {
        for column in 0..=row {
            let known = dot(&triangle[row][..column], &triangle[column][..column]);
            let rest = triangle[row][column] - known;
            triangle[row][column] = if column == row {
                // It is at least the noise, unless rounding has made it less.
                rest.max(NOISE_VARIANCE).sqrt()
            } else {
                rest / triangle[column][column]
            };
        }
    }
    triangle
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_linear_system_is_solved() {
        let triangle = vec![vec![4.0], vec![2.0, 5.0], vec![0.0, 1.0, 3.0]];
        let solution = solve(triangle, vec![8.0, 15.0, 11.0]);
        for (found, wanted) in solution.iter().zip_eq([1.0, 2.0, 3.0]) {
            assert!((found - wanted).abs() < 1e-12, "{solution:?}");
        }
    }
}
