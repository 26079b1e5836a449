//! What a worker's failures say about it, and when it is set aside for them.
//!
//! A strike is a failed job for which the worker, and not the job, seems to be at fault. Finishing
//! any job clears them all.

use crate::model::{last_line, shorten};

/// This many strikes set a worker aside.
const STRIKES: usize = 5;
/// It takes more where no other worker could try the jobs, since nothing can then clear it.
const STRIKES_ALONE: usize = 10;
const KEPT_STRIKES: usize = 32;
const CAUSE_BYTES: usize = 256;
/// The waits between the probes of a worker that is set aside.
const FIRST_PROBE_SECONDS: f64 = 60.0;
const LONGEST_PROBE_SECONDS: f64 = 3600.0;

#[derive(Debug, Clone, Default)]
pub struct Standing {
    /// The ids of jobs, the oldest first.
    pub strikes: Vec<i64>,
    /// The cause of its last failure. Empty if it has finished a job since.
    pub error: String,
    pub set_aside: Option<SetAsideTimes>,
}

#[derive(Debug, Clone, Copy)]
pub struct SetAsideTimes {
    pub since: f64,
    /// From then on it may have one job, as a probe of whether it works again.
    pub probe_time: f64,
}

impl Standing {
    pub fn is_set_aside(&self) -> bool {
        self.set_aside.is_some()
    }

    /// Whether the last job that it ended was a failure.
    pub fn is_failing(&self) -> bool {
        !self.error.is_empty()
    }

    /// Why it is set aside, if it is.
    pub fn reason(&self) -> Option<String> {
        let jobs = self.strikes.len();
        let error = &self.error;
        let reason = || format!("it failed {jobs} jobs in a row, the last with: {error}");
        self.is_set_aside().then(reason)
    }

    /// Notes any failure. `is_alone` says that no other worker could try the job.
    pub fn note_failure(&mut self, error: &str, is_alone: bool, now: f64) {
        let cause = shorten(last_line(error), CAUSE_BYTES);
        if let Some(times) = &mut self.set_aside {
            // Waiting as long again as it has been set aside doubles each wait.
            let wait = (now - times.since).clamp(FIRST_PROBE_SECONDS, LONGEST_PROBE_SECONDS);
            times.probe_time = now + wait;
        } else if is_alone && cause != self.error {
            // A broken machine fails every job in the same way. Bad jobs each have their own.
            self.strikes.clear();
        }
        self.error = cause.into_owned();
    }

    /// Holds a job against the worker, and says whether this has set it aside.
    pub fn strike(&mut self, job: i64, is_alone: bool, now: f64) -> bool {
        if self.strikes.contains(&job) {
            return false;
        }
        if self.strikes.len() >= KEPT_STRIKES {
            self.strikes.remove(0);
        }
        self.strikes.push(job);

        let limit = if is_alone { STRIKES_ALONE } else { STRIKES };
        if self.is_set_aside() || self.strikes.len() < limit {
            return false;
        }
        self.set_aside = Some(SetAsideTimes {
            since: now,
            probe_time: now + FIRST_PROBE_SECONDS,
        });
        true
    }

    /// Withdraws the strike for a job that has failed on another worker too.
    pub fn withdraw_strike(&mut self, job: i64) {
        self.strikes.retain(|struck| *struck != job);
        if self.strikes.len() < STRIKES {
            self.set_aside = None;
        }
    }

    /// A worker that starts again may have been repaired, or may only be crashing in a loop.
    pub fn note_restart(&mut self, now: f64) {
        if let Some(times) = &mut self.set_aside {
            times.probe_time = now;
        }
    }
}
