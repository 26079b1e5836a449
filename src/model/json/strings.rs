//! Tells the strings of a JSON text from its structure, without parsing it.
//!
//! Every scan of JSON text needs this, since a comma or a bracket inside a string means nothing.

/// Follows a JSON text one character, or one byte, at a time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum StringTracker {
    #[default]
    Outside,
    Inside,
    /// Inside a string, and right after the backslash that starts an escape.
    InEscape,
}

impl StringTracker {
    /// Moves past the next character, and says whether it is part of a string. The quotes are.
    #[inline]
    pub fn advance(&mut self, next: impl Into<char>) -> bool {
        *self = match (*self, next.into()) {
            (Self::Outside, '"') => Self::Inside,
            (Self::Outside, _) => return false,
            (Self::Inside, '"') => Self::Outside,
            (Self::Inside, '\\') => Self::InEscape,
            (Self::Inside | Self::InEscape, _) => Self::Inside,
        };
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_quote_that_is_not_escaped_ends_a_string() {
        for (text, structure) in [
            (r#"["a,]", 1]"#, "[, 1]"),
            (r#"["a\"", 1]"#, "[, 1]"),
            (r#"["a\\", 1]"#, "[, 1]"),
            (r#"{"é": ""}"#, "{: }"),
            (r#"\"a, 1]"#, "\\"),
        ] {
            let mut strings = StringTracker::default();
            let outside: String = text.chars().filter(|&c| !strings.advance(c)).collect();
            assert_eq!(outside, structure, "{text}");
        }
    }
}
