//! An export of misses, in its request and in its reply.

use itertools::Itertools;

use super::{fleet::miss_filter, pb};
use crate::{
    model::{Invalid, checked_text, limits::NAME_BYTES},
    service::{MissListQuery, MissLists},
    tuners::{self, UntunedList},
};

pub fn query(request: pb::ExportMissesRequest) -> Result<MissListQuery, Invalid> {
    let format = tuners::format_named(&request.format)?;
    let Some((_, write)) = tuners::untuned_formats().find(|(own, _)| *own == format) else {
        let others = tuners::untuned_formats().map(|(own, _)| own).join(", ");
        let cause = format!("{format} has no list of shapes to tune; these have: {others}");
        return Err(Invalid::new("format", cause));
    };
    let mut filter = miss_filter(format.tuner().unwrap_or_default().into(), request.device)?;
    filter.search.operator = checked_text("name", &request.name, NAME_BYTES)?.into();
    let top = match request.top {
        0 => usize::MAX,
        top => top as usize,
    };
    Ok(MissListQuery { filter, top, write })
}

impl From<MissLists> for pb::ExportMissesResponse {
    fn from(MissLists { lists, warnings }: MissLists) -> Self {
        let message = |list: UntunedList| pb::MissList {
            text: list.text(),
            shapes: list.lines.len() as u64,
            file_name: list.file_name,
        };
        Self {
            lists: lists.into_iter().map(message).collect(),
            warnings,
        }
    }
}
