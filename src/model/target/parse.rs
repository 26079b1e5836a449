//! Reads TVM's three spellings of a target: a tag, a JSON object, or words.
//!
//! All three give the same [`Target`] for the same values.

use std::mem;

use itertools::Itertools;
use serde_json::{Map, Value};

use super::{Reading, Target, TargetOptions, compared::compared_options, keys::keys, tags::Tag};
use crate::model::{Device, excerpt};

/// A target's host is a target too. This many may be nested.
const HOST_DEPTH: usize = 4;
const LIST_OPTIONS: [&str; 4] = ["keys", "libs", "mattr", "cl-opt"];
const INTEGER_OPTIONS: [&str; 6] = [
    "num-cores",
    "opt-level",
    "max_num_threads",
    "max_threads_per_block",
    "max_shared_memory_per_block",
    "thread_warp_size",
];

/// `depth` is how deep this target is nested as a host. The error is worded for the user.
pub fn target(text: &str, reading: Reading, depth: usize) -> Result<Target, String> {
    if depth > HOST_DEPTH {
        return Err(format!(
            "hosts are nested deeper than the limit of {HOST_DEPTH}"
        ));
    }
    let is_forbidden = |c: &char| c.is_control() && !c.is_ascii_whitespace();
    if let Some(control) = text.chars().find(is_forbidden) {
        return Err(format!("the control character {control:?} is not allowed"));
    }
    let trimmed = text.trim_start();
    let parts = match Tag::named(trimmed.trim_end(), reading) {
        Some(tag) => TargetParts::from_tag(&tag, reading, depth)?,
        None if trimmed.starts_with('{') => TargetParts::from_json(trimmed, reading, depth)?,
        None => TargetParts::from_words(trimmed, reading, depth)?,
    };
    parts.check()?;
    parts.into_target(text)
}

/// A target while it is being read.
struct TargetParts {
    kind: String,
    options: TargetOptions,
    host: Option<Target>,
    /// As [`Tag::later_arch`], unless an `arch` is written beside the tag.
    later_arch: Option<&'static str>,
    reading: Reading,
    depth: usize,
}

impl TargetParts {
    fn new(kind: String, reading: Reading, depth: usize) -> Self {
        Self {
            kind,
            options: TargetOptions::new(),
            host: None,
            later_arch: None,
            reading,
            depth,
        }
    }

    fn from_tag(tag: &Tag, reading: Reading, depth: usize) -> Result<Self, String> {
        Ok(Self {
            later_arch: tag.later_arch,
            ..Self::from_words(tag.words, reading, depth)?
        })
    }

    /// Reads a kind and then options, each as `-name=value`, `-name value` or a bare `-name`.
    fn from_words(text: &str, reading: Reading, depth: usize) -> Result<Self, String> {
        let mut words = split_words(text)?.into_iter().peekable();
        let kind = words.next().unwrap_or_default();
        if kind.starts_with('-') {
            return Err("the kind, such as llvm or cuda, must come first".into());
        }
        let mut parts = Self::new(kind, reading, depth);
        while let Some(word) = words.next() {
            if !word.starts_with('-') {
                return Err(format!("the option {} has no leading dash", excerpt(&word)));
            }
            let option = word.trim_start_matches('-');
            let (name, value) = match option.split_once('=') {
                Some((name, value)) => (name, value.to_owned()),
                None => {
                    let next_word = words.next_if(|next| !next.starts_with('-'));
                    (option, next_word.unwrap_or_else(|| "1".into()))
                }
            };
            if name.is_empty() || value.is_empty() {
                let option = excerpt(&word);
                return Err(format!("the option {option} has an empty name or value"));
            }
            parts.set(name, &value)?;
        }
        Ok(parts)
    }

    fn from_json(text: &str, reading: Reading, depth: usize) -> Result<Self, String> {
        let mut members: Map<String, Value> =
            serde_json::from_str(text).map_err(|error| format!("bad JSON ({error})"))?;
        let kind = members.remove("kind");
        let tag = members.get("tag").and_then(Value::as_str);
        let mut parts = match (kind, tag.and_then(|name| Tag::named(name, reading))) {
            (Some(Value::String(kind)), _) if !kind.is_empty() => Self::new(kind, reading, depth),
            (None, Some(tag)) => Self::from_tag(&tag, reading, depth)?,
            _ => return Err("\"kind\" is missing or is not a string".into()),
        };
        for (name, value) in &members {
            let value = match value {
                Value::Null => continue,
                Value::Array(items) => items.iter().map(unquoted).join(","),
                _ if LIST_OPTIONS.contains(&name.as_str()) => {
                    return Err(format!("{name:?} must be a list"));
                }
                single => unquoted(single),
            };
            // What is written beside a tag overrides what the tag stands for.
            parts.unset(name);
            if !value.is_empty() {
                parts.set(name, &value)?;
            }
        }
        Ok(parts)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        // Before 2020-07 TVM spelt the triple `-target`.
        let name = if name == "target" { "mtriple" } else { name };
        let value = match value {
            "true" if name != "model" => "1",
            "false" if name != "model" => "0",
            other => other,
        };
        let was_set = if name == "host" {
            let host = target(value, self.reading, self.depth + 1)?;
            self.host.replace(host).is_some()
        } else {
            self.options.insert(name.into(), value.into()).is_some()
        };
        if was_set {
            return Err(format!("the option {} is given twice", excerpt(name)));
        }
        Ok(())
    }

    fn unset(&mut self, name: &str) {
        if name == "arch" {
            self.later_arch = None;
        }
        if name == "host" {
            self.host = None;
        } else {
            self.options.remove(name);
        }
    }

    /// Refuses values that TVM would refuse too.
    fn check(&self) -> Result<(), String> {
        for name in INTEGER_OPTIONS {
            if let Some(value) = self.options.get(name)
                && value.parse::<i64>().is_err()
            {
                return Err(format!("{name} must be an integer, not {}", excerpt(value)));
            }
        }
        if self.kind == "cuda"
            && let Some(arch) = self.options.get("arch")
            && !arch.starts_with("sm_")
        {
            let found = excerpt(arch);
            return Err(format!("a CUDA arch must start with sm_, unlike {found}"));
        }
        Ok(())
    }

    fn into_target(mut self, text: &str) -> Result<Target, String> {
        let model = self.options.get("model").map_or("", String::as_str);
        let device = Device::parse(model).map_err(|error| format!("the model {}", error.cause))?;
        let listed_keys = self.options.remove("keys");
        let compared = compared_options(&self.kind, &self.options, self.reading);
        let later_compared = self.later_arch.map(|arch| {
            let mut options = compared.clone();
            options.insert("arch".into(), arch.into());
            options
        });
        Ok(Target {
            text: text.into(),
            keys: keys(&self.kind, listed_keys.as_deref(), &self.options),
            compared,
            later_compared,
            kind: self.kind,
            options: self.options,
            host: self.host.map(Box::new),
            device,
            reading: self.reading,
            in_release_1: None,
        })
    }
}

/// Splits at white space. Single quotes group words, and a backslash escapes a character.
///
/// Unlike in a shell, double quotes are ordinary characters.
fn split_words(text: &str) -> Result<Vec<String>, String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut quoted = false;
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => word.push(chars.next().unwrap_or('\\')),
            '\'' => quoted = !quoted,
            _ if c.is_whitespace() && !quoted => words.push(mem::take(&mut word)),
            _ => word.push(c),
        }
    }
    if quoted {
        return Err("a single quote is not closed".into());
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    Ok(words)
}

/// A string's own text, or the JSON of any other value.
fn unquoted(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
