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
    service::{BestChange, Fleet, Result},
    store::MissFilter,
    text::display::duration,
    web::{
        Site,
        layout::{self, PageResult, Tab},
        lists,
        parts::{self, Tone, badge, number},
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

pub async fn page(State(site): State<Site>, mut visit: Visit) -> PageResult {
    // This page has no search, so an empty table must not blame one that was left in the URL.
    visit.url = Url::new("/fleet");
    let fleet_tables = match site.fleet() {
        Ok(fleet) => fleet_tables(fleet, &visit).await?,
        Err(why) => html! { p.note { (why) } },
    };
    let changes = site.service.survey.latest_improvements(ROWS).await?;
    let body = html! {
        (fleet_tables)
        h2 { "Latest improvements" }
        (improvements(&changes, &visit))
    };
    Ok(layout::page(Tab::Fleet, "What the fleet is doing", body))
}

async fn fleet_tables(fleet: &Arc<Fleet>, visit: &Visit) -> Result<Markup> {
    let now = visit.now;
    let workers = fleet.workers(&[], "", ROWS, now).await?;
    let jobs = running_jobs_first(fleet, now).await?;
    let misses = fleet.misses(&MissFilter::default(), ROWS, now).await?;
    Ok(html! {
        (heading("Workers", "workers"))
        (workers::table(&workers, visit))
        (heading("Jobs", "jobs"))
        (jobs::table(&jobs, visit))
        (heading("Most frequent misses", "misses"))
        (misses::table(&misses, visit))
    })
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

fn improvements(changes: &[BestChange], visit: &Visit) -> Markup {
    if changes.is_empty() {
        let how_to_fill = html! {
            p { "None yet. A workload shows here when it gets a first or a faster best config." }
        };
        return lists::empty(&visit.url, how_to_fill);
    }
    let rows = changes.iter().map(|change| improvement(change, visit.now));
    parts::table(&IMPROVEMENT_TITLES, rows)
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
