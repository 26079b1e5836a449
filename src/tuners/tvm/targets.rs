//! The targets in TVM's logs, and the old options in them that later TVMs refuse.
//!
//! Dropping those options leaves the rest of a target as it was written.

use std::sync::Arc;

use serde_json::{Map, Value};

use crate::{
    model::{Setup, Target},
    text::FormatError,
    tuners::writer::{Summary, WriteOptions},
};

/// Parses the target of a log's line, which must have one.
pub fn logged_target(text: &str) -> Result<Arc<Target>, FormatError> {
    let target = Target::parse(text)?;
    if target.is_empty() {
        return Err("the target is empty".into());
    }
    Ok(target.into())
}

/// Drops the old options from each target of an export if that was asked for, or else warns.
pub struct TargetCleaner {
    drops_old_options: bool,
    has_seen_old_options: bool,
}

impl TargetCleaner {
    pub fn new(options: &WriteOptions) -> Self {
        Self {
            drops_old_options: options.drop_old_options,
            has_seen_old_options: false,
        }
    }

    /// The text to write in place of `target`, if it is to be changed.
    pub fn clean(&mut self, target: &str) -> Option<String> {
        let cleaned = without_old_options(target)?;
        self.has_seen_old_options = true;
        self.drops_old_options.then_some(cleaned)
    }

    /// As [`Self::clean`], for a format in which every record must have a target.
    pub fn clean_required(&mut self, setup: &Setup) -> Result<Option<String>, FormatError> {
        if setup.target.is_empty() {
            return Err("it has no target, which this format needs".into());
        }
        Ok(self.clean(setup.target.text()))
    }

    pub fn warn(&self, summary: &mut Summary) {
        if self.has_seen_old_options && !self.drops_old_options {
            summary.warn(
                "some targets have options, such as -link-params, that make newer TVMs refuse \
                 the whole file; --drop-old-options leaves them out",
            );
        }
    }
}

/// The target without the old options, if it has any.
fn without_old_options(target: &str) -> Option<String> {
    if !Target::OLD_OPTIONS.iter().any(|name| target.contains(name)) {
        return None;
    }
    if let Ok(mut members) = serde_json::from_str(target) {
        let has_changed = remove_old_members(&mut members);
        return has_changed.then(|| Value::Object(members).to_string());
    }
    let cleaned = without_old_words(target);
    (cleaned != target).then_some(cleaned)
}

/// Cleans a JSON target and its host, and says whether either had old options.
fn remove_old_members(members: &mut Map<String, Value>) -> bool {
    let count_before = members.len();
    members.retain(|name, _| !Target::OLD_OPTIONS.contains(&name.as_str()));
    let had_own = members.len() < count_before;

    let host_had_some = match members.get_mut("host") {
        Some(Value::Object(host)) => remove_old_members(host),
        Some(Value::String(host)) => match without_old_options(host) {
            Some(cleaned) => {
                *host = cleaned;
                true
            }
            None => false,
        },
        _ => false,
    };
    had_own || host_had_some
}

/// Cleans a target such as `llvm -link-params=0 -mcpu=znver3`.
fn without_old_words(target: &str) -> String {
    let mut words = target.split(' ').peekable();
    let mut cleaned = String::from(words.next().unwrap_or_default());
    while let Some(word) = words.next() {
        let Some(name) = old_option_name(word) else {
            cleaned.push(' ');
            cleaned.push_str(word);
            continue;
        };
        // An option with no equals sign may have its value in the next word.
        let is_value = |next: &&str| !next.is_empty() && !next.starts_with('-');
        let value = words.next_if(|next| word.ends_with(name) && is_value(next));
        // A lone quote closes a nested host target, and has to stay.
        let quotes = value.unwrap_or(word).matches('\'').count();
        if quotes % 2 == 1 {
            cleaned.push('\'');
        }
    }
    cleaned
}

fn old_option_name(word: &str) -> Option<&str> {
    let without_dashes = word.strip_prefix('-')?.trim_start_matches('-');
    let name = without_dashes.split(['=', '\'']).next()?;
    Target::OLD_OPTIONS.contains(&name).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_old_options_go() {
        for (old, new) in [
            (
                "llvm -keys=cpu -link-params=0 -mcpu=znver3 ",
                "llvm -keys=cpu -mcpu=znver3 ",
            ),
            (
                "c --system-lib -runtime c -model=runtime",
                "c -model=runtime",
            ),
            (
                "cuda -host='llvm -link-params=0' -arch=sm_80",
                "cuda -host='llvm' -arch=sm_80",
            ),
            (
                r#"{"host":{"kind":"llvm","link-params":false},"kind":"cuda"}"#,
                r#"{"host":{"kind":"llvm"},"kind":"cuda"}"#,
            ),
        ] {
            assert_eq!(without_old_options(old).as_deref(), Some(new));
            assert_eq!(without_old_options(new), None);
        }
    }
}
