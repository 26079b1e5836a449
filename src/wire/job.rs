//! Jobs, their terms and their leases, in requests and in replies.

use super::{
    filter::enum_value,
    fleet::{amounts, required_name},
    pb::{self, finish_job_request},
};
use crate::{
    model::{
        Invalid,
        fleet::{Ending, Job, JobState, JobTerms, Resources, WaitCause},
        limits::{JOB_ATTEMPTS, JOB_SECONDS, JOB_TRIALS, PAGE_ITEMS, WORKER_LEASES},
    },
    service::Lease,
};

const DEFAULT_TRIALS: u32 = 64;
const DEFAULT_ATTEMPTS: u32 = 3;
const DEFAULT_JOBS_FROM_MISSES: u32 = 10;

pub fn job_id(id: u64) -> Result<i64, Invalid> {
    match i64::try_from(id) {
        Ok(id) if id > 0 => Ok(id),
        _ => {
            let cause = format!("{id} is not a job's number, which starts from 1");
            Err(Invalid::new("id", cause))
        }
    }
}

/// Reads the field `lease_ids`.
pub fn lease_ids(ids: &[String]) -> Result<Vec<String>, Invalid> {
    Invalid::check_limit("lease_ids", ids.len(), WORKER_LEASES, "leases")?;
    ids.iter()
        .map(|id| required_name("lease_ids", id))
        .collect()
}

/// Reads the field `top` of a request to make jobs from misses.
pub fn jobs_to_create(top: u32) -> Result<usize, Invalid> {
    Ok(count("top", top, DEFAULT_JOBS_FROM_MISSES, PAGE_ITEMS)? as usize)
}

/// Reads the optional field `terms`.
pub fn terms(terms: Option<pb::JobTerms>) -> Result<JobTerms, Invalid> {
    let read = |terms: pb::JobTerms| -> Result<JobTerms, Invalid> {
        Ok(JobTerms {
            trials: count("trials", terms.trials, DEFAULT_TRIALS, JOB_TRIALS)?,
            priority: terms.priority,
            resources: Resources::parse(terms.resources)?,
            attempts: count("attempts", terms.attempts, DEFAULT_ATTEMPTS, JOB_ATTEMPTS)?,
            time_limit: time_limit(terms.time_limit)?,
            confirmation: None,
        })
    };
    read(terms.unwrap_or_default()).map_err(|invalid| invalid.within("terms"))
}

fn time_limit(seconds: f64) -> Result<Option<f64>, Invalid> {
    if !(0.0..=JOB_SECONDS as f64).contains(&seconds) {
        let cause = format!("is {seconds}, but must be 0 to {JOB_SECONDS} seconds");
        return Err(Invalid::new("time_limit", cause));
    }
    Ok((seconds > 0.0).then_some(seconds))
}

/// Reads a count for which 0 means `default`.
pub(super) fn count(field: &str, asked: u32, default: u32, limit: usize) -> Result<u32, Invalid> {
    if asked as usize > limit {
        let cause = format!("is {asked}, but the limit is {limit}");
        return Err(Invalid::new(field, cause));
    }
    Ok(if asked == 0 { default } else { asked })
}

/// Reads the field `states`.
pub fn states(numbers: &[i32]) -> Result<Vec<JobState>, Invalid> {
    numbers.iter().copied().map(state).collect()
}

fn state(number: i32) -> Result<JobState, Invalid> {
    match enum_value("states", number)? {
        pb::JobState::Queued => Ok(JobState::Queued),
        pb::JobState::Running => Ok(JobState::Running),
        pb::JobState::Done => Ok(JobState::Done),
        pb::JobState::Parked => Ok(JobState::Parked),
        pb::JobState::Cancelled => Ok(JobState::Cancelled),
        pb::JobState::Unspecified => {
            let cause = "holds JOB_STATE_UNSPECIFIED, which no job has";
            Err(Invalid::new("states", cause))
        }
    }
}

pub fn ending(ending: Option<finish_job_request::Ending>) -> Ending {
    use finish_job_request::Ending::{Error, Release};
    match ending {
        Some(Error(cause)) if cause.trim().is_empty() => {
            Ending::Failed("it failed, and gave no cause".into())
        }
        Some(Error(cause)) => Ending::Failed(cause),
        Some(Release(true)) => Ending::Released,
        Some(Release(false)) | None => Ending::Done,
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

impl From<WaitCause> for pb::Wait {
    fn from(cause: WaitCause) -> Self {
        match cause {
            WaitCause::NoWorker => Self::NoWorker,
            WaitCause::Tuner => Self::Tuner,
            WaitCause::Device => Self::Device,
            WaitCause::Confirm => Self::Confirm,
            WaitCause::Target => Self::Target,
            WaitCause::Toolchain => Self::Toolchain,
            WaitCause::Resources => Self::Resources,
            WaitCause::SetAside => Self::SetAside,
            WaitCause::BackingOff => Self::BackingOff,
        }
    }
}

impl From<&JobTerms> for pb::JobTerms {
    fn from(terms: &JobTerms) -> Self {
        Self {
            trials: terms.trials,
            priority: terms.priority,
            resources: amounts(&terms.resources),
            attempts: terms.attempts,
            time_limit: terms.time_limit.unwrap_or_default(),
        }
    }
}

impl From<&Job> for pb::Job {
    fn from(job: &Job) -> Self {
        let wait = job.wait.as_ref();
        Self {
            id: job.id as u64,
            need: Some(pb::Need::from(&job.need)),
            terms: Some(pb::JobTerms::from(&job.terms)),
            state: pb::JobState::from(job.state).into(),
            worker: job.worker.clone(),
            failures: job.failures,
            error: job.error.clone(),
            create_time: job.create_time,
            update_time: job.update_time,
            wait: wait
                .map_or(pb::Wait::Unspecified, |wait| wait.cause.into())
                .into(),
            reason: wait.map(|wait| wait.reason.clone()).unwrap_or_default(),
            confirmation: job.terms.confirmation.map(Into::into),
            timed_trials: job.progress.timed,
            failed_trials: job.progress.failed,
        }
    }
}

impl From<Lease> for pb::LeaseJobResponse {
    fn from(lease: Lease) -> Self {
        Self {
            job: Some(pb::Job::from(&lease.job)),
            lease_id: lease.job.lease,
            context_id: lease.module.map(|id| id.to_string()).unwrap_or_default(),
        }
    }
}
