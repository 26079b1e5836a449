//! `tunedb misses`: lists what is most often asked for and not yet tuned, or forgets it.

use serde::Serialize;
use serde_json::json;

use super::{NEED_TITLES, NeedJson, miss_lists, need_cells};
use crate::{
    cli::{Backend, Exit, args, json, output, pages},
    text::words::enum_word,
    wire::pb::{self, workload_ref::By},
};

/// Rank the lookups that missed or had to borrow, and are still untuned
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb misses --device jetson-nano --top 20
  tunedb jobs create --from-misses --device jetson-nano --top 20
  tunedb misses remove --name conv2d --device jetson-nano")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Only this tuner's
    #[arg(long, global = true)]
    tuner: Option<String>,
    /// Only this device's
    #[arg(long, global = true)]
    device: Option<String>,
    /// Only the K most frequent
    #[arg(long, value_name = "K")]
    top: Option<usize>,
}

#[derive(clap::Subcommand)]
enum Action {
    Export(miss_lists::Args),
    /// Forget the counts of misses; a later lookup is counted anew
    Remove(RemoveArgs),
}

#[derive(clap::Args)]
struct RemoveArgs {
    /// Only this workload's: its id, a prefix of the id, or its key as JSON
    #[arg(long, value_name = "W", value_parser = args::parse_workload)]
    workload: Option<By>,
    /// Only those of the workloads with exactly this name
    #[arg(long)]
    name: Option<String>,
    /// Every miss, if no other flag chooses some
    #[arg(long)]
    all: bool,
}

pub async fn run(mut args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    match args.action.take() {
        None => list(args, backend, as_json).await,
        Some(Action::Export(export)) => {
            anyhow::ensure!(args.top.is_none(), "put --top after `export`");
            anyhow::ensure!(
                args.tuner.is_none(),
                "--format chooses the tuner; leave out --tuner"
            );
            miss_lists::run(export, args.device, backend, as_json).await
        }
        Some(Action::Remove(chosen)) => remove(args, chosen, backend, as_json).await,
    }
}

async fn remove(
    args: Args,
    chosen: RemoveArgs,
    backend: &Backend,
    as_json: bool,
) -> anyhow::Result<Exit> {
    anyhow::ensure!(args.top.is_none(), "--top only chooses what is listed");
    let client = backend.connect().await?;
    let request = pb::RemoveMissesRequest {
        tuner: args.tuner.unwrap_or_default(),
        device: args.device.unwrap_or_default(),
        workload: chosen.workload.map(|by| args::workload_ref(by, None)),
        name: chosen.name.unwrap_or_default(),
        all: chosen.all,
    };
    let reply = client.fleet().remove_misses(request).await?;
    let removed = reply.into_inner().removed();
    if as_json {
        json::print(&json!({ "removed": removed }))?;
    } else {
        let count = output::count(removed, "missed lookup");
        output::line(format_args!("removed {count}"))?;
    }
    Ok(Exit::Done)
}

async fn list(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let client = backend.connect().await?;
    let request = pb::ListMissesRequest {
        tuner: args.tuner.unwrap_or_default(),
        device: args.device.unwrap_or_default(),
        ..Default::default()
    };
    let limit = args.top.unwrap_or(usize::MAX);
    let misses = pages::first(limit, &client, request).await?;
    if as_json {
        json::print_each(misses.iter().map(MissJson::from))?;
    } else {
        let mut titles = vec!["COUNT>"];
        titles.extend(NEED_TITLES);
        titles.extend(["WHY", "JOB"]);
        output::table(&titles, misses.iter().map(row))?;
    }
    Ok(Exit::Done)
}

#[derive(Serialize)]
struct MissJson<'a> {
    #[serde(flatten)]
    need: Option<NeedJson<'a>>,
    count: u64,
    borrowed: u64,
    miss: Option<String>,
    last_time: f64,
    needs_module: bool,
    job_id: Option<u64>,
    job_state: Option<String>,
}

impl<'a> From<&'a pb::MissedLookup> for MissJson<'a> {
    fn from(miss: &'a pb::MissedLookup) -> Self {
        Self {
            need: miss.need.as_ref().map(NeedJson::from),
            count: miss.count,
            borrowed: miss.borrowed,
            miss: enum_word(miss.miss().as_str_name()),
            last_time: miss.last_time,
            needs_module: miss.needs_module,
            job_id: miss.job_id,
            job_state: enum_word(miss.job_state().as_str_name()),
        }
    }
}

fn row(miss: &pb::MissedLookup) -> Vec<String> {
    let mut cells = vec![miss.count.to_string()];
    cells.extend(need_cells(miss.need.as_ref()));
    cells.extend([why_cell(miss), job_cell(miss)]);
    cells
}

fn why_cell(miss: &pb::MissedLookup) -> String {
    let kind = enum_word(miss.miss().as_str_name()).unwrap_or_default();
    let mut why = kind.replace('_', " ");
    if miss.borrowed > 0 {
        why += &format!(", {} borrowed", miss.borrowed);
    }
    why
}

/// The job that will tune it, or what keeps one from being made.
fn job_cell(miss: &pb::MissedLookup) -> String {
    if let Some(id) = miss.job_id
        && let Some(state) = enum_word(miss.job_state().as_str_name())
    {
        return format!("{id} {state}");
    }
    let lacks_tuner = miss.need.as_ref().is_some_and(|need| need.tuner.is_empty());
    if miss.needs_module {
        "needs its module".into()
    } else if lacks_tuner {
        "names no tuner".into()
    } else {
        "-".into()
    }
}
