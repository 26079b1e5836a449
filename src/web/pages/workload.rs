//! One workload: is more tuning worth it, in each place where it was tried?

use axum::extract::State;
use maud::{Markup, html};

use super::workloads::best;
use crate::{
    learning::curve::{NOISE, Outlook},
    model::{Device, Workload, json::compact, shorten},
    service::{At, IdOrKey, PlaceSummary, Progress, Tried, WorkloadRef},
    tuners,
    web::{
        Site, chart, configs,
        layout::{self, Page, Tab},
        parts::{self, badge, count, cut, number},
        request::Visit,
    },
    wire::{self, pb},
};

/// How many places a page shows in full, and how many it lists.
const PLACES: usize = 8;
const LISTED_PLACES: usize = 100;
const CAUSES: usize = 8;
const TENSORS: usize = 100;

pub async fn page(State(Site { service, .. }): State<Site>, visit: Visit) -> Page {
    let url = &visit.url;
    let by = IdOrKey::id_prefix(url.path().rsplit('/').next().unwrap_or_default())?;
    let (device, revision) = (
        url.search()?.device,
        service.revisions.resolve(&At::Latest).await?,
    );
    let Tried { workload, places } = service
        .survey
        .tried(
            &WorkloadRef {
                by,
                tuner: String::new(),
                variant: None,
            },
            revision,
        )
        .await?;
    let tensors = wire::catalog::described_tensors(
        &workload,
        service.catalog.attachment(workload.id, revision).await?,
    )?;

    let chosen: Vec<&PlaceSummary> = places
        .iter()
        .filter(|place| device.accepts(place.device()))
        .collect();
    let (shown, next) = url.page_of(&chosen, PLACES)?;
    let mut sections = Vec::new();
    for place in shown {
        sections.push(section(
            place,
            &service.survey.progress(place, revision).await?,
            &visit,
            service.fleet.is_on(),
        ));
    }
    let body = html! {
        p.lead { (workload.tuner) " " (workload.variant) " · " code { (workload.id) } }
        .columns {
            div { h2 { "Where it was tried" } (place_table(&workload, &places)) }
            div { h2 { "Tensors" } (tensor_table(&workload, &tensors)) }
        }
        @if chosen.len() < places.len() {
            p.note {
                @if chosen.is_empty() { "It has no records on this device. " } @else { "One device is shown. " }
                a href=(parts::workload_url(&workload)) { "Show every device" }
            }
        }
        @for section in sections { (section) }
        (parts::pager(url, next))
    };
    Ok(layout::page(Tab::Workloads, &workload.name, body))
}

fn place_table(workload: &Workload, places: &[PlaceSummary]) -> Markup {
    let rows = html! { @for place in places.iter().take(LISTED_PLACES) { tr {
        td.wide {
            a href=(parts::workload_url(workload).on(place.device())) { (parts::device(place.device())) }
            small.code { (cut(&setting(place), 60)) }
        }
        td.number { (number(place.records)) }
        td.number { (number(place.failures)) }
        td.number { (best(place)) }
    } } };
    html! {
        @if places.is_empty() {
            p.note { "Nowhere: all its records are retracted. " code { "tunedb records --retracted" } " says why." }
        } @else {
            (parts::table(&["Device", "Records>", "Failed>", "Best>"], rows))
        }
        @if places.len() > LISTED_PLACES { p.note { "And " (count(places.len() - LISTED_PLACES, "more place")) "." } }
    }
}

fn tensor_table(workload: &Workload, tensors: &[pb::Tensor]) -> Markup {
    let rows = html! { @for (position, tensor) in tensors.iter().enumerate().take(TENSORS) { tr {
        td { @if tensor.name.is_empty() { (position) } @else { (cut(&tensor.name, 40)) } }
        td.code { (cut(&format!("{:?}", tensor.shape), 60)) }
        td title=(tensor.ge_dtype) { (cut(&tensor.dtype, 20)) }
        td title=(tensor.ge_format) { (cut(&tensor.layout, 20)) }
        td.number { (tensor.byte_size.map(number).unwrap_or_default()) }
    } } };
    html! {
        @if tensors.is_empty() {
            p.note { "Its key states none, and none are attached." }
        } @else {
            (parts::table(&["Tensor", "Shape", "Type", "Layout", "Bytes>"], rows))
        }
        details open[tensors.is_empty()] { summary { "Key" } pre { (shorten(&compact(workload.key.json()), 20_000)) } }
    }
}

/// The toolchain, if it is part of what makes this place.
fn toolchain(place: &PlaceSummary) -> &str {
    let setup = &place.series[0].setup;
    if tuners::named(&setup.workload.tuner).needs().same_toolchain {
        &setup.toolchain
    } else {
        ""
    }
}

fn setting(place: &PlaceSummary) -> String {
    format!(
        "{} {}",
        place.series[0].setup.target.brief(),
        toolchain(place)
    )
    .trim()
    .into()
}

fn section(place: &PlaceSummary, progress: &Progress, visit: &Visit, has_fleet: bool) -> Markup {
    let setup = &place.series[0].setup;
    let (id, device) = (
        setup.workload.id.to_string(),
        place.device().map_or("", Device::name),
    );
    let flags = [
        ("workload", &*id),
        ("target", setup.target.text().trim()),
        ("device", device),
        ("toolchain", toolchain(place)),
    ];
    let chart = chart::chart(&progress.curve).filter(|_| progress.curve.trials.len() > 1);
    html! { section.place {
        h2 { (parts::device(place.device())) " " span.code { (cut(&setting(place), 100)) } }
        p.outlook { (outlook(place, progress)) }
        .beside {
            @if let Some(chart) = chart { div { (chart) } }
            @if !progress.top.is_empty() { div { (configs::top(&progress.top)) } }
        }
        .columns {
            @if place.failures > 0 { div { h3 { "Failures" } (failures(place, progress)) } }
            @if progress.curve.timed().nth(1).is_some() {
                div { h3 { "Profile" } (configs::profile(&progress.profile, place.records)) }
            }
        }
        @if !progress.top.is_empty() { h3 { "Get the best config" } (parts::command(&visit.command("best", &flags))) }
        @if has_fleet { h3 { "Have a worker tune it" } (parts::command(&visit.command("jobs create", &flags))) }
    } }
}

fn outlook(place: &PlaceSummary, progress: &Progress) -> Markup {
    let (curve, noise) = (&progress.curve, 100.0 * NOISE);
    let trials = curve.trials.len();
    html! {
        @match curve.outlook() {
            _ if place.failures == place.records => { (badge("bad", "Only failures")) " No trial here has worked." }
            _ if place.best_cost.is_none() => {
                (badge("plain", "Untimed")) " Its source kept winners, but not their times."
            }
            Outlook::TooFewTrials => {
                (badge("plain", "Too few trials")) " With " (count(curve.timed().count(), "timed trial"))
                " stored, there is no telling what more would gain."
            }
            Outlook::Improving { at } => {
                (badge("warn", "Still improving")) " It came within " (noise) "% of its best only at trial "
                (number(at)) " of " (number(trials)) ", so more trials may pay."
            }
            Outlook::Levelled { at } => {
                (badge("good", "Levelled off")) " The " (count(trials - at, "trial")) " after trial " (number(at))
                " gained less than " (noise) "%, so more of the same search is unlikely to pay."
            }
        }
        @if place.device().is_none() { " These records name no device, so they may mix machines." }
        @if progress.is_cut {
            " Only the fastest " (number(trials)) " of " (number(place.records)) " records are drawn and counted."
        }
    }
}

fn failures(place: &PlaceSummary, progress: &Progress) -> Markup {
    let causes = progress.causes.ranked();
    let read: u64 = causes.iter().map(|cause| cause.trials).sum();
    let rows = html! { @for cause in causes.iter().take(CAUSES) { tr {
        td.wide { (cause.kind) small.code { (cause.example) } }
        td.number { (number(cause.trials)) }
    } } };
    html! {
        (parts::table(&["Cause", "Trials>"], rows))
        @if causes.len() > CAUSES { p.note { "And " (count(causes.len() - CAUSES, "rarer cause")) "." } }
        @if read < place.failures {
            p.note { "These are the first " (number(read)) " of " (number(place.failures)) "." }
        }
    }
}
