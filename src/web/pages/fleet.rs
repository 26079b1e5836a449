//! What the fleet is doing: the start of each of its lists, and the latest improvements.

use std::sync::Arc;

use axum::extract::State;
use maud::{Markup, html};

use super::{jobs, misses, workers};
use crate::{
    model::{
        Record, Search, Source,
        fleet::{Job, JobState},
    },
    service::{BestChange, Fleet, Result, Service},
    store::MissFilter,
    text::display::duration,
    web::{
        Site,
        layout::{self, PageResult},
        parts::{self, Tone, badge, number},
        table,
        url::Url,
        visit::Visit,
    },
};

/// The rows of each table on this page.
const ROWS: usize = 10;
const IMPROVEMENT_TITLES: [&str; 8] = [
    "Workload",
    "Device",
    "Before>",
    "Now>",
    "Gain>",
    "From",
    "Measured",
    "Revision>",
];

pub async fn page(State(site): State<Site>, visit: Visit) -> PageResult {
    let (fleet_tables, is_busy) = match site.fleet() {
        Ok(fleet) => fleet_tables(&site.service, fleet, &visit).await?,
        Err(why) => (html! { p.note { (why) } }, false),
    };
    let changes = site.service.survey.latest_improvements(ROWS).await?;
    let body = html! {
        (fleet_tables)
        h2 { "Latest improvements" }
        (improvements(&changes, visit.now))
    };
    layout::fleet_page(&visit.url, is_busy, "What the fleet is doing", body)
}

/// It also says whether a job is running, or only waits for its turn.
async fn fleet_tables(
    service: &Service,
    fleet: &Arc<Fleet>,
    visit: &Visit,
) -> Result<(Markup, bool)> {
    let now = visit.now;
    let workers = fleet.workers(&[], "", ROWS, now).await?;
    let jobs = running_jobs_first(fleet, now).await?;
    let misses = fleet.misses(&MissFilter::default(), ROWS, now).await?;
    let is_busy = jobs
        .iter()
        .any(|job| job.state.is_open() && job.wait.is_none());
    let list = |name: &str| Url::new(format!("/fleet/{name}"));
    let tables = html! {
        (heading("Workers", "workers"))
        (workers::table(&workers, visit, &list("workers")))
        (heading("Jobs", "jobs"))
        (jobs::table(service, jobs, visit, &list("jobs")).await?)
        (heading("Most frequent misses", "misses"))
        (misses::table(service, misses, visit, &list("misses")).await?)
    };
    Ok((tables, is_busy))
}

/// A long queue must not hide what is running.
async fn running_jobs_first(fleet: &Arc<Fleet>, now: f64) -> Result<Vec<Job>> {
    let all = Search::default();
    let running = [JobState::Running];
    let mut jobs = fleet.jobs(&all, &running, i64::MAX, ROWS, now).await?;

    let mut others = JobState::ALL.to_vec();
    others.retain(|state| *state != JobState::Running);
    let rows_left = ROWS - jobs.len();
    jobs.extend(fleet.jobs(&all, &others, i64::MAX, rows_left, now).await?);
    Ok(jobs)
}

/// A title, with a link to the whole of the list at `/fleet/{list}`.
fn heading(title: &str, list: &str) -> Markup {
    html! {
        h2 {
            (title) " "
            a.more href={ "/fleet/" (list) } { "Search all " (list) }
        }
    }
}

fn improvements(changes: &[BestChange], now: f64) -> Markup {
    if changes.is_empty() {
        return html! {
            .empty {
                p {
                    "None yet. A workload shows here when it gets a first or a faster best config."
                }
            }
        };
    }
    let rows = changes.iter().map(|change| improvement(change, now));
    table::plain(&IMPROVEMENT_TITLES, rows)
}

fn improvement(change: &BestChange, now: f64) -> Markup {
    let Some(record) = &change.record else {
        return html! {};
    };
    let previous = change.previous.as_ref();
    let workload = &record.setup.workload;
    let device = record.device.as_ref();
    let link = parts::workload_url(workload).with_device(device);
    html! {
        tr {
            td.wide { (parts::workload(workload, Some(link))) }
            td { (parts::device(device)) }
            td.number { (previous.map(time).unwrap_or_default()) }
            td.number { (time(record)) }
            td.number { (gain(previous, record)) }
            td { (parts::cut(sender(&record.source), 32)) }
            td {
                @if let Some(measured) = record.trial.timestamp { (parts::ago(measured, now)) }
            }
            td.number { (number(change.revision)) }
        }
    }
}

fn time(record: &Record) -> String {
    record.trial.mean_cost().map_or("untimed".into(), duration)
}

fn gain(previous: Option<&Record>, record: &Record) -> Markup {
    let before = previous.and_then(|previous| previous.trial.mean_cost());
    let (Some(before), Some(after)) = (before, record.trial.mean_cost()) else {
        return badge(Tone::Plain, "first");
    };
    let words = format!("{} faster", parts::slower(before, after));
    badge(Tone::Good, &words)
}

/// The worker's name, or else the file's name without its folders.
fn sender(source: &Source) -> &str {
    if source.worker.is_empty() {
        source.name.rsplit('/').next().unwrap_or_default()
    } else {
        &source.worker
    }
}
