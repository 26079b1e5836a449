//! What was compiled for: a TVM target, kept as written and parsed into kind, keys and options.
//!
//! Unknown kinds and options are kept. Nothing is filled in from the machine that reads the target.
//!
//! Release 1 knew fewer tags and defaults. Ids, the device that a target names, and reads of
//! release 1's revisions all keep its reading of a target. Everything else has the current one.

mod cache;
mod compared;
mod instruction_set;
mod keys;
mod matching;
mod parse;
mod tags;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc};

use super::{Device, Digest, Invalid, Rules, excerpt, limits::TARGET_BYTES};

/// Each option's value, by its name.
type TargetOptions = BTreeMap<String, String>;

/// Whose tags, defaults and rules a target is read by.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Reading {
    #[default]
    Current,
    Release1,
}

/// The default is the empty target, for tuners that have none.
#[derive(Debug, Default)]
pub struct Target {
    text: String,
    /// Such as `llvm` or `cuda`.
    kind: String,
    /// The classes of hardware that TVM chooses schedules by, such as `gpu`.
    keys: Vec<String>,
    /// Every option but `keys` and `host`. Lists are joined by commas and booleans are 0 or 1.
    options: TargetOptions,
    host: Option<Box<Target>>,
    device: Option<Device>,
    /// The options that matching looks at, each in one spelling.
    compared: TargetOptions,
    /// The same as a later TVM has them, if the text is a tag whose meaning has changed.
    later_compared: Option<TargetOptions>,
    reading: Reading,
    /// The same text as release 1 read it, if that differs in any way.
    in_release_1: Option<Arc<Target>>,
}

impl Target {
    /// Options in older logs that later TVMs refuse.
    pub const OLD_OPTIONS: [&str; 3] = ["link-params", "system-lib", "runtime"];

    /// Reads a tag, a JSON object or `kind -name=value ...`.
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        Invalid::check_limit("target", text.len(), TARGET_BYTES, "bytes")?;
        let mut target = parse::target(text, Reading::Current, 0)
            .map_err(|cause| Invalid::new("target", format!("{cause} in {}", excerpt(text))))?;
        // Release 1 refused some texts, such as JSON with a later tag and no kind.
        let in_release_1 = parse::target(text, Reading::Release1, 0).ok();
        let if_different = in_release_1.filter(|earlier| !earlier.reads_like(&target));
        target.in_release_1 = if_different.map(Arc::new);
        Ok(target)
    }

    /// The target as the rules of a revision see it. Usually that is the very same one.
    pub fn seen_by(self: &Arc<Self>, rules: &Rules) -> Arc<Self> {
        match &self.in_release_1 {
            Some(earlier) if rules.is_release_1() => earlier.clone(),
            _ => self.clone(),
        }
    }

    /// Whether [`Self::seen_by`] gives the target as it is under all rules.
    pub fn has_one_reading(&self) -> bool {
        self.in_release_1.is_none()
    }

    /// The reading that stored hashes are made from.
    fn frozen(&self) -> &Self {
        self.in_release_1.as_deref().unwrap_or(self)
    }

    /// Whether another reading of the same text came out the same.
    fn reads_like(&self, other: &Self) -> bool {
        let hosts_agree = match (&self.host, &other.host) {
            (Some(host), Some(other_host)) => host.reads_like(other_host),
            (host, other_host) => host.is_none() && other_host.is_none(),
        };
        hosts_agree
            && self.same_options(other)
            && self.later_compared == other.later_compared
            && self.architectures() == other.architectures()
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Its kind and the options that matching looks at, however it was written.
    pub fn brief(&self) -> String {
        let mut text = self.kind.clone();
        for (name, value) in &self.compared {
            text += &format!(" -{name}={value}");
        }
        text
    }

    pub fn is_empty(&self) -> bool {
        self.kind.is_empty()
    }

    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// Whether its kind looks like a tag. It then has no options, and matches only itself.
    pub fn is_unknown_tag(&self) -> bool {
        tags::looks_like_tag(&self.kind)
    }

    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    /// The `-model` option as written, unless it is `unknown`.
    pub fn model(&self) -> Option<&str> {
        self.option("model").filter(|model| *model != "unknown")
    }

    /// The device that the model names.
    ///
    /// A tag names none, even if its target has a model: release 1 stored its records as unnamed.
    pub fn device(&self) -> Option<&Device> {
        self.frozen().device.as_ref()
    }

    /// As [`Self::device`], but the model of a tag's target counts too.
    pub fn implied_device(&self) -> Option<&Device> {
        self.device.as_ref()
    }

    /// The device that a caller means by this target: its label, or else the target's model.
    pub fn device_for<'a>(&'a self, label: Option<&'a Device>) -> Option<&'a Device> {
        label.or(self.device())
    }

    fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str)
    }

    /// The hash that goes into record ids. It is frozen, so it does not use the matching rules.
    ///
    /// The old options are left out, so that an export that drops them holds the same records.
    pub(super) fn digest(&self) -> [u8; 16] {
        let frozen = self.frozen();
        let mut digest = Digest::new("target/1")
            .field(&frozen.kind)
            .field(frozen.keys.join(","));
        for (name, value) in &frozen.options {
            if !Self::OLD_OPTIONS.contains(&name.as_str()) {
                digest = digest.field(name).field(value);
            }
        }
        if let Some(host) = &frozen.host {
            digest = digest.field(host.digest());
        }
        digest.finish()
    }
}
