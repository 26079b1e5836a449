//! What is tuned where: for each tuner, its operators against devices.

use std::collections::HashMap;

use axum::extract::State;
use maud::{Markup, html};

use crate::{
    model::Device,
    service::{At, Cell, Operator, now},
    web::{
        Site,
        layout::{self, Page, Tab},
        parts::{self, ROWS, badge, count, number},
        request::{Url, Visit},
    },
};

const TUNERS: usize = 10;
const FEW_OPERATORS: usize = 8;
const COLUMNS: usize = 40;
/// With more columns than this their titles stand upright, so that they fit.
const WIDE_COLUMNS: usize = 8;

pub async fn page(State(Site { service, .. }): State<Site>, visit: Visit) -> Page {
    let url = &visit.url;
    let (search, revision) = (url.search()?, service.revisions.resolve(&At::Latest).await?);
    let matrix = service.survey.matrix(&search, now()).await?;
    let choices = super::choices(&service, url).await?;
    // One tuner's operators come in pages. Of several tuners, a page has the first few of each.
    let (own, no_tuners) = matrix.operators.split_at(
        matrix
            .operators
            .partition_point(|one| !one.tuner.is_empty()),
    );
    let tuners: Vec<&[Operator]> = own.chunk_by(|a, b| a.tuner == b.tuner).collect();
    let (tuners, next) = match tuners[..] {
        [only] => url
            .page_of(only, ROWS)
            .map(|(page, next)| (vec![(page, page.len())], next))?,
        _ => url
            .page_of(&tuners, TUNERS)
            .map(|(page, next)| (page.iter().map(|all| first_few(all)).collect(), next))?,
    };
    let body = html! {
        p.lead { (count(matrix.records, "record")) " at revision " (number(revision)) "." }
        (parts::search_form(url, "Operator, device or shape", choices))
        @if matrix.operators.is_empty() {
            (super::nothing_stored(&visit))
        } @else {
            p.note {
                "Each number counts workloads: " (badge("good", "tuned")) " " (badge("bad", "✕ only failed")) " "
                (badge("warn", "? missed by a lookup"))
                @if matrix.is_cut {
                    " There is more than fits here, so some are left out. Narrow the search to see them."
                }
            }
        }
        @for (shown, all) in tuners {
            @let tuner = &shown[0].tuner;
            h2 {
                (tuner) " "
                @if shown.len() < all {
                    a.more href=(url.clone().with("page", "").with("tuner", tuner)) { "All " (count(all, "operator")) }
                }
            }
            (matrix_table(shown, url))
        }
        @if next.is_none() && !no_tuners.is_empty() {
            h2 { "Lookups that named no tuner " a.more href="/fleet/misses" { "All misses" } }
            (matrix_table(first_few(no_tuners).0, url))
        }
        (parts::pager(url, next))
    };
    Ok(layout::page(Tab::Coverage, "What is tuned where", body))
}

/// The first few, and how many there are.
fn first_few(operators: &[Operator]) -> (&[Operator], usize) {
    (
        &operators[..operators.len().min(FEW_OPERATORS)],
        operators.len(),
    )
}

fn matrix_table(operators: &[Operator], url: &Url) -> Markup {
    let mut rows: HashMap<Option<&Device>, usize> = HashMap::new();
    for device in operators.iter().flat_map(|operator| operator.cells.keys()) {
        *rows.entry(device.as_ref()).or_default() += 1;
    }
    let mut devices: Vec<_> = rows.keys().copied().collect();
    devices.sort_by_key(|device| (std::cmp::Reverse(rows[device]), device.map(Device::folded)));
    let left_out = devices.split_off(devices.len().min(COLUMNS)).len();
    devices.sort_by_key(|device| (device.is_none(), device.map(Device::folded)));
    html! {
        .scroll { table.matrix.many[devices.len() > WIDE_COLUMNS] {
            thead {
                tr {
                    th { "Operator" } @for device in &devices { th scope="col" { span { (parts::device(*device)) } } }
                }
            }
            tbody { @for operator in operators { tr {
                @let link = url.clone().with("tuner", &operator.tuner).with("operator", &operator.name);
                @let total = operator.total();
                @let list = if total.tuned + total.failed > 0 { "/workloads" } else { "/fleet/misses" };
                th scope="row" {
                    a href=(link.clone().at(list)) {
                        (parts::cut(&operator.name, 60))
                    }
                }
                @for device in &devices { td {
                    @if let Some(counts) = operator.cells.get(&device.cloned()) {
                        (cell(counts, link.clone().on(*device)))
                    }
                } }
            } } }
        } }
        @if left_out > 0 { p.note { "And " (count(left_out, "more device")) ". Search for one to see it." } }
    }
}

fn cell(
    Cell {
        tuned,
        failed,
        missed,
    }: &Cell,
    link: Url,
) -> Markup {
    let states = [
        (tuned, "good", "", "tuned", link.clone().at("/workloads")),
        (
            failed,
            "bad",
            "✕ ",
            "only failed",
            link.clone().at("/workloads").with("state", "failed"),
        ),
        (missed, "warn", "? ", "missed", link.at("/fleet/misses")),
    ];
    html! { @for (workloads, tone, sign, state, link) in states { @if *workloads > 0 {
        @let words = format!("{} {state}", count(*workloads, "workload"));
        a class={ "badge " (tone) } href=(link) title=(words) aria-label=(words) { (sign) (number(*workloads)) }
    } } }
}
