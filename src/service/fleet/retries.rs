//! Who may take a job that has failed, and when. These are pure functions.
//!
//! A worker that has not failed it may have it at once. One that has must back off: briefly if
//! nobody else could try, and else for long enough that another can.

use super::policy;
use crate::model::fleet::{Job, Worker};

/// The first waits of a worker that has failed a job. They double with each failure of the job.
const ALONE_SECONDS: f64 = 0.5;
const BESIDE_OTHERS_SECONDS: f64 = 30.0;
const LONGEST_SECONDS: f64 = 600.0;
/// A request for a job is held this long at most, which is well within a client's usual timeout.
const LONGEST_HOLD_SECONDS: f64 = 4.0;

/// The best that the workers which have not failed a job, and are not set aside, can offer it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Untried {
    Nobody,
    /// Each has failed the last job that it had.
    OnlyFailing,
    Sound,
}

impl Untried {
    pub fn of(job: &Job, live: &[Worker]) -> Self {
        let could_try = |worker: &&Worker| {
            !worker.standing.is_set_aside()
                && !job.was_failed_by(worker)
                && policy::fits_when_idle(worker, job)
        };
        let mut best = Self::Nobody;
        for worker in live.iter().filter(could_try) {
            if !worker.standing.is_failing() {
                return Self::Sound;
            }
            best = Self::OnlyFailing;
        }
        best
    }
}

/// From when the worker may take the queued job. It is infinite if the job is kept for another.
///
/// The last attempt goes to the most promising worker, however long that one is busy. Otherwise
/// bad workers, which are never busy for long, would park good jobs.
pub fn earliest_lease(worker: &Worker, job: &Job, untried: Untried) -> f64 {
    let at_once = f64::NEG_INFINITY;
    let never = f64::INFINITY;
    if job.failed_by.is_empty() {
        return at_once;
    }
    if !job.was_failed_by(worker) {
        let is_outdone = worker.standing.is_failing() && untried == Untried::Sound;
        let is_kept = is_outdone && job.is_at_last_attempt();
        return if is_kept { never } else { at_once };
    }

    let growth = 2.0_f64.powi(job.failed_by.len() as i32 - 1);
    if untried == Untried::Nobody {
        job.update_time + longest_hold(worker).min(ALONE_SECONDS * growth)
    } else if job.is_at_last_attempt() {
        never
    } else {
        job.update_time + LONGEST_SECONDS.min(BESIDE_OTHERS_SECONDS * growth)
    }
}

/// How long the worker's request for a job may wait for a retry to be due.
///
/// A lone worker's retry is always due within this time, so one that stops at the first empty
/// reply still gets all its attempts. A worker times its lease from when it asked, so the wait
/// must be a small part of its timeout.
pub fn longest_hold(worker: &Worker) -> f64 {
    LONGEST_HOLD_SECONDS.min(worker.timeout / 4.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::fleet::samples::{job, worker};

    #[test]
    fn a_retry_backs_off_and_prefers_another_worker() {
        const NOW: f64 = f64::NEG_INFINITY;
        const NEVER: f64 = f64::INFINITY;
        // Who has failed a job of five attempts, who else is alive, and when `a` may take it.
        // All but `sound` have failed their last job.
        let cases = [
            ("", "sound", NOW),
            ("a", "", 0.5),
            ("a a", "", 1.0),
            ("a a a a", "", 2.5),
            ("a b", "b", 1.0),
            ("a", "b", 30.0),
            ("a a", "sound", 60.0),
            ("a a a a", "b", NEVER),
            ("b", "b sound", NOW),
            ("b b b b", "b c", NOW),
            ("b b b b", "b sound", NEVER),
        ];
        let named = |name: &str| {
            let mut worker = worker(name);
            if name != "sound" {
                worker.standing.error = "it crashed".into();
            }
            worker
        };
        for (failed_by, others, wanted) in cases {
            let mut job = job();
            job.terms.attempts = 5;
            job.failed_by = failed_by.split_whitespace().map(String::from).collect();
            job.failures = job.failed_by.len() as u32;
            let mut live = vec![named("a")];
            live.extend(others.split_whitespace().map(named));

            let earliest = earliest_lease(&live[0], &job, Untried::of(&job, &live));
            assert_eq!(earliest, wanted, "failed by {failed_by}, beside {others}");
        }
    }
}
