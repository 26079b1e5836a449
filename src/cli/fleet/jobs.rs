//! `tunedb jobs`: lists, makes, cancels and retries jobs. Each action prints the jobs it concerns.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use clap::builder::RangedI64ValueParser;
use jiff::SignedDuration;
use serde::Serialize;

use super::{NEED_TITLES, NeedJson, need_cells, parse_resource, resources_cell};
use crate::{
    cli::{Backend, Exit, args, json, output, pages},
    client::Client,
    model::{last_line, shorten},
    text::words::enum_word,
    wire::pb::{self, workload_ref::By},
};

/// List, make, cancel and retry tuning jobs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb jobs create --from-misses --top 20 --trials 500 --time-limit 2h
  tunedb jobs create --workload 3fa9 --target cuda --device t4 \
--resource nvidia.com/gpu=1 --priority 5
  tunedb jobs --state parked
  tunedb jobs retry 17")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// List only jobs in this state; may be repeated
    #[arg(
        long = "state",
        value_name = "STATE",
        ignore_case = true,
        value_delimiter = ',',
        global = true
    )]
    states: Vec<StateFlag>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum StateFlag {
    Queued = pb::JobState::Queued as isize,
    Running = pb::JobState::Running as isize,
    Done = pb::JobState::Done as isize,
    Parked = pb::JobState::Parked as isize,
    Cancelled = pb::JobState::Cancelled as isize,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List jobs, the newest first (the default)
    List,
    /// Queue a job for one workload, or jobs for the most frequent misses
    Create(Box<CreateArgs>),
    /// Withdraw jobs that are not done
    Cancel {
        #[arg(required = true)]
        ids: Vec<u64>,
    },
    /// Queue parked or cancelled jobs again
    Retry {
        #[arg(required = true)]
        ids: Vec<u64>,
    },
}

#[derive(clap::Args)]
struct CreateArgs {
    /// The workload: its id, a prefix of the id, or its key as JSON
    #[arg(long, value_name = "W", value_parser = args::parse_workload)]
    #[arg(required_unless_present = "from_misses")]
    workload: Option<By>,
    /// Make a job for each of the most frequent misses that has none
    #[arg(long, conflicts_with_all = ["workload", "target", "toolchain", "code"])]
    from_misses: bool,
    /// With --from-misses: the most jobs to make
    #[arg(long, value_name = "K", default_value_t = 10)]
    #[arg(conflicts_with = "workload", value_parser = at_least_one())]
    top: u32,
    /// With --from-misses: only misses that were counted this often
    #[arg(
        long,
        value_name = "N",
        default_value_t = 1,
        conflicts_with = "workload"
    )]
    min_count: u64,
    /// The workload's tuner, or the one whose misses to take
    #[arg(long)]
    tuner: Option<String>,
    /// The TVM target to tune for [default: the workload's only one, if its tuner needs one]
    #[arg(long)]
    target: Option<String>,
    /// The device to tune on, or the one whose misses to take
    #[arg(long)]
    device: Option<String>,
    /// The toolchain to tune under
    #[arg(long)]
    toolchain: Option<String>,
    /// The version of the kernel that the job's records get
    #[arg(long)]
    code: Option<String>,
    /// How many trials to measure
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = at_least_one())]
    trials: u32,
    /// Higher goes first
    #[arg(
        long,
        value_name = "N",
        default_value_t = 0,
        allow_negative_numbers = true
    )]
    priority: i32,
    /// What it holds while it runs, such as cpu=4 or nvidia.com/gpu=1; may be repeated
    #[arg(long = "resource", value_name = "NAME=QUANTITY", value_parser = parse_resource)]
    resources: Vec<(String, String)>,
    /// Park it after this many failures
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = at_least_one())]
    attempts: u32,
    /// Fail an attempt that takes longer than this, such as 90s, 30m or 2h [default: no limit]
    #[arg(long, value_name = "TIME", value_parser = parse_seconds)]
    time_limit: Option<f64>,
}

/// Reads a number of seconds, or a time with its unit.
fn parse_seconds(text: &str) -> Result<f64, &'static str> {
    let with_unit = || Some(text.parse::<SignedDuration>().ok()?.as_secs_f64());
    let seconds = text.parse::<f64>().ok().or_else(with_unit);
    seconds
        .filter(|seconds| *seconds > 0.0)
        .ok_or("give a time above 0, as in 90s, 30m or 2h")
}

/// Refuses 0, which the API would take to mean its default.
fn at_least_one() -> RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..)
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> Result<Exit> {
    let action = args.action.unwrap_or(Action::List);
    ensure!(
        args.states.is_empty() || matches!(action, Action::List),
        "--state only chooses what is listed"
    );
    let client = backend.connect().await?;
    let jobs = match action {
        Action::List => list(&client, &args.states).await?,
        Action::Create(args) => create(&client, *args).await?,
        Action::Cancel { ids } => cancel(&client, ids).await?,
        Action::Retry { ids } => retry(&client, ids).await?,
    };
    if as_json {
        json::print_each(jobs.iter().map(JobJson::from))?;
    } else {
        let mut titles = vec!["ID>", "STATE"];
        titles.extend(NEED_TITLES);
        titles.extend(["TRIALS>", "PRIORITY>", "NEEDS", "WORKER", "NOTE"]);
        output::table(&titles, jobs.iter().map(row))?;
    }
    Ok(Exit::Done)
}

async fn list(client: &Client, states: &[StateFlag]) -> Result<Vec<pb::Job>> {
    let request = pb::ListJobsRequest {
        states: states.iter().map(|state| *state as i32).collect(),
        ..Default::default()
    };
    Ok(pages::all(client, request).await?)
}

async fn create(client: &Client, args: CreateArgs) -> Result<Vec<pb::Job>> {
    let terms = pb::JobTerms {
        trials: args.trials,
        priority: args.priority,
        resources: args.resources.into_iter().collect(),
        attempts: args.attempts,
        time_limit: args.time_limit.unwrap_or_default(),
    };
    if let Some(workload) = args.workload {
        let request = pb::CreateJobRequest {
            workload: Some(args::workload_ref(workload, args.tuner.as_deref())),
            target: args.target.unwrap_or_default(),
            device: args.device.unwrap_or_default(),
            toolchain: args.toolchain.unwrap_or_default(),
            code: args.code.unwrap_or_default(),
            terms: Some(terms),
        };
        create_one(client, request).await
    } else {
        let request = pb::CreateJobsFromMissesRequest {
            tuner: args.tuner.unwrap_or_default(),
            device: args.device.unwrap_or_default(),
            top: args.top,
            min_count: args.min_count,
            terms: Some(terms),
        };
        create_from_misses(client, request).await
    }
}

async fn create_one(client: &Client, request: pb::CreateJobRequest) -> Result<Vec<pb::Job>> {
    let reply = client.fleet().create_job(request).await?.into_inner();
    if !reply.created() {
        output::note(
            "this job is there already, and keeps its own terms; cancel it to make another",
        );
    }
    Ok(Vec::from_iter(reply.job))
}

async fn create_from_misses(
    client: &Client,
    request: pb::CreateJobsFromMissesRequest,
) -> Result<Vec<pb::Job>> {
    let reply = client.fleet().create_jobs_from_misses(request).await?;
    let reply = reply.into_inner();
    if reply.incomplete > 0 {
        let count = output::count(reply.incomplete, "missed workload");
        output::note(format_args!(
            "passed over {count} with no module, target or tuner; see `tunedb misses`"
        ));
    }
    Ok(reply.jobs)
}

async fn cancel(client: &Client, ids: Vec<u64>) -> Result<Vec<pb::Job>> {
    let mut jobs = Vec::new();
    for id in ids {
        let reply = client
            .fleet()
            .cancel_job(pb::CancelJobRequest { id })
            .await?;
        jobs.extend(reply.into_inner().job);
    }
    Ok(jobs)
}

async fn retry(client: &Client, ids: Vec<u64>) -> Result<Vec<pb::Job>> {
    let mut jobs = Vec::new();
    for id in ids {
        let reply = client.fleet().retry_job(pb::RetryJobRequest { id }).await?;
        jobs.extend(reply.into_inner().job);
    }
    Ok(jobs)
}

#[derive(Serialize)]
struct JobJson<'a> {
    id: u64,
    state: Option<String>,
    #[serde(flatten)]
    need: Option<NeedJson<'a>>,
    trials: u32,
    priority: i32,
    resources: BTreeMap<String, String>,
    attempts: u32,
    time_limit: Option<f64>,
    failures: u32,
    worker: Option<&'a str>,
    error: Option<&'a str>,
    create_time: f64,
    update_time: f64,
    wait: Option<String>,
    reason: Option<&'a str>,
}

impl<'a> From<&'a pb::Job> for JobJson<'a> {
    fn from(job: &'a pb::Job) -> Self {
        let terms = job.terms.clone().unwrap_or_default();
        Self {
            id: job.id,
            state: enum_word(job.state().as_str_name()),
            need: job.need.as_ref().map(NeedJson::from),
            trials: terms.trials,
            priority: terms.priority,
            resources: terms.resources,
            attempts: terms.attempts,
            time_limit: (terms.time_limit > 0.0).then_some(terms.time_limit),
            failures: job.failures,
            worker: json::non_empty(&job.worker),
            error: json::non_empty(&job.error),
            create_time: job.create_time,
            update_time: job.update_time,
            wait: enum_word(job.wait().as_str_name()),
            reason: json::non_empty(&job.reason),
        }
    }
}

fn row(job: &pb::Job) -> Vec<String> {
    let terms = job.terms.clone().unwrap_or_default();
    let state = enum_word(job.state().as_str_name()).unwrap_or_default();
    let mut cells = vec![job.id.to_string(), state];
    cells.extend(need_cells(job.need.as_ref()));
    cells.extend([
        terms.trials.to_string(),
        terms.priority.to_string(),
        resources_cell(&terms.resources),
        output::or_dash(&job.worker),
        note_cell(job),
    ]);
    cells
}

/// Why it is not taken, and the cause of its last failure.
fn note_cell(job: &pb::Job) -> String {
    let error = shorten(last_line(&job.error), 100);
    let mut notes = vec![job.reason.as_str(), &error];
    notes.retain(|note| !note.is_empty());
    notes.join("; ")
}
