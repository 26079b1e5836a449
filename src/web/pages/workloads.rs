//! The list of workloads, with each one's best times.

use axum::extract::State;
use maud::{Markup, html};

use crate::{
    model::Revision,
    service::{At, PlaceSummary, Service, Tried},
    store::{WorkloadColumn, WorkloadListing, WorkloadOrder},
    web::{
        Site, found,
        layout::{self, ErrorPage, PageResult, Tab},
        lists::{self, ROWS},
        parts::{self, cut, number},
        place,
        table::{Column, Table},
        url::Url,
        visit::Visit,
    },
};

/// The most places whose best time a row shows.
const PLACES: usize = 4;
const TABLE: Table<Tried> = Table(&[
    Column::stored("Workload"),
    Column::stored("Tuner"),
    Column::stored("Records>").highest_first(),
    Column::stored("Failed>").highest_first(),
    Column::fixed("Best"),
]);

pub async fn page(State(Site { service, .. }): State<Site>, visit: Visit) -> PageResult {
    let url = &visit.url;
    let revision = service.revisions.resolve(&At::Latest).await?;
    let (listing, note) = listing(&service, url, revision).await?;
    let (found, next) = fetch(&service, &listing, url, revision).await?;
    let elsewhere = found::suites_and_sources(&service, &visit).await?;

    let controls = html! {
        (lists::tuner_and_device_menus(&service, url).await?)
        (lists::checkbox(url, "state", "failed", "only failed"))
    };
    let winners = url.first_page_of("/winners").with("state", "");
    let body = html! {
        (lists::search_form(url, "Name, device, shape, id or source", controls))
        (note)
        @if let Some(elsewhere) = &elsewhere { (elsewhere) }
        @if !found.is_empty() {
            @if elsewhere.is_some() { h2 { "Workloads" } }
            p.note {
                "To sort by time, margin or caveat, see " a href=(winners) { "their winners" } "."
            }
            (TABLE.show(url, found.iter().map(|tried| row(tried, url))))
            (lists::pager(url, next))
        } @else if elsewhere.is_none() {
            (lists::no_records(&visit))
        }
    };
    Ok(layout::page(Tab::Workloads, "Workloads", body))
}

/// The workloads that the parameters choose, and a note if they may not be all that were meant.
pub async fn listing(
    service: &Service,
    url: &Url,
    revision: Revision,
) -> Result<(WorkloadListing, Markup), ErrorPage> {
    let mut listing = WorkloadListing {
        search: url.search()?,
        only_failed: url.has("state", "failed")?,
        toolchain: url.toolchain()?.into(),
        series: None,
    };
    let mut note = html! {};
    if !url.source()?.is_empty() {
        let (series, is_incomplete) = service
            .survey
            .series_of_source(url.source()?, revision)
            .await?;
        listing.series = Some(series);
        if is_incomplete {
            note = html! { p.note { "The source is large, so only its start was read." } };
        }
    }
    Ok((listing, note))
}

/// The rows of the page, and the parameter `page` of the next.
///
/// In a sorted list that is the page's number. Otherwise it is the last listed workload's.
async fn fetch(
    service: &Service,
    listing: &WorkloadListing,
    url: &Url,
    revision: Revision,
) -> Result<(Vec<Tried>, Option<i64>), ErrorPage> {
    let survey = &service.survey;
    let Some(sort) = TABLE.chosen_sort(url)? else {
        let after = url.parsed("page")?.unwrap_or(0);
        return Ok(survey
            .search_workloads(listing, after, ROWS, revision)
            .await?);
    };
    let order = WorkloadOrder {
        by: match sort.name().as_str() {
            "tuner" => WorkloadColumn::Tuner,
            "records" => WorkloadColumn::Records,
            "failed" => WorkloadColumn::Failures,
            _ => WorkloadColumn::Name,
        },
        is_descending: sort.is_descending,
    };
    let page: u32 = url.parsed("page")?.unwrap_or(1).max(1);
    let skipped = (page as usize - 1) * ROWS;
    let sorting = survey.sorted_workloads(listing, order, skipped, ROWS + 1, revision);
    let mut found = sorting.await?;
    let next = (found.len() > ROWS).then(|| i64::from(page) + 1);
    found.truncate(ROWS);
    Ok((found, next))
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
            @let difference = place::difference(place, places);
            span.pair {
                (parts::device(place.device())) " " (place::best_time(place))
                @if !difference.is_empty() { " " span.id { (cut(&difference, 48)) } }
            }
            " "
        }
        @if places.len() > PLACES {
            span.pair { "and " (number(places.len() - PLACES)) " more" }
        }
    }
}
