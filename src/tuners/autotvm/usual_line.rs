//! Cuts a line that has AutoTVM's own spelling into its members, without parsing it.
//!
//! It exists only for speed: each member is parsed afterwards anyway. A cut may fall in the wrong
//! place, such as inside a nested object. Some part is then not valid JSON, so whoever parses all
//! four finds out, and reads the line as a whole instead.

use std::sync::LazyLock;

use memchr::memmem::Finder;

const START: &str = r#"{"input": "#;
const BETWEEN: [&str; 3] = [
    r#", "config": "#,
    r#", "result": "#,
    r#", "version": 0.2, "tvm_version": "#,
];

static FINDERS: LazyLock<[Finder; 3]> = LazyLock::new(|| BETWEEN.map(Finder::new));

/// Texts that should each be one JSON value.
pub struct UsualLine<'a> {
    pub input: &'a str,
    pub config: &'a str,
    pub result: &'a str,
    pub tvm_version: &'a str,
}

impl<'a> UsualLine<'a> {
    pub fn cut(line: &'a str) -> Option<Self> {
        let [before_config, before_result, before_version] = &*FINDERS;
        let members = line.strip_prefix(START)?.strip_suffix('}')?;
        let (input, rest) = split(members, before_config)?;
        let (config, rest) = split(rest, before_result)?;
        let (result, tvm_version) = split(rest, before_version)?;
        // A config is stored as it is written, without the space around it.
        let is_bare = config.starts_with('{') && config.ends_with('}');
        is_bare.then_some(Self {
            input,
            config,
            result,
            tvm_version,
        })
    }
}

fn split<'a>(text: &'a str, separator: &Finder) -> Option<(&'a str, &'a str)> {
    let at = separator.find(text.as_bytes())?;
    Some((&text[..at], &text[at + separator.needle().len()..]))
}
