//! What was compiled for: a TVM target, kept as written and parsed into kind, keys and options.
//!
//! Unknown kinds and options are kept. Nothing is filled in from the machine that reads the target.

mod cache;
mod compared;
mod instruction_set;
mod keys;
mod matching;
mod parse;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use super::{Device, Digest, Invalid, excerpt, limits::TARGET_BYTES};

/// Each option's value, by its name.
type TargetOptions = BTreeMap<String, String>;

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
}

impl Target {
    /// Options in older logs that later TVMs refuse.
    pub const OLD_OPTIONS: [&str; 3] = ["link-params", "system-lib", "runtime"];

    /// Reads a tag, a JSON object or `kind -name=value ...`.
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        Invalid::check_limit("target", text.len(), TARGET_BYTES, "bytes")?;
        parse::target(text, 0)
            .map_err(|cause| Invalid::new("target", format!("{cause} in {}", excerpt(text))))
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

    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    /// The `-model` option as written, unless it is `unknown`.
    pub fn model(&self) -> Option<&str> {
        self.option("model").filter(|model| *model != "unknown")
    }

    /// The device that the model names.
    pub fn device(&self) -> Option<&Device> {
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
        let mut digest = Digest::new("target/1")
            .field(&self.kind)
            .field(self.keys.join(","));
        for (name, value) in &self.options {
            if !Self::OLD_OPTIONS.contains(&name.as_str()) {
                digest = digest.field(name).field(value);
            }
        }
        if let Some(host) = &self.host {
            digest = digest.field(host.digest());
        }
        digest.finish()
    }
}
