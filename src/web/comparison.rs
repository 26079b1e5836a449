//! A finished comparison: what it adds up to, its chart and its rows.

use maud::{Markup, html};
use tokio::task::coop::consume_budget;

use super::{
    chart::comparison::{Dot, chart},
    layout::ErrorPage,
    lists,
    pages::workload::with_id,
    parts::{self, Tone, badge, count, cut, number, tile},
    table::{Column, Table},
    url::{NO_DEVICE, Url},
};
use crate::{
    model::{Target, Workload, shorten},
    service::{Change, ComparedRow, Comparison, ComparisonSummary, Service, SideWinner},
    text::display::{duration, percent},
};

/// How many rows are drawn and sorted.
const READ_ROWS: usize = 30_000;
/// Each kind of change, with its word in the parameter `change`.
const CHANGES: [(&str, Change); 6] = [
    ("slower", Change::Slower),
    ("same", Change::Same),
    ("faster", Change::Faster),
    ("only_before", Change::OnlyBefore),
    ("untimed", Change::Untimed),
    ("only_after", Change::OnlyAfter),
];

/// Enough of a row to draw it, to sort it and to read it again.
struct Outline {
    position: usize,
    name: String,
    device: String,
    before: Option<f64>,
    after: Option<f64>,
    ratio: Option<f64>,
    count: u64,
    change: Change,
    within_noise: bool,
}

const TABLE: Table<Outline> = Table(&[
    Column::text("Workload", |row| row.name.clone()),
    Column::text("Device", |row| row.device.clone()),
    Column::number("Before>", |row: &Outline| row.before).highest_first(),
    Column::number("After>", |row: &Outline| row.after).highest_first(),
    Column::number("Ratio>", |row| row.ratio),
    Column::number("Time added>", Outline::time_added).highest_first(),
    Column::number("Change", |row| Some(f64::from(row.change as u8))),
]);

impl Outline {
    fn of(position: usize, row: &ComparedRow) -> Self {
        let winner = row.either();
        let cost = |side: &Option<SideWinner>| side.as_ref()?.cost;
        Self {
            position,
            name: shorten(&format!("{} {}", winner.name, winner.arguments), 160).into(),
            device: winner.device.clone(),
            before: cost(&row.before),
            after: cost(&row.after),
            ratio: row.ratio,
            count: row.count,
            change: row.change,
            within_noise: row.within_noise,
        }
    }

    /// Seconds, over all of a suite's calls.
    fn time_added(&self) -> Option<f64> {
        Some((self.after? - self.before?) * self.count as f64)
    }

    fn dot(&self) -> Option<Dot<'_>> {
        Some(Dot {
            name: &self.name,
            before: self.before?,
            ratio: self.ratio?,
            change: self.change,
            within_noise: self.within_noise,
        })
    }
}

pub async fn show(
    service: &Service,
    comparison: &Comparison,
    url: &Url,
) -> Result<Markup, ErrorPage> {
    let summary = &comparison.summary;
    let mut outlines = Vec::new();
    for position in 0..comparison.row_count().min(READ_ROWS) {
        outlines.push(Outline::of(position, &comparison.row(position)?));
        consume_budget().await;
    }
    let dots: Vec<Dot> = outlines.iter().filter_map(Outline::dot).collect();
    let chart = chart(&dots, summary.threshold);

    let wanted = url.choice("change", &CHANGES, |(word, _)| word)?;
    outlines.retain(|outline| wanted.is_none_or(|(_, change)| outline.change == change));
    let listed = outlines.len();
    let next = TABLE.keep_page(&mut outlines, url)?;
    let mut rows = Vec::new();
    for outline in &outlines {
        let compared = comparison.row(outline.position)?;
        let reference = with_id(&compared.either().workload_id)?;
        let workload = service.survey.workload(&reference).await?;
        rows.push(row(outline, &compared, &workload));
    }

    Ok(html! {
        h2 { (cut(&summary.before, 240)) " → " (cut(&summary.after, 240)) }
        @for warning in &summary.warnings { p { (badge(Tone::Warn, "Warning")) " " (warning) } }
        (tiles(summary, url))
        @if let Some(chart) = chart { .figure { (chart) } }
        @if comparison.row_count() > READ_ROWS {
            p.note {
                "Only the first " (number(READ_ROWS)) " of " (number(comparison.row_count()))
                " rows, the slowest first, are drawn, sorted and listed. The figures count all."
            }
        }
        h2 {
            (count(listed, "row")) " "
            @if wanted.is_some() {
                a.more href=(url.first_page().with("change", "")) { "Show every kind of change" }
            }
        }
        @if !rows.is_empty() { (TABLE.show(url, rows)) }
        (lists::pager(url, next))
    })
}

fn tiles(summary: &ComparisonSummary, url: &Url) -> Markup {
    let counter = |tone: Tone, rows: u64, change: &str, meaning: String| {
        let link = url.first_page().with("change", change);
        html! { a href=(link) { (tile(tone.if_any(rows), &number(rows), meaning)) } }
    };
    let beyond = |word: &str, noisy: u64| {
        let words = format!("over {} {word}", percent(summary.threshold));
        match noisy {
            0 => words,
            _ => format!("{words}; {} within noise", number(noisy)),
        }
    };
    let slower = beyond("slower", summary.slower_within_noise);
    let faster = beyond("faster", summary.faster_within_noise);
    let one_sided = [
        (
            Tone::Warn,
            summary.only_before,
            "only_before",
            "only before",
        ),
        (Tone::Plain, summary.only_after, "only_after", "only after"),
        (Tone::Plain, summary.untimed, "untimed", "with no time"),
    ];
    html! {
        .tiles {
            @if let Some(ratio) = summary.ratio {
                @let meaning = format!("mean ratio of {}", count(summary.compared, "workload"));
                (tile(Tone::Plain, &format!("{ratio:.3}×"), meaning))
                @let meaning = format!("in all, from {}", duration(summary.total_before));
                (tile(Tone::Plain, &duration(summary.total_after), meaning))
            }
            (counter(Tone::Bad, summary.slower, "slower", slower))
            (counter(Tone::Good, summary.faster, "faster", faster))
            (tile(Tone::Plain, &number(summary.winners_changed), "with another winner"))
            @for (tone, rows, change, meaning) in one_sided {
                @if rows > 0 { (counter(tone, rows, change, meaning.into())) }
            }
        }
    }
}

fn row(outline: &Outline, compared: &ComparedRow, workload: &Workload) -> Markup {
    let winner = compared.either();
    let other = compared
        .before
        .as_ref()
        .filter(|one| one.device != winner.device);
    let mut link = parts::workload_url(workload);
    if other.is_none() {
        link = link.with("device", device_name(winner));
    }
    html! {
        tr {
            td.wide { (parts::workload(workload, Some(link))) }
            td.long {
                @if let Some(other) = other { (device_name(other)) " → " }
                @if winner.device.is_empty() { (parts::device(None)) } @else { (winner.device) }
                @if let Ok(target) = Target::parse_cached(&winner.target) {
                    (parts::target(&target))
                }
            }
            td.number { (side(compared.before.as_ref())) }
            td.number { (side(compared.after.as_ref())) }
            td.number {
                @if let Some(ratio) = compared.ratio { (format!("{ratio:.3}×")) }
                @if let Some(noise) = compared.noise { small { "noise " (percent(noise)) } }
            }
            td.number {
                @if let Some(seconds) = outline.time_added().filter(|seconds| *seconds != 0.0) {
                    (if seconds < 0.0 { "−" } else { "+" }) (duration(seconds.abs()))
                }
                @if compared.count > 1 { small { "in " (count(compared.count, "call")) } }
            }
            td {
                (change_badge(compared))
                @if compared.winner_changed { small.time { "another winner" } }
            }
        }
    }
}

fn device_name(winner: &SideWinner) -> &str {
    if winner.device.is_empty() {
        NO_DEVICE
    } else {
        &winner.device
    }
}

/// Its time, with its config, toolchain and code on hover.
fn side(winner: Option<&SideWinner>) -> Markup {
    let Some(winner) = winner else {
        return html! {};
    };
    let config = shorten(&winner.config_json, 600);
    let hover = format!("{config}\n{}\n{}", winner.toolchain, winner.code);
    html! {
        span title=(hover.trim_end()) { (winner.cost.map_or("untimed".into(), duration)) }
        @if winner.measurements > 1 { small { (count(winner.measurements, "timing")) } }
    }
}

fn change_badge(row: &ComparedRow) -> Markup {
    match row.change {
        Change::Slower if row.within_noise => badge(Tone::Warn, "slower, within noise"),
        Change::Faster if row.within_noise => badge(Tone::Warn, "faster, within noise"),
        Change::Slower => badge(Tone::Bad, "slower"),
        Change::Faster => badge(Tone::Good, "faster"),
        Change::Same => badge(Tone::Plain, "same"),
        Change::OnlyBefore => badge(Tone::Warn, "only before"),
        Change::OnlyAfter => badge(Tone::Plain, "only after"),
        Change::Untimed => badge(Tone::Plain, "untimed"),
    }
}
