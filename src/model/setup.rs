//! What many records of one tuning run share. It is checked and hashed once, not once a record.

use std::{fmt, str::FromStr, sync::Arc};

use super::{
    Device, Digest, Invalid, Target, Workload, checked_text, excerpt,
    limits::{CONTEXT_BYTES, NAME_BYTES, TOOLCHAIN_BYTES},
};

/// A hash of a context's text, printed as 32 hex digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ContextId(pub [u8; 16]);

impl fmt::Display for ContextId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&hex::encode(self.0))
    }
}

impl FromStr for ContextId {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let bytes = hex::FromHex::from_hex(text);
        bytes
            .map(Self)
            .map_err(|_| Invalid::new("id", format!("{} is not 32 hex digits", excerpt(text))))
    }
}

/// Text that records need beside their own, such as a MetaSchedule module or a file's header. It is stored once.
#[derive(Debug, Clone)]
pub struct Context {
    pub id: ContextId,
    /// Present on the way in. A stored record carries the id alone, since a module can be megabytes.
    pub text: Option<Arc<str>>,
}

impl Context {
    pub fn new(text: &str) -> Result<Self, Invalid> {
        Invalid::check_limit("context", text.len(), CONTEXT_BYTES, "bytes")?;
        Ok(Self {
            id: ContextId(Digest::new("context/1").field(text).finish()),
            text: Some(text.into()),
        })
    }
}

#[derive(Debug, Clone)]
pub struct SetupParts {
    pub workload: Arc<Workload>,
    pub target: Arc<Target>,
    /// The device that the file itself names outside the target. Never the caller's label.
    pub file_device: Option<Device>,
    pub toolchain: String,
    /// The format of the records' original text; empty if they have none.
    pub format: String,
    /// The version of that format, such as AutoTVM's "0.1"; may be empty.
    pub format_version: String,
    pub context: Option<Context>,
}

impl SetupParts {
    /// A workload with no target and nothing else stated; fill in the rest with struct update syntax.
    pub fn of(workload: impl Into<Arc<Workload>>) -> Self {
        Self {
            workload: workload.into(),
            target: Arc::default(),
            file_device: None,
            toolchain: String::new(),
            format: String::new(),
            format_version: String::new(),
            context: None,
        }
    }
}

/// Checked [`SetupParts`], which it derefs to.
#[derive(Debug)]
pub struct Setup {
    parts: SetupParts,
    values: [u8; 16],
    digest: [u8; 16],
}

impl Setup {
    pub fn new(mut parts: SetupParts) -> Result<Arc<Self>, Invalid> {
        parts.toolchain = checked_text("toolchain", &parts.toolchain, TOOLCHAIN_BYTES)?.into();
        parts.format = checked_text("format", &parts.format, NAME_BYTES)?.into();
        parts.format_version =
            checked_text("format_version", &parts.format_version, NAME_BYTES)?.into();
        let values = Digest::new("setup/1")
            .field(parts.workload.id.0.to_be_bytes())
            .field(parts.target.digest())
            .field(parts.file_device.as_ref().map_or("", Device::folded))
            .field(&parts.toolchain)
            .finish();
        let digest = Digest::new("spelling/1")
            .field(values)
            .field(parts.target.text())
            .field(&parts.format)
            .field(&parts.format_version)
            .field(
                parts
                    .context
                    .as_ref()
                    .map_or(&[][..], |context| &context.id.0),
            )
            .finish();
        Ok(Arc::new(Self {
            parts,
            values,
            digest,
        }))
    }

    /// The device of a record that has no label.
    pub fn own_device(&self) -> Option<&Device> {
        self.target.device().or(self.file_device.as_ref())
    }

    /// A hash of what counts towards a record's identity: values, not spellings.
    pub(super) fn values(&self) -> [u8; 16] {
        self.values
    }

    /// A hash of everything here, spellings included.
    pub fn digest(&self) -> [u8; 16] {
        self.digest
    }
}

impl std::ops::Deref for Setup {
    type Target = SetupParts;

    fn deref(&self) -> &SetupParts {
        &self.parts
    }
}
