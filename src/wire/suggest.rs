//! Requests for suggestions, and their replies.

use super::{filter, page::fill_page, pb, record::record};
use crate::{
    learning::suggest::Suggestion,
    model::{
        Device, Invalid, Tensor, checked_text,
        limits::{CONTEXT_BYTES, NAME_BYTES, PAGE_ITEMS},
    },
    service::{Subject, SuggestQuery, Suggestions},
};

const DEFAULT_TOP: usize = 10;

pub fn query(request: pb::SuggestConfigsRequest) -> Result<SuggestQuery, Invalid> {
    Invalid::check_limit("context", request.context.len(), CONTEXT_BYTES, "bytes")?;
    let tensor = |pb::Tensor {
                      name,
                      shape,
                      dtype,
                      layout,
                      ..
                  }| Tensor {
        name,
        shape,
        dtype,
        layout,
    };
    Ok(SuggestQuery {
        subject: Subject {
            reference: filter::workload(request.workload.as_ref())?,
            family: checked_text("family", &request.family, NAME_BYTES)?.into(),
            tensors: request.tensors.into_iter().map(tensor).collect(),
            context: request.context,
        },
        target: filter::target(&request.target)?,
        label: Device::parse(&request.device)?,
        toolchain: filter::toolchain(&request.toolchain)?,
        count: if request.top == 0 {
            DEFAULT_TOP
        } else {
            PAGE_ITEMS.min(request.top as usize)
        },
    })
}

impl From<Suggestions> for pb::SuggestConfigsResponse {
    fn from(
        Suggestions {
            workload,
            list,
            reason,
            tried,
            revision,
        }: Suggestions,
    ) -> Self {
        let is_asked = |one: &Suggestion| {
            workload
                .as_ref()
                .is_some_and(|asked| asked.id == one.record.id.workload)
        };
        let suggestion = |one: Suggestion| pb::Suggestion {
            origin: match (is_asked(&one), one.is_own) {
                (true, _) => pb::Origin::OtherDevice,
                (false, true) => pb::Origin::OtherShape,
                (false, false) => pb::Origin::OtherDeviceAndShape,
            }
            .into(),
            record: Some(record(&one.record, false)),
            config_json: one.config,
            slowdown: one.slowdown,
            shape_distance: Some(one.shape_distance),
            device_distance: one.device_distance,
            predicted_cost: one.predicted_cost,
            unfitted: one.unfitted,
        };
        let suggestions = fill_page(list.into_iter().map(suggestion), PAGE_ITEMS);
        Self {
            suggestions,
            reason,
            tried: tried as u64,
            revision: Some(revision as u64),
        }
    }
}
