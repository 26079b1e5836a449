//! Workers and misses, in requests and in replies.

use std::collections::BTreeMap;

use super::{filter, pb, record::device_name};
use crate::{
    model::{
        Device, Invalid, Search, checked_text,
        fleet::{Need, Resources, Standing, Worker, WorkerState},
        id_rules,
        limits::{NAME_BYTES, WORKER_LIST_ITEMS, WORKER_TIMEOUT_SECONDS},
    },
    service::{MissedLookup, WorkerStatus, WorkloadRef},
    store::MissFilter,
};

const DEFAULT_TIMEOUT_SECONDS: f64 = 60.0;

/// Reads a short text that may not be empty, such as a name or an id.
pub fn required_name(field: &str, text: &str) -> Result<String, Invalid> {
    match checked_text(field, text, NAME_BYTES)? {
        "" => Err(Invalid::new(field, "is required")),
        name => Ok(name.into()),
    }
}

pub fn worker(request: &pb::RegisterWorkerRequest) -> Result<Worker, Invalid> {
    let timeout = timeout(request.timeout)?;
    let targets = list("targets", &request.targets, filter::target)?;
    let target_model = targets.first().and_then(|target| target.device());
    Ok(Worker {
        name: required_name("name", &request.name)?,
        device: Device::parse(&request.device)?.or(target_model.cloned()),
        targets,
        tuners: list("tuners", &request.tuners, id_rules::checked_tuner_name)?,
        toolchains: list("toolchains", &request.toolchains, filter::toolchain)?,
        confirms: list("confirms", &request.confirms, id_rules::checked_tuner_name)?,
        resources: Resources::parse(&request.resources)?,
        timeout,
        is_stopped: false,
        // The service sets these when it registers the worker.
        heartbeat_time: 0.0,
        standing: Standing::default(),
    })
}

fn timeout(seconds: f64) -> Result<f64, Invalid> {
    if seconds == 0.0 {
        return Ok(DEFAULT_TIMEOUT_SECONDS);
    }
    if !(1.0..=WORKER_TIMEOUT_SECONDS as f64).contains(&seconds) {
        let cause = format!("is {seconds}, but must be 1 to {WORKER_TIMEOUT_SECONDS} seconds");
        return Err(Invalid::new("timeout", cause));
    }
    Ok(seconds)
}

/// Reads one of a worker's lists. An error in an item names the list.
fn list<T>(
    field: &str,
    texts: &[String],
    read_item: fn(&str) -> Result<T, Invalid>,
) -> Result<Vec<T>, Invalid> {
    Invalid::check_limit(field, texts.len(), WORKER_LIST_ITEMS, field)?;
    let items: Result<Vec<T>, Invalid> = texts.iter().map(|text| read_item(text)).collect();
    items.map_err(|invalid| Invalid::new(field, invalid.cause))
}

/// Reads the fields `tuner` and `device`, which mean what they do in a filter of records.
pub fn miss_filter(tuner: String, device: String) -> Result<MissFilter, Invalid> {
    let query = filter::query_of(&pb::RecordFilter {
        tuner,
        device,
        ..Default::default()
    })?;
    Ok(MissFilter {
        tuner: query.filter.tuner,
        search: Search {
            device: query.filter.device,
            ..Search::default()
        },
        ..MissFilter::default()
    })
}

/// Reads which misses to remove: a filter, and perhaps one workload.
pub fn misses_to_remove(
    request: pb::RemoveMissesRequest,
) -> Result<(MissFilter, Option<WorkloadRef>), Invalid> {
    let has_text = |text: &&String| !text.trim().is_empty();
    let texts = [&request.tuner, &request.device, &request.name];
    if !request.all && request.workload.is_none() && !texts.iter().any(has_text) {
        let cause = "is required, unless a tuner, device, workload or name chooses the misses";
        return Err(Invalid::new("all", cause));
    }
    let mut chosen = miss_filter(request.tuner, request.device)?;
    chosen.search.operator = checked_text("name", &request.name, NAME_BYTES)?.into();
    let workload = match &request.workload {
        Some(reference) => Some(filter::workload(Some(reference))?),
        None => None,
    };
    Ok((chosen, workload))
}

pub(super) fn amounts(resources: &Resources) -> BTreeMap<String, String> {
    resources
        .iter()
        .map(|(name, amount)| (name.into(), amount.to_string()))
        .collect()
}

impl From<&WorkerStatus> for pb::Worker {
    fn from(status: &WorkerStatus) -> Self {
        let unregistered = Self {
            name: status.name.clone(),
            state: pb::WorkerState::Unregistered.into(),
            resources: amounts(&Resources::default()),
            held: amounts(&status.held),
            job_ids: status.job_ids.iter().map(|id| *id as u64).collect(),
            records: status.sent.records,
            failures: status.sent.failures,
            records_per_minute: status.records_per_minute,
            ..Self::default()
        };
        let Some(worker) = &status.registered else {
            return unregistered;
        };
        let state = match status.state {
            Some(WorkerState::Alive) => pb::WorkerState::Alive,
            Some(WorkerState::SetAside) => pb::WorkerState::SetAside,
            Some(WorkerState::Silent) => pb::WorkerState::Silent,
            Some(WorkerState::Stopped) => pb::WorkerState::Stopped,
            None => pb::WorkerState::Unregistered,
        };
        let targets = worker.targets.iter().map(|target| target.text().into());
        Self {
            state: state.into(),
            device: device_name(worker.device.as_ref()),
            targets: targets.collect(),
            tuners: worker.tuners.clone(),
            toolchains: worker.toolchains.clone(),
            confirms: worker.confirms.clone(),
            resources: amounts(&worker.resources),
            heartbeat_time: Some(worker.heartbeat_time),
            timeout: Some(worker.timeout),
            reason: worker.standing.reason().unwrap_or_default(),
            probe_time: worker.standing.set_aside.map(|times| times.probe_time),
            ..unregistered
        }
    }
}

impl From<&Need> for pb::Need {
    fn from(need: &Need) -> Self {
        let workload = &need.workload;
        // The tuner is part of an id, so a workload that names none has no id to show.
        let workload_id = if workload.tuner.is_empty() {
            String::new()
        } else {
            workload.id.to_string()
        };
        Self {
            workload_id,
            tuner: workload.tuner.clone(),
            key_json: workload.key.json().into(),
            variant: workload.variant.clone(),
            workload_name: workload.name.clone(),
            target: need.target.text().into(),
            device: device_name(need.device.as_ref()),
            toolchain: need.toolchain.clone(),
            code: need.code.clone(),
        }
    }
}

impl From<&MissedLookup> for pb::MissedLookup {
    fn from(miss: &MissedLookup) -> Self {
        let job = miss.job.as_ref();
        let job_state = job.map_or(pb::JobState::Unspecified, |job| job.state.into());
        Self {
            need: Some(pb::Need::from(&miss.count.need)),
            count: miss.count.lookups,
            borrowed: miss.count.borrowed,
            miss: pb::Miss::from(miss.kind).into(),
            last_time: miss.count.last_time,
            needs_module: miss.needs_module,
            job_id: job.map(|job| job.id as u64),
            job_state: job_state.into(),
        }
    }
}
