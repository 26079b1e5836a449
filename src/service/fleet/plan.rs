//! Chooses the misses that one call makes jobs for. It does no I/O.

use super::{MissedLookup, policy};
use crate::model::{
    fleet::{JobTerms, Need},
    limits::CHUNK_BYTES,
};

/// About what a job takes in a reply, beside its need and its resources.
pub const JOB_BYTES: usize = 512;

/// It is full when it has enough needs, or when their jobs would fill one reply.
pub struct JobPlan {
    pub needs: Vec<Need>,
    /// How many misses want a job, but lack the tuner, module or target that a worker needs.
    pub incomplete: u64,
    limit: usize,
    reply_bytes: usize,
    /// What each job takes in the reply, whatever its need.
    bytes_per_job: usize,
}

impl JobPlan {
    pub fn new(limit: usize, terms: &JobTerms) -> Self {
        Self {
            needs: Vec::new(),
            incomplete: 0,
            limit,
            reply_bytes: 0,
            bytes_per_job: JOB_BYTES + terms.resources.to_string().len(),
        }
    }

    pub fn is_full(&self) -> bool {
        self.needs.len() >= self.limit || self.reply_bytes >= CHUNK_BYTES
    }

    /// Misses are to be given in order, the most frequent first.
    pub fn consider(&mut self, miss: MissedLookup) {
        if self.is_full() || !policy::wants_job(miss.job.as_ref(), miss.count.last_time) {
            return;
        }
        let need = miss.count.need;
        if miss.needs_module || need.workload.tuner.is_empty() || policy::lacks_target(&need) {
            self.incomplete += 1;
            return;
        }
        self.reply_bytes += self.bytes_per_job + need.text_bytes();
        self.needs.push(need);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        service::{
            MissKind,
            fleet::samples::{job, need, terms},
        },
        store::MissCount,
    };

    fn miss(trouble: &str) -> MissedLookup {
        let mut miss = MissedLookup {
            count: MissCount {
                need: need(0),
                lookups: 1,
                borrowed: 0,
                last_time: 1.0,
                weight: 1.0,
            },
            kind: MissKind::NeverTried,
            needs_module: false,
            job: None,
        };
        let need = &mut miss.count.need;
        match trouble {
            "ready" => {}
            "huge" => need.toolchain = "x".repeat(CHUNK_BYTES),
            "no-tuner" => Arc::make_mut(&mut need.workload).tuner.clear(),
            "no-target" => Arc::make_mut(&mut need.workload).tuner = "meta_schedule".into(),
            "no-module" => miss.needs_module = true,
            "queued" => miss.job = Some(job()),
            other => panic!("no miss is {other}"),
        }
        miss
    }

    #[test]
    fn a_plan_takes_the_misses_that_can_be_tuned_until_it_is_full() {
        // The misses, and how many of them are planned and incomplete under a limit of two.
        let cases = [
            ("ready", 1, 0),
            ("ready ready ready", 2, 0),
            ("queued ready queued", 1, 0),
            ("no-tuner ready no-module ready", 2, 2),
            ("ready ready no-module", 2, 0),
            ("no-target ready", 1, 1),
            ("huge ready", 1, 0),
        ];
        for (misses, planned, incomplete) in cases {
            let mut plan = JobPlan::new(2, &terms());
            for trouble in misses.split(' ') {
                plan.consider(miss(trouble));
            }
            assert_eq!(plan.needs.len(), planned, "{misses}");
            assert_eq!(plan.incomplete, incomplete, "{misses}");
        }
    }
}
