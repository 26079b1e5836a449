//! The home page: what needs attention, and what is tuned where. A search replaces the first.

use axum::extract::State;
use maud::html;

use crate::{
    service::At,
    web::{
        Site, attention, coverage, found,
        layout::{self, PageResult, Tab},
        lists,
        parts::{count, number},
        visit::Visit,
    },
};

pub async fn page(State(Site { service, .. }): State<Site>, visit: Visit) -> PageResult {
    let url = &visit.url;
    let search = url.search()?;
    let revision = service.revisions.resolve(&At::Latest).await?;
    let matrix = service.survey.matrix(&search, visit.now).await?;
    let menus = lists::tuner_and_device_menus(&service, url).await?;
    let opening = if url.is_narrowed() || !url.is_first_page() {
        found::suites_and_sources(&service, &visit).await?
    } else {
        attention::section(&service, &visit, &matrix, revision).await?
    };

    let body = html! {
        p.lead { (count(matrix.records, "record")) " at revision " (number(revision)) "." }
        (lists::search_form(url, "Operator, device, shape, source or suite", menus))
        @if let Some(opening) = &opening { (opening) }
        @if !matrix.operators.is_empty() {
            (coverage::section(&matrix, url)?)
        } @else if opening.is_none() || !url.is_narrowed() {
            (lists::no_records(&visit))
        }
    };
    Ok(layout::page(Tab::Overview, "Overview", body))
}
