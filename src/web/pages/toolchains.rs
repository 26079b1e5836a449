//! The toolchains that records were measured under, by name.

use axum::extract::State;
use itertools::Itertools;
use maud::{Markup, html};

use super::{compare, sources::records};
use crate::{
    service::At,
    store::ToolchainCounts,
    web::{
        Site,
        layout::{self, PageResult, Tab},
        lists::{self, SORTED_ROWS},
        parts::{self, number},
        table::{Column, Table},
        url::Url,
        visit::Visit,
    },
};

type Counts = ToolchainCounts;

const TABLE: Table<Counts> = Table(&[
    Column::text("Toolchain", |row| row.name.clone()),
    Column::text("Tuner", |row| row.labels.tuners.iter().join(" ")),
    Column::text("Device", |row| row.labels.devices.iter().join(" ")),
    Column::number("Workloads>", |row: &Counts| Some(row.workloads as f64)).highest_first(),
    Column::number("Records>", |row: &Counts| Some(row.records as f64)).highest_first(),
    Column::number("Failed>", |row: &Counts| Some(row.failures as f64)).highest_first(),
    Column::fixed("Compare"),
]);

pub async fn page(State(Site { service, .. }): State<Site>, visit: Visit) -> PageResult {
    let url = &visit.url;
    let words = url.search()?.words;
    let revision = service.revisions.resolve(&At::Latest).await?;
    let reading = service
        .inventory
        .toolchains(records(url)?, revision, None, SORTED_ROWS + 1);
    let mut toolchains = reading.await?;
    let note = lists::keep_sortable(&mut toolchains, "first toolchains by name");
    toolchains.retain(|toolchain| lists::has_words(&toolchain.name, &words));

    let menus = lists::tuner_and_device_menus(&service, url).await?;
    let body = html! {
        p.lead { "The compiler or library versions that records were measured under." }
        (lists::search_form(url, "Part of a name", menus))
        (note)
        @if toolchains.is_empty() {
            (lists::no_records(&visit))
        } @else {
            (TABLE.paged(toolchains, url, row)?)
        }
    };
    Ok(layout::page(Tab::Toolchains, "Toolchains", body))
}

fn row(toolchain: &Counts) -> Markup {
    let name = &toolchain.name;
    let workloads = Url::new("/workloads").with("toolchain", name);
    html! {
        tr {
            td.wide {
                @if name.is_empty() {
                    i { "no toolchain" }
                } @else {
                    a href=(workloads) { (parts::toolchain(name)) }
                }
            }
            td { (parts::first_names(&toolchain.labels.tuners)) }
            td.long { (parts::first_names(&toolchain.labels.devices)) }
            td.number { (number(toolchain.workloads)) }
            td.number { (number(toolchain.records)) }
            td.number { (number(toolchain.failures)) }
            td.time {
                @if !name.is_empty() {
                    a href=(compare::url("toolchain", name, "")) { "with another" }
                }
            }
        }
    }
}
