//! The list of lookups that missed, the most frequent first.

use axum::extract::State;
use maud::{Markup, html};

use super::jobs::{need_cells, state_badge};
use crate::{
    model::{fleet::NeedId, split_page},
    service::{MissKind, MissedLookup},
    store::{MissFilter, MissRank},
    web::{
        Site,
        layout::{self, PageResult, Tab},
        lists::{self, ROWS},
        parts::{self, number},
        visit::Visit,
    },
};

const TITLES: [&str; 6] = ["Lookups>", "Workload", "Device", "Why", "Job", "Last"];

pub async fn page(State(site): State<Site>, visit: Visit) -> PageResult {
    let fleet = site.fleet()?;
    let url = &visit.url;
    let after = match url.text("page") {
        "" => None,
        text => Some(parse_rank(text).ok_or_else(|| url.invalid("page"))?),
    };
    let filter = MissFilter {
        search: url.search()?,
        after,
        ..MissFilter::default()
    };

    let fetched = fleet.misses(&filter, ROWS + 1, visit.now).await?;
    let (misses, last) = split_page(&fetched, ROWS);
    let next = last.map(|last| format_rank(last.count.rank()));
    let menus = lists::tuner_and_device_menus(&site.service, url).await?;

    let body = html! {
        (lists::search_form(url, "Name, device or shape", menus))
        (table(misses, &visit))
        (lists::pager(url, next))
    };
    Ok(layout::page(Tab::Fleet, "Misses", body))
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

pub fn table(misses: &[MissedLookup], visit: &Visit) -> Markup {
    if misses.is_empty() {
        let how_to_fill = html! {
            p {
                "None. "
                "A lookup that finds no config for its device shows here until that is tuned."
            }
        };
        return lists::empty(&visit.url, how_to_fill);
    }
    parts::table(&TITLES, misses.iter().map(|miss| row(miss, visit.now)))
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

fn why(kind: MissKind) -> &'static str {
    match kind {
        MissKind::NeverTried => "never tried",
        MissKind::AllFailed => "every trial failed",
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
            span.pair { (job.id) " " (state_badge(job.state)) }
        } @else if miss.needs_module {
            i { "needs its module" }
        } @else if miss.count.need.workload.tuner.is_empty() {
            i { "names no tuner" }
        }
    }
}
