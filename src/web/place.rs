//! One place of a workload: how tuning has gone there, and whether more of it is worth it.

use maud::{Markup, html};

use super::{
    chart::chart,
    command::Commands,
    configs,
    parts::{self, Tone, badge, count, cut, number},
};
use crate::{
    learning::{
        causes::Cause,
        curve::{Curve, NOISE, Outlook},
    },
    model::{Device, SetAside, Setup},
    service::{PlaceSummary, Progress},
    text::display::{duration, percent},
    tuners,
};

/// The most causes of failure that are listed.
const CAUSES: usize = 8;

/// The winner's time, or why there is none.
pub fn best_time(place: &PlaceSummary) -> Markup {
    match place.best_cost() {
        _ if place.has_old_code => badge(Tone::Plain, "old code"),
        Some(cost) => badge(Tone::Good, &duration(cost)),
        None if place.winner.is_some() => badge(Tone::Plain, "untimed"),
        None if place.failures < place.records => badge(Tone::Bad, "no winner"),
        None => badge(Tone::Bad, "only failed"),
    }
}

/// `None` if its records name no code.
pub fn code(place: &PlaceSummary) -> Option<Markup> {
    let code = &setup(place).code;
    (!code.is_empty()).then(|| html! { "code " (cut(code, 20)) })
}

/// What tells this place from the others on its device.
pub fn target_and_toolchain(place: &PlaceSummary) -> String {
    let text = format!("{} {}", setup(place).target.brief(), toolchain(place));
    text.trim().into()
}

/// Any of a place's setups will do, since they agree on all that makes the place.
fn setup(place: &PlaceSummary) -> &Setup {
    &place.series[0].setup
}

/// Empty unless the toolchain is part of what makes this place.
fn toolchain(place: &PlaceSummary) -> &str {
    let setup = setup(place);
    let needs = tuners::named(&setup.workload.tuner).needs();
    if needs.same_toolchain {
        &setup.toolchain
    } else {
        ""
    }
}

pub fn section(
    place: &PlaceSummary,
    progress: &Progress,
    commands: &Commands,
    has_fleet: bool,
) -> Markup {
    html! {
        section.place {
            h2 {
                (parts::device(place.device())) " "
                span.code {
                    (cut(&target_and_toolchain(place), 100))
                    @if let Some(code) = code(place) { " " (code) }
                }
            }
            @if place.has_old_code {
                (old_code(place, commands))
            } @else {
                (current_code(place, progress, commands, has_fleet))
            }
        }
    }
}

/// Its times are those of another kernel, so none of them is shown as a best.
fn old_code(place: &PlaceSummary, commands: &Commands) -> Markup {
    let can_be_asked_for = place.winner.is_some() && !setup(place).code.is_empty();
    html! {
        p.outlook {
            (badge(Tone::Plain, "Old code"))
            " This device has stored other code since these " (count(place.records, "record")) "."
        }
        @if can_be_asked_for {
            h3 { "Get the config for this code" }
            (command_for(place, commands, "best", &setup(place).code))
        }
    }
}

fn current_code(
    place: &PlaceSummary,
    progress: &Progress,
    commands: &Commands,
    has_fleet: bool,
) -> Markup {
    let has_winner = place.winner.is_some();
    let has_times_to_compare = progress.curve.timed().count() > 1;
    html! {
        p.outlook { (outlook(place, &progress.curve)) (outlook_limits(place, progress)) }
        (support(place))
        (set_aside(progress))
        .beside {
            @if progress.curve.trials.len() > 1 {
                @if let Some(chart) = chart(&progress.curve) { div { (chart) } }
            }
            @if has_winner { div { (configs::top(&progress.top)) } }
        }
        .columns {
            @if place.failures > 0 {
                div { h3 { "Failures" } (failures(place, progress)) }
            }
            @if has_times_to_compare {
                div { h3 { "Profile" } (configs::profile(&progress.profile, place.records)) }
            }
        }
        @if has_winner {
            h3 { "Get the best config" }
            (command_for(place, commands, "best", &setup(place).code))
        }
        @if has_fleet {
            h3 { "Have a worker tune it" }
            (command_for(place, commands, "jobs create", ""))
        }
    }
}

/// How far to trust the winner: its margin and its caveats.
fn support(place: &PlaceSummary) -> Markup {
    html! {
        @if place.margin.is_some() || !place.caveats.is_empty() {
            p {
                @if let Some(margin) = place.margin {
                    "Margin: " (percent(margin)) " over the runner-up. "
                }
                @if !place.caveats.is_empty() { "Caveats:" }
                @for caveat in &place.caveats { " " (badge(Tone::Warn, caveat.word())) }
            }
        }
    }
}

/// Says how many records the rules keep out of the chart and the tables, and why.
fn set_aside(progress: &Progress) -> Markup {
    let causes = [
        (SetAside::Banned, "of a banned config"),
        (SetAside::Failing, "of a config that has failed since"),
        (SetAside::Outdated, "replaced by newer evidence"),
    ];
    let mut counts = Vec::new();
    for (cause, words) in causes {
        let records = progress
            .set_aside
            .values()
            .filter(|&&found| found == cause)
            .count();
        if records > 0 {
            counts.push(format!("{} {words}", count(records, "record")));
        }
    }
    html! {
        @if !counts.is_empty() { p.note { "Left out: " (counts.join("; ")) "." } }
    }
}

/// A command with the flags that name this place. `code` is empty if the command takes none.
fn command_for(place: &PlaceSummary, commands: &Commands, start: &str, code: &str) -> Markup {
    let setup = setup(place);
    let workload_id = setup.workload.id.to_string();
    let flags = [
        ("workload", workload_id.as_str()),
        ("target", setup.target.text().trim()),
        ("device", place.device().map_or("", Device::name)),
        ("toolchain", toolchain(place)),
        ("code", code),
    ];
    parts::command(&commands.line(start, &flags))
}

fn outlook(place: &PlaceSummary, curve: &Curve) -> Markup {
    if place.failures == place.records {
        return html! { (badge(Tone::Bad, "Only failures")) " No trial here has worked." };
    }
    if place.winner.is_none() {
        return html! {
            (badge(Tone::Bad, "No winner"))
            " Each config that has worked here is banned, or has failed since."
        };
    }
    if place.best_cost().is_none() {
        return html! {
            (badge(Tone::Plain, "Untimed")) " Its source kept winners, but not their times."
        };
    }
    let trials = curve.trials.len();
    let noise_percent = 100.0 * NOISE;
    match curve.outlook() {
        Outlook::TooFewTrials => html! {
            (badge(Tone::Plain, "Too few trials"))
            " With " (count(curve.timed().count(), "timed trial"))
            " stored, there is no telling what more would gain."
        },
        Outlook::Improving { at } => html! {
            (badge(Tone::Warn, "Still improving"))
            " It came within " (noise_percent) "% of its best only at trial " (number(at))
            " of " (number(trials)) ", so more trials may pay."
        },
        Outlook::Levelled { at } => html! {
            (badge(Tone::Good, "Levelled off"))
            " The " (count(trials - at, "trial")) " after trial " (number(at))
            " gained less than " (noise_percent) "%, so more of the same search is unlikely to pay."
        },
    }
}

/// Reasons to trust the outlook less.
fn outlook_limits(place: &PlaceSummary, progress: &Progress) -> Markup {
    html! {
        @if place.device().is_none() {
            " These records name no device, so they may mix machines."
        }
        @if progress.is_incomplete {
            " Only the fastest " (number(progress.curve.trials.len()))
            " of " (number(place.records)) " records are drawn and counted."
        }
    }
}

fn failures(place: &PlaceSummary, progress: &Progress) -> Markup {
    let causes = progress.causes.ranked();
    let grouped: u64 = causes.iter().map(|cause| cause.trials).sum();
    let rows = causes.iter().copied().take(CAUSES).map(cause_row);
    html! {
        (parts::table(&["Cause", "Trials>"], rows))
        (parts::left_out(causes.len(), CAUSES, "rarer cause"))
        @if grouped < place.failures {
            p.note { "These are the first " (number(grouped)) " of " (number(place.failures)) "." }
        }
    }
}

fn cause_row(cause: &Cause) -> Markup {
    html! {
        tr {
            td.wide { (cause.kind) small.code { (cause.example) } }
            td.number { (number(cause.trials)) }
        }
    }
}
