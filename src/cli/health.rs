//! `tunedb health`: asks each server at once, and reports on all of them even if some fail.

use std::{
    env, io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use anyhow::{Context, ensure};
use futures_util::future::join_all;
use serde_json::json;
use tokio::time::timeout;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus};

use super::{Backend, Exit, backend::DEFAULT_ADDRESS, json, output};
use crate::{
    client::{self, Client, Credentials},
    wire::health::{CAUSE_HEADER, FAULT_HEADER, READ_ONLY_HEADER},
};

const TIMEOUT: Duration = Duration::from_secs(5);

/// Ask servers whether they can serve, and if not, why
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb health                                   # this machine's, at TUNEDB_LISTEN if that is set
  tunedb health --server a.internal:50051,b.internal:50051

It needs no token. The exit status is 1 unless every server is serving.")]
pub struct Args {}

#[derive(Default)]
struct Report {
    /// `None` if it is serving.
    problem: Option<String>,
    fault: Option<String>,
    read_only_cause: Option<String>,
}

pub async fn run(backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let own_address = own_address();
    let addresses = client::addresses(backend.servers().unwrap_or(&own_address))?;
    let credentials = backend.credentials();
    let checks = addresses.iter().map(async |address| {
        timeout(TIMEOUT, check(address, &credentials))
            .await
            .context("it does not answer")?
    });
    let outcomes = join_all(checks).await;

    let mut failures = 0;
    for (address, outcome) in addresses.iter().zip(outcomes) {
        let report = outcome.unwrap_or_else(|error| Report {
            problem: Some(output::explain(&error)),
            ..Report::default()
        });
        if report.problem.is_some() {
            failures += 1;
        }
        show(address, &report, as_json)?;
    }
    ensure!(
        failures == 0,
        "{} not serving",
        output::count(failures, "server")
    );
    Ok(Exit::Done)
}

/// Where a server that has this process's environment can be reached, as in a container.
fn own_address() -> String {
    let listen = env::var("TUNEDB_LISTEN").unwrap_or_default();
    match listen.parse() {
        Ok(SocketAddr::V4(any)) if any.ip().is_unspecified() => {
            SocketAddr::from((Ipv4Addr::LOCALHOST, any.port())).to_string()
        }
        Ok(SocketAddr::V6(any)) if any.ip().is_unspecified() => {
            SocketAddr::from((Ipv6Addr::LOCALHOST, any.port())).to_string()
        }
        _ if listen.is_empty() => DEFAULT_ADDRESS.into(),
        _ => listen,
    }
}

async fn check(address: &str, credentials: &Credentials) -> anyhow::Result<Report> {
    let client = Client::connect(address, credentials).await?;
    let reply = client.health().check(HealthCheckRequest::default()).await?;
    let header = |name| Some(reply.metadata().get(name)?.to_str().ok()?.to_owned());
    let mut report = Report {
        read_only_cause: header(READ_ONLY_HEADER),
        ..Report::default()
    };
    if reply.get_ref().status() != ServingStatus::Serving {
        // Release 1 gives no cause.
        let cause = header(CAUSE_HEADER);
        let cause = cause.unwrap_or_else(|| "it has lost its database, or is stopping".into());
        report.problem = Some(format!("not serving: {cause}"));
        report.fault = header(FAULT_HEADER);
    }
    Ok(report)
}

fn show(address: &str, report: &Report, as_json: bool) -> io::Result<()> {
    if as_json {
        return json::print(&json!({
            "server": address,
            "serving": report.problem.is_none(),
            "reason": report.problem,
            "fault": report.fault,
            "read_only_cause": report.read_only_cause,
        }));
    }
    let state = match (&report.problem, &report.read_only_cause) {
        (Some(problem), _) => problem.clone(),
        (None, Some(cause)) => format!("serving, read-only: {cause}"),
        (None, None) => "serving".into(),
    };
    output::line(format_args!("{address}: {state}"))
}
