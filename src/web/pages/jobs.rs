//! The list of jobs, the newest first.

use axum::extract::State;
use maud::{Markup, html};

use crate::{
    model::{
        fleet::{Job, JobKind, JobState, Need},
        last_line, split_page,
    },
    service::{Result, Service},
    web::{
        Site,
        layout::{self, PageResult},
        lists::{self, ROWS, SORTED_ROWS},
        parts::{self, Tone, badge, cut, number},
        table::{Column, Table},
        url::Url,
        visit::Visit,
    },
};

const TABLE: Table<Job> = Table(&[
    Column::number("Job>", |job| Some(job.id as f64)),
    Column::text("State", |job| job.state.name().into()),
    Column::text("Workload", |job| parts::workload_text(&job.need.workload)),
    Column::text("Device", |job| parts::device_text(job.need.device.as_ref())),
    Column::number("Trials>", |job: &Job| Some(share_done(job))).highest_first(),
    Column::number("Priority>", |job: &Job| Some(job.terms.priority.into())).highest_first(),
    Column::text("Worker", |job| job.worker.clone()),
    Column::number("Changed", |job: &Job| Some(job.update_time)).highest_first(),
]);

pub async fn page(State(site): State<Site>, visit: Visit) -> PageResult {
    let url = &visit.url;
    let states = Vec::from_iter(url.choice("state", &JobState::ALL, JobState::name)?);
    let fleet = site.fleet()?;
    let search = url.search()?;
    let newest = async |before, limit| fleet.jobs(&search, &states, before, limit, visit.now).await;

    let (jobs, note, pager) = if TABLE.chosen_sort(url)?.is_some() {
        let mut jobs = newest(i64::MAX, SORTED_ROWS + 1).await?;
        let note = lists::keep_sortable(&mut jobs, "newest jobs");
        let next = TABLE.keep_page(&mut jobs, url)?;
        (jobs, note, lists::pager(url, next))
    } else {
        let before = url.parsed("page")?.unwrap_or(i64::MAX);
        let fetched = newest(before, ROWS + 1).await?;
        let (jobs, last) = split_page(&fetched, ROWS);
        let pager = lists::pager(url, last.map(|last| last.id));
        (jobs.to_vec(), html! {}, pager)
    };

    let menu = lists::menu(url, "state", JobState::ALL.map(JobState::name));
    let body = html! {
        (lists::search_form(url, "Name, device, shape or worker", menu))
        (note)
        (table(&site.service, jobs, &visit, url).await?)
        (pager)
    };
    layout::fleet_page(url, false, "Jobs", body)
}

/// `list` is where the whole list is.
pub async fn table(
    service: &Service,
    mut jobs: Vec<Job>,
    visit: &Visit,
    list: &Url,
) -> Result<Markup> {
    if jobs.is_empty() {
        let how_to_fill = html! {
            p { "There are no jobs. This queues one for each of the most frequent misses:" }
            (parts::command(&visit.commands.line("jobs create --from-misses", &[])))
        };
        return Ok(lists::empty(list, how_to_fill));
    }
    for job in &mut jobs {
        service
            .survey
            .describe(&mut job.need.workload, visit.now)
            .await?;
    }
    Ok(TABLE.show(list, jobs.iter().map(|job| row(job, visit.now))))
}

fn row(job: &Job, now: f64) -> Markup {
    // Even a job that is done may have left no records, so the link is a search.
    let search = Url::new("/workloads").with("q", job.need.workload.id);
    let link = (job.state == JobState::Done || job.progress.stored() > 0).then_some(search);
    html! {
        tr {
            td.number { (job.id) }
            td {
                (state_badge(job))
                @if let Some(wait) = &job.wait { small.reason { (wait.reason) } }
            }
            (need_cells(&job.need, link))
            td.number { (progress(job)) }
            td.number { (job.terms.priority) }
            td {
                (cut(&job.worker, 32))
                @if !job.error.is_empty() {
                    small.reason.error { (cut(last_line(&job.error), 160)) }
                }
            }
            td { (parts::ago(job.update_time, now)) }
        }
    }
}

/// The share of its budget that it has stored.
fn share_done(job: &Job) -> f64 {
    job.progress.stored() as f64 / f64::from(job.terms.trials.max(1))
}

fn progress(job: &Job) -> Markup {
    let stored = job.progress.stored();
    html! {
        (number(stored)) " of " (number(job.terms.trials))
        @if job.state == JobState::Running {
            progress value=(stored) max=(job.terms.trials) aria-label="Trials stored" {}
        }
        @if job.progress.failed > 0 { small { (number(job.progress.failed)) " failed" } }
        @if let Some(confirmation) = &job.terms.confirmation {
            small { "top " (confirmation.top) ", " (parts::count(confirmation.rounds, "round")) }
        }
        @if let Some(seconds) = job.terms.time_limit { small { "within " (seconds) " s" } }
    }
}

/// The cells of the columns "Workload" and "Device".
pub fn need_cells(need: &Need, link: Option<Url>) -> Markup {
    html! {
        td.wide { (parts::workload(&need.workload, link)) }
        td.wide {
            (parts::device(need.device.as_ref()))
            (parts::target(&need.target))
            @if !need.toolchain.is_empty() { small { (parts::toolchain(&need.toolchain)) } }
            @if !need.code.is_empty() { small { "code " (parts::code(&need.code)) } }
        }
    }
}

/// Its state, and its kind unless it is an ordinary job.
pub fn state_badge(job: &Job) -> Markup {
    let tone = match job.state {
        JobState::Running => Tone::Busy,
        JobState::Done => Tone::Good,
        JobState::Parked => Tone::Bad,
        JobState::Queued | JobState::Cancelled => Tone::Plain,
    };
    let kind = job.terms.kind();
    html! {
        (badge(tone, job.state.name()))
        @if kind != JobKind::Tune { " " (badge(Tone::Plain, kind.name())) }
    }
}
