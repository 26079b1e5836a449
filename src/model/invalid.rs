//! The error for input that breaks a rule, and the checks that all free text goes through.

use std::{borrow::Cow, fmt::Display};

/// How much of the caller's text an error message quotes.
const EXCERPT_BYTES: usize = 60;
const ELLIPSIS: &str = "...";

/// A field of the caller's input, and what is wrong with it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {cause}")]
pub struct Invalid {
    pub field: String,
    pub cause: String,
}

impl Invalid {
    pub fn new(field: impl Into<String>, cause: impl Display) -> Self {
        Self {
            field: field.into(),
            cause: cause.to_string(),
        }
    }

    /// Refuses `found` things where at most `limit` are allowed; `unit` is their plural noun.
    pub fn check_limit(field: &str, found: usize, limit: usize, unit: &str) -> Result<(), Self> {
        if found > limit {
            let cause = format!("has {found} {unit}, but the limit is {limit}");
            return Err(Self::new(field, cause));
        }
        Ok(())
    }

    /// The same error, seen from the message that holds the field.
    pub fn within(self, parent: &str) -> Self {
        Self {
            field: format!("{parent}.{}", self.field),
            cause: self.cause,
        }
    }
}

/// Trims a one-line text, and checks its size.
///
/// Control characters are refused. PostgreSQL cannot hold NUL, and the others would let a name
/// forge lines in a log or a terminal.
pub fn checked_text<'a>(field: &str, text: &'a str, limit: usize) -> Result<&'a str, Invalid> {
    let text = text.trim();
    Invalid::check_limit(field, text.len(), limit, "bytes")?;
    if let Some(control) = text.chars().find(|c| c.is_control()) {
        let cause = format!("holds the control character {control:?}");
        return Err(Invalid::new(field, cause));
    }
    Ok(text)
}

/// At most `limit` bytes of `text`, ending in "..." if it was cut.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let end = text.floor_char_boundary(limit.saturating_sub(ELLIPSIS.len()));
    format!("{}{ELLIPSIS}", &text[..end]).into()
}

/// At most the last `limit` bytes of an error. A stack trace names its cause at the end.
pub(super) fn last_bytes(error: &str, limit: usize) -> &str {
    let start = error.ceil_char_boundary(error.len().saturating_sub(limit));
    &error[start..]
}

/// The start of the caller's text, quoted and escaped for an error message.
pub fn excerpt(text: &str) -> String {
    format!("{:?}", shorten(text, EXCERPT_BYTES))
}

/// The last line of an error, where a stack trace names its cause.
pub fn last_line(error: &str) -> &str {
    error.trim().lines().last().unwrap_or_default().trim()
}
