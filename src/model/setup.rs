//! What the records of one tuning run share. It is checked and hashed once for all of them.

use std::{fmt, ops::Deref, str::FromStr, sync::Arc};

use hex::FromHex;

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
        let Ok(bytes) = FromHex::from_hex(text) else {
            let cause = format!("{} is not 32 hex digits", excerpt(text));
            return Err(Invalid::new("id", cause));
        };
        Ok(Self(bytes))
    }
}

/// Text that many records need beside their own, such as a module or a file's header.
///
/// It is stored once.
#[derive(Debug, Clone)]
pub struct Context {
    pub id: ContextId,
    /// Present on the way in. A stored record has only the id, since a module can be megabytes.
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

/// The parts of a [`Setup`], before they are checked.
#[derive(Debug, Clone)]
pub struct SetupParts {
    pub workload: Arc<Workload>,
    pub target: Arc<Target>,
    /// The device that the file itself names outside the target. Never the caller's label.
    pub file_device: Option<Device>,
    pub toolchain: String,
    /// Which version of the kernel was measured. If it is empty, `file_code` is taken.
    pub code: String,
    /// The code that the context implies, such as the hash that names a cache's folder.
    ///
    /// Unlike any other code it is no part of a record's id, since release 1's ids left it out.
    pub file_code: String,
    /// The format of the records' original text; empty if they have none.
    pub format: String,
    /// The version of that format, such as "0.1". It may be empty.
    pub format_version: String,
    pub context: Option<Context>,
}

impl SetupParts {
    /// Only a workload. Fill in the other parts with struct update syntax.
    pub fn of(workload: impl Into<Arc<Workload>>) -> Self {
        Self {
            workload: workload.into(),
            target: Arc::default(),
            file_device: None,
            toolchain: String::new(),
            code: String::new(),
            file_code: String::new(),
            format: String::new(),
            format_version: String::new(),
            context: None,
        }
    }

    fn identity(&self) -> [u8; 16] {
        let file_device = self.file_device.as_ref().map_or("", Device::lowercase);
        let mut identity = Digest::new("setup/1")
            .field(self.workload.id.0.to_be_bytes())
            .field(self.target.digest())
            .field(file_device)
            .field(&self.toolchain);
        if self.code != self.file_code {
            identity = identity.field(&self.code);
        }
        identity.finish()
    }
}

/// Checked [`SetupParts`], which it derefs to.
#[derive(Debug)]
pub struct Setup {
    parts: SetupParts,
    identity: [u8; 16],
    digest: [u8; 16],
}

impl Setup {
    pub fn new(mut parts: SetupParts) -> Result<Arc<Self>, Invalid> {
        parts.toolchain = checked_text("toolchain", &parts.toolchain, TOOLCHAIN_BYTES)?.into();
        parts.format = checked_text("format", &parts.format, NAME_BYTES)?.into();
        parts.format_version =
            checked_text("format_version", &parts.format_version, NAME_BYTES)?.into();
        parts.code = checked_text("code", &parts.code, NAME_BYTES)?.into();
        if parts.code.is_empty() {
            parts.code = parts.file_code.clone();
        }
        let identity = parts.identity();
        let context_id: &[u8] = match &parts.context {
            Some(context) => &context.id.0,
            None => &[],
        };
        let digest = Digest::new("spelling/1")
            .field(identity)
            .field(parts.target.text())
            .field(&parts.format)
            .field(&parts.format_version)
            .field(context_id)
            .finish();
        Ok(Arc::new(Self {
            parts,
            identity,
            digest,
        }))
    }

    /// The device of a record that has no label.
    pub fn own_device(&self) -> Option<&Device> {
        self.target.device().or(self.file_device.as_ref())
    }

    /// A hash of what counts towards a record's identity: values, not spellings.
    pub(super) fn identity(&self) -> [u8; 16] {
        self.identity
    }

    /// A hash of everything here, spellings included.
    pub fn digest(&self) -> [u8; 16] {
        self.digest
    }
}

impl Deref for Setup {
    type Target = SetupParts;

    fn deref(&self) -> &SetupParts {
        &self.parts
    }
}
