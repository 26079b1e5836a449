//! The engines' tables: winners without times, one for each size, such as a token count.

use super::{
    engine::DIALECTS,
    file_name,
    placement::{self, Wishes},
    read::{self, ConfigsContext, ConfigsReader, FORMAT},
    workload::TUNER,
    write::ConfigsWriter,
};
use crate::{
    model::{Context, Record},
    text::{FormatError, lenient_json::parse},
    tuners::{
        format::{DocumentFormat, Format, Hints, Layout, MemberRole, Syntax},
        header::Header,
        reader::{ReadDefaults, Reader},
        setups,
        writer::{WriteOptions, Writer},
    },
};

pub struct ConfigsFile;

impl Format for ConfigsFile {
    fn name(&self) -> &'static str {
        FORMAT
    }

    fn other_names(&self) -> &'static [&'static str] {
        &["vllm"]
    }

    fn tuner(&self) -> Option<&'static str> {
        Some(TUNER)
    }

    fn layout(&self) -> Layout {
        Layout::NamedFile
    }

    fn syntax(&'static self) -> Syntax {
        Syntax::Document(self)
    }

    fn claims_file_name(&self, name: &str) -> bool {
        file_name::is_tables(name)
    }

    fn is_leftover(&self, hints: &Hints) -> bool {
        file_name::is_copy(hints.base_name())
    }

    fn states_no_device(&self, context: &Context) -> bool {
        let text = context.text.as_deref().unwrap_or_default();
        parse::<ConfigsContext>("context", text).is_ok_and(|file| file.origin().has_empty_device)
    }

    fn reader(
        &self,
        context: Option<&Context>,
        defaults: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError> {
        let context = setups::required_context(context, FORMAT, "the shape and device")?;
        Ok(Box::new(ConfigsReader::new(context, defaults)?))
    }

    fn heeds_bans(&self) -> bool {
        true
    }

    fn writer(&self, options: &WriteOptions) -> Box<dyn Writer> {
        Box::new(ConfigsWriter::new(Wishes::of(options)))
    }

    fn dialects(&self) -> &'static [&'static str] {
        DIALECTS
    }

    fn file_key(&self, record: &Record, options: &WriteOptions) -> Result<String, FormatError> {
        placement::file_key(record, &Wishes::of(options))
    }
}

impl DocumentFormat for ConfigsFile {
    fn is_first_member(&self, name: &str) -> bool {
        name == "triton_version" || is_size(name)
    }

    fn member_role(&self, name: &str, _: u8) -> MemberRole {
        if is_size(name) {
            MemberRole::Entry
        } else {
            MemberRole::Header
        }
    }

    fn confirms(&self, _: &Header, first_entry: Option<&str>) -> bool {
        first_entry.is_some_and(|entry| entry.contains("BLOCK_SIZE_M") || entry.contains("tile_m"))
    }

    fn context(&self, header: &Header, hints: &Hints) -> Result<String, FormatError> {
        header.read(|members| read::context(members, hints))
    }
}

fn is_size(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_digit())
}
