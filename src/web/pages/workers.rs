//! The list of workers, by name: those that are registered, and those that sent records lately.

use axum::extract::State;
use itertools::Itertools;
use maud::{Markup, html};

use crate::{
    model::{
        fleet::{WorkerState, sends_only_failures},
        split_page,
    },
    service::WorkerStatus,
    text::words::amounts_above_zero,
    web::{
        Site,
        layout::{self, PageResult, Tab},
        lists::{self, ROWS},
        parts::{self, Tone, badge, cut, number},
        visit::Visit,
    },
};

const TITLES: [&str; 8] = [
    "Worker",
    "State",
    "Device",
    "Has",
    "Heard",
    "Jobs",
    "Records in 15 min>",
    "Failed>",
];

pub async fn page(State(site): State<Site>, visit: Visit) -> PageResult {
    let fleet = site.fleet()?;
    let url = &visit.url;
    let words = url.search()?.words;
    let after = url.checked("page")?;

    let fetched = fleet.workers(&words, after, ROWS + 1, visit.now).await?;
    let (workers, last) = split_page(&fetched, ROWS);

    let body = html! {
        (lists::search_form(url, "Name or device", html! {}))
        (table(workers, &visit))
        (lists::pager(url, last.map(|last| &last.name)))
    };
    Ok(layout::page(Tab::Fleet, "Workers", body))
}

pub fn table(workers: &[WorkerStatus], visit: &Visit) -> Markup {
    if workers.is_empty() {
        let command = format!("python -m {}", visit.commands.line("worker", &[]));
        let how_to_fill = html! {
            p {
                "No worker is registered or has sent records lately. "
                "With the Python package, this starts one:"
            }
            (parts::command(&command))
        };
        return lists::empty(&visit.url, how_to_fill);
    }
    parts::table(&TITLES, workers.iter().map(|status| row(status, visit.now)))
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

fn state_badges(status: &WorkerStatus) -> Markup {
    let state = match status.state {
        Some(WorkerState::Alive) => badge(Tone::Good, "alive"),
        Some(WorkerState::SetAside) => badge(Tone::Bad, "set aside"),
        Some(WorkerState::Silent) => badge(Tone::Bad, "silent"),
        Some(WorkerState::Stopped) => badge(Tone::Plain, "stopped"),
        None => badge(Tone::Plain, "unregistered"),
    };
    let registered = status.registered.as_ref();
    let reason = registered.and_then(|worker| worker.standing.reason());
    html! {
        (state)
        @if sends_only_failures(status.sent.records, status.sent.failures) {
            " " (badge(Tone::Bad, "sends only failures"))
        }
        @if let Some(reason) = reason { small.error { (cut(&reason, 120)) } }
    }
}
