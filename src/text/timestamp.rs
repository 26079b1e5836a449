//! Reads and writes a point in time as Python's `datetime` spells it.

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

use super::{FormatError, lenient_json::quoted};

const MICROS_PER_SECOND: f64 = 1e6;

/// The Unix seconds of a text such as `2023-12-22 09:54:05.502007+00:00`.
///
/// A text with no offset is taken as UTC.
pub fn parse(text: &str) -> Option<f64> {
    let time = match text.parse::<Timestamp>() {
        Ok(time) => time,
        Err(_) => {
            let without_offset: DateTime = text.parse().ok()?;
            TimeZone::UTC.to_timestamp(without_offset).ok()?
        }
    };
    Some(time.as_microsecond() as f64 / MICROS_PER_SECOND)
}

/// Unix seconds as a JSON string, in UTC.
pub fn to_json(seconds: f64) -> Result<String, FormatError> {
    let micros = (seconds * MICROS_PER_SECOND).round() as i64;
    let time = Timestamp::from_microsecond(micros).map_err(|_| "its timestamp is out of range")?;
    let text = time.strftime("%Y-%m-%d %H:%M:%S%.6f+00:00").to_string();
    Ok(quoted(&text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timestamp_survives_a_trip_through_seconds() {
        let seconds = parse("2023-12-22 09:54:05.502007+00:00").unwrap();
        assert_eq!(seconds, 1_703_238_845.502_007);
        assert_eq!(
            to_json(seconds).unwrap(),
            "\"2023-12-22 09:54:05.502007+00:00\""
        );
        assert_eq!(parse("2023-12-22T09:54:05"), Some(1_703_238_845.0));
        assert_eq!(parse("yesterday"), None);
    }
}
