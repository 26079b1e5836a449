//! The members of a line, and the rule for remembering contexts. Reader and writer share both.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::value::RawValue;

use crate::{
    model::{Verdict, limits::HELD_BYTES},
    text::{lenient_json::Number, python_json},
};

pub const FORMAT: &str = "tunedb";
pub const VERSION: u64 = 1;
/// About what it takes to hold a context, beside its text.
const CONTEXT_OVERHEAD_BYTES: usize = 128;

/// A line that holds a context.
#[derive(Serialize)]
pub struct ContextLine<'a> {
    pub tunedb: u64,
    pub context_text: &'a str,
}

/// A line that holds a record. When reading, it is a [`ContextLine`] if it has `context_text`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RecordLine<'a> {
    pub tunedb: u64,
    pub tuner: Cow<'a, str>,
    #[serde(borrow, deserialize_with = "present")]
    pub key: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub variant: Cow<'a, str>,
    pub name: Cow<'a, str>,
    pub family: Cow<'a, str>,
    #[serde(borrow)]
    pub tensors: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub target: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub file_device: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub label: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub toolchain: Cow<'a, str>,
    /// A code that the context implies is not written, since it is read from there again.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub code: Cow<'a, str>,
    #[serde(borrow, deserialize_with = "present")]
    pub config: Option<&'a RawValue>,
    pub costs: Vec<StrictFloat>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<StatedVerdict>,
    pub error_no: i32,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub error_text: Cow<'a, str>,
    pub trial_time: Option<StrictFloat>,
    pub timestamp: Option<StrictFloat>,
    pub source: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub worker: Cow<'a, str>,
    pub line: u64,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub format: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub format_version: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub context: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub original: Cow<'a, str>,
    #[serde(borrow, skip_serializing)]
    pub context_text: Option<&'a RawValue>,
}

/// Takes `null` as a value, which it is for a key or a config.
fn present<'de, D: Deserializer<'de>>(parser: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(parser).map(Some)
}

/// A verdict other than [`Verdict::Mean`], which a line does not state.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StatedVerdict {
    RankBy(StrictFloat),
    Untimed,
    Failed,
}

impl StatedVerdict {
    pub fn of(verdict: Verdict) -> Option<Self> {
        match verdict {
            Verdict::Mean => None,
            Verdict::RankBy(cost) => Some(Self::RankBy(StrictFloat(cost))),
            Verdict::Untimed => Some(Self::Untimed),
            Verdict::Failed => Some(Self::Failed),
        }
    }
}

impl From<StatedVerdict> for Verdict {
    fn from(stated: StatedVerdict) -> Self {
        match stated {
            StatedVerdict::RankBy(cost) => Self::RankBy(cost.0),
            StatedVerdict::Untimed => Self::Untimed,
            StatedVerdict::Failed => Self::Failed,
        }
    }
}

/// A number, or the string "NaN", "Infinity" or "-Infinity", so that every line is strict JSON.
#[derive(Clone, Copy)]
pub struct StrictFloat(pub f64);

impl Serialize for StrictFloat {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if self.0.is_finite() {
            out.serialize_f64(self.0)
        } else {
            out.serialize_str(&python_json::float(self.0))
        }
    }
}

impl<'de> Deserialize<'de> for StrictFloat {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        let raw = <&RawValue>::deserialize(parser)?;
        let from_string = || raw.get().trim_matches('"').parse().ok();
        match Number::of(raw).or_else(from_string) {
            Some(number) => Ok(Self(number)),
            None => Err(de::Error::custom("a time is not a number")),
        }
    }
}

/// Bounds what a reader keeps of a file's contexts.
///
/// The writer counts in the same way, and so repeats a context that the reader has forgotten.
#[derive(Default)]
pub struct ContextBudget {
    bytes: usize,
}

impl ContextBudget {
    /// Counts one more context, and says whether all before it must be forgotten to make room.
    pub fn overflows_with(&mut self, text: &str) -> bool {
        let size = CONTEXT_OVERHEAD_BYTES + text.len();
        self.bytes += size;
        if self.bytes <= HELD_BYTES {
            return false;
        }
        self.bytes = size;
        true
    }
}
