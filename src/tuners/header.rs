//! The members of a JSON document that are not entries. Their total size is bounded.

use serde::de::IgnoredAny;

use crate::{
    model::limits::CONTEXT_BYTES,
    text::{
        FormatError,
        lenient_json::{self, Members, parse},
        python_json,
        unparsed::check_values,
    },
};

/// About what it takes to hold a member, beside its text.
const MEMBER_OVERHEAD_BYTES: usize = 64;

#[derive(Default)]
pub struct Header {
    /// Each member's name and JSON, in the file's order.
    members: Vec<(String, String)>,
    bytes: usize,
}

impl Header {
    /// Fails if the value is not JSON, or the header grows too long.
    pub fn add(&mut self, name: String, value: String) -> Result<(), FormatError> {
        self.bytes += MEMBER_OVERHEAD_BYTES + name.len() + value.len();
        if self.bytes > CONTEXT_BYTES {
            let cause = format!("the header is longer than the limit of {CONTEXT_BYTES} bytes");
            return Err(cause.into());
        }
        lenient_json::retrying(&value, |json| parse::<IgnoredAny>(&name, json))?;
        self.members.push((name, value));
        Ok(())
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Refuses members that are too much to parse together.
    pub fn check_values(&self) -> Result<(), FormatError> {
        check_values(self.json().as_bytes())
    }

    pub fn has(&self, name: &str) -> bool {
        self.names().any(|own| own == name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.members.iter().map(|(name, _)| name.as_str())
    }

    /// The JSON of each member.
    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.members.iter().map(|(_, value)| value.as_str())
    }

    /// The members as one object on one line. A bare `NaN` in the file is still bare here.
    pub fn json(&self) -> String {
        python_json::object(self.names().zip(self.values()))
    }

    /// Gives the members to `read` as strict JSON.
    pub fn read<T>(
        &self,
        read: impl Fn(&Members) -> Result<T, FormatError>,
    ) -> Result<T, FormatError> {
        lenient_json::retrying(&self.json(), |json| read(&parse("header", json)?))
    }
}
