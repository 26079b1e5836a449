//! Submitted records, and what became of each. An invalid item fails only itself.

use prost::Message;

use super::{
    file::{optional_format, source, versions},
    filter,
    pb::{self, submit_item},
};
use crate::{
    model::{
        Device, Invalid, RecordId, Trial, Verdict, checked_text,
        limits::{BATCH_RECORDS, NAME_BYTES},
        shorten,
    },
    service::{Fields, Item, ItemOutcome, Submission},
};

/// With this limit, the reply to the largest batch fits 4 MiB even if every item is refused.
const REFUSAL_BYTES: usize = 300;

pub fn submission(request: pb::SubmitRecordsRequest) -> Result<Submission, Invalid> {
    Invalid::check_limit("items", request.items.len(), BATCH_RECORDS, "records")?;
    let contexts = request.contexts.len();
    Invalid::check_limit("contexts", contexts, BATCH_RECORDS, "contexts")?;
    Ok(Submission {
        bytes: request.encoded_len(),
        source: source(&request.source, "submitted", &request.worker)?.into(),
        label: Device::parse(&request.device)?,
        format: optional_format(&request.format)?,
        variant: checked_text("variant", &request.variant, NAME_BYTES)?.into(),
        versions: versions(&request.toolchain, &request.code)?,
        replaces_toolchain: request.replace_toolchain,
        items: request.items.into_iter().map(item).collect(),
        contexts: request.contexts,
    })
}

fn item(item: pb::SubmitItem) -> Result<Item, Invalid> {
    match item.record {
        Some(submit_item::Record::Line(text)) => Ok(Item::Line {
            text,
            context: item.context.map(|index| index as usize),
            error_text: item.error_text,
        }),
        Some(submit_item::Record::Fields(message)) => match fields(message, item.error_text) {
            Ok(fields) => Ok(Item::Fields(Box::new(fields))),
            Err(invalid) => Err(invalid.within("fields")),
        },
        None => Err(Invalid::new("record", "one of fields and line is required")),
    }
}

fn fields(message: pb::RecordFields, error_text: String) -> Result<Fields, Invalid> {
    let verdict = verdict(&message)?;
    Ok(Fields {
        workload: filter::workload(message.workload.as_ref())?,
        workload_name: checked_text("workload_name", &message.workload_name, NAME_BYTES)?.into(),
        target: filter::target(&message.target)?,
        label: Device::parse(&message.device)?,
        versions: versions(&message.toolchain, &message.code)?,
        trial: Trial {
            config: message.config_json,
            costs: message.costs,
            verdict,
            error_no: message.error_no,
            error_text,
            trial_time: message.trial_time,
            timestamp: message.timestamp,
            original: String::new(),
        },
    })
}

fn verdict(message: &pb::RecordFields) -> Result<Verdict, Invalid> {
    if !message.untimed {
        return Ok(message.mean_cost.map_or(Verdict::Mean, Verdict::RankBy));
    }
    if message.mean_cost.is_some() || !message.costs.is_empty() {
        return Err(Invalid::new("untimed", "cannot go with costs or mean_cost"));
    }
    Ok(Verdict::Untimed)
}

impl From<ItemOutcome> for pb::ItemResult {
    fn from(outcome: ItemOutcome) -> Self {
        let stored = |outcome: pb::Outcome, id: RecordId| Self {
            outcome: outcome.into(),
            record_id: id.to_string(),
            reason: String::new(),
        };
        match outcome {
            ItemOutcome::Added(id) => stored(pb::Outcome::Added, id),
            ItemOutcome::Duplicate(id) => stored(pb::Outcome::Duplicate, id),
            ItemOutcome::Relabelled(id) => stored(pb::Outcome::Relabelled, id),
            ItemOutcome::Refused { id, reason } => Self {
                outcome: pb::Outcome::Refused.into(),
                record_id: id.map(|id| id.to_string()).unwrap_or_default(),
                reason: shorten(&reason, REFUSAL_BYTES).into(),
            },
        }
    }
}
