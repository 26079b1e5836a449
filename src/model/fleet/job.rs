//! A job's life. It is queued, is leased to one worker at a time, and ends as done, parked or
//! cancelled.

use super::{Need, Resources, Worker};
use crate::model::{
    invalid::last_bytes,
    limits::{JOB_ATTEMPTS, JOB_ERROR_BYTES},
};

/// The numbers are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobState {
    Queued = 0,
    Running = 1,
    Done = 2,
    /// It has used up its attempts, and waits for a person to retry it.
    Parked = 3,
    Cancelled = 4,
}

impl JobState {
    pub const ALL: [Self; 5] = [
        Self::Queued,
        Self::Running,
        Self::Done,
        Self::Parked,
        Self::Cancelled,
    ];

    pub fn is_open(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Done => "done",
            Self::Parked => "parked",
            Self::Cancelled => "cancelled",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobKind {
    /// It searches for new configs.
    Tune,
    /// It times the leading configs again.
    Confirm,
}

impl JobKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tune => "tune",
            Self::Confirm => "confirm",
        }
    }
}

/// What a confirm job times.
#[derive(Debug, Clone, Copy)]
pub struct Confirmation {
    /// The most configs.
    pub top: u32,
    /// How often each is timed.
    pub rounds: u32,
}

/// What the creator of a job asks for.
#[derive(Debug, Clone)]
pub struct JobTerms {
    pub trials: u32,
    pub priority: i32,
    pub resources: Resources,
    /// How many leases may fail or lapse before it is parked.
    pub attempts: u32,
    /// The seconds that one lease may last.
    pub time_limit: Option<f64>,
    /// `None` for a job that tunes.
    pub confirmation: Option<Confirmation>,
}

impl JobTerms {
    pub fn kind(&self) -> JobKind {
        match self.confirmation {
            Some(_) => JobKind::Confirm,
            None => JobKind::Tune,
        }
    }
}

/// The trials that a job has stored, in all its attempts.
#[derive(Debug, Clone, Copy, Default)]
pub struct Progress {
    pub timed: u64,
    pub failed: u64,
}

impl Progress {
    pub fn stored(self) -> u64 {
        self.timed + self.failed
    }
}

/// Why no worker takes a queued job.
#[derive(Debug, Clone)]
pub struct Wait {
    pub cause: WaitCause,
    /// The cause as a sentence.
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WaitCause {
    NoWorker,
    Tuner,
    Device,
    Confirm,
    Target,
    Toolchain,
    Resources,
    SetAside,
    BackingOff,
}

/// How a holder ends its lease.
#[derive(Debug, Clone)]
pub enum Ending {
    Done,
    Failed(String),
    Released,
}

#[derive(Debug, Clone)]
pub struct Job {
    pub id: i64,
    pub need: Need,
    pub terms: JobTerms,
    pub state: JobState,
    pub failures: u32,
    /// The worker of each failed lease, also of those that `failures` does not count.
    pub failed_by: Vec<String>,
    /// The cause of the last failure.
    pub error: String,
    /// Who holds it, or held it last.
    pub worker: String,
    /// The lease that is running, or that its holder ended. Empty once it has been taken away.
    pub lease: String,
    /// The id of the request that got the lease, so that a resent request gets the same one.
    pub lease_request: String,
    pub expire_time: f64,
    pub create_time: f64,
    /// When it came into its state, and so when a running job's lease began.
    pub update_time: f64,
    /// It is not stored, but worked out for a reply.
    pub wait: Option<Wait>,
    /// It too is worked out for a reply.
    pub progress: Progress,
}

impl Job {
    pub fn new(id: i64, need: Need, terms: JobTerms, now: f64) -> Self {
        Self {
            id,
            need,
            terms,
            state: JobState::Queued,
            failures: 0,
            failed_by: Vec::new(),
            error: String::new(),
            worker: String::new(),
            lease: String::new(),
            lease_request: String::new(),
            expire_time: 0.0,
            create_time: now,
            update_time: now,
            wait: None,
            progress: Progress::default(),
        }
    }

    /// The source that its records are stored under.
    pub fn source(&self) -> String {
        Self::source_of(self.id)
    }

    pub fn source_of(id: i64) -> String {
        format!("job-{id}")
    }

    pub fn lease_to(&mut self, worker: &Worker, lease: &str, request: &str, now: f64) {
        self.worker = worker.name.clone();
        self.lease = lease.into();
        self.lease_request = request.into();
        self.enter(JobState::Running, now);
        self.expire_time = self.deadline().min(now + worker.timeout);
    }

    /// Lets the lease last for its holder's timeout from its last heartbeat.
    pub fn renew(&mut self, holder: &Worker) {
        self.expire_time = self.deadline().min(holder.heartbeat_time + holder.timeout);
    }

    /// When the running lease reaches the time limit. No heartbeat renews it past this.
    fn deadline(&self) -> f64 {
        self.update_time + self.terms.time_limit.unwrap_or(f64::INFINITY)
    }

    /// Takes away a lease that has expired, which counts as a failure.
    pub fn lapse(&mut self, now: f64) {
        if self.state != JobState::Running || now < self.expire_time {
            return;
        }
        let error = match self.terms.time_limit {
            Some(seconds) if self.expire_time >= self.deadline() => {
                format!("it passed its time limit of {seconds} s")
            }
            _ => format!("the heartbeats of {} stopped", self.worker),
        };
        self.lease.clear();
        self.fail(&error, self.expire_time);
    }

    /// False if `lease` is not this job's. Ending a lease again changes nothing.
    pub fn end_lease(&mut self, lease: &str, ending: &Ending, now: f64) -> bool {
        if lease.is_empty() || self.lease != lease {
            return false;
        }
        if self.state == JobState::Running {
            match ending {
                Ending::Done => self.enter(JobState::Done, now),
                Ending::Failed(error) => self.fail(error, now),
                Ending::Released => self.enter(JobState::Queued, now),
            }
        }
        true
    }

    /// Takes the lease from a worker that leaves, which is no failure.
    pub fn take_back(&mut self, now: f64) {
        self.lease.clear();
        self.enter(JobState::Queued, now);
    }

    /// Gives back attempts that a bad worker has used. A parked job is queued again.
    pub fn refund(&mut self, attempts: u32, now: f64) {
        self.failures = self.failures.saturating_sub(attempts);
        if self.state == JobState::Parked {
            self.enter(JobState::Queued, now);
        }
    }

    pub fn was_failed_by(&self, worker: &Worker) -> bool {
        self.failed_by.contains(&worker.name)
    }

    pub fn is_at_last_attempt(&self) -> bool {
        self.failures + 1 >= self.terms.attempts
    }

    pub fn cancel(&mut self, now: f64) {
        self.lease.clear();
        self.enter(JobState::Cancelled, now);
    }

    pub fn retry(&mut self, now: f64) {
        self.failures = 0;
        self.failed_by.clear();
        self.enter(JobState::Queued, now);
    }

    fn fail(&mut self, error: &str, now: f64) {
        // PostgreSQL cannot hold NUL.
        self.error = last_bytes(error, JOB_ERROR_BYTES).replace('\0', " ");
        self.failures += 1;
        if self.failed_by.len() >= JOB_ATTEMPTS {
            self.failed_by.remove(0);
        }
        self.failed_by.push(self.worker.clone());
        if self.failures < self.terms.attempts {
            self.enter(JobState::Queued, now);
        } else {
            self.enter(JobState::Parked, now);
        }
    }

    fn enter(&mut self, state: JobState, now: f64) {
        self.state = state;
        self.update_time = now;
    }
}
