//! One suite: how much of it each device has tuned, or each of its workloads on one device.

use std::sync::Arc;

use axum::extract::State;
use maud::{Markup, html};

use super::{compare, misses::why};
use crate::{
    model::{Device, Revision, Suite, Target, Workload},
    service::{At, Caveat, MissKind, Service, SuiteAnswer, SuiteQuery, SuiteTotals, Suites},
    text::display::{duration, percent},
    web::{
        Site,
        layout::{self, ErrorPage, PageResult, Tab},
        lists,
        parts::{self, Tone, badge, count, number, tile},
        place,
        table::{Column, Table},
        url::{Url, device_parameter},
        visit::Visit,
    },
};

/// How many of its workloads are sorted and listed.
const LISTED: usize = 10_000;
/// How many of its workloads are read to find its devices.
const SAMPLED: usize = 2000;
/// The most devices that are listed, and the most lookups for all but the first of them.
const DEVICES: usize = 30;
const LOOKUPS: usize = 10_000;

struct OnDevice {
    device: Option<Device>,
    totals: SuiteTotals,
}

const DEVICE_TABLE: Table<OnDevice> = Table(&[
    Column::text("Device", |row| parts::device_text(row.device.as_ref())),
    Column::number("Tuned>", |row| Some(row.totals.tuned as f64)),
    Column::number("Untuned>", |row| Some(row.totals.untuned as f64)),
    // A total that leaves workloads out would pass for the fastest.
    Column::number("Total time>", |row| {
        row.totals.total_cost().filter(|_| row.totals.is_complete())
    }),
    Column::fixed("Compare"),
]);

/// An answer without its record.
struct Row {
    workload: Arc<Workload>,
    is_stored: bool,
    count: u64,
    /// `None` if it is tuned.
    miss: Option<MissKind>,
    cost: Option<f64>,
    margin: Option<f64>,
    caveats: Vec<Caveat>,
}

const WORKLOAD_TABLE: Table<Row> = Table(&[
    Column::text("Workload", |row| parts::workload_text(&row.workload)),
    Column::number("Calls>", |row: &Row| Some(row.count as f64)).highest_first(),
    Column::number("Best>", |row: &Row| row.cost).highest_first(),
    Column::number("Share of time>", Row::total_cost).highest_first(),
    Column::number("Margin>", |row| row.margin),
    Column::text("Notes", |row: &Row| match row.miss {
        Some(kind) => why(kind).into(),
        None => place::caveat_text(&row.caveats),
    })
    .highest_first(),
]);

impl Row {
    fn of(answered: &SuiteAnswer) -> Self {
        let outcome = answered.answer.outcome.as_ref();
        Self {
            workload: answered.workload().clone(),
            is_stored: answered.answer.workload.is_some(),
            count: answered.entry.count,
            miss: outcome.err().map(|miss| miss.kind),
            cost: answered.cost(),
            margin: outcome.ok().and_then(|hit| hit.margin),
            caveats: outcome.map(|hit| hit.caveats.clone()).unwrap_or_default(),
        }
    }

    fn total_cost(&self) -> Option<f64> {
        Some(self.cost? * self.count as f64)
    }
}

/// A name may hold any character, so it is a parameter and not a part of the path.
pub fn url(suite: &Suite) -> Url {
    Url::new("/suite").with("name", &suite.name)
}

pub async fn page(State(Site { service, .. }): State<Site>, visit: Visit) -> PageResult {
    let url = &visit.url;
    let suite = service
        .suites
        .named(&Suite::parse_name("name", url.text("name"))?)
        .await?;
    let revision = service.revisions.resolve(&At::Latest).await?;
    let mut query = SuiteQuery {
        label: Device::parse(url.text("device"))?,
        target: Target::parse(url.text("target"))?.into(),
        rank: url.rank()?,
        ..SuiteQuery::default()
    };
    let sample = service.suites.entries(&suite, 0, SAMPLED).await?;
    let limit = (1 + LOOKUPS / suite.workloads.max(1)).min(DEVICES);
    let mut devices = service.survey.devices_of(&sample, limit + 1).await?;
    let has_more_devices = devices.len() > limit;
    devices.truncate(limit);
    let names: Vec<String> = devices.iter().flatten().map(Device::to_string).collect();

    let is_on_one = !url.text("device").is_empty();
    if !is_on_one && let [only] = devices.as_slice() {
        query.label = only.clone();
    }
    let content = if is_on_one || devices.len() < 2 {
        on_one_device(&service, &suite, &query, revision, &visit).await?
    } else {
        by_device(&service, &suite, &query, devices, revision, url).await?
    };
    let body = html! {
        p.lead {
            (count(suite.workloads, "workload")) " and " (count(suite.calls, "call"))
            @if !suite.source.is_empty() { ", from " (parts::source_name(&suite.source)) } ". "
            @if is_on_one { a href=(self::url(&suite)) { "Every device" } }
        }
        form action=(url.path()) {
            (lists::kept(url, &["name"]))
            (lists::text_box(url, "device", "Device", &names))
            (lists::text_box(url, "target", "Target, if it has several", &[]))
            (lists::rank_menu(url))
            button { "Show" }
        }
        (content)
        @if has_more_devices && !is_on_one {
            p.note { "These devices have the most of it. Name another to see that one." }
        }
    };
    Ok(layout::page(Tab::Suites, &suite.name, body))
}

async fn by_device(
    service: &Service,
    suite: &Suite,
    query: &SuiteQuery,
    devices: Vec<Option<Device>>,
    revision: Revision,
    url: &Url,
) -> Result<Markup, ErrorPage> {
    let leading = device_parameter(devices[0].as_ref()).to_owned();
    let mut rows = Vec::new();
    for device in devices {
        let query = SuiteQuery {
            label: device.clone(),
            ..query.clone()
        };
        let totals = service.suites.totals(suite, &query, revision).await?;
        rows.push(OnDevice { device, totals });
    }
    let row = |OnDevice { device, totals }: &OnDevice| {
        let device = device.as_ref();
        let name = device_parameter(device);
        let comparison = compare::url("device", &leading, name).with("suite", &suite.name);
        html! {
            tr {
                td {
                    a href=(url.first_page_of(url.path()).with_device(device)) {
                        (parts::device(device))
                    }
                }
                td.number { (number(totals.tuned)) }
                td.number { (badge(Tone::Warn.if_any(totals.untuned), &number(totals.untuned))) }
                td.number {
                    (totals.total_cost().map(duration).unwrap_or_default())
                    @if let Some(left_out) = totals.left_out() { small { "without " (left_out) } }
                }
                td { @if name != leading { a href=(comparison) { "with " (leading) } } }
            }
        }
    };
    Ok(DEVICE_TABLE.paged(rows, url, row)?)
}

async fn on_one_device(
    service: &Service,
    suite: &Suite,
    query: &SuiteQuery,
    revision: Revision,
    visit: &Visit,
) -> Result<Markup, ErrorPage> {
    let url = &visit.url;
    let mut totals = SuiteTotals::default();
    let mut rows = Vec::new();
    for start in (0..suite.workloads).step_by(Suites::ANSWERS_AT_ONCE) {
        let answers =
            service
                .suites
                .answers(suite, query, revision, start, Suites::ANSWERS_AT_ONCE);
        for answered in answers.await? {
            totals.add(&answered);
            if rows.len() < LISTED {
                rows.push(Row::of(&answered));
            }
        }
    }
    // Unless the reader sorts them, the untuned come first and then those that take the longest.
    let weight = |row: &Row| match row.miss {
        Some(_) => f64::INFINITY,
        None => row.total_cost().unwrap_or_default(),
    };
    rows.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    let next = WORKLOAD_TABLE.keep_page(&mut rows, url)?;
    for row in &mut rows {
        service
            .survey
            .describe(&mut row.workload, visit.now)
            .await?;
    }

    let device = query.label.as_ref().map_or("DEVICE", Device::name);
    let flags = [
        ("suite", suite.name.as_str()),
        ("device", device),
        ("target", url.text("target")),
    ];
    Ok(html! {
        (tiles(&totals))
        @if totals.untuned > 0 && service.fleet.is_on() {
            h3 { "Have workers tune what is untuned" }
            (parts::command(&visit.commands.line("jobs create", &flags)))
        }
        h2 { "Workloads" @if let Some(device) = &query.label { " on " (device) } }
        @if suite.workloads > LISTED {
            p.note {
                "Only its first " (number(LISTED)) " are sorted and listed. The figures count all."
            }
        }
        (WORKLOAD_TABLE.show(url, rows.iter().map(|row| workload_row(row, &totals, url))))
        (lists::pager(url, next))
    })
}

fn tiles(totals: &SuiteTotals) -> Markup {
    html! {
        .tiles {
            (tile(Tone::Good.if_any(totals.tuned), &number(totals.tuned), "tuned"))
            (tile(Tone::Warn.if_any(totals.untuned), &number(totals.untuned), "untuned"))
            @if let Some(cost) = totals.total_cost() {
                @let without = totals.left_out().map(|left_out| format!(", without {left_out}"));
                @let meaning = format!("in all{}", without.unwrap_or_default());
                (tile(Tone::Plain, &duration(cost), meaning))
            }
        }
    }
}

fn workload_row(row: &Row, totals: &SuiteTotals, url: &Url) -> Markup {
    let device = if row.miss.is_none() {
        url.text("device")
    } else {
        ""
    };
    let link = parts::workload_url(&row.workload).with("device", device);
    html! {
        tr {
            td.wide { (parts::workload(&row.workload, row.is_stored.then_some(link))) }
            td.number { (number(row.count)) }
            td.number {
                @match (row.miss, row.cost) {
                    (Some(_), _) => (badge(Tone::Warn, "untuned")),
                    (None, Some(cost)) => (duration(cost)),
                    (None, None) => "untimed",
                }
            }
            td.number {
                @if let Some(cost) = row.total_cost() {
                    (percent(cost / totals.cost))
                    progress value=(cost / totals.cost) aria-hidden="true" {}
                }
            }
            td.number { (row.margin.map(percent).unwrap_or_default()) }
            td { (row.miss.map_or("", why)) (place::caveats(&row.caveats)) }
        }
    }
}
