//! What the fleet is doing: the start of each of its lists, and the latest improvements.

use axum::extract::State;
use maud::{Markup, html};

use super::{jobs, misses, workers};
use crate::{
    model::{Record, Search, fleet::JobState},
    service::{BestChange, now},
    store::MissFilter,
    text::display::duration,
    web::{
        Site,
        layout::{self, Page, Tab},
        parts::{self, badge, number},
        request::{Url, Visit},
    },
};

const ROWS: usize = 10;

pub async fn page(State(site): State<Site>, mut visit: Visit) -> Page {
    // This page has no search of its own.
    visit.url = Url::new("/fleet");
    let (all, now) = (Search::default(), now());
    let part = |title: &str, path: &str, table: Markup| {
        html! { h2 { (title) " " a.more href=(path) { "Search all " (path.trim_start_matches("/fleet/")) } } (table) }
    };
    let mut parts = Vec::new();
    if let Ok(service) = site.fleet() {
        let workers = service.workers(&all.words, "", ROWS, now).await?;
        // A long queue must not hide what is running.
        let mut jobs = service
            .jobs(&all, &[JobState::Running], i64::MAX, ROWS, now)
            .await?;
        let others: Vec<_> = JobState::ALL
            .into_iter()
            .filter(|state| *state != JobState::Running)
            .collect();
        jobs.extend(
            service
                .jobs(&all, &others, i64::MAX, ROWS - jobs.len(), now)
                .await?,
        );
        let misses = service.misses(&MissFilter::default(), ROWS, now).await?;
        parts.push(part(
            "Workers",
            "/fleet/workers",
            workers::table(&workers, &visit, now),
        ));
        parts.push(part("Jobs", "/fleet/jobs", jobs::table(&jobs, &visit, now)));
        parts.push(part(
            "Most frequent misses",
            "/fleet/misses",
            misses::table(&misses, &visit, now),
        ));
    }
    let body = html! {
        @if let Err(why) = site.fleet() { p.note { (why) } }
        @for part in parts { (part) }
        h2 { "Latest improvements" }
        (improvements(&site.service.survey.latest_improvements(ROWS).await?, &visit.url, now))
    };
    Ok(layout::page(Tab::Fleet, "What the fleet is doing", body))
}

fn improvements(changes: &[BestChange], url: &Url, now: f64) -> Markup {
    if changes.is_empty() {
        return parts::empty(
            url,
            html! { p { "None yet. A workload shows here when it gets a first or a faster best config." } },
        );
    }
    let time = |record: &Record| record.trial.mean_cost().map_or("untimed".into(), duration);
    let rows = html! { @for BestChange { revision, record, previous } in changes { @if let Some(record) = record { tr {
        @let (workload, device) = (&record.setup.workload, record.device.as_ref());
        td.wide { (parts::workload(workload, Some(parts::workload_url(workload).on(device)))) }
        td { (parts::device(device)) }
        td.number { (previous.as_ref().map(time).unwrap_or_default()) }
        td.number { (time(record)) }
        td.number {
            @match previous.as_ref().and_then(|previous| previous.trial.mean_cost().zip(record.trial.mean_cost())) {
                Some((before, after)) => (badge("good", &format!("{} faster", parts::slower(before, after)))),
                None => (badge("plain", "first")),
            }
        }
        td { (sender(record)) }
        td { @if let Some(time) = record.trial.timestamp { (parts::ago(time, now)) } }
        td.number { (number(*revision)) }
    } } } };
    parts::table(
        &[
            "Workload",
            "Device",
            "Before>",
            "Now>",
            "Gain>",
            "From",
            "Measured",
            "Revision>",
        ],
        rows,
    )
}

/// The worker, or else the file's own name.
fn sender(Record { source, .. }: &Record) -> Markup {
    let file = source.name.rsplit('/').next().unwrap_or_default();
    parts::cut(
        if source.worker.is_empty() {
            file
        } else {
            &source.worker
        },
        32,
    )
}
