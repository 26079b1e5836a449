//! A tuning curve as SVG: every trial, and the best so far, on a logarithmic scale.

use std::collections::BTreeSet;

use itertools::Itertools;
use maud::{Markup, html};

use super::parts::{count, number};
use crate::{learning::curve::Curve, text::display::duration};

// The edges of the plot in the SVG's own units, in which y grows downwards.
const LEFT: f64 = 72.0;
const RIGHT: f64 = 584.0;
const TOP: f64 = 30.0;
const BOTTOM: f64 = 226.0;
/// Failed trials have no time, so they get a row of their own above the plot.
const FAILED_ROW: f64 = 12.0;
/// The most labels on an axis.
const TICKS: usize = 6;
/// An axis that spans fewer powers of ten than this gets evenly spaced ticks.
const NARROW_DECADES: f64 = 0.7;
/// With more trials than this, the style sheet draws smaller dots.
const DENSE_TRIALS: usize = 1500;

/// `None` if no trial is timed.
pub fn chart(curve: &Curve) -> Option<Markup> {
    let steps = curve.steps();
    let &(best_trial, best_cost) = steps.last()?;
    let scale = Scale::of(curve, best_cost);
    let trials = curve.trials.len();
    let summary = format!(
        "{}; the best, {}, is trial {}",
        count(trials, "trial"),
        duration(best_cost),
        number(best_trial)
    );
    let best_x = coordinate(scale.x(best_trial));
    let best_y = coordinate(scale.y(best_cost));

    Some(html! {
        svg.chart.dense[trials > DENSE_TRIALS] viewBox="0 0 600 262"
            role="img" aria-label=(summary)
        {
            (time_axis(&scale))
            (trial_axis(&scale))
            (failed_trials(curve, &scale))
            (timed_trials(curve, &scale))
            path.best d=[staircase(&steps, &scale)] {}
            circle cx=(best_x) cy=(best_y) r="4.5" { title { (summary) } }
        }
    })
}

/// Turns trial numbers and times into coordinates.
struct Scale {
    trials: usize,
    /// The ends of the time axis, as base-10 logarithms of seconds.
    low: f64,
    high: f64,
}

impl Scale {
    fn of(curve: &Curve, best_cost: f64) -> Self {
        let costs = curve.timed().map(|(_, cost)| cost);
        let low = best_cost.log10();
        let high = costs.fold(best_cost, f64::max).log10();
        // The margin keeps dots off the edges, and gives the axis a length if all times are equal.
        let margin = (0.06 * (high - low)).max(0.01);
        Self {
            trials: curve.trials.len(),
            low: low - margin,
            high: high + margin,
        }
    }

    /// Trials are numbered from 1.
    fn x(&self, trial: usize) -> f64 {
        LEFT + (RIGHT - LEFT) * (trial as f64 - 0.5) / self.trials as f64
    }

    fn y(&self, cost: f64) -> f64 {
        BOTTOM - (BOTTOM - TOP) * (cost.log10() - self.low) / (self.high - self.low)
    }

    fn contains(&self, time: f64) -> bool {
        (self.low..=self.high).contains(&time.log10())
    }

    /// Round times, as many as fit.
    fn time_ticks(&self) -> Vec<f64> {
        if self.high - self.low < NARROW_DECADES {
            return self.even_ticks();
        }
        for digits in [&[1.0, 2.0, 5.0][..], &[1.0, 3.0]] {
            let ticks = self.ticks_in_each_decade(digits);
            if ticks.len() <= TICKS {
                return ticks;
            }
        }
        let decades = self.ticks_in_each_decade(&[1.0]);
        let step = decades.len().div_ceil(TICKS);
        decades.into_iter().step_by(step).collect()
    }

    fn even_ticks(&self) -> Vec<f64> {
        let shortest = 10f64.powf(self.low);
        let longest = 10f64.powf(self.high);
        let step = round_step((longest - shortest) / TICKS as f64);
        let first = (shortest / step).ceil();
        (0..=TICKS)
            .map(|index| (first + index as f64) * step)
            .filter(|time| self.contains(*time))
            .collect()
    }

    /// The times on the axis that are one of `digits` times a power of ten.
    fn ticks_in_each_decade(&self, digits: &[f64]) -> Vec<f64> {
        let powers = self.low.floor() as i32..=self.high.ceil() as i32;
        powers
            .cartesian_product(digits)
            .map(|(power, digit)| digit * 10f64.powi(power))
            .filter(|time| self.contains(*time))
            .collect()
    }
}

/// The lowest of 1, 2, 5, 10, 20 and so on, at any scale, that is at least `least`.
fn round_step(least: f64) -> f64 {
    let decade = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0]
        .into_iter()
        .map(|digit| digit * decade)
        .find(|step| *step >= least)
        .unwrap_or(10.0 * decade)
}

fn coordinate(value: f64) -> String {
    format!("{value:.1}")
}

fn time_axis(scale: &Scale) -> Markup {
    html! {
        @for time in scale.time_ticks() {
            @let y = scale.y(time);
            path.grid d={ "M" (LEFT) " " (coordinate(y)) "H" (RIGHT) } {}
            text.end x=(LEFT - 8.0) y=(coordinate(y + 4.0)) { (time_label(time)) }
        }
    }
}

/// A duration without the zeros at the end of its fraction.
fn time_label(seconds: f64) -> String {
    // Rounding may leave 1 ms slightly too low, which would then be shown as 1000 µs.
    let text = duration(seconds * (1.0 + 1e-9));
    match text.split_once(' ') {
        Some((digits, unit)) if digits.contains('.') => {
            let digits = digits.trim_end_matches('0').trim_end_matches('.');
            format!("{digits} {unit}")
        }
        _ => text,
    }
}

fn trial_axis(scale: &Scale) -> Markup {
    let trials_per_tick = scale.trials as f64 / TICKS as f64;
    let step = round_step(trials_per_tick.max(1.0)) as usize;
    html! {
        path.axis d={ "M" (LEFT) " " (BOTTOM) "H" (RIGHT) } {}
        @for trial in (step..=scale.trials).step_by(step) {
            text x=(coordinate(scale.x(trial))) y=(BOTTOM + 16.0) { (number(trial)) }
        }
        text x=((LEFT + RIGHT) / 2.0) y=(BOTTOM + 32.0) {
            "trials in stored order, and the best so far"
        }
    }
}

fn failed_trials(curve: &Curve, scale: &Scale) -> Markup {
    let indexes = curve.trials.iter().positions(Option::is_none);
    let path = dots(indexes.map(|index| (scale.x(index + 1), FAILED_ROW)));
    html! {
        @if !path.is_empty() {
            text.end x=(LEFT - 8.0) y=(FAILED_ROW + 4.0) { "failed" }
            path.dots.failed d=(path) {}
        }
    }
}

fn timed_trials(curve: &Curve, scale: &Scale) -> Markup {
    let point = |(trial, cost)| (scale.x(trial), scale.y(cost));
    html! { path.dots.timed d=(dots(curve.timed().map(point))) {} }
}

/// A path with a dot at each point. Points that would overlap share one, which bounds its size.
fn dots(points: impl Iterator<Item = (f64, f64)>) -> String {
    let nearest_even = |value: f64| 2 * (value / 2.0).round() as i32;
    let distinct: BTreeSet<(i32, i32)> = points
        .map(|(x, y)| (nearest_even(x), nearest_even(y)))
        .collect();
    distinct
        .iter()
        .map(|(x, y)| format!("M{x} {y}h0"))
        .collect()
}

/// The path of the best time so far. Each step is a trial that improved on it, with its time.
fn staircase(steps: &[(usize, f64)], scale: &Scale) -> Option<String> {
    let &(first_trial, first_cost) = steps.first()?;
    let start = format!("M{:.0} {:.1}", scale.x(first_trial), scale.y(first_cost));

    // Of the steps that share a column only the last is drawn, which bounds the path's size.
    let mut corners: Vec<(f64, f64)> = Vec::new();
    for &(trial, cost) in steps {
        let x = scale.x(trial).round();
        corners.pop_if(|(previous_x, _)| *previous_x == x);
        corners.push((x, scale.y(cost)));
    }
    let stairs: String = corners
        .iter()
        .map(|(x, y)| format!("H{x}V{y:.1}"))
        .collect();
    Some(format!("{start}{stairs}H{RIGHT}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(low: f64, high: f64) -> String {
        let scale = Scale {
            trials: 1,
            low: low.log10(),
            high: high.log10(),
        };
        scale.time_ticks().into_iter().map(time_label).join(", ")
    }

    #[test]
    fn ticks_are_round_at_any_spread() {
        assert_eq!(
            labels(0.00097, 0.00107),
            "980 µs, 1 ms, 1.02 ms, 1.04 ms, 1.06 ms"
        );
        assert_eq!(labels(0.0004, 0.006), "500 µs, 1 ms, 2 ms, 5 ms");
        assert_eq!(
            labels(2e-7, 2e4),
            "1 µs, 100 µs, 10 ms, 1 s, 100 s, 10000 s"
        );
    }

    #[test]
    fn any_trials_stay_inside_a_chart_of_bounded_size() {
        let mut random = fastrand::Rng::with_seed(9);
        for (trials, decades) in [(1, 1.0), (2, 0.0), (40, 300.0), (200_000, 3.0)] {
            let costs = (0..trials)
                .map(|_| Some(10f64.powf(8.0 - decades * random.f64())))
                .collect();
            let svg = chart(&Curve { trials: costs }).unwrap().into_string();
            assert!(svg.len() < 300_000, "{trials} trials: {} bytes", svg.len());
            // These are how a coordinate that is negative or no number would be written.
            for mark in ["NaN", "inf", " -", "V-", "\"-"] {
                assert!(!svg.contains(mark), "{trials} trials: {mark}");
            }
        }
        assert!(chart(&Curve { trials: vec![None] }).is_none());
    }
}
