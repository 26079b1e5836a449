//! The list of winners, with their margins and caveats.

use axum::extract::State;
use maud::{Markup, html};

use super::workloads::listing;
use crate::{
    service::{At, PlaceSummary},
    web::{
        Site,
        layout::{self, PageResult, Tab},
        lists,
        parts::{self, count, number},
        place::{self, setup},
        table::{Column, Table},
        visit::Visit,
    },
};

/// How many workloads have their winners listed.
const WORKLOADS: usize = 2000;
/// The caveats that a winner can have with no query.
const CAVEATS: [&str; 3] = ["unconfirmed", "old_toolchain", "other_code"];

const TABLE: Table<PlaceSummary> = Table(&[
    Column::text("Workload", |place| {
        parts::workload_text(&setup(place).workload)
    }),
    Column::text("Device", |place| parts::device_text(place.device())),
    Column::text("Toolchain", |place| place::winning_toolchain(place).into()),
    Column::text("Code", |place| setup(place).code.clone()),
    Column::number("Records>", |place: &PlaceSummary| {
        Some(place.records as f64)
    })
    .highest_first(),
    Column::number("Best>", PlaceSummary::best_cost),
    Column::number("Margin>", |place| place.margin),
    Column::text("Caveats", |place: &PlaceSummary| {
        place::caveat_text(&place.caveats)
    })
    .highest_first(),
]);

pub async fn page(State(Site { service, .. }): State<Site>, visit: Visit) -> PageResult {
    let url = &visit.url;
    let caveat = url.choice("caveat", &CAVEATS, |word| word)?;
    let revision = service.revisions.resolve(&At::Latest).await?;
    let (listing, note) = listing(&service, url, revision).await?;
    let mut winners = service
        .survey
        .winners(&listing, WORKLOADS, revision)
        .await?;
    if let Some(word) = caveat {
        winners
            .places
            .retain(|place| place::has_caveat(place, word));
    }

    let controls = html! {
        (lists::tuner_and_device_menus(&service, url).await?)
        (lists::menu(url, "caveat", CAVEATS))
    };
    let body = html! {
        p.lead {
            "A margin is how much slower the runner-up is. "
            "A small one on a single timing may be noise."
        }
        (lists::search_form(url, "Name, device, shape or id", controls))
        (note)
        @if winners.is_incomplete {
            p.note {
                "Only the " (count(winners.workloads, "workload")) " that changed last are "
                "sorted and listed. Narrow the search to see the others."
            }
        }
        @if winners.places.is_empty() {
            (lists::no_records(&visit))
        } @else {
            (TABLE.paged(winners.places, url, row)?)
        }
    };
    Ok(layout::page(Tab::Winners, "Winners", body))
}

fn row(place: &PlaceSummary) -> Markup {
    let workload = &setup(place).workload;
    let link = parts::workload_url(workload).with_device(place.device());
    html! {
        tr {
            td.wide { (parts::workload(workload, Some(link))) }
            (place::cells(place))
            td.number { a href=(place::trials_url(place)) { (number(place.records)) } }
            td.number { (place::best_time(place)) }
            td.number { (place::margin(place)) }
            td { (place::caveats(&place.caveats)) }
        }
    }
}
