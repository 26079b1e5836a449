//! Watches, workers, misses and jobs, on real servers.

mod client;
mod confirm;
mod jobs;
mod misses;
mod simulation;
mod upkeep;
mod watch;
mod workers;

use std::collections::BTreeMap;

use serde_json::Value;

use self::client::{Fleet, Lease};
use crate::{support::*, v1 as pb};

/// The name and the amount of each resource.
type Amounts<'a> = &'a [(&'a str, &'a str)];

fn amounts(amounts: Amounts) -> BTreeMap<String, String> {
    amounts
        .iter()
        .map(|&(name, amount)| (name.into(), amount.into()))
        .collect()
}

fn gemm(size: usize) -> Option<pb::WorkloadRef> {
    workload(&format!(r#"["gemm", {size}]"#))
}

/// A query about the workload of this size, on `llvm`.
fn gemm_query(size: usize, device: &str) -> pb::GetBestRequest {
    pb::GetBestRequest {
        workload: gemm(size),
        ..query("llvm", device)
    }
}

/// A worker whose leases outlast any test.
fn worker(name: &str, device: &str, resources: Amounts) -> pb::RegisterWorkerRequest {
    pb::RegisterWorkerRequest {
        name: name.into(),
        device: device.into(),
        resources: amounts(resources),
        timeout: 3600.0,
        ..Default::default()
    }
}

fn job(size: usize, device: &str, resources: Amounts) -> pb::CreateJobRequest {
    let terms = pb::JobTerms {
        resources: amounts(resources),
        ..Default::default()
    };
    pb::CreateJobRequest {
        workload: gemm(size),
        target: "llvm".into(),
        device: device.into(),
        terms: Some(terms),
        ..Default::default()
    }
}

/// One member of each JSON line, as an array.
fn column(lines: &[Value], name: &str) -> Value {
    lines.iter().map(|line| line[name].clone()).collect()
}

/// Some members of each JSON line, as an array of rows.
fn columns(lines: &[Value], names: &[&str]) -> Value {
    let row = |line: &Value| -> Value { names.iter().map(|name| line[name].clone()).collect() };
    lines.iter().map(row).collect()
}
