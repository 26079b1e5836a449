//! `tunedb health`.

use std::time::Duration;

use anyhow::{Context, ensure};
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus};

use super::{Backend, Exit, json, output};
use crate::client::{self, Client};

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
    let checks = addresses.iter().map(async |address| {
        tokio::time::timeout(TIMEOUT, check(address, backend))
            .await
            .context("it does not answer")?
    });
    let outcomes = futures_util::future::join_all(checks).await;
    for (address, outcome) in addresses.iter().zip(&outcomes) {
        let problem = outcome.as_ref().err().map(output::explain);
        if as_json {
            json::print(
                &serde_json::json!({"server": address, "serving": problem.is_none(), "reason": problem}),
            )?;
        } else {
            output::line(format_args!(
                "{address}: {}",
                problem.as_deref().unwrap_or("serving")
            ))?;
        }
    }
    let failed = outcomes.iter().filter(|outcome| outcome.is_err()).count();
    ensure!(
        failed == 0,
        "{} not serving",
        output::count(failed as u64, "server")
    );
    Ok(Exit::Done)
}

async fn check(address: &str, backend: &Backend) -> anyhow::Result<()> {
    let client = Client::connect(address, &backend.credentials()).await?;
    let status = client
        .health()
        .check(HealthCheckRequest::default())
        .await?
        .into_inner()
        .status();
    ensure!(
        status == ServingStatus::Serving,
        "not serving: it has lost its database, or is stopping"
    );
    Ok(())
}
