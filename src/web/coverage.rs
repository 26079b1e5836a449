//! What is tuned where: for each tuner, a table of its operators against devices.

use std::cmp::Reverse;

use itertools::Itertools;
use maud::{Markup, html};

use super::{
    lists::{self, ROWS},
    parts::{self, Tone, badge, count, number},
    url::Url,
};
use crate::{
    model::{Device, Invalid, split_page},
    service::{Cell, Matrix, Operator},
};

const TUNERS_PER_PAGE: usize = 10;
/// How many operators a tuner gets on a page that it shares with others.
const FEW_OPERATORS: usize = 8;
/// The most devices in a table.
const COLUMNS: usize = 40;
/// With more devices than this their titles stand upright, so that they fit.
const WIDE_COLUMNS: usize = 8;

/// `matrix` must have operators.
pub fn section(matrix: &Matrix, url: &Url) -> Result<Markup, Invalid> {
    Ok(html! {
        h2 { "What is tuned where" }
        (legend(matrix.is_incomplete))
        (paged_tables(&matrix.operators, url)?)
    })
}

fn legend(is_incomplete: bool) -> Markup {
    html! {
        p.note {
            "Each number counts workloads: "
            (badge(Tone::Good, "tuned")) " "
            (badge(Tone::Bad, "✕ only failed")) " "
            (badge(Tone::Warn, "? missed by a lookup"))
            @if is_incomplete {
                " There is more than fits here, so some are left out."
                " Narrow the search to see them."
            }
        }
    }
}

/// The service sorts the operators by tuner, with those of lookups that named none at the end.
fn paged_tables(operators: &[Operator], url: &Url) -> Result<Markup, Invalid> {
    let with_tuner = operators.partition_point(|operator| !operator.tuner.is_empty());
    let (operators, without_tuner) = operators.split_at(with_tuner);
    let (sections, next) = tuner_sections(operators, url)?;
    let is_last_page = next.is_none();
    Ok(html! {
        @for section in sections { (section) }
        @if is_last_page && !without_tuner.is_empty() {
            h3 { "Lookups that named no tuner " a.more href="/fleet/misses" { "All misses" } }
            (table(first_few(without_tuner), url))
        }
        (lists::pager(url, next))
    })
}

/// The sections on this page, and the number of the next page.
///
/// One tuner's operators come in pages. Of several tuners, a page has the first few of each.
fn tuner_sections(
    operators: &[Operator],
    url: &Url,
) -> Result<(Vec<Markup>, Option<usize>), Invalid> {
    let mut by_tuner: Vec<&[Operator]> = operators.chunk_by(|a, b| a.tuner == b.tuner).collect();
    if by_tuner.len() == 1 {
        let (shown, next) = url.page_of(operators, ROWS)?;
        return Ok((vec![tuner_section(shown, shown.len(), url)], next));
    }
    by_tuner.sort_by_cached_key(|operators| Reverse(missed_and_cells(operators)));
    let (tuners, next) = url.page_of(&by_tuner, TUNERS_PER_PAGE)?;
    let sections = tuners
        .iter()
        .map(|all| tuner_section(first_few(all), all.len(), url));
    Ok((sections.collect(), next))
}

/// The tuners with the most misses come first, and then those that are in the widest use.
fn missed_and_cells(operators: &[Operator]) -> (u64, usize) {
    let missed = operators.iter().map(|operator| operator.total().missed);
    let devices = operators.iter().flat_map(|operator| operator.cells.keys());
    (missed.sum(), devices.flatten().count())
}

fn first_few(operators: &[Operator]) -> &[Operator] {
    let (few, _) = split_page(operators, FEW_OPERATORS);
    few
}

/// If `total` is more than are shown, the title links to all of the tuner's operators.
fn tuner_section(shown: &[Operator], total: usize, url: &Url) -> Markup {
    let tuner = shown.first().map_or("", |operator| &operator.tuner);
    let link = url.first_page().with("tuner", tuner);
    html! {
        h3 {
            (tuner) " "
            @if shown.len() < total {
                a.more href=(link) { "All " (count(total, "operator")) }
            }
        }
        (table(shown, url))
    }
}

fn table(operators: &[Operator], url: &Url) -> Markup {
    let mut devices = devices_by_use(operators);
    let left_out = devices.len().saturating_sub(COLUMNS);
    devices.truncate(COLUMNS);
    // The columns are in order of name, with the one for no device last.
    devices.sort_by_key(|device| (device.is_none(), device.map(Device::folded)));
    html! {
        .scroll {
            table.matrix.many[devices.len() > WIDE_COLUMNS] {
                thead { (title_row(&devices)) }
                tbody {
                    @for operator in operators { (row(operator, &devices, url)) }
                }
            }
        }
        @if left_out > 0 {
            p.note { "And " (count(left_out, "more device")) ". Search for one to see it." }
        }
    }
}

/// The devices of these operators. Those that the most operators have come first.
fn devices_by_use(operators: &[Operator]) -> Vec<Option<&Device>> {
    let cells = operators.iter().flat_map(|operator| operator.cells.keys());
    let uses = cells.map(Option::as_ref).counts();
    let mut devices: Vec<_> = uses.keys().copied().collect();
    devices.sort_by_key(|device| (Reverse(uses[device]), device.map(Device::folded)));
    devices
}

fn title_row(devices: &[Option<&Device>]) -> Markup {
    html! {
        tr {
            th { "Operator" }
            @for device in devices {
                th scope="col" { span { (parts::device(*device)) } }
            }
        }
    }
}

fn row(operator: &Operator, devices: &[Option<&Device>], url: &Url) -> Markup {
    let search = url
        .with("tuner", &operator.tuner)
        .with("operator", &operator.name);
    let total = operator.total();
    let has_records = total.tuned + total.failed > 0;
    let list = if has_records {
        "/workloads"
    } else {
        "/fleet/misses"
    };
    html! {
        tr {
            th scope="row" {
                a href=(search.first_page_of(list)) { (parts::cut(&operator.name, 60)) }
            }
            @for device in devices {
                td {
                    @if let Some(counts) = operator.cells.get(&device.cloned()) {
                        (cell(counts, &search.with_device(*device)))
                    }
                }
            }
        }
    }
}

/// A badge for each state that some workload is in, which links to the list of those workloads.
fn cell(counts: &Cell, search: &Url) -> Markup {
    let tuned = search.first_page_of("/workloads");
    let failed = tuned.with("state", "failed");
    let missed = search.first_page_of("/fleet/misses");
    html! {
        (count_link(counts.tuned, Tone::Good, "", "tuned", &tuned))
        (count_link(counts.failed, Tone::Bad, "✕ ", "only failed", &failed))
        (count_link(counts.missed, Tone::Warn, "? ", "missed", &missed))
    }
}

/// `sign` and `state` say the same as the colour, for readers who cannot see that.
fn count_link(workloads: u64, tone: Tone, sign: &str, state: &str, link: &Url) -> Markup {
    if workloads == 0 {
        return html! {};
    }
    let words = format!("{} {state}", count(workloads, "workload"));
    html! {
        a.badge.(tone.class()) href=(link) title=(words) aria-label=(words) {
            (sign) (number(workloads))
        }
    }
}
