//! A tuning curve as SVG: every trial, and the best so far, on a logarithmic scale.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::parts::{count, number};
use crate::{learning::curve::Curve, text::display::duration};

const LEFT: f64 = 72.0;
const RIGHT: f64 = 584.0;
const FAILED_ROW: f64 = 12.0;
const TOP: f64 = 30.0;
const BOTTOM: f64 = 226.0;
/// The most labels on an axis.
const TICKS: usize = 6;

struct Scale {
    trials: f64,
    /// Base-10 logarithms of seconds.
    low: f64,
    high: f64,
}

impl Scale {
    fn x(&self, trial: usize) -> f64 {
        LEFT + (RIGHT - LEFT) * (trial as f64 - 0.5) / self.trials
    }

    fn y(&self, cost: f64) -> f64 {
        BOTTOM - (BOTTOM - TOP) * (cost.log10() - self.low) / (self.high - self.low)
    }

    /// Round times, as many as fit.
    fn time_ticks(&self) -> Vec<f64> {
        let (first, last) = (self.low.floor() as i32, self.high.ceil() as i32);
        let fits = |time: &f64| (self.low..=self.high).contains(&time.log10());
        let of = |digits: &[f64]| -> Vec<f64> {
            (first..=last)
                .flat_map(|power| digits.iter().map(move |digit| digit * 10f64.powi(power)))
                .filter(fits)
                .collect()
        };
        if self.high - self.low < 0.7 {
            let [low, high] = [self.low, self.high].map(|power| 10f64.powf(power));
            let step = round_step((high - low) / TICKS as f64);
            return (0..=TICKS)
                .map(|index| ((low / step).ceil() + index as f64) * step)
                .filter(fits)
                .collect();
        }
        let decades = of(&[1.0]);
        let finer = [of(&[1.0, 2.0, 5.0]), of(&[1.0, 3.0])]
            .into_iter()
            .find(|ticks| ticks.len() <= TICKS);
        finer.unwrap_or_else(|| {
            decades
                .iter()
                .copied()
                .step_by(decades.len().div_ceil(TICKS))
                .collect()
        })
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

/// A duration without the zeros at the end of its fraction.
fn label(seconds: f64) -> String {
    // A round time may be a hair under its unit.
    let text = duration(seconds * (1.0 + 1e-9));
    match text.split_once(' ') {
        Some((digits, unit)) if digits.contains('.') => {
            format!(
                "{} {unit}",
                digits.trim_end_matches('0').trim_end_matches('.')
            )
        }
        _ => text,
    }
}

/// A path with a dot at each point. Points that would overlap share one, so its size is bounded by the chart's.
fn dots(points: impl Iterator<Item = (f64, f64)>) -> String {
    let cells: BTreeSet<[i32; 2]> = points
        .map(|(x, y)| [x, y].map(|at| 2 * (at / 2.0).round() as i32))
        .collect();
    cells
        .into_iter()
        .map(|[x, y]| format!("M{x} {y}h0"))
        .collect()
}

/// `None` if no trial is timed.
pub fn chart(curve: &Curve) -> Option<Markup> {
    let steps = curve.steps();
    let (&(first_at, first), &(best_at, best)) = (steps.first()?, steps.last()?);
    let (low, high) = (
        best.log10(),
        curve
            .timed()
            .map(|(_, cost)| cost)
            .fold(best, f64::max)
            .log10(),
    );
    let (margin, trials) = ((0.06 * (high - low)).max(0.01), curve.trials.len());
    let scale = Scale {
        trials: trials as f64,
        low: low - margin,
        high: high + margin,
    };

    let timed = dots(
        curve
            .timed()
            .map(|(trial, cost)| (scale.x(trial), scale.y(cost))),
    );
    let failed = dots(
        (1..)
            .zip(&curve.trials)
            .filter(|(_, cost)| cost.is_none())
            .map(|(trial, _)| (scale.x(trial), FAILED_ROW)),
    );
    let mut corners: Vec<_> = steps
        .iter()
        .map(|&(trial, cost)| (scale.x(trial).round(), scale.y(cost)))
        .collect();
    corners.reverse();
    corners.dedup_by_key(|(x, _)| *x);
    let stairs: String = corners
        .iter()
        .rev()
        .map(|(x, y)| format!("H{x}V{y:.1}"))
        .collect();
    let line = format!(
        "M{:.0} {:.1}{stairs}H{RIGHT}",
        scale.x(first_at),
        scale.y(first)
    );
    let every = round_step((trials as f64 / TICKS as f64).max(1.0)) as usize;
    let summary = format!(
        "{}; the best, {}, is trial {}",
        count(trials, "trial"),
        duration(best),
        number(best_at)
    );
    let at = |place: f64| format!("{place:.1}");

    Some(html! {
        svg.chart.dense[trials > 1500] viewBox="0 0 600 262" role="img" aria-label=(summary) {
            @for time in scale.time_ticks() {
                path.grid d={ "M" (LEFT) " " (at(scale.y(time))) "H" (RIGHT) } {}
                text.end x=(LEFT - 8.0) y=(at(scale.y(time) + 4.0)) { (label(time)) }
            }
            path.axis d={ "M" (LEFT) " " (BOTTOM) "H" (RIGHT) } {}
            @for trial in (every..=trials).step_by(every) {
                text x=(at(scale.x(trial))) y=(BOTTOM + 16.0) { (number(trial)) }
            }
            text x=((LEFT + RIGHT) / 2.0) y=(BOTTOM + 32.0) { "trials in stored order, and the best so far" }
            @if !failed.is_empty() {
                text.end x=(LEFT - 8.0) y=(FAILED_ROW + 4.0) { "failed" }
                path.dots.failed d=(failed) {}
            }
            path.dots.timed d=(timed) {}
            path.best d=(line) {}
            circle cx=(at(scale.x(best_at))) cy=(at(scale.y(best))) r="4.5" { title { (summary) } }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(low: f64, high: f64) -> String {
        let scale = Scale {
            trials: 1.0,
            low: low.log10(),
            high: high.log10(),
        };
        scale
            .time_ticks()
            .into_iter()
            .map(label)
            .collect::<Vec<_>>()
            .join(", ")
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
            let outside = ["NaN", "inf", " -", "V-", "\"-"]
                .into_iter()
                .find(|mark| svg.contains(mark));
            assert!(
                svg.len() < 300_000 && outside.is_none(),
                "{trials} trials: {} bytes, {outside:?}",
                svg.len()
            );
        }
        assert!(chart(&Curve { trials: vec![None] }).is_none());
    }
}
