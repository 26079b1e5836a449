//! `tunedb jobs`: lists, makes, cancels and retries jobs. Each action prints the jobs it concerns.

use anyhow::{Result, ensure};

use super::{
    confirm, job_lines, suite_jobs,
    terms::{TermsArgs, at_least_one},
};
use crate::{
    cli::{Backend, Exit, args, output, pages},
    client::Client,
    wire::pb::{self, workload_ref::By},
};

/// List, make, cancel and retry jobs that tune or confirm
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb jobs create --from-misses --top 20 --trials 500 --time-limit 2h
  tunedb jobs create --workload 3fa9 --target cuda --device t4 \
--resource nvidia.com/gpu=1 --priority 5
  tunedb jobs create --suite resnet18 --device jetson-nano
  tunedb jobs confirm --doubtful --device t4
  tunedb jobs --state parked
  tunedb jobs retry 17")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    listed: ListArgs,
}

#[derive(clap::Args)]
struct ListArgs {
    /// List only jobs in this state; may be repeated
    #[arg(
        long = "state",
        value_name = "STATE",
        ignore_case = true,
        value_delimiter = ','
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
    List(ListArgs),
    /// Queue a job for one workload, or jobs for a suite or the most frequent misses
    Create(Box<CreateArgs>),
    /// Queue jobs that time the leading configs again, in turns
    Confirm(Box<confirm::Args>),
    /// Withdraw jobs that are not done
    Cancel {
        /// The jobs' ids
        #[arg(required = true)]
        ids: Vec<u64>,
    },
    /// Queue parked or cancelled jobs again
    Retry {
        /// The jobs' ids
        #[arg(required = true)]
        ids: Vec<u64>,
    },
}

#[derive(clap::Args)]
struct CreateArgs {
    /// The workload: its id, a prefix of the id, or its key as JSON
    #[arg(long, value_name = "W", value_parser = args::parse_workload)]
    #[arg(required_unless_present_any = ["from_misses", "suite"])]
    workload: Option<By>,
    /// Make a job for each workload of this suite that is untuned and has none
    #[arg(long, conflicts_with_all = ["workload", "from_misses", "top", "min_count", "tuner"])]
    suite: Option<String>,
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
    #[command(flatten)]
    terms: TermsArgs,
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> Result<Exit> {
    let states = args.listed.states;
    ensure!(
        states.is_empty() || matches!(args.action, None | Some(Action::List(_))),
        "--state only chooses what is listed"
    );
    let client = backend.connect().await?;
    let jobs = match args.action {
        None => list(&client, &states).await?,
        Some(Action::List(more)) => list(&client, &[states, more.states].concat()).await?,
        Some(Action::Create(args)) => return create(&client, *args, as_json).await,
        Some(Action::Confirm(args)) => return confirm::run(&client, *args, as_json).await,
        Some(Action::Cancel { ids }) => cancel(&client, ids).await?,
        Some(Action::Retry { ids }) => retry(&client, ids).await?,
    };
    job_lines::print(&jobs, as_json)?;
    Ok(Exit::Done)
}

async fn list(client: &Client, states: &[StateFlag]) -> Result<Vec<pb::Job>> {
    let request = pb::ListJobsRequest {
        states: states.iter().map(|state| *state as i32).collect(),
        ..Default::default()
    };
    Ok(pages::all(client, request).await?)
}

async fn create(client: &Client, args: CreateArgs, as_json: bool) -> Result<Exit> {
    let terms = args.terms.with_trials(args.trials);
    if let Some(suite) = args.suite {
        let request = pb::CreateJobsFromSuiteRequest {
            suite,
            target: args.target.unwrap_or_default(),
            device: args.device.unwrap_or_default(),
            toolchain: args.toolchain.unwrap_or_default(),
            code: args.code.unwrap_or_default(),
            terms: Some(terms),
            ..Default::default()
        };
        return suite_jobs::run(client, request, as_json).await;
    }
    let jobs = if let Some(workload) = args.workload {
        let request = pb::CreateJobRequest {
            workload: Some(args::workload_ref(workload, args.tuner.as_deref())),
            target: args.target.unwrap_or_default(),
            device: args.device.unwrap_or_default(),
            toolchain: args.toolchain.unwrap_or_default(),
            code: args.code.unwrap_or_default(),
            terms: Some(terms),
        };
        create_one(client, request).await?
    } else {
        let request = pb::CreateJobsFromMissesRequest {
            tuner: args.tuner.unwrap_or_default(),
            device: args.device.unwrap_or_default(),
            top: args.top,
            min_count: args.min_count,
            terms: Some(terms),
        };
        create_from_misses(client, request).await?
    };
    job_lines::print(&jobs, as_json)?;
    Ok(Exit::Done)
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
