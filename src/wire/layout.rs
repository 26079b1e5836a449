//! Requests for the files that a path on the caller's disk stands for, and their replies.

use super::{file::optional_format, pb};
use crate::{
    model::{Invalid, limits::SOURCE_BYTES},
    tuners::{FormatRef, layout::FileChoice},
};

pub struct LayoutQuery {
    /// The last part of the path.
    pub name: String,
    pub is_folder: bool,
    /// `None` asks about importing the path.
    pub export_format: Option<FormatRef>,
}

pub fn query(request: pb::GetFileLayoutRequest) -> Result<LayoutQuery, Invalid> {
    Invalid::check_limit("name", request.name.len(), SOURCE_BYTES, "bytes")?;
    Ok(LayoutQuery {
        name: request.name,
        is_folder: request.is_folder,
        export_format: optional_format(&request.export_format)?,
    })
}

impl From<FileChoice> for pb::FileChoice {
    fn from(choice: FileChoice) -> Self {
        Self {
            inside: choice.inside,
            data: choice.data.unwrap_or_default(),
            companion: choice.companion.unwrap_or_default(),
        }
    }
}
