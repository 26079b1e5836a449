//! An AutoTVM config as JSON. It is stored in version 0.2's spelling, whatever log it came from.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use crate::text::{
    FormatError,
    lenient_json::{or_null, parse},
    python_json,
};

/// A config's parts, each as JSON. The short names are those of version 0.1.
#[derive(Deserialize)]
pub struct ConfigJson<'a> {
    #[serde(alias = "i", borrow)]
    index: Option<&'a RawValue>,
    #[serde(alias = "c", borrow)]
    code_hash: Option<&'a RawValue>,
    #[serde(alias = "e", borrow)]
    entity: &'a RawValue,
    #[serde(rename = "t", borrow)]
    template: Option<&'a RawValue>,
}

impl<'a> ConfigJson<'a> {
    /// Also takes the knobs alone, which may be all that a record sent as fields has.
    pub fn parse(text: &'a str) -> Result<Self, FormatError> {
        let config = if text.trim_start().starts_with('[') {
            Self {
                index: None,
                code_hash: None,
                entity: parse("config", text)?,
                template: None,
            }
        } else {
            parse("config", text)?
        };
        parse::<Knobs>("knobs", config.knobs())?;
        Ok(config)
    }

    pub fn index(&self) -> &str {
        self.index.map_or("0", RawValue::get)
    }

    pub fn code_hash(&self) -> &str {
        or_null(self.code_hash)
    }

    pub fn knobs(&self) -> &str {
        self.entity.get()
    }

    pub fn template(&self) -> &str {
        or_null(self.template)
    }

    /// The config in version 0.2's spelling.
    pub fn json(&self) -> String {
        config_json(
            self.index(),
            self.code_hash(),
            &python_json::spaced(self.knobs()),
        )
    }
}

pub fn config_json(index: &str, code_hash: &str, knobs: &str) -> String {
    format!(r#"{{"index": {index}, "code_hash": {code_hash}, "entity": {knobs}}}"#)
}

/// Checks for all that TVM needs of a config. Without it, TVM could not read the whole export.
pub fn check_loadable(config: &str) -> Result<(), FormatError> {
    parse::<Loadable>("config", config).map(drop)
}

#[derive(Deserialize)]
struct Loadable {
    #[serde(rename = "index")]
    _index: IgnoredAny,
    #[serde(rename = "code_hash")]
    _code_hash: IgnoredAny,
    #[serde(rename = "entity")]
    _entity: Knobs,
}

/// Each knob is `[name, tag, value]`.
type Knobs = Vec<(IgnoredAny, KnobTag, IgnoredAny)>;

#[derive(PartialEq, Deserialize)]
pub enum KnobTag {
    #[serde(rename = "sp")]
    Split,
    #[serde(rename = "re")]
    Reorder,
    #[serde(rename = "an")]
    Annotate,
    #[serde(rename = "ot")]
    Other,
}
