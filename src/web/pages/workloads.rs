//! The list of workloads, with each one's best times.

use axum::extract::State;
use maud::{Markup, html};

use crate::{
    service::{At, PlaceSummary, Tried},
    text::display::duration,
    web::{
        Site,
        layout::{self, Page, Tab},
        parts::{self, ROWS, badge, number},
        request::Visit,
    },
};

const PLACES: usize = 4;

pub async fn page(State(Site { service, .. }): State<Site>, visit: Visit) -> Page {
    let url = &visit.url;
    let only_failed = match url.text("state") {
        "" => false,
        "failed" => true,
        _ => return Err(url.wrong("state").into()),
    };
    let (search, span) = (url.search()?, (url.parsed("page")?.unwrap_or(0), ROWS));
    let revision = service.revisions.resolve(&At::Latest).await?;
    let (found, next) = service
        .survey
        .search_workloads(&search, only_failed, span, revision)
        .await?;
    let choices = html! {
        (super::choices(&service, url).await?)
        label { input type="checkbox" name="state" value="failed" checked[only_failed]; "only failed" }
    };
    let rows = html! { @for Tried { workload, places } in &found { tr {
        td.wide { (parts::workload(workload, Some(parts::workload_url(workload).with("device", url.text("device"))))) }
        td { (workload.tuner) }
        td.number { (number(places.iter().map(|place| place.records).sum::<u64>())) }
        td.number { (number(places.iter().map(|place| place.failures).sum::<u64>())) }
        td {
            @for place in places.iter().take(PLACES) {
                span.pair { (parts::device(place.device())) " " (best(place)) } " "
            }
            @if places.len() > PLACES { span.pair { "and " (number(places.len() - PLACES)) " more" } }
        }
    } } };
    let body = html! {
        (parts::search_form(url, "Name, device, shape or id", choices))
        @if found.is_empty() {
            (super::nothing_stored(&visit))
        } @else {
            (parts::table(&["Workload", "Tuner", "Records>", "Failed>", "Best"], rows))
            (parts::pager(url, next))
        }
    };
    Ok(layout::page(Tab::Workloads, "Workloads", body))
}

pub fn best(place: &PlaceSummary) -> Markup {
    match place.best_cost {
        Some(cost) => badge("good", &duration(cost)),
        None if place.failures < place.records => badge("plain", "untimed"),
        None => badge("bad", "only failed"),
    }
}
