//! vLLM's fused-MoE configs: winners without times, one for each token count M.

use super::{
    file_name::{self, FileName},
    read::{self, ConfigsReader, FORMAT},
    workload::TUNER,
    write::ConfigsWriter,
};
use crate::{
    model::Context,
    text::FormatError,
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
        FileName::parse(name).is_some()
    }

    fn is_leftover(&self, hints: &Hints) -> bool {
        file_name::is_copy(hints.base_name())
    }

    fn reader(
        &self,
        context: Option<&Context>,
        defaults: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError> {
        let context = setups::required_context(context, FORMAT, "the shape and device")?;
        Ok(Box::new(ConfigsReader::new(context, defaults)?))
    }

    fn writer(&self, options: &WriteOptions) -> Box<dyn Writer> {
        Box::new(ConfigsWriter::new(&options.rules))
    }
}

impl DocumentFormat for ConfigsFile {
    fn is_first_member(&self, name: &str) -> bool {
        name == "triton_version" || is_token_count(name)
    }

    fn member_role(&self, name: &str, _: u8) -> MemberRole {
        if is_token_count(name) {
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

fn is_token_count(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_digit())
}
