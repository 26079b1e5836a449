//! What a revision records about the call that made it.

use crate::{model::TokenHash, store::Author};

/// The action is the verb that starts the method's name: `retract` for `RetractRecords`.
pub fn of_call(path: &str, token: Option<&TokenHash>) -> Author {
    let method = path.rsplit('/').next().unwrap_or_default();
    let second_word = method.match_indices(char::is_uppercase).nth(1);
    let verb_end = second_word.map_or(method.len(), |(start, _)| start);
    Author {
        token_id: token.map(TokenHash::id).unwrap_or_default(),
        action: method[..verb_end].to_lowercase(),
    }
}
