//! Workers, misses and jobs.

use std::collections::BTreeMap;

use super::{
    filter::{self, enum_value},
    pb,
    record::device_name,
};
use crate::{
    model::{
        Device, Invalid, Search, checked_text,
        fleet::{Ending, Job, JobState, JobTerms, Need, Resources, Worker},
        id_rules,
        limits::{JOB_ATTEMPTS, JOB_TRIALS, NAME_BYTES, WORKER_LIST_ITEMS, WORKER_TIMEOUT_SECONDS},
    },
    service::{Lease, MissedLookup, WorkerStatus},
    store::MissFilter,
};

const DEFAULT_TIMEOUT_SECONDS: f64 = 60.0;
const DEFAULT_TRIALS: u32 = 64;
const DEFAULT_ATTEMPTS: u32 = 3;

/// Reads a required name or id.
pub fn name(field: &str, text: &str) -> Result<String, Invalid> {
    match checked_text(field, text, NAME_BYTES)? {
        "" => Err(Invalid::new(field, "is required")),
        name => Ok(name.into()),
    }
}

pub fn job_id(id: u64) -> Result<i64, Invalid> {
    let valid = i64::try_from(id).ok().filter(|id| *id > 0);
    valid.ok_or_else(|| {
        Invalid::new(
            "id",
            format!("{id} is not a job's number, which starts from 1"),
        )
    })
}

/// Reads a count for which 0 means `default`.
pub fn count(field: &str, given: u32, default: u32, limit: usize) -> Result<u32, Invalid> {
    if given as usize > limit {
        return Err(Invalid::new(
            field,
            format!("is {given}, but the limit is {limit}"),
        ));
    }
    Ok(if given == 0 { default } else { given })
}

pub fn worker(request: &pb::RegisterWorkerRequest) -> Result<Worker, Invalid> {
    fn list<T>(
        field: &str,
        texts: &[String],
        read: fn(&str) -> Result<T, Invalid>,
    ) -> Result<Vec<T>, Invalid> {
        Invalid::check_limit(field, texts.len(), WORKER_LIST_ITEMS, field)?;
        texts
            .iter()
            .map(|text| read(text).map_err(|invalid| Invalid::new(field, invalid.cause)))
            .collect()
    }
    let timeout = if request.timeout == 0.0 {
        DEFAULT_TIMEOUT_SECONDS
    } else {
        request.timeout
    };
    if !(1.0..=WORKER_TIMEOUT_SECONDS as f64).contains(&timeout) {
        return Err(Invalid::new(
            "timeout",
            format!("is {timeout}, but must be 1 to {WORKER_TIMEOUT_SECONDS} seconds"),
        ));
    }
    let targets = list("targets", &request.targets, filter::target)?;
    Ok(Worker {
        name: name("name", &request.name)?,
        device: Device::parse(&request.device)?.or_else(|| targets.first()?.device().cloned()),
        targets,
        tuners: list("tuners", &request.tuners, id_rules::checked_tuner_name)?,
        toolchains: list("toolchains", &request.toolchains, filter::toolchain)?,
        resources: Resources::parse(&request.resources)?,
        timeout,
        heartbeat_time: 0.0,
    })
}

/// Reads the optional field `terms`.
pub fn terms(terms: Option<pb::JobTerms>) -> Result<JobTerms, Invalid> {
    let pb::JobTerms {
        trials,
        priority,
        resources,
        attempts,
    } = terms.unwrap_or_default();
    Ok(JobTerms {
        trials: count("terms.trials", trials, DEFAULT_TRIALS, JOB_TRIALS)?,
        priority,
        resources: Resources::parse(resources).map_err(|invalid| invalid.within("terms"))?,
        attempts: count("terms.attempts", attempts, DEFAULT_ATTEMPTS, JOB_ATTEMPTS)?,
    })
}

pub fn miss_filter(tuner: String, device: String) -> Result<MissFilter, Invalid> {
    let chosen = filter::query_of(&pb::RecordFilter {
        tuner,
        device,
        ..Default::default()
    })?
    .filter;
    Ok(MissFilter {
        tuner: chosen.tuner,
        search: Search {
            device: chosen.device,
            ..Search::default()
        },
        ..MissFilter::default()
    })
}

pub fn job_states(numbers: &[i32]) -> Result<Vec<JobState>, Invalid> {
    let read = |&number: &i32| {
        let wanted: pb::JobState = enum_value("states", number)?;
        let state = JobState::ALL
            .into_iter()
            .find(|state| pb::JobState::from(*state) == wanted);
        state.ok_or_else(|| Invalid::new("states", "holds JOB_STATE_UNSPECIFIED, which no job has"))
    };
    numbers.iter().map(read).collect()
}

pub fn ending(ending: Option<pb::finish_job_request::Ending>) -> Ending {
    use pb::finish_job_request::Ending::{Error, Release};
    match ending {
        Some(Error(error)) if error.trim().is_empty() => {
            Ending::Failed("it failed, and gave no cause".into())
        }
        Some(Error(error)) => Ending::Failed(error),
        Some(Release(true)) => Ending::Released,
        Some(Release(false)) | None => Ending::Done,
    }
}

fn amounts(resources: &Resources) -> BTreeMap<String, String> {
    resources
        .iter()
        .map(|(name, amount)| (name.into(), amount.to_string()))
        .collect()
}

impl From<&WorkerStatus> for pb::Worker {
    fn from(status: &WorkerStatus) -> Self {
        let sender = Self {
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
            return sender;
        };
        Self {
            state: if status.alive {
                pb::WorkerState::Alive
            } else {
                pb::WorkerState::Silent
            }
            .into(),
            device: device_name(worker.device.as_ref()),
            targets: worker
                .targets
                .iter()
                .map(|target| target.text().into())
                .collect(),
            tuners: worker.tuners.clone(),
            toolchains: worker.toolchains.clone(),
            resources: amounts(&worker.resources),
            heartbeat_time: Some(worker.heartbeat_time),
            timeout: Some(worker.timeout),
            ..sender
        }
    }
}

impl From<&Need> for pb::Need {
    fn from(
        Need {
            workload,
            target,
            device,
            toolchain,
        }: &Need,
    ) -> Self {
        Self {
            workload_id: if workload.tuner.is_empty() {
                String::new()
            } else {
                workload.id.to_string()
            },
            tuner: workload.tuner.clone(),
            key_json: workload.key.json().into(),
            variant: workload.variant.clone(),
            workload_name: workload.name.clone(),
            target: target.text().into(),
            device: device_name(device.as_ref()),
            toolchain: toolchain.clone(),
        }
    }
}

impl From<&MissedLookup> for pb::MissedLookup {
    fn from(
        MissedLookup {
            count,
            kind,
            needs_module,
            job,
        }: &MissedLookup,
    ) -> Self {
        Self {
            need: Some((&count.need).into()),
            count: count.lookups,
            borrowed: count.borrowed,
            miss: pb::Miss::from(*kind).into(),
            last_time: count.last_time,
            needs_module: *needs_module,
            job_id: job.as_ref().map(|job| job.id as u64),
            job_state: job
                .as_ref()
                .map_or(pb::JobState::Unspecified, |job| job.state.into())
                .into(),
        }
    }
}

impl From<JobState> for pb::JobState {
    fn from(state: JobState) -> Self {
        match state {
            JobState::Queued => Self::Queued,
            JobState::Running => Self::Running,
            JobState::Done => Self::Done,
            JobState::Parked => Self::Parked,
            JobState::Cancelled => Self::Cancelled,
        }
    }
}

impl From<&Job> for pb::Job {
    fn from(job: &Job) -> Self {
        let JobTerms {
            trials,
            priority,
            ref resources,
            attempts,
        } = job.terms;
        Self {
            id: job.id as u64,
            need: Some((&job.need).into()),
            terms: Some(pb::JobTerms {
                trials,
                priority,
                resources: amounts(resources),
                attempts,
            }),
            state: pb::JobState::from(job.state).into(),
            worker: job.worker.clone(),
            failures: job.failures,
            error: job.error.clone(),
            create_time: job.create_time,
            update_time: job.update_time,
        }
    }
}

impl From<Lease> for pb::LeaseJobResponse {
    fn from(Lease { job, module }: Lease) -> Self {
        let context_id = module.map(|id| id.to_string()).unwrap_or_default();
        Self {
            job: Some((&job).into()),
            lease_id: job.lease,
            context_id,
        }
    }
}
