//! Tokens in messages and in the `authorization` header.

use base64::{Engine, engine::general_purpose::STANDARD};
use http::{HeaderMap, header::AUTHORIZATION};

use super::{filter::enum_value, pb};
use crate::model::{Invalid, Role, Token, TokenHash};

/// The token of a request: a bearer token, or the password of a browser's Basic login.
pub fn presented(headers: &HeaderMap) -> Option<TokenHash> {
    let header = headers.get(AUTHORIZATION)?.as_bytes();
    let space = header.iter().position(|byte| *byte == b' ')?;
    let (scheme, credentials) = header.split_at(space);
    if scheme.eq_ignore_ascii_case(b"bearer") {
        Some(TokenHash::of(credentials))
    } else if scheme.eq_ignore_ascii_case(b"basic") {
        basic_password(credentials)
    } else {
        None
    }
}

/// A Basic login is `name:password` in base64.
fn basic_password(credentials: &[u8]) -> Option<TokenHash> {
    let login = STANDARD.decode(credentials.trim_ascii()).ok()?;
    let colon = login.iter().position(|byte| *byte == b':')?;
    Some(TokenHash::of(&login[colon + 1..]))
}

pub fn role(number: i32) -> Result<Role, Invalid> {
    match enum_value("role", number)? {
        pb::Role::Unspecified => Err(Invalid::new("role", "is required")),
        pb::Role::Read => Ok(Role::Read),
        pb::Role::Write => Ok(Role::Write),
        pb::Role::Admin => Ok(Role::Admin),
    }
}

impl From<Role> for pb::Role {
    fn from(role: Role) -> Self {
        match role {
            Role::Read => Self::Read,
            Role::Write => Self::Write,
            Role::Admin => Self::Admin,
        }
    }
}

impl From<&Token> for pb::Token {
    fn from(token: &Token) -> Self {
        Self {
            id: token.hash.id(),
            name: token.name.clone(),
            role: pb::Role::from(token.role).into(),
            create_time: token.create_time,
            revoke_time: token.revoke_time,
        }
    }
}
