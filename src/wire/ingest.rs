//! Records on their way in, and what became of them.

use prost::Message;

use super::{filter, pb};
use crate::{
    model::{
        Device, Invalid, Key, Revision, Source, Trial, Verdict, checked_text,
        limits::{BATCH_RECORDS, NAME_BYTES},
        shorten,
    },
    service::{Fields, ImportOptions, ImportReport, Item, ItemOutcome, Submission},
    tuners::{FormatRef, Hints},
};

/// With this, the reply to the largest batch fits 4 MiB even if every item is refused.
const REASON_BYTES: usize = 300;

fn format(name: &str) -> Result<Option<FormatRef>, Invalid> {
    (!name.is_empty())
        .then(|| crate::tuners::format_named(name))
        .transpose()
}

fn source(name: &str, default: &str, worker: &str) -> Result<Source, Invalid> {
    Source::new(
        if name.trim().is_empty() {
            default
        } else {
            name
        },
        worker,
    )
}

pub fn submission(request: pb::SubmitRecordsRequest) -> Result<Submission, Invalid> {
    Invalid::check_limit("items", request.items.len(), BATCH_RECORDS, "records")?;
    Invalid::check_limit(
        "contexts",
        request.contexts.len(),
        BATCH_RECORDS,
        "contexts",
    )?;
    Ok(Submission {
        bytes: request.encoded_len(),
        source: source(&request.source, "submitted", &request.worker)?.into(),
        label: Device::parse(&request.device)?,
        format: format(&request.format)?,
        variant: checked_text("variant", &request.variant, NAME_BYTES)?.into(),
        items: request.items.into_iter().map(item).collect(),
        contexts: request.contexts,
    })
}

fn item(
    pb::SubmitItem {
        record,
        context,
        error_text,
    }: pb::SubmitItem,
) -> Result<Item, Invalid> {
    use pb::submit_item::Record;
    match record.ok_or_else(|| Invalid::new("record", "one of fields and line is required"))? {
        Record::Line(text) => Ok(Item::Line {
            text,
            context: context.map(|index| index as usize),
            error_text,
        }),
        Record::Fields(given) => {
            fields(given, error_text).map_err(|invalid| invalid.within("fields"))
        }
    }
}

fn fields(given: pb::RecordFields, error_text: String) -> Result<Item, Invalid> {
    let verdict = match (given.untimed, given.mean_cost) {
        (true, None) if given.costs.is_empty() => Verdict::Untimed,
        (true, _) => return Err(Invalid::new("untimed", "cannot go with costs or mean_cost")),
        (false, cost) => cost.map_or(Verdict::Mean, Verdict::RankBy),
    };
    let pb::RecordFields {
        config_json: config,
        costs,
        error_no,
        trial_time,
        timestamp,
        ..
    } = given;
    Ok(Item::Fields(Box::new(Fields {
        workload: filter::workload(given.workload.as_ref())?,
        workload_name: checked_text("workload_name", &given.workload_name, NAME_BYTES)?.into(),
        target: filter::target(&given.target)?,
        label: Device::parse(&given.device)?,
        toolchain: given.toolchain,
        trial: Trial {
            config,
            costs,
            verdict,
            error_no,
            error_text,
            trial_time,
            timestamp,
            original: String::new(),
        },
    })))
}

pub fn submit_response(
    outcomes: Vec<ItemOutcome>,
    revision: Revision,
) -> pb::SubmitRecordsResponse {
    let result = |outcome| {
        let (outcome, id, reason) = match outcome {
            ItemOutcome::Added(id) => (pb::Outcome::Added, Some(id), String::new()),
            ItemOutcome::Duplicate(id) => (pb::Outcome::Duplicate, Some(id), String::new()),
            ItemOutcome::Relabelled(id) => (pb::Outcome::Relabelled, Some(id), String::new()),
            ItemOutcome::Refused { id, reason } => (
                pb::Outcome::Refused,
                id,
                shorten(&reason, REASON_BYTES).into(),
            ),
        };
        pb::ItemResult {
            outcome: outcome.into(),
            record_id: id.map(|id| id.to_string()).unwrap_or_default(),
            reason,
        }
    };
    pb::SubmitRecordsResponse {
        results: outcomes.into_iter().map(result).collect(),
        revision: Some(revision as u64),
    }
}

pub fn import_options(first: &pb::ImportLogRequest) -> Result<ImportOptions, Invalid> {
    let (source, label) = (
        source(&first.source, "imported", "")?,
        Device::parse(&first.device)?,
    );
    let key = (!first.key_json.is_empty())
        .then(|| Key::parse(&first.key_json))
        .transpose();
    let hints = Hints {
        file_name: source.name.clone(),
        format: format(&first.format)?,
        has_label: label.is_some(),
        target: Some(filter::target(&first.target)?).filter(|target| !target.is_empty()),
        key: key.map_err(|invalid| Invalid::new("key_json", invalid.cause))?,
        variant: checked_text("variant", &first.variant, NAME_BYTES)?.into(),
        line_offset: first.line_offset.min(i64::MAX as u64 / 2),
    };
    Ok(ImportOptions {
        source: source.into(),
        label,
        hints,
        dry_run: first.dry_run,
    })
}

impl From<ImportReport> for pb::ImportLogResponse {
    fn from(report: ImportReport) -> Self {
        let ImportReport {
            added,
            duplicates,
            relabelled,
            refused,
            problems,
            warnings,
            unrecognized,
            revision,
        } = report;
        let problems = problems
            .into_iter()
            .map(|(line, reason)| pb::Problem { line, reason })
            .collect();
        Self {
            added,
            duplicates,
            relabelled,
            refused,
            problems,
            warnings,
            unrecognized,
            revision: Some(revision as u64),
        }
    }
}
