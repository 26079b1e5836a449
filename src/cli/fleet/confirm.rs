//! `tunedb jobs confirm`: queues jobs that time the leading configs of some places again.

use std::mem::take;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::{
    NEED_TITLES, NeedJson, job_lines, need_cells,
    terms::{TermsArgs, at_least_one},
};
use crate::{
    cli::{Exit, filters::Filters, json, output, pages},
    client::Client,
    model::shorten,
    wire::pb,
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb jobs confirm --workload 3fa9 --device t4
  tunedb jobs confirm --doubtful --dry-run
  tunedb jobs confirm --device t4 --toolchain 'cuda 13.1' --top 4 --rounds 5

The filters choose places, and all records of a place compete.")]
#[command(mut_arg("toolchain", |flag| flag
    .help("The toolchain to time them under [default: each device's latest]")
    .help_heading(None)))]
pub struct Args {
    /// Only where a winner has the caveat unconfirmed or old_toolchain
    #[arg(long)]
    doubtful: bool,
    /// The most configs of each place
    #[arg(long, value_name = "K", default_value_t = 8, value_parser = at_least_one())]
    top: u32,
    /// How often each config is timed; at least 3
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = at_least_one())]
    rounds: u32,
    /// List the places, and queue nothing; it needs no fleet
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    terms: TermsArgs,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(client: &Client, args: Args, as_json: bool) -> Result<Exit> {
    let mut filter = pb::RecordFilter::from(args.filters);
    let toolchain = take(&mut filter.toolchain);
    ensure!(
        args.doubtful || filter != pb::RecordFilter::default(),
        "say what to confirm: --doubtful, or a filter such as --workload or --device"
    );
    let places = pb::ListLeadersRequest {
        filter: Some(filter),
        doubtful: args.doubtful,
        top: args.top,
        toolchain,
        ..Default::default()
    };

    let found = if args.dry_run {
        let places = pages::all(client, places).await?;
        print_places(&places, as_json)?;
        places.len()
    } else {
        let made = create(client, places, args.rounds, args.terms.with_trials(0)).await?;
        job_lines::print(&made.jobs, as_json)?;
        note_skipped(&made);
        if made.unnamed + made.incomplete > 0 && made.jobs.is_empty() {
            return Ok(Exit::Incomplete);
        }
        made.jobs.len()
    };
    if found > 0 {
        Ok(Exit::Done)
    } else if args.doubtful {
        output::note("the filters choose no winner that is in doubt");
        Ok(Exit::Done)
    } else {
        output::note("the filters choose no place that has a winner");
        Ok(Exit::Incomplete)
    }
}

/// The replies of all pages, added up.
async fn create(
    client: &Client,
    mut places: pb::ListLeadersRequest,
    rounds: u32,
    terms: pb::JobTerms,
) -> Result<pb::CreateConfirmJobsResponse> {
    let mut made = pb::CreateConfirmJobsResponse::default();
    loop {
        let request = pb::CreateConfirmJobsRequest {
            places: Some(places.clone()),
            rounds,
            terms: Some(terms.clone()),
        };
        let reply = client.fleet().create_confirm_jobs(request).await;
        let page = match made.created() {
            0 => reply?,
            created => reply.with_context(|| format!("stopped after queueing {created} jobs"))?,
        };
        let page = page.into_inner();
        made.created = Some(made.created() + page.created());
        made.unnamed += page.unnamed;
        made.incomplete += page.incomplete;
        made.jobs.extend(page.jobs);
        if page.next_page_token.is_empty() {
            return Ok(made);
        }
        places.page_token = page.next_page_token;
    }
}

fn note_skipped(made: &pb::CreateConfirmJobsResponse) {
    let already_open = made.jobs.len() as u64 - made.created();
    if already_open > 0 {
        let jobs = output::count(already_open, "job");
        output::note(format_args!(
            "found {jobs} there already; each keeps its own terms"
        ));
    }
    if made.unnamed > 0 {
        let places = output::count(made.unnamed, "place");
        output::note(format_args!(
            "passed over {places} with no device; label the records with `tunedb relabel`, \
             or give --unnamed to let any worker time them"
        ));
    }
    if made.incomplete > 0 {
        let places = output::count(made.incomplete, "place");
        output::note(format_args!(
            "passed over {places} with no module or target"
        ));
    }
}

#[derive(Serialize)]
struct PlaceJson<'a> {
    #[serde(flatten)]
    need: Option<NeedJson<'a>>,
    record_ids: &'a [String],
    caveats: &'a [String],
}

fn print_places(places: &[pb::Leaders], as_json: bool) -> Result<()> {
    if !as_json {
        let mut titles = NEED_TITLES.to_vec();
        titles.extend(["TOOLCHAIN", "CONFIGS>", "CAVEATS"]);
        return Ok(output::table(&titles, places.iter().map(row))?);
    }
    let lines = places.iter().map(|place| PlaceJson {
        need: place.need.as_ref().map(NeedJson::from),
        record_ids: &place.record_ids,
        caveats: &place.caveats,
    });
    json::print_each(lines)?;
    Ok(())
}

fn row(place: &pb::Leaders) -> Vec<String> {
    let need = place.need.as_ref();
    let toolchain = need.map_or("", |need| &need.toolchain);
    let mut cells = need_cells(need);
    cells.extend([
        output::or_dash(&shorten(toolchain, 48)),
        place.record_ids.len().to_string(),
        output::or_dash(&place.caveats.join(", ")),
    ]);
    cells
}
