//! Times as the tuners outside TVM write them: milliseconds, and timestamps as text.

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

use super::{FormatError, lenient_json::quoted, python_json};
use crate::model::Trial;

pub fn to_seconds(millis: f64) -> f64 {
    millis / 1e3
}

/// As JSON: the shortest number of milliseconds that reads back as exactly these seconds, if there is one.
pub fn of_seconds(seconds: f64) -> String {
    let near = seconds * 1e3;
    let exact = [near, near.next_down(), near.next_up()]
        .into_iter()
        .filter(|millis| to_seconds(*millis) == seconds);
    exact
        .map(python_json::float)
        .min_by_key(String::len)
        .unwrap_or_else(|| python_json::float(near))
}

pub fn costs(trial: &Trial) -> String {
    python_json::list(trial.costs.iter().copied().map(of_seconds))
}

/// The seconds that the known parts of a trial took together.
pub fn trial_time(parts: [Option<f64>; 3], to_seconds: impl Fn(f64) -> f64) -> Option<f64> {
    parts
        .into_iter()
        .flatten()
        .reduce(|sum, part| sum + part)
        .map(to_seconds)
}

/// Unix seconds of a text such as `2023-12-22 09:54:05.502007+00:00`. With no offset it is taken as UTC.
pub fn timestamp(text: &str) -> Option<f64> {
    let naive = || {
        TimeZone::UTC
            .to_timestamp(text.parse::<DateTime>().ok()?)
            .ok()
    };
    Some(
        text.parse::<Timestamp>()
            .ok()
            .or_else(naive)?
            .as_microsecond() as f64
            / 1e6,
    )
}

/// As JSON, in Python's spelling.
pub fn timestamp_json(seconds: f64) -> Result<String, FormatError> {
    let time = Timestamp::from_microsecond((seconds * 1e6).round() as i64)
        .map_err(|_| "its timestamp is out of range")?;
    Ok(quoted(
        &time.strftime("%Y-%m-%d %H:%M:%S%.6f+00:00").to_string(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn milliseconds_survive_a_trip_through_seconds() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let seconds = to_seconds(random.f64() * 10f64.powi(random.i32(-4..4)));
            assert_eq!(to_seconds(of_seconds(seconds).parse().unwrap()), seconds);
        }
        assert_eq!(of_seconds(to_seconds(0.021)), "0.021");
    }

    #[test]
    fn timestamps_survive_too() {
        let seconds = timestamp("2023-12-22 09:54:05.502007+00:00").unwrap();
        assert_eq!(seconds, 1_703_238_845.502_007);
        assert_eq!(
            timestamp_json(seconds).unwrap(),
            "\"2023-12-22 09:54:05.502007+00:00\""
        );
        assert_eq!(timestamp("2023-12-22T09:54:05"), Some(1_703_238_845.0));
        assert_eq!(timestamp("yesterday"), None);
    }
}
