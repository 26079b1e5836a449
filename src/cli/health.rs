//! `tunedb health`: asks each server at once, and reports on all of them even if some fail.

use std::{io, time::Duration};

use anyhow::{Context, ensure};
use futures_util::future::join_all;
use serde_json::json;
use tokio::time::timeout;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus};

use super::{Backend, Exit, json, output};
use crate::client::{self, Client, Credentials};

const TIMEOUT: Duration = Duration::from_secs(5);

/// Ask servers whether they can serve
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb health                                   # the server on this machine's usual port
  tunedb health --server a.internal:50051,b.internal:50051

It needs no token. The exit status is 1 unless every server is serving.")]
pub struct Args {}

pub async fn run(backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let addresses = client::addresses(backend.servers())?;
    let credentials = backend.credentials();
    let checks = addresses.iter().map(async |address| {
        timeout(TIMEOUT, check(address, &credentials))
            .await
            .context("it does not answer")?
    });
    let outcomes = join_all(checks).await;

    let mut failures = 0;
    for (address, outcome) in addresses.iter().zip(&outcomes) {
        let problem = outcome.as_ref().err().map(output::explain);
        if problem.is_some() {
            failures += 1;
        }
        show(address, problem.as_deref(), as_json)?;
    }
    ensure!(
        failures == 0,
        "{} not serving",
        output::count(failures, "server")
    );
    Ok(Exit::Done)
}

async fn check(address: &str, credentials: &Credentials) -> anyhow::Result<()> {
    let client = Client::connect(address, credentials).await?;
    let reply = client.health().check(HealthCheckRequest::default()).await?;
    ensure!(
        reply.into_inner().status() == ServingStatus::Serving,
        "not serving: it has lost its database, or is stopping"
    );
    Ok(())
}

fn show(address: &str, problem: Option<&str>, as_json: bool) -> io::Result<()> {
    if as_json {
        json::print(&json!({"server": address, "serving": problem.is_none(), "reason": problem}))
    } else {
        output::line(format_args!("{address}: {}", problem.unwrap_or("serving")))
    }
}
