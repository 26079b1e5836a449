//! Access tokens. Only a hash of each secret is stored.
//!
//! A secret is 256 random bits, so a fast hash is enough to hide it from a reader of the database.

use std::{fmt, str::FromStr};

use super::{Digest, Invalid};

/// Lets people and secret scanners recognise a secret.
const PREFIX: &str = "tunedb_";
/// A token's id is this many of the first bytes of its hash.
const ID_BYTES: usize = 6;

/// What a token may do. Each role includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Read,
    Write,
    Admin,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Admin => "admin",
        }
    }
}

impl FromStr for Role {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let found = [Self::Read, Self::Write, Self::Admin]
            .into_iter()
            .find(|role| role.name().eq_ignore_ascii_case(text));
        found.ok_or_else(|| Invalid::new("role", "must be read, write or admin"))
    }
}

/// The text that a caller presents. `Debug` hides it, so that it cannot reach a log.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    pub fn from_random(bytes: [u8; 32]) -> Self {
        Self(format!("{PREFIX}{}", hex::encode(bytes)))
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self(text.trim().into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Secret(..)")
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TokenHash(pub [u8; 32]);

impl TokenHash {
    pub fn of(secret: impl AsRef<[u8]>) -> Self {
        let secret = secret.as_ref().trim_ascii();
        Self(Digest::new("token/1").field(secret).finish())
    }

    pub fn id(&self) -> String {
        hex::encode(&self.0[..ID_BYTES])
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Token {
    pub hash: TokenHash,
    pub name: String,
    pub role: Role,
    pub create_time: f64,
    pub revoke_time: Option<f64>,
}

impl Token {
    /// The id of a token that is named by its id or its secret.
    ///
    /// The error never repeats `text`, which may be a secret.
    pub fn parse_id(field: &str, text: &str) -> Result<String, Invalid> {
        let text = text.trim();
        if text.starts_with(PREFIX) {
            return Ok(TokenHash::of(text).id());
        }
        let is_hex = text.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !is_hex || text.len() != 2 * ID_BYTES {
            return Err(Invalid::new(
                field,
                "must be a token's 12 hex digits, as `tunedb token list` shows them",
            ));
        }
        Ok(text.to_ascii_lowercase())
    }
}
