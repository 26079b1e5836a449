//! The section of a workload's page that says how tuning has gone in one place.
//!
//! It gives only facts. How a search went does not tell whether more of it would gain anything.

use itertools::Itertools;
use maud::{Markup, html};

use super::{
    chart::trials::{Across, chart},
    command::Commands,
    configs,
    parts::{self, Tone, badge, count, number},
    place::{self, setup},
    table,
    visit::Visit,
};
use crate::{
    learning::causes::Cause,
    model::SetAside,
    service::{Caveat, PlaceSummary, Progress, Trials},
    text::display::percent,
    tuners,
};

/// The most causes of failure that are listed.
const CAUSES: usize = 8;

/// What all the sections of a page share.
pub struct Sections<'a> {
    pub visit: &'a Visit,
    pub across: Across,
    pub has_fleet: bool,
}

impl Sections<'_> {
    pub fn section(&self, place: &PlaceSummary, progress: &Progress) -> Markup {
        html! {
            section.place id=(anchor(place)) {
                h2 {
                    (place::name(place)) " "
                    a.more href=(place::trials_url(place)) {
                        "List " (count(place.records, "trial"))
                    }
                }
                @if place.has_old_code {
                    (old_code(place, &self.visit.commands))
                } @else {
                    (self.current_code(place, progress))
                }
            }
        }
    }

    fn current_code(&self, place: &PlaceSummary, progress: &Progress) -> Markup {
        let trials = &progress.trials;
        html! {
            p { (facts(place, trials)) (limits(place, trials)) }
            (support(place))
            (set_aside(trials))
            .beside {
                @if let Some(chart) = chart(trials, place.winner, self.across) {
                    div { (chart) (self.axis_link(place)) }
                }
                @if place.winner.is_some() { div { (configs::top(&progress.top)) } }
            }
            .columns {
                @if place.failures > 0 {
                    div { h3 { "Failures" } (failures(place, progress)) }
                }
                @if progress.profile.records > 0 {
                    div { h3 { "Profile" } (configs::profile(&progress.profile, place.records)) }
                }
            }
            (self.commands(place))
        }
    }

    fn axis_link(&self, place: &PlaceSummary) -> Markup {
        let (axis, words) = match self.across {
            Across::StoredOrder => ("date", "Draw by date"),
            Across::Date => ("", "Draw in stored order"),
        };
        let link = self.visit.url.with("axis", axis);
        html! { p.note { a href={ (link) "#" (anchor(place)) } { (words) } } }
    }

    fn commands(&self, place: &PlaceSummary) -> Markup {
        let commands = &self.visit.commands;
        let setup = setup(place);
        html! {
            @if place.winner.is_some() {
                h3 { "Get the best config" }
                (parts::command(&place::command_line(place, commands, "best")))
            }
            @if self.has_fleet {
                @if place.caveats.iter().any(Caveat::is_doubt) && place.best_cost().is_some() {
                    h3 { "Have a worker time the top configs again" }
                    (parts::command(&place::confirm_command(place, commands)))
                }
                h3 { "Have a worker tune it" }
                (parts::command(&place::command_line(place, commands, "jobs create")))
                (worker_note(&setup.workload.tuner))
            }
        }
    }
}

/// The id of a place's section.
pub fn anchor(place: &PlaceSummary) -> String {
    format!("series-{}", place.series[0].seq)
}

/// Only a workload that comes with its module can be tuned without code of the user's own.
fn worker_note(tuner: &str) -> Markup {
    html! {
        @if !tuners::named(tuner).needs().module {
            p.note {
                "The worker needs a function of yours: "
                code { "python -m tunedb worker --tuner " (tuner) "=MODULE:FUNCTION" }
            }
        }
    }
}

/// Its times are those of another kernel, so none of them is shown as a best.
fn old_code(place: &PlaceSummary, commands: &Commands) -> Markup {
    let can_be_asked_for = place.winner.is_some() && !setup(place).code.is_empty();
    html! {
        p {
            (badge(Tone::Plain, "Old code"))
            " This device has stored other code since."
        }
        @if can_be_asked_for {
            h3 { "Get the config for this code" }
            (parts::command(&place::command_line(place, commands, "best")))
        }
    }
}

fn facts(place: &PlaceSummary, trials: &Trials) -> Markup {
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
    let configs = trials.all.iter().unique_by(|one| one.record.config).count();
    let winner = place.winner.map(|winner| winner.seq);
    let won = trials.all.iter().find(|one| Some(one.record.seq) == winner);
    html! {
        (count(trials.all.len(), "trial")) " of " (count(configs, "config")) "."
        @if let Some(won) = won.filter(|_| trials.all.len() > 1) {
            " The winner is trial " (number(won.number)) "."
        }
    }
}

fn limits(place: &PlaceSummary, trials: &Trials) -> Markup {
    html! {
        @if place.device().is_none() {
            " These records name no device, so they may mix machines."
        }
        @if trials.is_incomplete {
            " Only the fastest " (number(trials.all.len()))
            " of " (number(place.records)) " records are drawn and counted."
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
                @if !place.caveats.is_empty() { "Caveats: " (place::caveats(&place.caveats)) }
            }
        }
    }
}

/// Says how many records the rules keep from winning, and why.
fn set_aside(trials: &Trials) -> Markup {
    let mut counts = Vec::new();
    for cause in [SetAside::Banned, SetAside::Failing, SetAside::Outdated] {
        let all = trials.all.iter();
        let records = all.filter(|trial| trial.set_aside == Some(cause)).count();
        if records > 0 {
            counts.push(format!(
                "{} {}",
                count(records, "record"),
                why_set_aside(cause)
            ));
        }
    }
    html! {
        @if !counts.is_empty() { p.note { "Left out: " (counts.join("; ")) "." } }
    }
}

pub fn why_set_aside(cause: SetAside) -> &'static str {
    match cause {
        SetAside::Banned => "of a banned config",
        SetAside::Failing => "of a config that has failed since",
        SetAside::Outdated => "replaced by newer evidence",
    }
}

fn failures(place: &PlaceSummary, progress: &Progress) -> Markup {
    let causes = progress.causes.ranked();
    let grouped: u64 = causes.iter().map(|cause| cause.trials).sum();
    let rows = causes.iter().copied().take(CAUSES).map(cause_row);
    html! {
        (table::plain(&["Cause", "Trials>"], rows))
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
