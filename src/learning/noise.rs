//! How much repeated times of one config spread, and which differences that can explain.

/// Makes a median absolute deviation equal to the standard deviation, if times are normal.
const TO_STANDARD_DEVIATION: f64 = 1.4826;
/// A difference of up to this many standard deviations counts as noise.
const DEVIATIONS: f64 = 2.0;

/// The spread of some times, as a share of their median. `None` if there are fewer than two.
///
/// It goes by medians, since one slow warm-up run must not make every difference look like noise.
pub fn spread(times: &[f64]) -> Option<f64> {
    if times.len() < 2 {
        return None;
    }
    let middle = median(times.to_vec());
    let deviations = times.iter().map(|time| (time - middle).abs());
    Some(TO_STANDARD_DEVIATION * median(deviations.collect()) / middle)
}

/// The largest share by which two times with these spreads may differ by chance.
///
/// An unknown spread could only add to it, so it explains nothing. `None` if both are unknown.
pub fn of_difference(one: Option<f64>, other: Option<f64>) -> Option<f64> {
    one.or(other)?;
    Some(DEVIATIONS * one.unwrap_or(0.0).hypot(other.unwrap_or(0.0)))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    let count = values.len();
    values[(count - 1) / 2].midpoint(values[count / 2])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_time_has_no_spread_and_one_outlier_adds_none() {
        assert_eq!(spread(&[2.0]), None);
        assert_eq!(spread(&[50.0, 2.0, 2.0, 2.0]), Some(0.0));
        assert_eq!(spread(&[1.0, 2.0, 3.0]), Some(TO_STANDARD_DEVIATION / 2.0));
    }

    #[test]
    fn only_a_known_spread_explains_a_difference() {
        assert_eq!(of_difference(None, None), None);
        assert_eq!(of_difference(None, Some(0.25)), Some(0.5));
        assert_eq!(of_difference(Some(0.75), Some(1.0)), Some(2.5));
    }
}
