//! Kernel Tuner's two kinds of file. A trial is the same record in both.

use super::{
    cache_read::{self, CacheReader},
    cache_write::CacheWriter,
    t4_read::{self, T4Reader},
    t4_write::T4Writer,
    trial::TUNER,
};
use crate::{
    model::Context,
    text::FormatError,
    tuners::{
        format::{DocumentFormat, Format, Hints, MemberRole, Recognition, Syntax},
        header::Header,
        reader::{ReadDefaults, Reader},
        setups,
        writer::{WriteOptions, Writer},
    },
};

/// The members of a cache's header that its entries cannot be read without.
const REQUIRED_MEMBERS: [&str; 4] = [
    "device_name",
    "kernel_name",
    "problem_size",
    "tune_params_keys",
];

/// The cache file. A record's text is one `"key": {...}` of it, and the rest is its context.
pub struct CacheFile;

impl Format for CacheFile {
    fn name(&self) -> &'static str {
        cache_read::FORMAT
    }

    fn tuner(&self) -> Option<&'static str> {
        Some(TUNER)
    }

    fn syntax(&'static self) -> Syntax {
        Syntax::Document(self)
    }

    fn recognizes(&self, text: &str) -> Recognition {
        if text.starts_with('"') {
            Recognition::Maybe
        } else {
            Recognition::No
        }
    }

    fn implied_code(&self, context: &Context) -> String {
        cache_read::implied_code(context)
    }

    fn reader(
        &self,
        context: Option<&Context>,
        defaults: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError> {
        let header = setups::required_context(context, self.name(), "the cache's header")?;
        Ok(Box::new(CacheReader::new(header, defaults)?))
    }

    fn writer(&self, options: &WriteOptions) -> Box<dyn Writer> {
        Box::new(CacheWriter::new(options))
    }
}

impl DocumentFormat for CacheFile {
    fn is_first_member(&self, name: &str) -> bool {
        REQUIRED_MEMBERS.contains(&name) || matches!(name, "cache" | "objective" | "tune_params")
    }

    fn member_role(&self, name: &str, value_start: u8) -> MemberRole {
        match (name, value_start) {
            ("cache", b'{') => MemberRole::Entries,
            _ => MemberRole::Header,
        }
    }

    fn confirms(&self, header: &Header, _: Option<&str>) -> bool {
        header.has("kernel_name") || header.has("tune_params_keys")
    }

    fn is_header_complete(&self, header: &Header) -> bool {
        REQUIRED_MEMBERS.iter().all(|name| header.has(name))
    }

    fn context(&self, header: &Header, hints: &Hints) -> Result<String, FormatError> {
        cache_read::context(header, hints)
    }

    fn may_be_unclosed(&self) -> bool {
        true
    }
}

/// The T4 results format, which names neither workload nor device.
///
/// A record's context is the file's metadata with the workload added. Exports carry that too.
pub struct T4File;

impl Format for T4File {
    fn name(&self) -> &'static str {
        t4_read::FORMAT
    }

    fn tuner(&self) -> Option<&'static str> {
        Some(TUNER)
    }

    fn syntax(&'static self) -> Syntax {
        Syntax::Document(self)
    }

    fn reader(
        &self,
        context: Option<&Context>,
        defaults: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError> {
        let what = "metadata that name a workload";
        let metadata = setups::required_context(context, self.name(), what)?;
        Ok(Box::new(T4Reader::new(metadata, defaults)?))
    }

    fn writer(&self, _: &WriteOptions) -> Box<dyn Writer> {
        Box::new(T4Writer::new())
    }
}

impl DocumentFormat for T4File {
    fn is_first_member(&self, name: &str) -> bool {
        matches!(name, "metadata" | "results" | "schema_version" | "timeunit")
    }

    fn member_role(&self, name: &str, value_start: u8) -> MemberRole {
        match (name, value_start) {
            ("results", b'[') => MemberRole::Entries,
            _ => MemberRole::Header,
        }
    }

    fn confirms(&self, header: &Header, first_entry: Option<&str>) -> bool {
        first_entry.is_some_and(|entry| entry.contains("\"configuration\""))
            || header.values().any(|value| value.contains("timeunit"))
    }

    fn is_header_complete(&self, header: &Header) -> bool {
        header.read(t4_read::has_unit_in_metadata) == Ok(true)
    }

    fn context(&self, header: &Header, hints: &Hints) -> Result<String, FormatError> {
        header.read(|members| t4_read::context(members, hints))
    }
}
