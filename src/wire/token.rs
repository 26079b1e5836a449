//! Tokens in messages and in the `authorization` header.

use base64::{Engine, engine::general_purpose::STANDARD};
use http::{HeaderMap, header::AUTHORIZATION};

use super::pb;
use crate::model::{Invalid, Role, Token, TokenHash};

/// The token that a request carries: as a bearer token, or as the password of a browser's Basic login.
pub fn presented(headers: &HeaderMap) -> Option<TokenHash> {
    let value = headers.get(AUTHORIZATION)?.as_bytes();
    let (scheme, credentials) = value.split_at(value.iter().position(|byte| *byte == b' ')?);
    if scheme.eq_ignore_ascii_case(b"bearer") {
        return Some(TokenHash::of(credentials));
    }
    let login = STANDARD
        .decode(credentials.trim_ascii())
        .ok()
        .filter(|_| scheme.eq_ignore_ascii_case(b"basic"))?;
    login
        .splitn(2, |byte| *byte == b':')
        .nth(1)
        .map(TokenHash::of)
}

pub fn role(number: i32) -> Result<Role, Invalid> {
    match super::filter::enum_value("role", number)? {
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
