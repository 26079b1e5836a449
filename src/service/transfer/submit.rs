//! Takes a batch of records, as fields or as a tuner's own lines. One bad item costs only itself.

use super::Transfer;
use std::{collections::HashMap, sync::Arc};

use crate::service::{Error, IdOrKey, Result, WorkloadRef};
use crate::{
    model::{
        Context, Device, Invalid, Measurement, RecordId, Revision, Setup, SetupParts, Source,
        Status, Target, Trial, Workload,
    },
    store::{IngestOutcome, NewRecord},
    tuners::{self, FormatRef, LineReader},
};

/// A larger batch is parsed off the runtime's threads, which reads are waiting for.
const INLINE_BYTES: usize = 8 << 10;
/// What a queued record holds beyond its text.
const ITEM_OVERHEAD_BYTES: usize = 512;

pub struct Submission {
    pub items: Vec<std::result::Result<Item, Invalid>>,
    pub source: Arc<Source>,
    pub label: Option<Device>,
    pub format: Option<FormatRef>,
    pub variant: String,
    pub contexts: Vec<String>,
    /// Its size on the wire.
    pub bytes: usize,
}

pub enum Item {
    Fields(Box<Fields>),
    Line {
        text: String,
        context: Option<usize>,
        error_text: String,
    },
}

pub struct Fields {
    pub workload: WorkloadRef,
    pub workload_name: String,
    pub target: Arc<Target>,
    pub label: Option<Device>,
    pub toolchain: String,
    pub trial: Trial,
}

#[derive(Debug)]
pub enum ItemOutcome {
    Added(RecordId),
    Duplicate(RecordId),
    Relabelled(RecordId),
    Refused {
        id: Option<RecordId>,
        reason: String,
    },
}

/// Stored workloads by the first and last id that an item's prefix allows.
type WorkloadsById =
    HashMap<std::ops::RangeInclusive<u64>, std::result::Result<Arc<Workload>, String>>;

impl Transfer {
    pub async fn submit(&self, submission: Submission) -> Result<(Vec<ItemOutcome>, Revision)> {
        // A record's config is a second copy of part of its line.
        let room = self
            .writes
            .reserve(2 * submission.bytes + ITEM_OVERHEAD_BYTES * submission.items.len())?;
        let by_id = self.workloads_named_by_id(&submission).await?;
        let source = submission.source.clone();
        let parsed = if submission.bytes <= INLINE_BYTES {
            parse(submission, &by_id)
        } else {
            let _turn = self.parsers.acquire().await;
            tokio::task::spawn_blocking(move || parse(submission, &by_id)).await?
        }?;

        let (mut arrivals, mut refusals) = (
            Vec::with_capacity(parsed.len()),
            Vec::with_capacity(parsed.len()),
        );
        for item in parsed {
            refusals.push(item.map(|arrival| arrivals.push(arrival)).err());
        }
        let statuses: Vec<Status> = arrivals
            .iter()
            .map(|arrival| arrival.measurement.trial.status())
            .collect();
        let (outcomes, revision) = if arrivals.is_empty() {
            (Vec::new(), self.revisions.latest_seen())
        } else {
            self.writes.ingest(arrivals, false, Some(room)).await?
        };
        let added = outcomes
            .iter()
            .zip(statuses)
            .filter(|(outcome, _)| matches!(outcome, IngestOutcome::Added(_)));
        self.fleet_counter
            .count_sent(&source.worker, added.map(|(_, status)| status));
        let mut outcomes = outcomes.into_iter().map(ItemOutcome::from);
        let merged = refusals.into_iter().filter_map(|refusal| match refusal {
            Some(reason) => Some(ItemOutcome::Refused { id: None, reason }),
            None => outcomes.next(),
        });
        Ok((merged.collect(), revision))
    }

    async fn workloads_named_by_id(&self, submission: &Submission) -> Result<WorkloadsById> {
        let mut found = WorkloadsById::new();
        for item in &submission.items {
            if let Ok(Item::Fields(fields)) = item
                && let IdOrKey::Id(ids) = &fields.workload.by
                && !found.contains_key(ids)
            {
                let workload =
                    match crate::service::naming::named_workload(&self.store, &fields.workload)
                        .await
                    {
                        Err(error @ Error::Store(_)) => return Err(error),
                        other => other
                            .map(Arc::new)
                            .map_err(|error| format!("fields.{error}")),
                    };
                found.insert(ids.clone(), workload);
            }
        }
        Ok(found)
    }
}

impl From<IngestOutcome> for ItemOutcome {
    fn from(outcome: IngestOutcome) -> Self {
        match outcome {
            IngestOutcome::Added(id) => Self::Added(id),
            IngestOutcome::Duplicate(id) => Self::Duplicate(id),
            IngestOutcome::Relabelled(id) => Self::Relabelled(id),
            IngestOutcome::Conflict(id, stored) => {
                let stored = stored.as_ref().map_or("", Device::name);
                let reason = format!(
                    "device: it is already stored as measured on {stored:?}; `tunedb relabel` changes that"
                );
                Self::Refused {
                    id: Some(id),
                    reason,
                }
            }
        }
    }
}

fn parse(
    submission: Submission,
    by_id: &WorkloadsById,
) -> Result<Vec<std::result::Result<NewRecord, String>>> {
    let Submission {
        items,
        source,
        label,
        format,
        variant,
        contexts,
        ..
    } = submission;
    let contexts = contexts
        .into_iter()
        .map(|text| Context::new(&text))
        .collect::<std::result::Result<Vec<_>, _>>()?;
    let mut reader = LineReader::new(format, &variant);
    let arrival = |item: std::result::Result<Item, Invalid>| match item
        .map_err(|invalid| invalid.to_string())?
    {
        Item::Fields(mut fields) => {
            let label = fields.label.take().or_else(|| label.clone());
            Ok(NewRecord {
                measurement: measurement(*fields, by_id)?,
                label,
                source: source.clone(),
                line: 0,
            })
        }
        Item::Line {
            text,
            context,
            error_text,
        } => {
            let missing = |index| {
                format!(
                    "context: is {index}, but the request has {} contexts",
                    contexts.len()
                )
            };
            let context = context
                .map(|index| contexts.get(index).ok_or_else(|| missing(index)))
                .transpose()?;
            let mut entry = reader
                .read(&text, context)
                .map_err(|reason| format!("line: {reason}"))?;
            if !error_text.is_empty() {
                entry.measurement.trial.set_error_text(&error_text);
            }
            let label = entry.label.or_else(|| label.clone());
            Ok(NewRecord {
                measurement: entry.measurement,
                label,
                source: source.clone(),
                line: 0,
            })
        }
    };
    Ok(items.into_iter().map(arrival).collect())
}

fn measurement(fields: Fields, by_id: &WorkloadsById) -> std::result::Result<Measurement, String> {
    let Fields {
        workload: WorkloadRef { by, tuner, variant },
        workload_name,
        target,
        toolchain,
        trial,
        ..
    } = fields;
    let refuse = |invalid: Invalid| invalid.within("fields").to_string();
    let workload = match by {
        IdOrKey::Id(ids) => by_id[&ids].clone()?,
        IdOrKey::Key(key) => {
            let workload = tuners::workload(&tuner, key, &variant.unwrap_or_default());
            let workload = workload.map_err(|invalid| refuse(invalid.within("workload")))?;
            Arc::new(if workload_name.is_empty() {
                workload
            } else {
                workload.named(&workload_name)
            })
        }
    };
    let setup = Setup::new(SetupParts {
        target,
        toolchain,
        ..SetupParts::of(workload)
    })
    .map_err(refuse)?;
    Measurement::new(setup, trial).map_err(refuse)
}
