//! Warns when the lines of a batch override a flag.
//!
//! The lines that `records` and `misses` print name their own device and target. Without a warning,
//! their answers would pass for those of the device in the flag.

use std::path::Path;

use clap::ValueEnum;
use indexmap::IndexMap;

use super::query::QueryFlags;
use crate::{
    cli::output,
    model::{Device, Target, excerpt},
};

/// The flags that some line has overridden, by name.
#[derive(Default)]
pub struct Overrides(IndexMap<&'static str, Override>);

struct Override {
    flag_value: String,
    lines: u64,
    first_line: u64,
    first_value: String,
}

/// Whether two spellings mean the same value.
type IsSame = fn(&str, &str) -> bool;

impl Overrides {
    /// Compares what the line of this number says with the flags.
    pub fn note(&mut self, number: u64, line: &QueryFlags, flags: &QueryFlags) {
        for (member, flag) in parts(line).into_iter().zip(parts(flags)) {
            let (Some(value), Some(flag_value)) = (member.value, flag.value) else {
                continue;
            };
            if (flag.is_same)(&value, &flag_value) {
                continue;
            }
            let first = Override {
                flag_value,
                lines: 0,
                first_line: number,
                first_value: value,
            };
            self.0.entry(flag.name).or_insert(first).lines += 1;
        }
    }

    /// Prints one warning for each flag, however many lines override it.
    pub fn warn(&self, path: &Path) {
        for (name, found) in &self.0 {
            output::warning(format_args!(
                "--{name} {} is overridden by {}; {}:{} has {}, and is answered for that",
                excerpt(&found.flag_value),
                output::count(found.lines, "line"),
                path.display(),
                found.first_line,
                excerpt(&found.first_value),
            ));
        }
    }
}

/// One part of a query, which a flag and a member of the same name can both give.
struct Part {
    name: &'static str,
    value: Option<String>,
    is_same: IsSame,
}

fn parts(flags: &QueryFlags) -> [Part; 7] {
    // Every flag is named, so that a new one cannot be overridden in silence.
    let QueryFlags {
        tuner,
        target,
        device,
        toolchain,
        code,
        policy,
        rank,
        // A line cannot set it.
        no_count: _,
    } = flags.clone();
    let part = |name, value, is_same: IsSame| Part {
        name,
        value,
        is_same,
    };
    [
        part("tuner", tuner, is_same_word),
        part("target", target, is_same_target),
        part("device", device, is_same_device),
        part("toolchain", toolchain, is_same_text),
        part("code", code, is_same_text),
        part("policy", policy.and_then(word), is_same_word),
        part("rank", rank.and_then(word), is_same_word),
    ]
}

fn word(choice: impl ValueEnum) -> Option<String> {
    Some(choice.to_possible_value()?.get_name().into())
}

fn is_same_text(one: &str, other: &str) -> bool {
    one.trim() == other.trim()
}

fn is_same_word(one: &str, other: &str) -> bool {
    is_same_text(&one.to_lowercase(), &other.to_lowercase())
}

fn is_same_device(one: &str, other: &str) -> bool {
    Device::parse(one) == Device::parse(other)
}

fn is_same_target(one: &str, other: &str) -> bool {
    match (Target::parse(one), Target::parse(other)) {
        (Ok(one), Ok(other)) => one.same_options(&other) && one.device() == other.device(),
        _ => is_same_text(one, other),
    }
}
