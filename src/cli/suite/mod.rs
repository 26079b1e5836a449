//! `tunedb suite`: makes, shows, lists and deletes suites.

mod file;
mod lines;
mod show;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use super::{Backend, Exit, args, import, json, output, pages};
use crate::wire::{self, pb};

/// Name a set of workloads, such as a network's, and see what is tuned of it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb suite create resnet18 --source logs/resnet18.log
  tunedb run --suite llama -- python serve.py
  tunedb suite show resnet18 --device jetson-nano
  tunedb jobs create --suite resnet18 --device jetson-nano
  tunedb records --suite resnet18 --device jetson-nano")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a suite from a source or a file
    Create(CreateArgs),
    /// Show what is tuned and untuned on a device, and the total time
    Show(show::Args),
    /// List suites (the default)
    List,
    /// Delete a suite. Its records and jobs stay
    Delete {
        /// The suite
        name: String,
    },
}

#[derive(clap::Args)]
#[command(after_help = "\
A line of the file is a workload's id and its count, or {\"workload\": KEY, \"count\": N}.
The object may also have \"tuner\", \"variant\", \"target\" and \"code\". A count defaults to 1.
So the JSON lines of `workloads`, `misses` and `suite show` will do.
A tuner's own file will do too, and is not imported.")]
struct CreateArgs {
    /// What to call it
    name: String,
    /// Take the workloads of the records from this file, folder or run
    #[arg(long, required_unless_present = "file")]
    source: Option<PathBuf>,
    /// Take the workloads of this file, which need no records; - is standard input
    #[arg(long, conflicts_with = "source")]
    file: Option<PathBuf>,
    /// What a workload's count is, for a source or a tuner's own file
    #[arg(long, ignore_case = true, default_value = "auto")]
    counts: CountsFlag,
    /// Replace the suite that has this name
    #[arg(long)]
    replace: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CountsFlag {
    /// Its entries if the file lists layers, as a graph tuner's log does, and else 1
    Auto = pb::Counting::Unspecified as isize,
    /// The number of its entries
    Entries = pb::Counting::Entries as isize,
    /// Always 1
    One = pb::Counting::One as isize,
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> Result<Exit> {
    let suites = match args.action.unwrap_or(Action::List) {
        Action::Show(args) => return show::run(args, &backend.connect().await?, as_json).await,
        Action::Create(args) => Vec::from_iter(create(args, backend).await?),
        Action::Delete { name } => {
            let client = backend.connect().await?;
            let request = pb::DeleteSuiteRequest { name };
            let reply = client.suites().delete_suite(request).await?;
            Vec::from_iter(reply.into_inner().suite)
        }
        Action::List => {
            let client = backend.connect().await?;
            pages::all(&client, pb::ListSuitesRequest::default()).await?
        }
    };
    if as_json {
        json::print_each(suites.iter().map(SuiteJson::from))?;
    } else if suites.is_empty() {
        output::note("there are no suites; `tunedb suite create` makes one");
    } else {
        let titles = ["NAME", "WORKLOADS>", "CALLS>", "MADE", "SOURCE"];
        output::table(&titles, suites.iter().map(row))?;
    }
    Ok(Exit::Done)
}

async fn create(args: CreateArgs, backend: &Backend) -> Result<Option<pb::Suite>> {
    let mut request = pb::CreateSuiteRequest {
        name: args.name,
        replace: args.replace,
        ..Default::default()
    };
    let reply = if let Some(path) = args.file {
        let about_file = about_file(&path);
        let counting = wire::suite::counting(args.counts as i32)?;
        let reading = tokio::task::spawn_blocking(move || file::read(&path, counting));
        request.entries = reading.await?.context(about_file.clone())?;
        // A network that was never tuned may be the first thing that a database gets.
        let client = import::connect_or_create(backend).await?;
        let reply = client.suites().create_suite(request).await;
        reply.context(about_file)?
    } else {
        request.source = args::source_name(&args.source.unwrap_or_default());
        request.counts = args.counts as i32;
        let client = backend.connect().await?;
        client.suites().create_suite(request).await?
    };

    let pb::CreateSuiteResponse { suite, replaced } = reply.into_inner();
    if replaced {
        output::note("it replaces the suite that had this name");
    }
    if suite.as_ref().is_some_and(|suite| suite.workloads == 0) {
        output::warning("the suite is empty, so as a filter it chooses nothing");
    }
    Ok(suite)
}

fn about_file(path: &Path) -> String {
    if args::is_standard_stream(path) {
        return "no suite was made from standard input".into();
    }
    format!("no suite was made from {}", path.display())
}

#[derive(Serialize)]
struct SuiteJson<'a> {
    name: &'a str,
    workloads: u64,
    calls: u64,
    source: Option<&'a str>,
    create_time: f64,
}

impl<'a> From<&'a pb::Suite> for SuiteJson<'a> {
    fn from(suite: &'a pb::Suite) -> Self {
        Self {
            name: &suite.name,
            workloads: suite.workloads,
            calls: suite.calls,
            source: json::non_empty(&suite.source),
            create_time: suite.create_time,
        }
    }
}

fn row(suite: &pb::Suite) -> Vec<String> {
    vec![
        suite.name.clone(),
        suite.workloads.to_string(),
        suite.calls.to_string(),
        output::date(suite.create_time),
        output::or_dash(&suite.source),
    ]
}
