//! Every trial of one place, also those that do not count.

use axum::extract::State;
use maud::{Markup, html};

use super::workload::{lead, named_by};
use crate::{
    model::Status,
    service::{At, Error, PlaceSummary, PlaceTrial, TrialDetails, Tried},
    text::display::{date, duration},
    web::{
        Site,
        layout::{self, PageResult, Tab},
        lists,
        parts::{self, Tone, badge, cut, number},
        place,
        progress::why_set_aside,
        table::{Column, Table},
        visit::Visit,
    },
};

const TABLE: Table<PlaceTrial> = Table(&[
    Column::number("Trial>", |trial: &PlaceTrial| Some(trial.number as f64)).highest_first(),
    Column::number("Time>", |trial| trial.record.timed_cost()),
    Column::fixed("Config"),
    Column::number("Toolchain", |trial| Some(trial.toolchain as f64)),
    Column::number("Measured", |trial: &PlaceTrial| Some(trial.record.time)).highest_first(),
    Column::fixed("From"),
]);

pub async fn page(State(Site { service, .. }): State<Site>, visit: Visit) -> PageResult {
    let url = &visit.url;
    let survey = &service.survey;
    let revision = service.revisions.resolve(&At::Latest).await?;
    let Tried { workload, places } = survey.tried(&named_by(url)?, revision).await?;
    let place = chosen_place(&places, url.parsed("series")?)?;

    let mut trials = survey.trials(place, revision).await?;
    let read = trials.all.len();
    let next = TABLE.keep_page(&mut trials.all, url)?;
    let details = survey.trial_details(&trials.all).await?;

    let rows = trials.all.iter().zip(&details).map(|(trial, details)| {
        let toolchain = &trials.toolchains[trial.toolchain];
        row(place, trial, details, toolchain)
    });
    let body = html! {
        (lead(&workload))
        h2 { (place::name(place)) }
        @if place.has_old_code {
            p { (badge(Tone::Plain, "Old code")) " This device has stored other code since." }
        }
        @if trials.is_incomplete {
            p.note {
                "Only the fastest " (number(read)) " of " (number(place.records))
                " records are numbered, sorted and listed."
            }
        }
        (TABLE.show(url, rows))
        (lists::pager(url, next))
    };
    let title = format!("Trials of {}", parts::title(&workload));
    Ok(layout::page(Tab::Workloads, &title, body))
}

/// The place that has this series, or with none the first.
fn chosen_place(places: &[PlaceSummary], series: Option<i64>) -> Result<&PlaceSummary, Error> {
    let is_chosen = |place: &&PlaceSummary| {
        let mut numbers = place.series.iter().map(|one| one.seq);
        series.is_none_or(|wanted| numbers.any(|number| number == wanted))
    };
    let why = "The workload has no records there. They may have been relabelled or retracted.";
    let found = places.iter().find(is_chosen);
    found.ok_or_else(|| Error::NotFound(why.into()))
}

fn row(
    place: &PlaceSummary,
    trial: &PlaceTrial,
    details: &TrialDetails,
    toolchain: &str,
) -> Markup {
    html! {
        tr.aside[trial.set_aside.is_some()] {
            td.number title={ "Record " (details.id) } { (number(trial.number)) }
            td.number { (time(place, trial)) }
            td.wide {
                span.code { (cut(&details.config, 240)) }
                @if !details.error.is_empty() { small.error { (cut(&details.error, 200)) } }
                @if let Some(cause) = trial.set_aside {
                    small { "Left out: a record " (why_set_aside(cause)) }
                }
            }
            td.long { (parts::toolchain(toolchain)) }
            td {
                span.time { (date(trial.record.time).trim_end_matches(" UTC")) }
                @if !details.has_timestamp { small { "when it was stored" } }
            }
            td.long {
                (parts::source_name(&details.source.name))
                @if details.line > 0 { small { "line " (number(details.line)) } }
                @if !details.source.worker.is_empty() {
                    small { (cut(&details.source.worker, 48)) }
                }
            }
        }
    }
}

fn time(place: &PlaceSummary, trial: &PlaceTrial) -> Markup {
    let record = trial.record;
    let has_won = place.winner.is_some_and(|winner| winner.seq == record.seq);
    html! {
        @match record.status {
            Status::Timed => (duration(record.cost)),
            Status::Untimed => "untimed",
            Status::Failed => (badge(Tone::Bad, "failed")),
        }
        @if has_won {
            div { (badge(Tone::Good, "winner")) }
        } @else if let Some((cost, best)) = record.timed_cost().zip(place.best_cost()) {
            @if cost >= best { small { (parts::slower(cost, best)) " slower" } }
        }
    }
}
