//! The list of jobs, the newest first.

use axum::extract::State;
use maud::{Markup, html};

use crate::{
    model::{
        Invalid,
        fleet::{Job, JobState, Need},
        last_line, split_page,
    },
    web::{
        Site,
        layout::{self, PageResult, Tab},
        lists::{self, ROWS},
        parts::{self, Tone, badge, cut, number},
        url::Url,
        visit::Visit,
    },
};

const TITLES: [&str; 8] = [
    "Job>",
    "State",
    "Workload",
    "Device",
    "Trials>",
    "Priority>",
    "Worker",
    "Changed",
];

pub async fn page(State(site): State<Site>, visit: Visit) -> PageResult {
    let url = &visit.url;
    let states = chosen_states(url)?;
    let before = url.parsed("page")?.unwrap_or(i64::MAX);
    let fleet = site.fleet()?;
    let search = url.search()?;

    let fetched = fleet
        .jobs(&search, &states, before, ROWS + 1, visit.now)
        .await?;
    let (jobs, last) = split_page(&fetched, ROWS);

    let menu = lists::menu(url, "state", JobState::ALL.map(JobState::name));
    let body = html! {
        (lists::search_form(url, "Name, device, shape or worker", menu))
        (table(jobs, &visit))
        (lists::pager(url, last.map(|last| last.id)))
    };
    Ok(layout::page(Tab::Fleet, "Jobs", body))
}

fn chosen_states(url: &Url) -> Result<Vec<JobState>, Invalid> {
    let name = url.text("state");
    if name.is_empty() {
        return Ok(JobState::ALL.to_vec());
    }
    match JobState::ALL.into_iter().find(|state| state.name() == name) {
        Some(state) => Ok(vec![state]),
        None => Err(url.invalid("state")),
    }
}

pub fn table(jobs: &[Job], visit: &Visit) -> Markup {
    if jobs.is_empty() {
        let how_to_fill = html! {
            p { "There are no jobs. This queues one for each of the most frequent misses:" }
            (parts::command(&visit.commands.line("jobs create --from-misses", &[])))
        };
        return lists::empty(&visit.url, how_to_fill);
    }
    parts::table(&TITLES, jobs.iter().map(|job| row(job, visit.now)))
}

fn row(job: &Job, now: f64) -> Markup {
    // Even a job that is done may have left no records, so the link is a search.
    let search = Url::new("/workloads").with("q", job.need.workload.id);
    let link = (job.state == JobState::Done).then_some(search);
    html! {
        tr {
            td.number { (job.id) }
            td {
                (state_badge(job.state))
                @if let Some(wait) = &job.wait { small { (wait.reason) } }
            }
            (need_cells(&job.need, link))
            td.number {
                (number(job.terms.trials))
                @if let Some(seconds) = job.terms.time_limit { small { "within " (seconds) " s" } }
            }
            td.number { (job.terms.priority) }
            td {
                (cut(&job.worker, 32))
                small.code.error { (cut(last_line(&job.error), 80)) }
            }
            td { (parts::ago(job.update_time, now)) }
        }
    }
}

/// The cells of the columns "Workload" and "Device".
pub fn need_cells(need: &Need, link: Option<Url>) -> Markup {
    html! {
        td.wide { (parts::workload(&need.workload, link)) }
        td {
            (parts::device(need.device.as_ref()))
            small.code { (cut(&need.target.brief(), 32)) }
        }
    }
}

pub fn state_badge(state: JobState) -> Markup {
    let tone = match state {
        JobState::Running => Tone::Busy,
        JobState::Done => Tone::Good,
        JobState::Parked => Tone::Bad,
        JobState::Queued | JobState::Cancelled => Tone::Plain,
    };
    badge(tone, state.name())
}
