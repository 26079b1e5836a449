//! Which files a path on the caller's disk stands for.

use super::pb;
use crate::{
    model::{Invalid, limits::SOURCE_BYTES},
    tuners::{
        self,
        layout::{self, FileChoice},
    },
};

pub fn answer(request: &pb::GetFileLayoutRequest) -> Result<pb::GetFileLayoutResponse, Invalid> {
    let pb::GetFileLayoutRequest {
        name,
        is_folder,
        export_format,
    } = request;
    Invalid::check_limit("name", name.len(), SOURCE_BYTES, "bytes")?;

    let choices = if export_format.is_empty() {
        layout::import_choices(name, *is_folder)
    } else {
        let format = tuners::format_named(export_format)?;
        vec![layout::export_choice(format, name, *is_folder)?]
    };
    Ok(pb::GetFileLayoutResponse {
        choices: choices.into_iter().map(Into::into).collect(),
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
