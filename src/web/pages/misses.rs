//! The list of lookups that missed, the most frequent first.

use axum::extract::State;
use maud::{Markup, html};

use crate::{
    model::fleet::{JobState, Need, NeedId},
    service::{MissKind, MissedLookup, now},
    store::{MissFilter, MissRank},
    web::{
        Site,
        layout::{self, Page, Tab},
        parts::{self, ROWS, badge, cut, number},
        request::{Url, Visit},
    },
};

pub async fn page(State(site): State<Site>, visit: Visit) -> Page {
    let (service, url, now) = (site.fleet()?, &visit.url, now());
    let after = match url.text("page") {
        "" => None,
        text => Some(rank(text).ok_or_else(|| url.wrong("page"))?),
    };
    let fetched = service
        .misses(
            &MissFilter {
                search: url.search()?,
                after,
                ..MissFilter::default()
            },
            ROWS + 1,
            now,
        )
        .await?;
    let (misses, last) = parts::shown(&fetched, ROWS);
    let choices = super::choices(&site.service, url).await?;
    let body = html! {
        (parts::search_form(url, "Name, device or shape", choices))
        (table(misses, &visit, now))
        (parts::pager(url, last.map(|last| format!("{}_{}", last.count.lookups, last.count.need.id().0))))
    };
    Ok(layout::page(Tab::Fleet, "Misses", body))
}

fn rank(text: &str) -> Option<MissRank> {
    let (lookups, need) = text.split_once('_')?;
    Some(MissRank {
        lookups: lookups.parse().ok()?,
        need: NeedId(need.parse().ok()?),
    })
}

pub fn table(misses: &[MissedLookup], visit: &Visit, now: f64) -> Markup {
    if misses.is_empty() {
        let why = html! { p { "None. A lookup that finds no config for its device shows here until that is tuned." } };
        return parts::empty(&visit.url, why);
    }
    let rows = html! { @for MissedLookup { count, kind, needs_module, job } in misses { tr {
        @let workload = &count.need.workload;
        @let is_stored = *kind != MissKind::NeverTried && !workload.tuner.is_empty();
        td.number { (number(count.lookups)) }
        (need_cells(&count.need, is_stored.then(|| parts::workload_url(workload))))
        td { (why(*kind)) @if count.borrowed > 0 { small { (number(count.borrowed)) " borrowed a config" } } }
        td {
            @match job {
                Some(job) => span.pair { (job.id) " " (state(job.state)) },
                None if *needs_module => i { "needs its module" },
                None if workload.tuner.is_empty() => i { "names no tuner" },
                None => {}
            }
        }
        td { (parts::ago(count.last_time, now)) }
    } } };
    parts::table(
        &["Lookups>", "Workload", "Device", "Why", "Job", "Last"],
        rows,
    )
}

fn why(kind: MissKind) -> &'static str {
    match kind {
        MissKind::NeverTried => "never tried",
        MissKind::AllFailed => "every trial failed",
        MissKind::Ambiguous => "ambiguous",
        MissKind::OtherDevices => "tuned on other devices",
        MissKind::UnnamedOnly => "tuned with no device named",
        MissKind::OtherTargets => "tuned for other targets",
        MissKind::OtherToolchains => "tuned under other toolchains",
    }
}

/// The columns for a workload and a device.
pub fn need_cells(need: &Need, link: Option<Url>) -> Markup {
    html! {
        td.wide { (parts::workload(&need.workload, link)) }
        td { (parts::device(need.device.as_ref())) small.code { (cut(&need.target.brief(), 32)) } }
    }
}

pub fn state(state: JobState) -> Markup {
    let tone = match state {
        JobState::Running => "busy",
        JobState::Done => "good",
        JobState::Parked => "bad",
        JobState::Queued | JobState::Cancelled => "plain",
    };
    badge(tone, state.name())
}
