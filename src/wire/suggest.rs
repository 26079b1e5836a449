//! Requests for suggestions, and their replies.

use super::{filter, page::fill_page, pb, record::record};
use crate::{
    learning::suggest::Suggestion,
    model::{
        Device, Invalid, Tensor, Workload, WorkloadId, checked_text,
        limits::{CONTEXT_BYTES, NAME_BYTES, PAGE_ITEMS},
    },
    service::{Subject, SuggestQuery, Suggestions},
};

const DEFAULT_TOP: usize = 10;

pub fn query(request: pb::SuggestConfigsRequest) -> Result<SuggestQuery, Invalid> {
    Invalid::check_limit("context", request.context.len(), CONTEXT_BYTES, "bytes")?;
    let count = match request.top as usize {
        0 => DEFAULT_TOP,
        top => top.min(PAGE_ITEMS),
    };
    Ok(SuggestQuery {
        subject: Subject {
            reference: filter::workload(request.workload.as_ref())?,
            family: checked_text("family", &request.family, NAME_BYTES)?.into(),
            tensors: request.tensors.into_iter().map(Tensor::from).collect(),
            context: request.context,
        },
        target: filter::target(&request.target)?,
        label: Device::parse(&request.device)?,
        toolchain: filter::toolchain(&request.toolchain)?,
        code: filter::code(&request.code)?,
        count,
    })
}

impl From<Suggestions> for pb::SuggestConfigsResponse {
    fn from(suggestions: Suggestions) -> Self {
        let asked = suggestions.workload.as_ref().map(Workload::joined_id);
        let messages = suggestions.list.into_iter().map(|one| message(one, asked));
        Self {
            suggestions: fill_page(messages, PAGE_ITEMS),
            reason: suggestions.reason,
            tried: suggestions.tried as u64,
            revision: Some(suggestions.revision as u64),
        }
    }
}

/// `asked` is the workload that the suggestion is for, if that is known.
fn message(suggestion: Suggestion, asked: Option<WorkloadId>) -> pb::Suggestion {
    let is_same_workload = asked == Some(suggestion.record.setup.workload.joined_id());
    let origin = match (is_same_workload, suggestion.is_own) {
        (true, true) => pb::Origin::OtherCode,
        (true, false) => pb::Origin::OtherDevice,
        (false, true) => pb::Origin::OtherShape,
        (false, false) => pb::Origin::OtherDeviceAndShape,
    };
    pb::Suggestion {
        origin: origin.into(),
        record: Some(record(&suggestion.record, false)),
        config_json: suggestion.config,
        slowdown: suggestion.slowdown,
        shape_distance: Some(suggestion.shape_distance),
        device_distance: suggestion.device_distance,
        predicted_cost: suggestion.predicted_cost,
        unfitted: suggestion.unfitted,
    }
}
