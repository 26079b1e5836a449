//! The list of jobs, the newest first.

use axum::extract::State;
use maud::{Markup, html};

use super::misses::{need_cells, state};
use crate::{
    model::{
        fleet::{Job, JobState},
        last_line,
    },
    service::now,
    web::{
        Site,
        layout::{self, Page, Tab},
        parts::{self, ROWS, cut, number},
        request::{Url, Visit},
    },
};

pub async fn page(State(site): State<Site>, visit: Visit) -> Page {
    let (url, now) = (&visit.url, now());
    let chosen = |state: &JobState| ["", state.name()].contains(&url.text("state"));
    let states: Vec<_> = JobState::ALL.into_iter().filter(chosen).collect();
    if states.is_empty() {
        return Err(url.wrong("state").into());
    }
    let before = url.parsed("page")?.unwrap_or(i64::MAX);
    let fetched = site
        .fleet()?
        .jobs(&url.search()?, &states, before, ROWS + 1, now)
        .await?;
    let (jobs, last) = parts::shown(&fetched, ROWS);
    let choices = parts::choice(url, "state", JobState::ALL.map(JobState::name));
    let body = html! {
        (parts::search_form(url, "Name, device, shape or worker", choices))
        (table(jobs, &visit, now))
        (parts::pager(url, last.map(|last| last.id)))
    };
    Ok(layout::page(Tab::Fleet, "Jobs", body))
}

pub fn table(jobs: &[Job], visit: &Visit, now: f64) -> Markup {
    if jobs.is_empty() {
        let how = html! {
            p { "There are no jobs. This queues one for each of the most frequent misses:" }
            (parts::command(&visit.command("jobs create --from-misses", &[])))
        };
        return parts::empty(&visit.url, how);
    }
    let rows = html! { @for job in jobs { tr {
        td.number { (job.id) }
        td { (state(job.state)) }
        // Its workload may have no records, so the link is a search.
        @let records = Url::new("/workloads").with("q", job.need.workload.id);
        (need_cells(&job.need, (job.state == JobState::Done).then_some(records)))
        td.number { (number(job.terms.trials)) }
        td.number { (job.terms.priority) }
        td { (cut(&job.worker, 32)) small.code.error { (cut(last_line(&job.error), 80)) } }
        td { (parts::ago(job.update_time, now)) }
    } } };
    parts::table(
        &[
            "Job>",
            "State",
            "Workload",
            "Device",
            "Trials>",
            "Priority>",
            "Worker",
            "Changed",
        ],
        rows,
    )
}
