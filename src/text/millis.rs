//! Converts between the milliseconds that many files hold and the seconds that are stored.
//!
//! A time that was read from a file is written back as a number that gives the same seconds.

use super::python_json;
use crate::model::Trial;

const MILLIS_PER_SECOND: f64 = 1e3;

pub fn to_seconds(millis: f64) -> f64 {
    millis / MILLIS_PER_SECOND
}

/// Seconds as a JSON number of milliseconds.
pub fn of_seconds(seconds: f64) -> String {
    in_unit(seconds, MILLIS_PER_SECOND)
}

/// Seconds as a JSON number of a unit that a second has `per_second` of.
///
/// Multiplying may be off by the last bit, so the product's two neighbours are tried too. The
/// shortest that reads back as exactly `seconds` is chosen, or else the product itself.
pub fn in_unit(seconds: f64, per_second: f64) -> String {
    let product = seconds * per_second;
    let exact = [product, product.next_down(), product.next_up()]
        .into_iter()
        .filter(|units| units / per_second == seconds);
    let shortest = exact.map(python_json::float).min_by_key(String::len);
    shortest.unwrap_or_else(|| python_json::float(product))
}

/// A trial's costs as a JSON array of milliseconds.
pub fn costs(trial: &Trial) -> String {
    python_json::list(trial.costs.iter().copied().map(of_seconds))
}

/// The seconds that the known parts of a trial took together, or `None` if no part is known.
pub fn trial_time(parts: [Option<f64>; 3], to_seconds: impl Fn(f64) -> f64) -> Option<f64> {
    let known = parts.into_iter().flatten();
    known.reduce(|sum, part| sum + part).map(to_seconds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn milliseconds_survive_a_trip_through_seconds() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let millis = random.f64() * 10f64.powi(random.i32(-4..4));
            let seconds = to_seconds(millis);
            assert_eq!(to_seconds(of_seconds(seconds).parse().unwrap()), seconds);
        }
        assert_eq!(of_seconds(to_seconds(0.021)), "0.021");
    }
}
