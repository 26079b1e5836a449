//! One workload: its tensors, and a section for each place where it was tried.

use std::ptr;

use axum::extract::State;
use maud::{Markup, html};

use crate::{
    model::{Invalid, Workload},
    service::{At, IdOrKey, PlaceSummary, Tried, WorkloadRef},
    web::{
        Site, bans,
        chart::trials::Across,
        layout::{self, PageResult, Tab},
        lists,
        parts::{self, cut, number},
        place::{self, setup},
        progress::{Sections, anchor},
        table::{self, Column, Table},
        url::Url,
        visit::Visit,
    },
    wire::attachment::{self, DescribedTensor},
};

/// How many places get a section on one page.
const SECTIONS: usize = 8;
const LISTED_PLACES: usize = 100;
const LISTED_TENSORS: usize = 100;

const PLACES: Table<PlaceSummary> = Table(&[
    Column::text("Device", |place| parts::device_text(place.device())),
    Column::text("Toolchain", |place| place::winning_toolchain(place).into()),
    Column::text("Code", |place| setup(place).code.clone()),
    Column::number("Records>", |place: &PlaceSummary| {
        Some(place.records as f64)
    })
    .highest_first(),
    Column::number("Failed>", |place: &PlaceSummary| {
        Some(place.failures as f64)
    })
    .highest_first(),
    Column::number("Best>", |place| {
        place.best_cost().filter(|_| !place.has_old_code)
    }),
    Column::number("Margin>", |place| {
        place.margin.filter(|_| !place.has_old_code)
    }),
    Column::fixed("Caveats"),
]);

pub async fn page(State(Site { service, .. }): State<Site>, visit: Visit) -> PageResult {
    let url = &visit.url;
    let reference = named_by(url)?;
    let device = url.search()?.device;
    let is_by_date = url.has("axis", "date")?;

    let revision = service.revisions.resolve(&At::Latest).await?;
    let Tried {
        workload,
        mut places,
    } = service.survey.tried(&reference, revision).await?;
    let stored = service.catalog.attachment(workload.id, revision).await?;
    let tensors = attachment::tensors(&workload, stored.as_deref())?;
    let bans = service.records.bans_of(&workload, revision).await?;

    PLACES.sort(&mut places, url)?;
    let chosen: Vec<&PlaceSummary> = places
        .iter()
        .filter(|place| device.accepts(place.device()))
        .collect();
    let (on_page, next) = url.page_of(&chosen, SECTIONS)?;
    let shared = Sections {
        visit: &visit,
        across: if is_by_date {
            Across::Date
        } else {
            Across::StoredOrder
        },
        has_fleet: service.fleet.is_on(),
    };
    let mut sections = Vec::new();
    for place in on_page {
        let progress = service.survey.progress(place, revision).await?;
        sections.push(shared.section(place, &progress));
    }

    let shapes = Url::new(format!("/workloads/{}/shapes", workload.id));
    let body = html! {
        (lead(&workload))
        details open[stored.is_some()] {
            summary { "Tensors and key" }
            (tensor_table(&tensors))
            (parts::json_block(workload.key.json()))
        }
        h2 {
            "Where it was tried "
            a.more href=(shapes.with("device", url.text("device"))) { "Time against shape" }
        }
        (place_table(&places, on_page, url))
        (bans::section(&bans))
        @if chosen.len() < places.len() { (one_device_note(&workload, &chosen)) }
        @for section in sections { (section) }
        (lists::pager(url, next))
    };
    Ok(layout::page(Tab::Workloads, &parts::title(&workload), body))
}

/// The part of the path after `/workloads/` is the workload's id, or the start of it.
pub fn named_by(url: &Url) -> Result<WorkloadRef, Invalid> {
    with_id(url.path().split('/').nth(2).unwrap_or_default())
}

pub fn with_id(id: &str) -> Result<WorkloadRef, Invalid> {
    Ok(WorkloadRef {
        by: IdOrKey::id_prefix(id)?,
        tuner: String::new(),
        variant: None,
    })
}

/// The line under the title of each of a workload's pages.
pub fn lead(workload: &Workload) -> Markup {
    html! {
        p.lead {
            (workload.tuner) " " (workload.variant) " · "
            a.code href=(parts::workload_url(workload)) { (workload.id) } " · "
            span.code { (cut(&parts::arguments(workload), 400)) }
        }
    }
}

fn one_device_note(workload: &Workload, chosen: &[&PlaceSummary]) -> Markup {
    html! {
        p.note {
            @if chosen.is_empty() {
                "It has no records on this device. "
            } @else {
                "One device is shown. "
            }
            a href=(parts::workload_url(workload)) { "Show every device" }
        }
    }
}

fn place_table(places: &[PlaceSummary], on_page: &[&PlaceSummary], url: &Url) -> Markup {
    if places.is_empty() {
        return html! {
            p.note {
                "Nowhere: all its records are retracted. "
                code { "tunedb records --retracted" } " says why."
            }
        };
    }
    let row = |place: &PlaceSummary| {
        let has_section = on_page.iter().any(|shown| ptr::eq(*shown, place));
        let on_device = url.first_page().with_device(place.device());
        let page = if has_section { url } else { &on_device };
        place_row(place, &format!("{page}#{}", anchor(place)))
    };
    html! {
        (PLACES.show(url, places.iter().take(LISTED_PLACES).map(row)))
        (parts::left_out(places.len(), LISTED_PLACES, "more place"))
    }
}

fn place_row(place: &PlaceSummary, link: &str) -> Markup {
    let setup = setup(place);
    html! {
        tr {
            td.wide {
                a href=(link) { (parts::device(place.device())) } (parts::target(&setup.target))
            }
            td.long { (place::toolchains(place)) }
            td { (parts::code(&setup.code)) }
            td.number { (number(place.records)) }
            td.number { (number(place.failures)) }
            td.number { (place::best_time(place)) }
            td.number { (place::margin(place)) }
            td { @if !place.has_old_code { (place::caveats(&place.caveats)) } }
        }
    }
}

fn tensor_table(tensors: &[DescribedTensor]) -> Markup {
    if tensors.is_empty() {
        return html! { p.note { "Its key states no tensors, and none are attached." } };
    }
    let listed = tensors.iter().enumerate().take(LISTED_TENSORS);
    let rows = listed.map(|(position, tensor)| tensor_row(position, tensor));
    table::plain(&["Tensor", "Shape", "Type", "Layout", "Bytes>"], rows)
}

fn tensor_row(position: usize, tensor: &DescribedTensor) -> Markup {
    html! {
        tr {
            td {
                @if tensor.name.is_empty() { (position) } @else { (cut(&tensor.name, 40)) }
            }
            td.code { (cut(&format!("{:?}", tensor.shape), 60)) }
            td title=(tensor.ge_dtype) { (cut(&tensor.dtype, 20)) }
            td title=(tensor.ge_format) { (cut(&tensor.layout, 20)) }
            td.number { (tensor.byte_size.map(number).unwrap_or_default()) }
        }
    }
}
