//! Prints jobs, as a table or as JSON lines.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::{NEED_TITLES, NeedJson, need_cells, resources_cell};
use crate::{
    cli::{json, output},
    model::{fleet::JobKind, last_line, shorten},
    text::words::enum_word,
    wire::pb,
};

pub fn print(jobs: &[pb::Job], as_json: bool) -> Result<()> {
    if as_json {
        json::print_each(jobs.iter().map(JobJson::from))?;
    } else {
        let mut titles = vec!["ID>", "STATE", "KIND"];
        titles.extend(NEED_TITLES);
        titles.extend(["STORED>", "TRIALS>", "PRIORITY>", "NEEDS", "WORKER", "NOTE"]);
        output::table(&titles, jobs.iter().map(row))?;
    }
    Ok(())
}

fn kind_of(job: &pb::Job) -> JobKind {
    match job.confirmation {
        Some(_) => JobKind::Confirm,
        None => JobKind::Tune,
    }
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
    kind: &'static str,
    top: Option<u32>,
    rounds: Option<u32>,
    timed_trials: u64,
    failed_trials: u64,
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
            kind: kind_of(job).name(),
            top: job.confirmation.map(|confirmation| confirmation.top),
            rounds: job.confirmation.map(|confirmation| confirmation.rounds),
            timed_trials: job.timed_trials,
            failed_trials: job.failed_trials,
        }
    }
}

fn row(job: &pb::Job) -> Vec<String> {
    let terms = job.terms.clone().unwrap_or_default();
    let state = enum_word(job.state().as_str_name()).unwrap_or_default();
    let mut cells = vec![job.id.to_string(), state, kind_of(job).name().into()];
    cells.extend(need_cells(job.need.as_ref()));
    cells.extend([
        (job.timed_trials + job.failed_trials).to_string(),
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
