//! The units of time that T4 files state. The format fixes neither their spelling nor their place.

use crate::{
    model::excerpt,
    text::{FormatError, lenient_json::Members, millis, python_json},
};

/// What may follow a prefix.
const SECOND_WORDS: [&str; 5] = ["s", "sec", "secs", "second", "seconds"];
const MINUTE_WORDS: [&str; 4] = ["min", "mins", "minute", "minutes"];

#[derive(Clone, Copy, PartialEq)]
pub struct TimeUnit {
    /// Records store it as their format's version, so it never changes.
    pub name: &'static str,
    per_second: f64,
}

impl TimeUnit {
    /// Kernel Tuner's own unit, and that of a file which states none.
    pub const MILLISECONDS: Self = Self::new("milliseconds", 1e3);

    const fn new(name: &'static str, per_second: f64) -> Self {
        Self { name, per_second }
    }

    /// Gives `None` for a blank text, and refuses any other that is no unit of time.
    pub fn parse(text: &str) -> Result<Option<Self>, FormatError> {
        match Self::find(text) {
            None if !text.trim().is_empty() => {
                Err(format!("the time unit {} is not known", excerpt(text)).into())
            }
            unit => Ok(unit),
        }
    }

    pub fn find(text: &str) -> Option<Self> {
        let mut word = text.to_lowercase();
        word.retain(|c| !" _-.()[]".contains(c));
        if MINUTE_WORDS.contains(&word.as_str()) {
            return Some(Self::new("minutes", 1.0 / 60.0));
        }
        let prefixes = SECOND_WORDS.iter().filter_map(|end| word.strip_suffix(end));
        prefixes.filter_map(Self::of_prefix).next()
    }

    fn of_prefix(prefix: &str) -> Option<Self> {
        Some(match prefix {
            "" => Self::new("seconds", 1.0),
            // Published files have the misspelling.
            "m" | "milli" | "mili" => Self::MILLISECONDS,
            // Unicode has a micro sign beside the Greek letter.
            "u" | "\u{b5}" | "\u{3bc}" | "micro" => Self::new("microseconds", 1e6),
            "n" | "nano" => Self::new("nanoseconds", 1e9),
            "p" | "pico" => Self::new("picoseconds", 1e12),
            _ => return None,
        })
    }

    /// The unit that an object states for the times inside it.
    pub fn stated_in(object: &Members) -> Result<Option<Self>, FormatError> {
        let is_time_unit = |name: &&str| matches!(&*squeezed(name), "timeunit" | "timeunits");
        let mut names = object.texts().map(|(name, _)| name);
        match names.find(is_time_unit) {
            Some(name) => Self::of_member(object, name),
            None => Ok(None),
        }
    }

    pub fn of_member(object: &Members, name: &str) -> Result<Option<Self>, FormatError> {
        let text: Option<String> = object.parse(name)?;
        Self::parse(&text.unwrap_or_default())
    }

    pub fn seconds(self, time: f64) -> f64 {
        time / self.per_second
    }

    /// Seconds as a JSON number of this unit.
    pub fn json(self, seconds: f64) -> String {
        if self == Self::MILLISECONDS {
            return millis::of_seconds(seconds);
        }
        python_json::float(seconds * self.per_second)
    }
}

/// A name in lower case and with only its letters, so that `TimeUnit` is `time_unit`.
pub fn squeezed(name: &str) -> String {
    let letters = name.chars().filter(char::is_ascii_alphabetic);
    letters.map(|letter| letter.to_ascii_lowercase()).collect()
}
