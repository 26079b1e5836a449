//! Time against shape: the workloads of a family that differ from one in only one dimension.

use std::cmp::Reverse;

use axum::extract::State;
use indexmap::IndexMap;
use itertools::Itertools;
use maud::{Markup, html};

use super::workload::{lead, named_by};
use crate::{
    model::{Invalid, shorten},
    service::{At, Dimension, PlaceSummary, Tried},
    web::{
        Site,
        chart::{
            COLOURS,
            sizes::{Line, Point, chart},
        },
        layout::{self, PageResult, Tab},
        lists,
        parts::{self, count, number},
        place::{self, setup},
        table::{Column, Table},
        url::{Url, device_parameter},
        visit::Visit,
    },
};

/// A place of the workload that has this size.
struct SizedPlace {
    size: u64,
    place: PlaceSummary,
}

const TABLE: Table<SizedPlace> = Table(&[
    Column::number("Size>", |row: &SizedPlace| Some(row.size as f64)).highest_first(),
    Column::fixed("Workload"),
    Column::text("Device", |row| parts::device_text(row.place.device())),
    Column::text("Toolchain", |row| {
        place::winning_toolchain(&row.place).into()
    }),
    Column::text("Code", |row| setup(&row.place).code.clone()),
    Column::number("Best>", |row| row.place.best_cost()),
]);

pub async fn page(State(Site { service, .. }): State<Site>, visit: Visit) -> PageResult {
    let url = &visit.url;
    let survey = &service.survey;
    let device = url.search()?.device;
    let revision = service.revisions.resolve(&At::Latest).await?;
    let Tried { workload, .. } = survey.tried(&named_by(url)?, revision).await?;
    let (dimensions, is_incomplete) = survey.dimensions(&workload).await?;

    let content = match chosen_dimension(&dimensions, url)? {
        None => html! {
            .empty {
                p { "No other workload of its family differs from it in only one dimension." }
            }
        },
        Some(chosen) => {
            let along = survey.along(&workload, chosen, &device, revision).await?;
            html! {
                (dimension_links(&dimensions, chosen, url))
                @if along.len() < chosen.workloads() {
                    p.note { "Only the " (number(along.len())) " nearest sizes are shown." }
                }
                (chart_and_table(along, chosen, url)?)
            }
        }
    };
    let body = html! {
        (lead(&workload))
        @if is_incomplete { p.note { "Its family is large, so only its start was searched." } }
        (content)
    };
    let title = format!("Time against shape: {}", parts::title(&workload));
    Ok(layout::page(Tab::Workloads, &title, body))
}

/// The value of the parameter `along` that chooses this dimension.
fn parameter(dimension: &Dimension) -> String {
    dimension.positions.iter().join(".")
}

fn chosen_dimension<'a>(all: &'a [Dimension], url: &Url) -> Result<Option<&'a Dimension>, Invalid> {
    let asked = url.text("along");
    if asked.is_empty() {
        return Ok(all.first());
    }
    let found = all.iter().find(|dimension| parameter(dimension) == asked);
    found.map(Some).ok_or_else(|| url.invalid("along"))
}

/// The workload's arguments once for each dimension, which is marked in them.
fn dimension_links(all: &[Dimension], chosen: &Dimension, url: &Url) -> Markup {
    html! {
        h2 { "Dimension" }
        nav.choices aria-label="Dimensions" {
            @for dimension in all {
                @let is_chosen = dimension.positions == chosen.positions;
                a href=(url.first_page().with("along", parameter(dimension)))
                    aria-current=[is_chosen.then_some("true")]
                {
                    span.code {
                        @for (index, text) in dimension.around.iter().enumerate() {
                            @if index > 0 { mark { (dimension.own_size) } }
                            (shorten(text, 300))
                        }
                    }
                    " " span.id { (count(dimension.workloads(), "workload")) }
                }
            }
        }
    }
}

fn chart_and_table(
    along: Vec<(u64, Tried)>,
    dimension: &Dimension,
    url: &Url,
) -> Result<Markup, Invalid> {
    let mut rows = Vec::new();
    for (size, tried) in along {
        let current = tried.places.into_iter().filter(|place| !place.has_old_code);
        rows.extend(current.map(|place| SizedPlace { size, place }));
    }
    let devices = rows.iter().map(|row| device_parameter(row.place.device()));
    let form = html! {
        form action=(url.path()) {
            (lists::menu(url, "device", devices.unique().sorted()))
            (lists::kept(url, &["along", "sort"]))
            button { "Show" }
        }
    };
    let lines = lines(&rows);
    Ok(html! {
        (form)
        @if let Some(chart) = chart(&lines, dimension.own_size) {
            .figure { (chart) }
        } @else {
            p.note { "None of these workloads has a timed winner, so there is nothing to draw." }
        }
        @if lines.len() > COLOURS.len() {
            p.note {
                "The chart has the " (COLOURS.len()) " longest of " (number(lines.len()))
                " lines. Choose a device to see the others."
            }
        }
        @if !rows.is_empty() { (TABLE.paged(rows, url, row)?) }
    })
}

/// A line for each device, target, toolchain and code, the longest first.
fn lines(rows: &[SizedPlace]) -> Vec<Line> {
    let mut lines = IndexMap::new();
    for SizedPlace { size, place } in rows {
        let Some(cost) = place.best_cost() else {
            continue;
        };
        let setup = setup(place);
        let toolchain = place::winning_toolchain(place);
        let name = (place.device(), setup.target.brief(), toolchain, &setup.code);
        let line = lines.entry(name).or_insert_with(|| Line {
            label: html! {
                (place::name(place))
                @if place::own_toolchain(place).is_empty() { " " (parts::toolchain(toolchain)) }
            },
            points: Vec::new(),
        });
        line.points.push(Point {
            size: *size,
            cost,
            link: link(place),
        });
    }
    let lines = lines.into_values();
    lines
        .sorted_by_key(|line| Reverse(line.points.len()))
        .collect()
}

fn link(place: &PlaceSummary) -> Url {
    parts::workload_url(&setup(place).workload).with_device(place.device())
}

fn row(SizedPlace { size, place }: &SizedPlace) -> Markup {
    let setup = setup(place);
    html! {
        tr {
            td.number { (number(*size)) }
            td.wide { (parts::workload(&setup.workload, Some(link(place)))) }
            (place::cells(place))
            td.number { (place::best_time(place)) }
        }
    }
}
