//! The files and runs that records came from, by name. Those that name no device are marked.

use axum::extract::State;
use itertools::Itertools;
use maud::{Markup, html};

use crate::{
    model::{Filter, Invalid},
    service::{At, RecordQuery},
    store::SourceCounts,
    web::{
        Site, found,
        layout::{self, PageResult, Tab},
        lists,
        parts::{self, Tone, badge, number},
        table::{Column, Table},
        url::{NO_DEVICE, Url},
        visit::Visit,
    },
};

/// How many sources are read, by name.
const SOURCES: usize = 5000;

const TABLE: Table<SourceCounts> = Table(&[
    Column::text("Source", |source| source.name.clone()),
    Column::text("Tuner", |source| source.labels.tuners.iter().join(" ")),
    Column::text("Device", |source| source.labels.devices.iter().join(" ")),
    Column::text("Toolchain", |source| {
        source.labels.toolchains.iter().join(" ")
    }),
    Column::number("Records>", |source: &SourceCounts| {
        Some(source.records as f64)
    })
    .highest_first(),
    Column::number("Failed>", |source: &SourceCounts| {
        Some(source.failures as f64)
    })
    .highest_first(),
    Column::number("Measured", |source: &SourceCounts| Some(source.last_time)).highest_first(),
]);

pub async fn page(State(Site { service, .. }): State<Site>, visit: Visit) -> PageResult {
    let url = &visit.url;
    let words = url.search()?.words;
    let only_unlabelled = url.has("state", "unlabelled")?;
    let revision = service.revisions.resolve(&At::Latest).await?;
    let reading = service
        .inventory
        .sources(records(url)?, revision, None, SOURCES + 1);
    let mut sources = reading.await?;
    let has_more = sources.len() > SOURCES;
    sources.truncate(SOURCES);
    sources.retain(|source| lists::has_words(&source.name, &words));
    sources.retain(|source| source.unnamed > 0 || !only_unlabelled);

    let controls = html! {
        (lists::tuner_and_device_menus(&service, url).await?)
        (lists::checkbox(url, "state", "unlabelled", "only unlabelled"))
    };
    let body = html! {
        p.lead { "A source is a file or a run. It is unlabelled if records of it name no device." }
        (lists::search_form(url, "Part of a name", controls))
        @if has_more {
            p.note {
                "Only the first " (number(SOURCES)) " by name are searched, sorted and listed. "
                "Choose a tuner or a device to see others."
            }
        }
        @if sources.is_empty() {
            (lists::no_records(&visit))
        } @else {
            (TABLE.paged(sources, url, |source| row(source, &visit))?)
        }
    };
    Ok(layout::page(Tab::Sources, "Sources", body))
}

/// The records that the parameters choose.
pub fn records(url: &Url) -> Result<RecordQuery, Invalid> {
    let search = url.search()?;
    let filter = Filter {
        tuner: search.tuner,
        device: search.device,
        source: url.source()?.into(),
        toolchain: url.toolchain()?.into(),
        ..Filter::default()
    };
    Ok(RecordQuery {
        filter,
        ..RecordQuery::default()
    })
}

fn row(source: &SourceCounts, visit: &Visit) -> Markup {
    let labels = &source.labels;
    let flags = [
        ("source", source.name.as_str()),
        ("from-device", NO_DEVICE),
        ("device", "DEVICE"),
    ];
    html! {
        tr {
            td.wide {
                a href=(found::workloads_of(&source.name)) { (parts::source_name(&source.name)) }
                @if source.unnamed > 0 {
                    details {
                        summary { "Name its device" }
                        (parts::command(&visit.commands.line("relabel", &flags)))
                    }
                }
            }
            td { (parts::first_names(&labels.tuners)) }
            td.long {
                (parts::first_names(&labels.devices))
                @if source.unnamed > 0 { (badge(Tone::Warn, "unlabelled")) }
                @if source.unnamed > 0 && source.unnamed < source.records {
                    small { (number(source.unnamed)) " of " (number(source.records)) }
                }
            }
            td.long.code { (parts::first_names(&labels.toolchains)) }
            td.number {
                (number(source.records))
                @if source.shared > 0 {
                    small title="Entries that another source stored first" {
                        "and " (number(source.shared)) " shared"
                    }
                }
            }
            td.number { (number(source.failures)) }
            td { (parts::ago(source.last_time, visit.now)) }
        }
    }
}
