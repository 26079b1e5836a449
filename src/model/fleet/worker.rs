//! What a worker has announced, and which jobs that lets it take.

use std::sync::Arc;

use super::{Job, JobKind, Need, Resources, Standing};
use crate::model::{Device, Target};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WorkerState {
    Alive,
    /// It is alive, but only gets a job now and then.
    SetAside,
    Silent,
    Stopped,
}

/// An empty list of targets, tuners or toolchains means that the worker takes any.
#[derive(Debug, Clone)]
pub struct Worker {
    pub name: String,
    pub device: Option<Device>,
    pub targets: Vec<Arc<Target>>,
    pub tuners: Vec<String>,
    pub toolchains: Vec<String>,
    /// The tuners that it takes confirm jobs for. Here an empty list means none.
    pub confirms: Vec<String>,
    pub resources: Resources,
    /// Seconds without a heartbeat after which it is silent and loses its leases.
    pub timeout: f64,
    pub heartbeat_time: f64,
    /// Whether it has said that it exits, and has not been heard from since.
    pub is_stopped: bool,
    pub standing: Standing,
}

impl Worker {
    pub fn state(&self, now: f64) -> WorkerState {
        if self.is_stopped {
            WorkerState::Stopped
        } else if now >= self.heartbeat_time + self.timeout {
            WorkerState::Silent
        } else if self.standing.is_set_aside() {
            WorkerState::SetAside
        } else {
            WorkerState::Alive
        }
    }

    pub fn note_heartbeat(&mut self, time: f64) {
        // Calls through different servers can arrive out of order.
        self.heartbeat_time = self.heartbeat_time.max(time);
        self.is_stopped = false;
    }

    /// `toolchain` is the one that the job must be run under, if any.
    pub fn can_run(&self, job: &Job, toolchain: Option<&str>) -> bool {
        let need = &job.need;
        self.has_device_for(need)
            && self.takes_kind_of(job)
            && self.takes_target(&need.target)
            && self.has_tuner(&need.workload.tuner)
            && self.has_toolchain(toolchain)
    }

    /// A worker that has not said that it confirms would tune instead.
    pub fn takes_kind_of(&self, job: &Job) -> bool {
        match job.terms.kind() {
            JobKind::Tune => true,
            JobKind::Confirm => self.confirms.contains(&job.need.workload.tuner),
        }
    }

    pub fn has_tuner(&self, tuner: &str) -> bool {
        allows(&self.tuners, tuner)
    }

    pub fn has_toolchain(&self, toolchain: Option<&str>) -> bool {
        toolchain.is_none_or(|wanted| allows(&self.toolchains, wanted))
    }

    pub fn has_device_for(&self, need: &Need) -> bool {
        match (&need.device, &self.device) {
            (Some(wanted), Some(own)) => wanted.is_called(own),
            (Some(_), None) => false,
            (None, _) => true,
        }
    }

    pub fn takes_target(&self, wanted: &Target) -> bool {
        if self.targets.is_empty() || wanted.is_empty() {
            return true;
        }
        self.targets.iter().any(|own| wanted.has_options_of(own))
    }
}

fn allows(listed: &[String], wanted: &str) -> bool {
    listed.is_empty() || listed.iter().any(|own| own == wanted)
}

/// Whether a worker that sent this many records, and this many failures among them, looks broken.
pub fn sends_only_failures(records: u64, failures: u64) -> bool {
    records > 0 && failures == records
}
