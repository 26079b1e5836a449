//! Numbers and workloads as people read them.

use serde_json::Value;

/// Seconds to four digits, in the unit that suits them.
pub fn duration(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (scale, unit) = units
        .into_iter()
        .find(|(scale, _)| seconds >= *scale)
        .unwrap_or((1e-9, "ns"));
    let value = seconds / scale;
    let decimals = [1000.0, 100.0, 10.0]
        .into_iter()
        .filter(|bound| value < *bound)
        .count();
    format!("{value:.decimals$} {unit}")
}

/// Unix seconds as a UTC date and time.
pub fn date(seconds: f64) -> String {
    let time = jiff::Timestamp::from_second(seconds as i64)
        .ok()
        .filter(|_| seconds.is_finite());
    time.map_or_else(
        || seconds.to_string(),
        |time| time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string(),
    )
}

/// A JSON value with no spaces or quotes.
pub fn without_punctuation(value: &Value) -> String {
    value.to_string().replace('"', "")
}

#[cfg(test)]
mod tests {
    #[test]
    fn durations_have_four_digits_and_a_unit() {
        let shown = [5.69732e-5, 0.0123456, 0.25, 3.0, 4e-8, 1234.6].map(super::duration);
        assert_eq!(
            shown,
            [
                "56.97 µs",
                "12.35 ms",
                "250.0 ms",
                "3.000 s",
                "40.00 ns",
                "1235 s"
            ]
        );
    }
}
