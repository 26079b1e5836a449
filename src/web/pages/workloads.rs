//! The list of workloads, with each one's best times.

use axum::extract::State;
use maud::{Markup, html};

use crate::{
    service::{At, PlaceSummary, Tried},
    web::{
        Site,
        layout::{self, PageResult, Tab},
        lists::{self, ROWS},
        parts::{self, number},
        place,
        url::Url,
        visit::Visit,
    },
};

/// The most places whose best time a row shows.
const PLACES: usize = 4;
const TITLES: [&str; 5] = ["Workload", "Tuner", "Records>", "Failed>", "Best"];

pub async fn page(State(Site { service, .. }): State<Site>, visit: Visit) -> PageResult {
    let url = &visit.url;
    let only_failed = match url.text("state") {
        "" => false,
        "failed" => true,
        _ => return Err(url.invalid("state").into()),
    };
    let search = url.search()?;
    let after = url.parsed("page")?.unwrap_or(0);

    let revision = service.revisions.resolve(&At::Latest).await?;
    let (found, next) = service
        .survey
        .search_workloads(&search, only_failed, after, ROWS, revision)
        .await?;
    let menus = lists::tuner_and_device_menus(&service, url).await?;

    let controls = html! {
        (menus)
        label {
            input type="checkbox" name="state" value="failed" checked[only_failed];
            "only failed"
        }
    };
    let body = html! {
        (lists::search_form(url, "Name, device, shape or id", controls))
        @if found.is_empty() {
            (lists::no_records(&visit))
        } @else {
            (parts::table(&TITLES, found.iter().map(|tried| row(tried, url))))
            (lists::pager(url, next))
        }
    };
    Ok(layout::page(Tab::Workloads, "Workloads", body))
}

fn row(Tried { workload, places }: &Tried, url: &Url) -> Markup {
    let link = parts::workload_url(workload).with("device", url.text("device"));
    let records: u64 = places.iter().map(|place| place.records).sum();
    let failures: u64 = places.iter().map(|place| place.failures).sum();
    html! {
        tr {
            td.wide { (parts::workload(workload, Some(link))) }
            td { (workload.tuner) }
            td.number { (number(records)) }
            td.number { (number(failures)) }
            td { (best_times(places)) }
        }
    }
}

fn best_times(places: &[PlaceSummary]) -> Markup {
    html! {
        @for place in places.iter().take(PLACES) {
            span.pair { (parts::device(place.device())) " " (place::best_time(place)) } " "
        }
        @if places.len() > PLACES {
            span.pair { "and " (number(places.len() - PLACES)) " more" }
        }
    }
}
