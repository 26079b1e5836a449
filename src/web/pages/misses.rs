//! The list of lookups that missed, the most frequent first.

use axum::extract::State;
use maud::{Markup, html};

use super::jobs::{need_cells, state_badge};
use crate::{
    model::fleet::NeedId,
    service::{MissKind, MissedLookup, Result, Service},
    store::{MissFilter, MissRank},
    web::{
        Site,
        layout::{self, PageResult},
        lists::{self, ROWS, SORTED_ROWS},
        parts::{self, number},
        table::{Column, Table},
        url::Url,
        visit::Visit,
    },
};

const TABLE: Table<MissedLookup> = Table(&[
    Column::number("Lookups>", |miss: &MissedLookup| {
        Some(miss.count.lookups as f64)
    }),
    Column::text("Workload", |miss| {
        parts::workload_text(&miss.count.need.workload)
    }),
    Column::text("Device", |miss| {
        parts::device_text(miss.count.need.device.as_ref())
    }),
    Column::text("Why", |miss| why(miss.kind).into()),
    Column::number("Job", |miss| miss.job.as_ref().map(|job| job.id as f64)),
    Column::number("Last", |miss: &MissedLookup| Some(miss.count.last_time)).highest_first(),
]);

pub async fn page(State(site): State<Site>, visit: Visit) -> PageResult {
    let fleet = site.fleet()?;
    let url = &visit.url;
    let mut filter = MissFilter {
        search: url.search()?,
        ..MissFilter::default()
    };

    let (misses, note, pager) = if TABLE.chosen_sort(url)?.is_some() {
        let mut misses = fleet.misses(&filter, SORTED_ROWS + 1, visit.now).await?;
        let note = lists::keep_sortable(&mut misses, "most frequent misses");
        let next = TABLE.keep_page(&mut misses, url)?;
        (misses, note, lists::pager(url, next))
    } else {
        if !url.is_first_page() {
            let rank = parse_rank(url.text("page"));
            filter.after = Some(rank.ok_or_else(|| url.invalid("page"))?);
        }
        let mut misses = fleet.misses(&filter, ROWS + 1, visit.now).await?;
        let next = (misses.len() > ROWS).then(|| format_rank(misses[ROWS - 1].count.rank()));
        misses.truncate(ROWS);
        (misses, html! {}, lists::pager(url, next))
    };
    let menus = lists::tuner_and_device_menus(&site.service, url).await?;

    let body = html! {
        (lists::search_form(url, "Name, device or shape", menus))
        (note)
        (table(&site.service, misses, &visit, url).await?)
        (pager)
    };
    layout::fleet_page(url, false, "Misses", body)
}

/// The parameter `page` holds the rank of the last miss on the page before.
fn format_rank(rank: MissRank) -> String {
    format!("{}_{}", rank.lookups, rank.need.0)
}

fn parse_rank(text: &str) -> Option<MissRank> {
    let (lookups, need) = text.split_once('_')?;
    Some(MissRank {
        lookups: lookups.parse().ok()?,
        need: NeedId(need.parse().ok()?),
    })
}

/// `list` is where the whole list is.
pub async fn table(
    service: &Service,
    mut misses: Vec<MissedLookup>,
    visit: &Visit,
    list: &Url,
) -> Result<Markup> {
    if misses.is_empty() {
        let how_to_fill = html! {
            p {
                "None. "
                "A lookup that finds no config for its device shows here until that is tuned."
            }
        };
        return Ok(lists::empty(list, how_to_fill));
    }
    for miss in &mut misses {
        service
            .survey
            .describe(&mut miss.count.need.workload, visit.now)
            .await?;
    }
    Ok(TABLE.show(list, misses.iter().map(|miss| row(miss, visit.now))))
}

fn row(miss: &MissedLookup, now: f64) -> Markup {
    let count = &miss.count;
    let workload = &count.need.workload;
    let is_stored = miss.kind != MissKind::NeverTried && !workload.tuner.is_empty();
    let link = is_stored.then(|| parts::workload_url(workload));
    html! {
        tr {
            td.number { (number(count.lookups)) }
            (need_cells(&count.need, link))
            td {
                (why(miss.kind))
                @if count.borrowed > 0 {
                    small { (number(count.borrowed)) " borrowed a config" }
                }
            }
            td { (job(miss)) }
            td { (parts::ago(count.last_time, now)) }
        }
    }
}

pub fn why(kind: MissKind) -> &'static str {
    match kind {
        MissKind::NeverTried => "never tried",
        MissKind::AllFailed => "every config failed or is banned",
        MissKind::Ambiguous => "ambiguous",
        MissKind::OtherDevices => "tuned on other devices",
        MissKind::UnnamedOnly => "tuned with no device named",
        MissKind::OtherTargets => "tuned for other targets",
        MissKind::OtherCode => "tuned for other code",
        MissKind::OtherToolchains => "tuned under other toolchains",
    }
}

/// The job for this miss, or why none can be made.
fn job(miss: &MissedLookup) -> Markup {
    html! {
        @if let Some(job) = &miss.job {
            span.pair { (job.id) " " (state_badge(job)) }
        } @else if miss.needs_module {
            i { "needs its module" }
        } @else if miss.count.need.workload.tuner.is_empty() {
            i { "names no tuner" }
        }
    }
}
