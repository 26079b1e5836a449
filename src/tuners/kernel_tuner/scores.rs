//! Takes the scores out of a stored record's text, for an export that cannot repeat that text.

use super::{
    cache_read,
    objectives::{self, Score},
    t4_read,
    t4_result::T4Result,
};
use crate::{
    model::Record,
    text::{
        FormatError,
        lenient_json::{self, Members, parse},
    },
    tuners::writer::original_in,
};

#[derive(Default)]
pub struct Scores {
    pub values: Vec<Score>,
    pub objectives: Vec<String>,
}

impl Scores {
    /// `header` is the record's context. A cache states its objective only there.
    pub fn of(record: &Record, header: Option<&str>) -> Result<Self, FormatError> {
        if let Some(result) = original_in(t4_read::FORMAT, record) {
            return lenient_json::retrying(result, Self::of_result);
        }
        let Some(entry) = original_in(cache_read::FORMAT, record) else {
            return Ok(Self::default());
        };
        let config: Members = parse("config", &record.trial.config)?;
        let values = lenient_json::named_object(entry, |_key, entry| {
            Ok(cache_read::scores(entry, |name| config.get(name).is_some()))
        })?;
        let objectives = lenient_json::retrying(header.unwrap_or("{}"), |json| {
            let header: Members = parse("header", json)?;
            Ok(objectives::names(header.get("objective")))
        })?;
        Ok(Self { values, objectives })
    }

    fn of_result(json: &str) -> Result<Self, FormatError> {
        let result = T4Result::parse(json)?;
        Ok(Self {
            values: result.scores(),
            objectives: result.objectives,
        })
    }
}
