//! Decides whether a caller is let in, given the tokens that are valid. It does no I/O.

use std::collections::HashMap;

use crate::{
    model::{Role, Token, TokenHash},
    service::{Error, Result},
};

/// A copy of the tokens that were valid at one moment.
#[derive(Default)]
pub struct ValidTokens {
    /// How many times a token had been made or revoked by then.
    changes: i64,
    roles: HashMap<TokenHash, Role>,
}

impl ValidTokens {
    /// `tokens` may include revoked ones.
    pub fn new(changes: i64, tokens: &[Token]) -> Self {
        let valid = tokens.iter().filter(|token| token.revoke_time.is_none());
        Self {
            changes,
            roles: valid.map(|token| (token.hash, token.role)).collect(),
        }
    }

    pub fn changes(&self) -> i64 {
        self.changes
    }

    /// Whether no token has ever been made. Revoking the last one does not open the server again.
    pub fn is_open(&self) -> bool {
        self.changes == 0
    }

    /// Lets a caller do what `needs` that role. It gives the token, or `None` on an open server.
    pub fn authorize(
        &self,
        presented: Option<TokenHash>,
        needs: Role,
    ) -> Result<Option<TokenHash>> {
        match self.role(presented) {
            Some(has) if has >= needs => Ok(presented),
            Some(has) => Err(Error::RoleTooLow { has, needs }),
            None if self.is_open() => Ok(None),
            None => Err(refusal(presented)),
        }
    }

    /// Whether the caller may do nothing at all.
    pub fn refuses(&self, presented: Option<TokenHash>) -> bool {
        !self.is_open() && self.role(presented).is_none()
    }

    /// Whether to read the tokens again first, since this one may just have been made elsewhere.
    pub fn should_refresh_for(&self, presented: Option<TokenHash>, needs: Role) -> bool {
        let is_unknown = presented.is_some() && self.role(presented).is_none();
        // A write records its token. A read from an open server gains nothing by knowing it.
        let is_open_read = self.is_open() && needs == Role::Read;
        is_unknown && !is_open_read
    }

    fn role(&self, presented: Option<TokenHash>) -> Option<Role> {
        self.roles.get(&presented?).copied()
    }
}

/// Why a caller that has no valid token is refused.
pub fn refusal(presented: Option<TokenHash>) -> Error {
    match presented {
        Some(_) => Error::UnknownToken,
        None => Error::NoToken,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Role::{Admin, Read, Write};

    /// A token whose secret is its name.
    fn token(name: &str, role: Role) -> Token {
        Token {
            hash: TokenHash::of(name),
            name: name.into(),
            role,
            create_time: 1.0,
            revoke_time: None,
        }
    }

    fn server(state: &str) -> ValidTokens {
        let revoked = Token {
            revoke_time: Some(2.0),
            ..token("revoked", Admin)
        };
        let reader = token("reader", Read);
        let writer = token("writer", Write);
        let admin = token("admin", Admin);
        match state {
            "open" => ValidTokens::default(),
            "all revoked" => ValidTokens::new(2, &[revoked]),
            "closed" => ValidTokens::new(5, &[reader, writer, admin, revoked]),
            other => panic!("no server is {other}"),
        }
    }

    #[test]
    fn a_caller_needs_a_valid_token_with_a_high_enough_role() {
        let cases = [
            ("open", None, Admin, "anonymous"),
            ("open", Some("stranger"), Admin, "anonymous"),
            ("closed", None, Read, "no token"),
            ("closed", Some("stranger"), Read, "unknown"),
            ("closed", Some("revoked"), Read, "unknown"),
            ("closed", Some("reader"), Read, "let in"),
            ("closed", Some("reader"), Write, "too low"),
            ("closed", Some("writer"), Read, "let in"),
            ("closed", Some("writer"), Write, "let in"),
            ("closed", Some("writer"), Admin, "too low"),
            ("closed", Some("admin"), Admin, "let in"),
            ("all revoked", None, Read, "no token"),
            ("all revoked", Some("revoked"), Read, "unknown"),
        ];
        for (state, secret, needs, wanted) in cases {
            let tokens = server(state);
            let presented = secret.map(TokenHash::of);

            let outcome = match tokens.authorize(presented, needs) {
                Ok(None) => "anonymous",
                Ok(token) if token == presented => "let in",
                Err(Error::NoToken) => "no token",
                Err(Error::UnknownToken) => "unknown",
                Err(Error::RoleTooLow { .. }) => "too low",
                other => panic!("no case expects {other:?}"),
            };

            assert_eq!(outcome, wanted, "{state}, {secret:?}, {needs:?}");
            let may_do_nothing = matches!(wanted, "no token" | "unknown");
            assert_eq!(tokens.refuses(presented), may_do_nothing, "{secret:?}");
        }
    }

    #[test]
    fn only_an_unknown_token_that_could_matter_is_looked_for_again() {
        let cases = [
            ("closed", None, Write, false),
            ("closed", Some("reader"), Admin, false),
            ("closed", Some("stranger"), Read, true),
            ("open", None, Write, false),
            ("open", Some("stranger"), Read, false),
            ("open", Some("stranger"), Write, true),
        ];
        for (state, secret, needs, wanted) in cases {
            let refreshes = server(state).should_refresh_for(secret.map(TokenHash::of), needs);
            assert_eq!(refreshes, wanted, "{state}, {secret:?}, {needs:?}");
        }
    }
}
