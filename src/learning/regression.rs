//! Predicts a device's times from its own trials, by Gaussian-process regression on how they differ from expectation.
//!
//! The difference is modelled as a constant (the device's speed), plus a linear mix of the known devices' slowdowns
//! (which ones it resembles), plus a part shared by configs that agree in most knobs (its own quirks).

use std::collections::HashMap;

/// Prior variances of the three parts, and of timing noise, in log seconds.
const SPEED: f64 = 10.0;
const RESEMBLANCE: f64 = 0.1;
const QUIRKS: f64 = 0.1;
const NOISE: f64 = 0.01;
/// Added to the noise of a trial whose expectation or time is only a stand-in.
const DOUBT: f64 = 0.3;
/// How fast quirks stop being shared: by e^-3 when every knob differs.
const DECAY: f64 = 3.0;
const MAX_FEATURES: usize = 96;

pub struct Point<'a> {
    pub expected: f64,
    pub slowdowns: &'a [f64],
    pub features: Vec<(String, f64)>,
}

pub struct Observation<'a> {
    pub point: Point<'a>,
    /// `None` for a failure.
    pub log_cost: Option<f64>,
    /// Whether `point.expected` comes from measurements.
    pub foreseen: bool,
}

/// Each point's features as a row of a table, without the columns that never vary.
fn tabulate(points: &[&Point]) -> Vec<Vec<u64>> {
    let mut columns: HashMap<&str, usize> = HashMap::new();
    let mut rows = vec![[0; MAX_FEATURES]; points.len()];
    for (point, row) in points.iter().zip(&mut rows) {
        for (name, value) in &point.features {
            let next = columns.len();
            if let Some(cell) = row.get_mut(*columns.entry(name).or_insert(next)) {
                *cell = value.to_bits();
            }
        }
    }
    let varies = |column: &usize| rows.iter().any(|row| row[*column] != rows[0][*column]);
    let varying: Vec<usize> = (0..columns.len().min(MAX_FEATURES))
        .filter(varies)
        .collect();
    rows.iter()
        .map(|row| varying.iter().map(|column| row[*column]).collect())
        .collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Solves `matrix * x = values` by Cholesky's method, given the lower triangle of a positive definite matrix.
fn solve(mut lower: Vec<Vec<f64>>, mut values: Vec<f64>) -> Vec<f64> {
    for row in 0..lower.len() {
        for column in 0..=row {
            let rest = lower[row][column] - dot(&lower[row][..column], &lower[column][..column]);
            lower[row][column] = if column == row {
                rest.max(NOISE).sqrt()
            } else {
                rest / lower[column][column]
            };
        }
        values[row] = (values[row] - dot(&lower[row][..row], &values)) / lower[row][row];
    }
    for row in (0..lower.len()).rev() {
        let later: f64 = (row + 1..lower.len())
            .map(|below| lower[below][row] * values[below])
            .sum();
        values[row] = (values[row] - later) / lower[row][row];
    }
    values
}

/// The log cost predicted for each candidate.
pub fn predict(trials: &[Observation], candidates: &[Point]) -> Vec<f64> {
    let points: Vec<&Point> = trials
        .iter()
        .map(|trial| &trial.point)
        .chain(candidates)
        .collect();
    let table = tabulate(&points);
    let width = table.first().map_or(0, Vec::len);
    let shared: Vec<f64> = (0..=width)
        .map(|n| QUIRKS * (-DECAY * n as f64 / width.max(1) as f64).exp())
        .collect();
    let covariance = |a: usize, b: usize| {
        let differing = table[a]
            .iter()
            .zip(&table[b])
            .filter(|(a, b)| a != b)
            .count();
        SPEED + RESEMBLANCE * dot(points[a].slowdowns, points[b].slowdowns) + shared[differing]
    };

    let surprise = |trial: &Observation| Some(trial.log_cost? - trial.point.expected);
    let timed: Vec<f64> = trials.iter().filter_map(surprise).collect();
    let usual = timed.iter().sum::<f64>() / timed.len().max(1) as f64;
    // A failure counts as e times slower than expected: enough to steer away from its like.
    let surprises = trials
        .iter()
        .map(|trial| surprise(trial).map_or(1.0, |surprise| surprise - usual))
        .collect();
    let lower = trials.iter().enumerate().map(|(row, trial)| {
        let noise = if trial.foreseen && trial.log_cost.is_some() {
            NOISE
        } else {
            NOISE + DOUBT
        };
        (0..=row)
            .map(|column| covariance(row, column) + if column == row { noise } else { 0.0 })
            .collect()
    });
    let weights = solve(lower.collect(), surprises);

    let correction = |point| {
        weights
            .iter()
            .enumerate()
            .map(|(trial, weight)| weight * covariance(point, trial))
            .sum::<f64>()
    };
    (trials.len()..points.len())
        .map(|point| points[point].expected + usual + correction(point))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_linear_system_is_solved() {
        let solution = solve(
            vec![vec![4.0], vec![2.0, 5.0], vec![0.0, 1.0, 3.0]],
            vec![8.0, 15.0, 11.0],
        );
        assert!(
            solution
                .iter()
                .zip([1.0, 2.0, 3.0])
                .all(|(found, wanted)| (found - wanted).abs() < 1e-12)
        );
    }
}
