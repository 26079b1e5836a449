//! One axis of a chart: the values that it spans, and the round ones that get a label.

use itertools::Itertools;

use crate::{
    text::display::{date, duration},
    web::parts::{DAY, HOUR, MINUTE, number},
};

/// The most labels on an axis.
const TICKS: usize = 6;
/// Dates are long, so fewer of them fit.
const DATE_TICKS: f64 = 4.0;
/// A logarithmic axis that spans fewer powers of ten than this gets evenly spaced ticks.
const NARROW_DECADES: f64 = 0.7;
/// The steps between the labels of a date axis, in seconds. Longer ones are round numbers of days.
const CLOCK_STEPS: [f64; 10] = [
    1.0,
    5.0,
    15.0,
    MINUTE,
    5.0 * MINUTE,
    15.0 * MINUTE,
    30.0 * MINUTE,
    HOUR,
    3.0 * HOUR,
    12.0 * HOUR,
];

pub struct Axis {
    /// Its ends. On a logarithmic axis they are base-10 logarithms.
    low: f64,
    high: f64,
    is_logarithmic: bool,
    pub ticks: Vec<(f64, String)>,
}

/// Each of these needs at least one value.
impl Axis {
    /// Seconds, on a logarithmic scale.
    pub fn durations(seconds: impl Iterator<Item = f64>) -> Self {
        let axis = Self::logarithmic(seconds);
        let ticks = axis.round_values();
        axis.labelled(ticks, duration_label)
    }

    /// Factors, on a logarithmic scale.
    pub fn ratios(ratios: impl Iterator<Item = f64>) -> Self {
        let axis = Self::logarithmic(ratios);
        let ticks = axis.round_values();
        axis.labelled(ticks, |ratio| format!("{}×", without_noise(ratio)))
    }

    /// Sizes in order. Some of them are the labels, since they are seldom round in base 10.
    pub fn sizes(sizes: &[u64]) -> Self {
        let values = sizes.iter().map(|&size| size as f64);
        let axis = if sizes.contains(&0) {
            Self::linear(values.clone(), 0.5)
        } else {
            Self::logarithmic(values.clone())
        };
        let mut ticks: Vec<f64> = Vec::new();
        for size in values {
            let is_clear = |last: &f64| axis.share(size) - axis.share(*last) >= 0.11;
            if ticks.last().is_none_or(is_clear) {
                ticks.push(size);
            }
        }
        axis.labelled(ticks, |size| number(size as u64))
    }

    /// The whole numbers from 1 to `last`.
    pub fn numbers(last: usize) -> Self {
        let axis = Self::linear([1.0, last as f64].into_iter(), 0.5);
        let step = round_step((last as f64 / TICKS as f64).max(1.0));
        let mut ticks = axis.multiples_of(step);
        ticks.retain(|tick| *tick >= 1.0);
        axis.labelled(ticks, |tick| number(tick as u64))
    }

    /// Unix seconds.
    pub fn dates(times: impl Iterator<Item = f64>) -> Self {
        let axis = Self::linear(times, 1.0);
        let least = (axis.high - axis.low) / DATE_TICKS;
        let on_clock = CLOCK_STEPS.into_iter().find(|step| *step >= least);
        let step = on_clock.unwrap_or_else(|| DAY * round_step((least / DAY).max(1.0)));
        let ticks = axis.multiples_of(step);
        axis.labelled(ticks, |time| date_label(time, step))
    }
}

impl Axis {
    /// How far along a value is, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        let scaled = if self.is_logarithmic {
            value.log10()
        } else {
            value
        };
        let share = (scaled - self.low) / (self.high - self.low);
        // Timestamps are the sender's, and may be too large to subtract.
        if share.is_nan() {
            return 0.5;
        }
        share.clamp(0.0, 1.0)
    }

    /// The margin keeps dots off the edges, and gives the axis a length if all values are equal.
    fn linear(values: impl Iterator<Item = f64>, least_margin: f64) -> Self {
        let (low, high) = values.minmax().into_option().unwrap_or_default();
        let margin = (0.04 * (high - low)).max(least_margin);
        Self {
            low: low - margin,
            high: high + margin,
            is_logarithmic: false,
            ticks: Vec::new(),
        }
    }

    fn logarithmic(values: impl Iterator<Item = f64>) -> Self {
        let usable = values.map(|value| value.clamp(f64::MIN_POSITIVE, f64::MAX));
        Self {
            is_logarithmic: true,
            ..Self::linear(usable.map(f64::log10), 0.01)
        }
    }

    fn labelled(self, values: Vec<f64>, label: impl Fn(f64) -> String) -> Self {
        let ticks = values.into_iter().map(|value| (value, label(value)));
        Self {
            ticks: ticks.collect(),
            ..self
        }
    }

    /// Its lowest and its highest value.
    fn ends(&self) -> (f64, f64) {
        if self.is_logarithmic {
            (10f64.powf(self.low), 10f64.powf(self.high))
        } else {
            (self.low, self.high)
        }
    }

    fn contains(&self, value: f64) -> bool {
        let (lowest, highest) = self.ends();
        value.is_finite() && (lowest..=highest).contains(&value)
    }

    /// Round values on a logarithmic axis, as many as fit.
    fn round_values(&self) -> Vec<f64> {
        if self.high - self.low < NARROW_DECADES {
            let (lowest, highest) = self.ends();
            return self.multiples_of(round_step((highest - lowest) / TICKS as f64));
        }
        for digits in [&[1.0, 2.0, 5.0][..], &[1.0, 3.0]] {
            let values = self.in_each_decade(digits);
            if values.len() <= TICKS {
                return values;
            }
        }
        let decades = self.in_each_decade(&[1.0]);
        let step = decades.len().div_ceil(TICKS);
        decades.into_iter().step_by(step).collect()
    }

    fn multiples_of(&self, step: f64) -> Vec<f64> {
        let (lowest, _) = self.ends();
        let first = (lowest / step).ceil();
        (0..=TICKS)
            .map(|index| (first + index as f64) * step)
            .filter(|value| self.contains(*value))
            .collect()
    }

    /// The values on the axis that are one of `digits` times a power of ten.
    fn in_each_decade(&self, digits: &[f64]) -> Vec<f64> {
        let powers = self.low.floor() as i32..=self.high.ceil() as i32;
        powers
            .cartesian_product(digits)
            .map(|(power, digit)| digit * 10f64.powi(power))
            .filter(|value| *value > 0.0 && self.contains(*value))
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

/// A duration without the zeros at the end of its fraction.
fn duration_label(seconds: f64) -> String {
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

/// A round number without the error in its last digits.
fn without_noise(value: f64) -> f64 {
    format!("{value:.6e}").parse().unwrap_or(value)
}

/// The part of a date that changes from one label to the next.
fn date_label(time: f64, step: f64) -> String {
    // These are positions in `2024-05-01 13:45:00 UTC`.
    let part = match step {
        DAY.. => 0..10,
        HOUR.. => 5..16,
        MINUTE.. => 11..16,
        _ => 11..19,
    };
    date(time).get(part).unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis) -> String {
        axis.ticks.into_iter().map(|(_, label)| label).join(", ")
    }

    #[test]
    fn ticks_are_round_at_any_spread() {
        let durations = |ends: [f64; 2]| labels(Axis::durations(ends.into_iter()));
        assert_eq!(
            durations([0.001, 0.00104]),
            "980 µs, 1 ms, 1.02 ms, 1.04 ms, 1.06 ms"
        );
        assert_eq!(durations([0.0004, 0.006]), "500 µs, 1 ms, 2 ms, 5 ms");
        assert_eq!(
            durations([2e-6, 2e4]),
            "1 µs, 100 µs, 10 ms, 1 s, 100 s, 10000 s"
        );
        assert_eq!(
            labels(Axis::ratios([0.9, 1.3].into_iter())),
            "0.9×, 1×, 1.1×, 1.2×, 1.3×"
        );
        assert_eq!(labels(Axis::numbers(24)), "5, 10, 15, 20");
        assert_eq!(labels(Axis::sizes(&[1, 2, 1000, 1024])), "1, 1,000");
    }

    #[test]
    fn a_date_shows_the_part_that_changes() {
        let dates = |seconds: f64| labels(Axis::dates([DAY, DAY + seconds].into_iter()));
        assert_eq!(dates(10.0), "00:00:00, 00:00:05, 00:00:10");
        assert_eq!(dates(HOUR), "00:00, 00:30, 01:00");
        assert_eq!(dates(DAY), "01-02 00:00, 01-02 12:00, 01-03 00:00");
        assert_eq!(
            dates(3.0 * DAY),
            "1970-01-02, 1970-01-03, 1970-01-04, 1970-01-05"
        );
    }

    #[test]
    fn any_value_is_on_its_axis() {
        let extremes = [5e-324, 1e-9, 1.0, 1e300, f64::MAX];
        for ends in extremes.into_iter().combinations_with_replacement(2) {
            let values = || ends.iter().copied();
            let signed = [-ends[0], ends[1]].into_iter();
            for axis in [
                Axis::durations(values()),
                Axis::dates(values()),
                Axis::dates(signed),
            ] {
                assert!(axis.ticks.len() <= TICKS + 1, "{ends:?}");
                for value in values() {
                    assert!((0.0..=1.0).contains(&axis.share(value)), "{ends:?}");
                }
            }
        }
    }
}
