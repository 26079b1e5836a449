//! `tunedb workers`: lists, changes, resumes and removes workers.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{parse_resource, resources_cell};
use crate::{
    cli::{
        Backend, Exit, json,
        output::{self, or_dash},
        pages,
    },
    client::Client,
    model::fleet::sends_only_failures,
    text::words::enum_word,
    wire::pb,
};

const TITLES: [&str; 10] = [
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

/// Show who is alive, what they hold, their rate, and who fails
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb workers
  tunedb workers set rig-3 nvidia.com/gpu=2 memory=64Gi
  tunedb workers resume rig-3
  tunedb workers remove rig-4 rig-5

Records and failures are those of the last 15 minutes. \
`tunedb worker` starts a worker.")]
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
        /// The worker's name
        worker: String,
        /// Kubernetes quantities; 0 removes an external resource
        #[arg(required = true, value_name = "NAME=QUANTITY", value_parser = parse_resource)]
        resources: Vec<(String, String)>,
    },
    /// Let workers that are set aside take jobs again
    Resume {
        /// The workers' names
        #[arg(required = true)]
        workers: Vec<String>,
    },
    /// Forget workers, and queue their jobs again; one that still runs registers anew
    Remove {
        /// The workers' names
        #[arg(required = true)]
        workers: Vec<String>,
    },
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let client = backend.connect().await?;
    let workers = match args.action.unwrap_or(Action::List) {
        Action::List => pages::all(&client, pb::ListWorkersRequest::default()).await?,
        Action::Set { worker, resources } => {
            Vec::from_iter(set_resources(&client, &worker, resources).await?)
        }
        Action::Resume { workers } => resume(&client, workers).await?,
        Action::Remove { workers } => remove(&client, workers).await?,
    };
    if as_json {
        json::print_each(workers.iter().map(to_json))?;
    } else {
        output::table(&TITLES, workers.iter().map(row))?;
    }
    Ok(Exit::Done)
}

/// Sets each resource in turn, and gives the worker as it is after the last.
async fn set_resources(
    client: &Client,
    worker_name: &str,
    resources: Vec<(String, String)>,
) -> anyhow::Result<Option<pb::Worker>> {
    let mut worker = None;
    for (name, quantity) in resources {
        let request = pb::SetWorkerResourceRequest {
            worker: worker_name.to_owned(),
            name,
            quantity,
        };
        let reply = client.fleet().set_worker_resource(request).await?;
        worker = reply.into_inner().worker;
    }
    Ok(worker)
}

async fn resume(client: &Client, names: Vec<String>) -> anyhow::Result<Vec<pb::Worker>> {
    let mut workers = Vec::new();
    for name in names {
        let request = pb::ResumeWorkerRequest { name };
        let reply = client.fleet().resume_worker(request).await?;
        workers.extend(reply.into_inner().worker);
    }
    Ok(workers)
}

/// Gives the workers as they were.
async fn remove(client: &Client, names: Vec<String>) -> anyhow::Result<Vec<pb::Worker>> {
    let mut workers = Vec::new();
    for name in names {
        let request = pb::RemoveWorkerRequest { name: name.clone() };
        let reply = client.fleet().remove_worker(request).await?;
        workers.extend(reply.into_inner().worker);
        output::note(format_args!("removed {name}"));
    }
    Ok(workers)
}

fn to_json(worker: &pb::Worker) -> Value {
    json!({
        "name": worker.name,
        "state": enum_word(worker.state().as_str_name()),
        "device": json::non_empty(&worker.device),
        "targets": worker.targets,
        "tuners": worker.tuners,
        "toolchains": worker.toolchains,
        "confirms": worker.confirms,
        "resources": worker.resources,
        "held": worker.held,
        "job_ids": worker.job_ids,
        "heartbeat_time": worker.heartbeat_time,
        "timeout": worker.timeout,
        "records": worker.records,
        "failures": worker.failures,
        "records_per_minute": worker.records_per_minute,
        "only_failures": sends_only_failures(worker.records, worker.failures),
        "reason": json::non_empty(&worker.reason),
        "probe_time": worker.probe_time,
    })
}

fn row(worker: &pb::Worker) -> Vec<String> {
    vec![
        worker.name.clone(),
        enum_word(worker.state().as_str_name()).unwrap_or_default(),
        or_dash(&worker.device),
        resources_cell(&worker.resources),
        resources_cell(&worker.held),
        or_dash(&worker.job_ids.iter().join(",")),
        worker.records.to_string(),
        worker.failures.to_string(),
        format!("{:.1}", worker.records_per_minute),
        note_cell(worker),
    ]
}

fn note_cell(worker: &pb::Worker) -> String {
    let mut notes = Vec::new();
    if let Some(time) = worker.probe_time {
        notes.push(worker.reason.clone());
        notes.push(format!("it may try a job from {}", output::date(time)));
    }
    if sends_only_failures(worker.records, worker.failures) {
        notes.push("sends only failures".to_owned());
    }
    if worker.state() == pb::WorkerState::Silent
        && let Some(time) = worker.heartbeat_time
    {
        notes.push(format!("last heard {}", output::date(time)));
    }
    notes.join("; ")
}
