//! `tunedb best`: asks for the winner of one query, or of each query in a file.

mod answer;
mod batch;
mod overrides;
mod query;

use std::path::PathBuf;

use answer::AnswerJson;
use itertools::Itertools;
use query::QueryFlags;
pub use query::parse_workload_member;

use super::{
    Backend, Exit,
    args::{self, At},
    json, output, spelling,
};
use crate::wire::pb::{self, workload_ref::By};

/// Give the best config for a workload, and how far to trust it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb best --workload 3fa9 --device jetson-nano
  tunedb best --workload 3fa9 --target 'cuda -arch=sm_75 -model=t4' --policy closest
  tunedb best --workload '[\"gemm\", 512, 512, 64]' --rank median --json
  tunedb best --workload 3fa9 --device jetson-nano --code 9c41e07 --rank stable
  tunedb best --batch queries.jsonl --json

A line of a batch is a JSON object with \"workload\" or \"workload_id\", so the lines of `records` \
and `misses` will do. It may also have \"tuner\", \"variant\", \"target\", \"device\", \
\"toolchain\", \"code\", \"policy\" and \"rank\". Flags fill in what a line leaves out, and a line \
that overrides a flag is warned of.

The exit status is 3 if any query misses.")]
pub struct Args {
    /// The workload: its id, a prefix of the id, or its key as JSON
    #[arg(long, value_name = "W", value_parser = args::parse_workload)]
    #[arg(required_unless_present = "batch")]
    workload: Option<By>,
    /// Answer each line of this file at one revision; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "workload")]
    batch: Option<PathBuf>,
    #[command(flatten)]
    query: QueryFlags,
    /// Answer only from the one stored toolchain that has this as a part
    #[arg(long, value_name = "PART", conflicts_with = "toolchain")]
    toolchain_like: Option<String>,
    #[command(flatten)]
    at: At,
}

pub async fn run(mut args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    // `--toolchain` is never completed: a new version's name may be a part of an old one's.
    if let Some(part) = &args.toolchain_like {
        let client = backend.connect().await?;
        let device = args.query.device.as_deref().unwrap_or_default();
        args.query.toolchain = Some(spelling::whole_toolchain(&client, part, device).await?);
    }
    let at = args.at.revision;
    let Some(workload) = args.workload else {
        let path = args.batch.unwrap_or_default();
        return batch::run(&path, &args.query, at, backend, as_json).await;
    };
    let mut request = args.query.into_request(workload, None);
    request.at = at;
    let client = backend.connect().await?;
    let answer = client.records().get_best(request).await?.into_inner();
    if as_json {
        json::print(&AnswerJson::from(&answer))?;
    } else {
        answer::show(&answer)?;
        if needs_toolchain(&answer) {
            output::note("note: --toolchain-like takes a part of a toolchain's name");
        }
    }
    Ok(Exit::incomplete_if(!answer.found()))
}

fn needs_toolchain(answer: &pb::GetBestResponse) -> bool {
    let mut toolchains = answer.choices.iter().map(|choice| &choice.toolchain);
    match answer.miss() {
        pb::Miss::OtherToolchains => true,
        pb::Miss::Ambiguous => !toolchains.all_equal(),
        _ => false,
    }
}
