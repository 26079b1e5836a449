//! One workload: its tensors, and a section for each place where it was tried.

use axum::extract::State;
use maud::{Markup, html};

use crate::{
    model::{Invalid, Workload},
    service::{At, IdOrKey, PlaceSummary, Tried, WorkloadRef},
    web::{
        Site, bans,
        layout::{self, PageResult, Tab},
        lists,
        parts::{self, cut, number},
        place,
        url::Url,
        visit::Visit,
    },
    wire::attachment::{self, DescribedTensor},
};

/// How many places get a section on one page.
const SECTIONS: usize = 8;
const LISTED_PLACES: usize = 100;
const LISTED_TENSORS: usize = 100;

pub async fn page(State(Site { service, .. }): State<Site>, visit: Visit) -> PageResult {
    let url = &visit.url;
    let reference = named_by(url)?;
    let device = url.search()?.device;

    let revision = service.revisions.resolve(&At::Latest).await?;
    let Tried { workload, places } = service.survey.tried(&reference, revision).await?;
    let stored = service.catalog.attachment(workload.id, revision).await?;
    let tensors = attachment::tensors(&workload, stored.as_deref())?;
    let bans = service.records.bans_of(&workload, revision).await?;

    let chosen: Vec<&PlaceSummary> = places
        .iter()
        .filter(|place| device.accepts(place.device()))
        .collect();
    let (on_page, next) = url.page_of(&chosen, SECTIONS)?;
    let has_fleet = service.fleet.is_on();
    let mut sections = Vec::new();
    for place in on_page {
        let progress = service.survey.progress(place, revision).await?;
        sections.push(place::section(place, &progress, &visit.commands, has_fleet));
    }

    let body = html! {
        p.lead { (workload.tuner) " " (workload.variant) " · " code { (workload.id) } }
        .columns {
            div { h2 { "Where it was tried" } (place_table(&workload, &places)) }
            div { h2 { "Tensors" } (tensor_table(&workload, &tensors)) }
        }
        (bans::section(&bans))
        @if chosen.len() < places.len() { (one_device_note(&workload, &chosen)) }
        @for section in sections { (section) }
        (lists::pager(url, next))
    };
    Ok(layout::page(Tab::Workloads, &workload.name, body))
}

/// The last part of the path is the workload's id, or the start of it.
fn named_by(url: &Url) -> Result<WorkloadRef, Invalid> {
    let id = url.path().rsplit('/').next().unwrap_or_default();
    Ok(WorkloadRef {
        by: IdOrKey::id_prefix(id)?,
        tuner: String::new(),
        variant: None,
    })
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

fn place_table(workload: &Workload, places: &[PlaceSummary]) -> Markup {
    if places.is_empty() {
        return html! {
            p.note {
                "Nowhere: all its records are retracted. "
                code { "tunedb records --retracted" } " says why."
            }
        };
    }
    let listed = places.iter().take(LISTED_PLACES);
    let rows = listed.map(|place| place_row(workload, place));
    html! {
        (parts::table(&["Device", "Records>", "Failed>", "Best>"], rows))
        (parts::left_out(places.len(), LISTED_PLACES, "more place"))
    }
}

fn place_row(workload: &Workload, place: &PlaceSummary) -> Markup {
    let link = parts::workload_url(workload).with_device(place.device());
    html! {
        tr {
            td.wide {
                a href=(link) { (parts::device(place.device())) }
                small.code { (cut(&place::target_and_toolchain(place), 60)) }
                @if let Some(code) = place::code(place) { small.code { (code) } }
            }
            td.number { (number(place.records)) }
            td.number { (number(place.failures)) }
            td.number { (place::best_time(place)) }
        }
    }
}

fn tensor_table(workload: &Workload, tensors: &[DescribedTensor]) -> Markup {
    let listed = tensors.iter().enumerate().take(LISTED_TENSORS);
    let rows = listed.map(|(position, tensor)| tensor_row(position, tensor));
    html! {
        @if tensors.is_empty() {
            p.note { "Its key states none, and none are attached." }
        } @else {
            (parts::table(&["Tensor", "Shape", "Type", "Layout", "Bytes>"], rows))
        }
        details open[tensors.is_empty()] {
            summary { "Key" }
            (parts::json_block(workload.key.json()))
        }
    }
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
