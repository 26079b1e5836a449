//! `tunedb misses`.

use serde::Serialize;

use super::{NEED_TITLES, Need, need_cells};
use crate::{
    cli::{Backend, Exit, json, output, pages},
    text::words::enum_word,
    wire::pb,
};

/// Rank the lookups that missed or had to borrow, and are still untuned
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb misses --device jetson-nano --top 20
  tunedb jobs create --from-misses --device jetson-nano --top 20")]
pub struct Args {
    /// Only this tuner's
    #[arg(long)]
    tuner: Option<String>,
    /// Only this device's
    #[arg(long)]
    device: Option<String>,
    /// Only the K most frequent
    #[arg(long, value_name = "K")]
    top: Option<usize>,
}

#[derive(Serialize)]
struct Miss<'a> {
    #[serde(flatten)]
    need: Option<Need<'a>>,
    count: u64,
    borrowed: u64,
    miss: Option<String>,
    last_time: f64,
    needs_module: bool,
    job_id: Option<u64>,
    job_state: Option<String>,
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let mut client = backend.existing().await?.fleet();
    let (tuner, device) = (
        args.tuner.unwrap_or_default(),
        args.device.unwrap_or_default(),
    );
    let request = pb::ListMissesRequest {
        tuner,
        device,
        ..Default::default()
    };
    let (mut misses, top) = (Vec::new(), args.top.unwrap_or(usize::MAX));
    pages::each(async |page_token| {
        let page = client
            .list_misses(pb::ListMissesRequest {
                page_token,
                ..request.clone()
            })
            .await?
            .into_inner();
        misses.extend(page.misses);
        Ok(if misses.len() < top {
            page.next_page_token
        } else {
            String::new()
        })
    })
    .await?;
    misses.truncate(top);
    if as_json {
        misses
            .iter()
            .try_for_each(|miss| json::print(&as_object(miss)))?;
    } else {
        output::table(
            &[&["COUNT>"], &NEED_TITLES[..], &["WHY", "JOB"]].concat(),
            misses.iter().map(row),
        )?;
    }
    Ok(Exit::Done)
}

fn as_object(miss: &pb::MissedLookup) -> Miss<'_> {
    Miss {
        need: miss.need.as_ref().map(Into::into),
        count: miss.count,
        borrowed: miss.borrowed,
        miss: enum_word(miss.miss().as_str_name()),
        last_time: miss.last_time,
        needs_module: miss.needs_module,
        job_id: miss.job_id,
        job_state: enum_word(miss.job_state().as_str_name()),
    }
}

fn row(miss: &pb::MissedLookup) -> Vec<String> {
    let mut why = enum_word(miss.miss().as_str_name())
        .unwrap_or_default()
        .replace('_', " ");
    if miss.borrowed > 0 {
        why += &format!(", {} borrowed", miss.borrowed);
    }
    let job = match miss.job_id.zip(enum_word(miss.job_state().as_str_name())) {
        Some((id, state)) => format!("{id} {state}"),
        None if miss.needs_module => "needs its module".into(),
        None if miss.need.as_ref().is_some_and(|need| need.tuner.is_empty()) => {
            "names no tuner".into()
        }
        None => "-".into(),
    };
    [
        vec![miss.count.to_string()],
        need_cells(miss.need.as_ref()),
        vec![why, job],
    ]
    .concat()
}
