//! The list of workers, by name: those that are registered, and those that sent records lately.

use axum::extract::State;
use itertools::Itertools;
use maud::{Markup, html};

use crate::{
    model::fleet::{WorkerState, sends_only_failures},
    service::WorkerStatus,
    text::words::amounts_above_zero,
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

const TABLE: Table<WorkerStatus> = Table(&[
    Column::text("Worker", |status| status.name.clone()),
    Column::text("State", |status: &WorkerStatus| state(status).1.into()).highest_first(),
    Column::text("Device", |status| {
        let worker = status.registered.as_ref();
        parts::device_text(worker.and_then(|worker| worker.device.as_ref()))
    }),
    Column::fixed("Has"),
    Column::number("Heard", |status| {
        Some(status.registered.as_ref()?.heartbeat_time)
    }),
    Column::number("Jobs", |status: &WorkerStatus| {
        Some(status.job_ids.len() as f64)
    })
    .highest_first(),
    Column::number("Records in 15 min>", |status: &WorkerStatus| {
        Some(status.sent.records as f64)
    })
    .highest_first(),
    Column::number("Failed>", |status: &WorkerStatus| {
        Some(status.sent.failures as f64)
    })
    .highest_first(),
]);

pub async fn page(State(site): State<Site>, visit: Visit) -> PageResult {
    let fleet = site.fleet()?;
    let url = &visit.url;
    let words = url.search()?.words;

    let (workers, note, pager) = if TABLE.chosen_sort(url)?.is_some() {
        let mut workers = fleet
            .workers(&words, "", SORTED_ROWS + 1, visit.now)
            .await?;
        let note = lists::keep_sortable(&mut workers, "first workers by name");
        let next = TABLE.keep_page(&mut workers, url)?;
        (workers, note, lists::pager(url, next))
    } else {
        let after = url.checked("page")?;
        let mut workers = fleet.workers(&words, after, ROWS + 1, visit.now).await?;
        let next = (workers.len() > ROWS).then(|| workers[ROWS - 1].name.clone());
        workers.truncate(ROWS);
        (workers, html! {}, lists::pager(url, next))
    };

    let body = html! {
        (lists::search_form(url, "Name or device", html! {}))
        (note)
        (table(&workers, &visit, url))
        (pager)
    };
    layout::fleet_page(url, false, "Workers", body)
}

/// `list` is where the whole list is.
pub fn table(workers: &[WorkerStatus], visit: &Visit, list: &Url) -> Markup {
    if workers.is_empty() {
        let command = format!("python -m {}", visit.commands.line("worker", &[]));
        let how_to_fill = html! {
            p {
                "No worker is registered or has sent records lately. "
                "With the Python package, this starts one:"
            }
            (parts::command(&command))
        };
        return lists::empty(list, how_to_fill);
    }
    TABLE.show(list, workers.iter().map(|status| row(status, visit.now)))
}

fn row(status: &WorkerStatus, now: f64) -> Markup {
    let job_ids = status.job_ids.iter().join(", ");
    html! {
        tr {
            td { (cut(&status.name, 48)) }
            td { (state_badges(status)) }
            @if let Some(worker) = &status.registered {
                td { (parts::device(worker.device.as_ref())) }
                td.code { (cut(&amounts_above_zero(worker.resources.iter()), 60)) }
                td { (parts::ago(worker.heartbeat_time, now)) }
            } @else {
                td colspan="3" {}
            }
            td { (cut(&job_ids, 40)) }
            td.number { (number(status.sent.records)) }
            td.number { (number(status.sent.failures)) }
        }
    }
}

fn state(status: &WorkerStatus) -> (Tone, &'static str) {
    match status.state {
        Some(WorkerState::Alive) => (Tone::Good, "alive"),
        Some(WorkerState::SetAside) => (Tone::Bad, "set aside"),
        Some(WorkerState::Silent) => (Tone::Bad, "silent"),
        Some(WorkerState::Stopped) => (Tone::Plain, "stopped"),
        None => (Tone::Plain, "unregistered"),
    }
}

fn state_badges(status: &WorkerStatus) -> Markup {
    let (tone, state) = state(status);
    let registered = status.registered.as_ref();
    let reason = registered.and_then(|worker| worker.standing.reason());
    html! {
        (badge(tone, state))
        @if sends_only_failures(status.sent.records, status.sent.failures) {
            " " (badge(Tone::Bad, "sends only failures"))
        }
        @if let Some(reason) = reason { small.error { (cut(&reason, 120)) } }
    }
}
