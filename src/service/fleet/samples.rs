//! Values for the fleet's tests. The job fits the worker, and takes its one core.

use std::sync::Arc;

use super::needs::need_of;
use crate::{
    model::{
        Device, Key,
        fleet::{Job, JobTerms, Need, Resources, Standing, Worker},
    },
    service::{BestQuery, IdOrKey, Policy, Rank, WorkloadRef},
};

/// A query about the workload of this size, on the device `box`.
pub fn query(size: usize) -> BestQuery {
    let key = Key::parse(&format!(r#"["gemm", {size}]"#)).unwrap();
    BestQuery {
        workload: WorkloadRef {
            by: IdOrKey::Key(key),
            tuner: "mine".into(),
            variant: None,
        },
        target: Arc::default(),
        label: Device::parse("box").unwrap(),
        toolchain: String::new(),
        policy: Policy::Own,
        code: String::new(),
        rank: Rank::Lowest,
    }
}

pub fn need(size: usize) -> Need {
    need_of(&query(size), None).unwrap()
}

pub fn cores(amount: &str) -> Resources {
    Resources::parse([("cpu", amount)]).unwrap()
}

/// A job with these terms is parked by its second failure.
pub fn terms() -> JobTerms {
    JobTerms {
        trials: 8,
        priority: 0,
        resources: cores("1"),
        attempts: 2,
        time_limit: None,
        confirmation: None,
    }
}

pub fn job() -> Job {
    Job::new(1, need(0), terms(), 0.0)
}

/// A worker whose leases last for 10 seconds.
pub fn worker(name: &str) -> Worker {
    Worker {
        name: name.into(),
        device: Device::parse("BOX").unwrap(),
        targets: Vec::new(),
        tuners: Vec::new(),
        toolchains: Vec::new(),
        confirms: Vec::new(),
        resources: cores("1"),
        timeout: 10.0,
        heartbeat_time: 0.0,
        is_stopped: false,
        standing: Standing::default(),
    }
}
