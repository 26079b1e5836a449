//! The list of workers.

use axum::extract::State;
use maud::{Markup, html};

use crate::{
    model::fleet::sends_only_failures,
    service::{WorkerStatus, now},
    text::words::amounts_above_zero,
    web::{
        Site,
        layout::{self, Page, Tab},
        parts::{self, ROWS, badge, cut, number},
        request::Visit,
    },
};

pub async fn page(State(site): State<Site>, visit: Visit) -> Page {
    let (url, now) = (&visit.url, now());
    let fetched = site
        .fleet()?
        .workers(&url.search()?.words, url.name("page")?, ROWS + 1, now)
        .await?;
    let (workers, last) = parts::shown(&fetched, ROWS);
    let body = html! {
        (parts::search_form(url, "Name or device", html! {}))
        (table(workers, &visit, now))
        (parts::pager(url, last.map(|last| &last.name)))
    };
    Ok(layout::page(Tab::Fleet, "Workers", body))
}

pub fn table(workers: &[WorkerStatus], visit: &Visit, now: f64) -> Markup {
    if workers.is_empty() {
        let how = html! {
            p { "No worker is registered or has sent records lately. With the Python package, this starts one:" }
            (parts::command(&format!("python -m {}", visit.command("worker", &[]))))
        };
        return parts::empty(&visit.url, how);
    }
    let rows = html! { @for status in workers { tr {
        td { (cut(&status.name, 48)) }
        td {
            @match &status.registered {
                Some(_) if status.alive => (badge("good", "alive")),
                Some(_) => (badge("bad", "silent")),
                None => (badge("plain", "unregistered")),
            }
            @if sends_only_failures(status.sent.records, status.sent.failures) {
                " " (badge("bad", "sends only failures"))
            }
        }
        @if let Some(worker) = &status.registered {
            td { (parts::device(worker.device.as_ref())) }
            td.code { (cut(&amounts_above_zero(worker.resources.iter()), 60)) }
            td { (parts::ago(worker.heartbeat_time, now)) }
        } @else {
            td colspan="3" {}
        }
        td { (cut(&status.job_ids.iter().map(i64::to_string).collect::<Vec<_>>().join(", "), 40)) }
        td.number { (number(status.sent.records)) }
        td.number { (number(status.sent.failures)) }
    } } };
    parts::table(
        &[
            "Worker",
            "State",
            "Device",
            "Has",
            "Heard",
            "Jobs",
            "Records in 15 min>",
            "Failed>",
        ],
        rows,
    )
}
