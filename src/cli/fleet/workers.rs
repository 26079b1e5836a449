//! `tunedb workers`.

use super::{amount, amounts};
use crate::{
    cli::{Backend, Exit, json, output, pages},
    model::fleet::sends_only_failures,
    text::words::enum_word,
    wire::pb,
};

/// Show who is alive, what they hold, their rate, and who sends only failures
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb workers
  tunedb workers set rig-3 nvidia.com/gpu=2 memory=64Gi

Records and failures are those of the last 15 minutes. `python -m tunedb worker` starts a worker.")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List workers (the default)
    List,
    /// Set some of a registered worker's resources, until it registers again
    Set {
        worker: String,
        /// Kubernetes quantities; 0 removes an external resource
        #[arg(required = true, value_name = "NAME=QUANTITY", value_parser = amount)]
        resources: Vec<(String, String)>,
    },
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let mut client = backend.existing().await?.fleet();
    let mut workers = Vec::new();
    if let Some(Action::Set { worker, resources }) = args.action {
        for (name, quantity) in resources {
            let request = pb::SetWorkerResourceRequest {
                worker: worker.clone(),
                name,
                quantity,
            };
            workers = client
                .set_worker_resource(request)
                .await?
                .into_inner()
                .worker
                .into_iter()
                .collect();
        }
    } else {
        pages::each(async |page_token| {
            let page = client
                .list_workers(pb::ListWorkersRequest {
                    page_size: 0,
                    page_token,
                })
                .await?
                .into_inner();
            workers.extend(page.workers);
            Ok(page.next_page_token)
        })
        .await?;
    }
    if as_json {
        workers
            .iter()
            .try_for_each(|worker| json::print(&as_object(worker)))?;
    } else {
        let titles = [
            "NAME",
            "STATE",
            "DEVICE",
            "HAS",
            "HOLDS",
            "JOBS",
            "RECORDS>",
            "FAILED>",
            "PER MINUTE>",
            "NOTE",
        ];
        output::table(&titles, workers.iter().map(row))?;
    }
    Ok(Exit::Done)
}

fn only_failures(worker: &pb::Worker) -> bool {
    sends_only_failures(worker.records, worker.failures)
}

fn as_object(worker: &pb::Worker) -> serde_json::Value {
    serde_json::json!({
        "name": worker.name,
        "state": enum_word(worker.state().as_str_name()),
        "device": json::text(&worker.device),
        "targets": worker.targets,
        "tuners": worker.tuners,
        "toolchains": worker.toolchains,
        "resources": worker.resources,
        "held": worker.held,
        "job_ids": worker.job_ids,
        "heartbeat_time": worker.heartbeat_time,
        "timeout": worker.timeout,
        "records": worker.records,
        "failures": worker.failures,
        "records_per_minute": worker.records_per_minute,
        "only_failures": only_failures(worker),
    })
}

fn row(worker: &pb::Worker) -> Vec<String> {
    let silent_since = worker
        .heartbeat_time
        .filter(|_| worker.state() == pb::WorkerState::Silent);
    let notes = [
        only_failures(worker).then(|| "sends only failures".to_owned()),
        silent_since.map(|time| format!("last heard {}", output::date(time))),
    ];
    vec![
        worker.name.clone(),
        enum_word(worker.state().as_str_name()).unwrap_or_default(),
        output::or_dash(&worker.device),
        amounts(&worker.resources),
        amounts(&worker.held),
        output::or_dash(
            &worker
                .job_ids
                .iter()
                .map(u64::to_string)
                .collect::<Vec<_>>()
                .join(","),
        ),
        worker.records.to_string(),
        worker.failures.to_string(),
        format!("{:.1}", worker.records_per_minute),
        notes.into_iter().flatten().collect::<Vec<_>>().join("; "),
    ]
}
