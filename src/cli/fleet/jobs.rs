//! `tunedb jobs`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{NEED_TITLES, Need, amount, amounts, need_cells};
use crate::{
    cli::{Backend, Exit, args, json, output, pages},
    client::Client,
    model::{last_line, shorten},
    text::words::enum_word,
    wire::pb::{self, workload_ref::By},
};

/// List, make, cancel and retry tuning jobs
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  tunedb jobs create --from-misses --top 20 --trials 500
  tunedb jobs create --workload 3fa9 --target cuda --device t4 --resource nvidia.com/gpu=1 --priority 5
  tunedb jobs --state parked
  tunedb jobs retry 17"#)]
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
    states: Vec<State>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum State {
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
    Create(Box<Create>),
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
struct Create {
    /// The workload: its id, a prefix of the id, or its key as JSON
    #[arg(long, value_name = "W", value_parser = args::workload, required_unless_present = "from_misses")]
    workload: Option<By>,
    /// Make a job for each of the most frequent misses that has none
    #[arg(long, conflicts_with_all = ["workload", "target", "toolchain"])]
    from_misses: bool,
    /// With --from-misses: the most jobs to make
    #[arg(long, value_name = "K", default_value_t = 10, conflicts_with = "workload", value_parser = from_one())]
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
    /// The TVM target to tune for
    #[arg(long)]
    target: Option<String>,
    /// The device to tune on, or the one whose misses to take
    #[arg(long)]
    device: Option<String>,
    /// The toolchain to tune under
    #[arg(long)]
    toolchain: Option<String>,
    /// How many trials to measure
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = from_one())]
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
    #[arg(long = "resource", value_name = "NAME=QUANTITY", value_parser = amount)]
    resources: Vec<(String, String)>,
    /// Park it after this many failures
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = from_one())]
    attempts: u32,
}

/// The API takes 0 to mean its default.
fn from_one() -> clap::builder::RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..)
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let action = args.action.unwrap_or(Action::List);
    anyhow::ensure!(
        args.states.is_empty() || matches!(action, Action::List),
        "--state only chooses what is listed"
    );
    let client = backend.existing().await?;
    let mut jobs = Vec::new();
    match action {
        Action::List => {
            let states: Vec<i32> = args.states.iter().map(|state| *state as i32).collect();
            pages::each(async |page_token| {
                let request = pb::ListJobsRequest {
                    states: states.clone(),
                    page_size: 0,
                    page_token,
                };
                let page = client.fleet().list_jobs(request).await?.into_inner();
                jobs.extend(page.jobs);
                Ok(page.next_page_token)
            })
            .await?;
        }
        Action::Create(given) => jobs = create(*given, &client).await?,
        Action::Cancel { ids } => {
            for id in ids {
                jobs.extend(
                    client
                        .fleet()
                        .cancel_job(pb::CancelJobRequest { id })
                        .await?
                        .into_inner()
                        .job,
                );
            }
        }
        Action::Retry { ids } => {
            for id in ids {
                jobs.extend(
                    client
                        .fleet()
                        .retry_job(pb::RetryJobRequest { id })
                        .await?
                        .into_inner()
                        .job,
                );
            }
        }
    }
    if as_json {
        jobs.iter()
            .try_for_each(|job| json::print(&as_object(job)))?;
    } else {
        let titles = [
            &["ID>", "STATE"],
            &NEED_TITLES[..],
            &["TRIALS>", "PRIORITY>", "NEEDS", "WORKER", "ERROR"],
        ];
        output::table(&titles.concat(), jobs.iter().map(row))?;
    }
    Ok(Exit::Done)
}

async fn create(given: Create, client: &Client) -> anyhow::Result<Vec<pb::Job>> {
    let Create {
        trials,
        priority,
        attempts,
        top,
        min_count,
        ..
    } = given;
    let terms = Some(pb::JobTerms {
        trials,
        priority,
        resources: given.resources.into_iter().collect(),
        attempts,
    });
    let (tuner, device) = (
        given.tuner.unwrap_or_default(),
        given.device.unwrap_or_default(),
    );
    let Some(workload) = given.workload else {
        let request = pb::CreateJobsFromMissesRequest {
            tuner,
            device,
            top,
            min_count,
            terms,
        };
        let reply = client
            .fleet()
            .create_jobs_from_misses(request)
            .await?
            .into_inner();
        if reply.incomplete > 0 {
            let count = output::count(reply.incomplete, "missed workload");
            output::note(format_args!(
                "passed over {count} with no module or no tuner; see `tunedb misses`"
            ));
        }
        return Ok(reply.jobs);
    };
    let (target, toolchain) = (
        given.target.unwrap_or_default(),
        given.toolchain.unwrap_or_default(),
    );
    let workload = Some(args::workload_ref(workload, Some(&tuner)));
    let request = pb::CreateJobRequest {
        workload,
        target,
        device,
        toolchain,
        terms,
    };
    let reply = client.fleet().create_job(request).await?.into_inner();
    if !reply.created() {
        output::note(
            "this job is there already, and keeps its own terms; cancel it to make another",
        );
    }
    Ok(reply.job.into_iter().collect())
}

#[derive(Serialize)]
struct Job<'a> {
    id: u64,
    state: Option<String>,
    #[serde(flatten)]
    need: Option<Need<'a>>,
    trials: u32,
    priority: i32,
    resources: BTreeMap<String, String>,
    attempts: u32,
    failures: u32,
    worker: Option<&'a str>,
    error: Option<&'a str>,
    create_time: f64,
    update_time: f64,
}

fn as_object(job: &pb::Job) -> Job<'_> {
    let pb::JobTerms {
        trials,
        priority,
        resources,
        attempts,
    } = job.terms.clone().unwrap_or_default();
    Job {
        id: job.id,
        state: enum_word(job.state().as_str_name()),
        need: job.need.as_ref().map(Into::into),
        trials,
        priority,
        resources,
        attempts,
        failures: job.failures,
        worker: json::text(&job.worker),
        error: json::text(&job.error),
        create_time: job.create_time,
        update_time: job.update_time,
    }
}

fn row(job: &pb::Job) -> Vec<String> {
    let terms = job.terms.clone().unwrap_or_default();
    let error = shorten(last_line(&job.error), 100).into_owned();
    let start = vec![
        job.id.to_string(),
        enum_word(job.state().as_str_name()).unwrap_or_default(),
    ];
    let (trials, priority) = (terms.trials.to_string(), terms.priority.to_string());
    let end = vec![
        trials,
        priority,
        amounts(&terms.resources),
        output::or_dash(&job.worker),
        error,
    ];
    [start, need_cells(job.need.as_ref()), end].concat()
}
