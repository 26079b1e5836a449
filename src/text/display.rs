//! Writes durations, dates and JSON values for people to read. Nothing here is parsed again.

use jiff::Timestamp;
use serde_json::Value;

/// Seconds to four digits, in the unit that suits them.
pub fn duration(seconds: f64) -> String {
    let (unit_seconds, unit) = match seconds {
        1.0.. => (1.0, "s"),
        1e-3.. => (1e-3, "ms"),
        1e-6.. => (1e-6, "µs"),
        _ => (1e-9, "ns"),
    };
    let value = seconds / unit_seconds;
    let decimals = match value {
        ..10.0 => 3,
        ..100.0 => 2,
        ..1000.0 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {unit}")
}

/// A fraction as a percentage with one decimal.
pub fn percent(fraction: f64) -> String {
    format!("{:.1}%", 100.0 * fraction)
}

/// Unix seconds as a UTC date and time, or as a bare number if they are no date.
pub fn date(seconds: f64) -> String {
    match Timestamp::from_second(seconds as i64) {
        Ok(time) if seconds.is_finite() => time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string(),
        _ => seconds.to_string(),
    }
}

/// A JSON value with no spaces or quotes.
pub fn without_punctuation(value: &Value) -> String {
    value.to_string().replace('"', "")
}

#[cfg(test)]
mod tests {
    #[test]
    fn durations_have_four_digits_and_a_unit() {
        for (seconds, shown) in [
            (4e-8, "40.00 ns"),
            (5.69732e-5, "56.97 µs"),
            (0.0123456, "12.35 ms"),
            (0.25, "250.0 ms"),
            (3.0, "3.000 s"),
            (1234.6, "1235 s"),
        ] {
            assert_eq!(super::duration(seconds), shown);
        }
    }
}
