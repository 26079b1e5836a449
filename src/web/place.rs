//! What tells one place from another, and how good its winner is, for any list of places.

use itertools::Itertools;
use maud::{Markup, html};

use super::{
    command::Commands,
    parts::{self, Tone, badge, cut},
    url::Url,
};
use crate::{
    model::{Device, Setup},
    service::{Caveat, PlaceSummary},
    text::display::{duration, percent},
    tuners,
};

/// The most toolchains that a cell lists.
const TOOLCHAINS: usize = 4;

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

pub fn margin(place: &PlaceSummary) -> String {
    let margin = place.margin.filter(|_| !place.has_old_code);
    margin.map(percent).unwrap_or_default()
}

/// A badge for each, with its meaning on hover.
pub fn caveats(caveats: &[Caveat]) -> Markup {
    html! {
        @for caveat in caveats {
            span.badge.(Tone::Warn.class()) title=(meaning(caveat)) { (caveat.word()) } " "
        }
    }
}

/// What a list of caveats sorts by.
pub fn caveat_text(caveats: &[Caveat]) -> String {
    caveats.iter().map(Caveat::word).join(" ")
}

fn meaning(caveat: &Caveat) -> String {
    match caveat {
        Caveat::Borrowed => "The record is another device's, or may be".into(),
        Caveat::OtherToolchain => "The record has another toolchain".into(),
        Caveat::OldToolchain { latest } => format!("It was never timed under {latest}"),
        Caveat::OtherCode => "The device has records of other code too".into(),
        Caveat::UnknownCode => "The record names no code".into(),
        Caveat::Unconfirmed => "It was timed only once".into(),
    }
}

pub fn has_caveat(place: &PlaceSummary, word: &str) -> bool {
    place.caveats.iter().any(|caveat| caveat.word() == word)
}

/// Any of a place's setups will do, since they agree on all that makes the place.
pub fn setup(place: &PlaceSummary) -> &Setup {
    &place.series[0].setup
}

/// The toolchain that its winner was measured under. It is empty if there is none.
pub fn winning_toolchain(place: &PlaceSummary) -> &str {
    let number = place.winner.map(|winner| winner.series);
    let series = place.series.iter().find(|one| Some(one.seq) == number);
    series.map_or("", |series| &series.setup.toolchain)
}

/// A line for each toolchain of its records. If there are several, the winner's is marked.
pub fn toolchains(place: &PlaceSummary) -> Markup {
    let names = place.series.iter().map(|one| one.setup.toolchain.as_str());
    let names = names.unique().collect_vec();
    let has_choice = names.len() > 1 && place.winner.is_some();
    html! {
        @for name in names.iter().rev().take(TOOLCHAINS) {
            div {
                @if name.is_empty() && names.len() > 1 { i { "none" } }
                (parts::toolchain(name))
                @if has_choice && *name == winning_toolchain(place) { " " i { "(winner)" } }
            }
        }
        (parts::left_out(names.len(), TOOLCHAINS, "earlier toolchain"))
    }
}

/// Empty unless the toolchain is part of what makes this place.
pub fn own_toolchain(place: &PlaceSummary) -> &str {
    let setup = setup(place);
    let needs = tuners::named(&setup.workload.tuner).needs();
    if needs.same_toolchain {
        &setup.toolchain
    } else {
        ""
    }
}

/// The cells of the columns "Device", "Toolchain" and "Code". The toolchain is the winner's.
pub fn cells(place: &PlaceSummary) -> Markup {
    let setup = setup(place);
    html! {
        td.long { (parts::device(place.device())) (parts::target(&setup.target)) }
        td.long { (parts::toolchain(winning_toolchain(place))) }
        td { (parts::code(&setup.code)) }
    }
}

/// Its device, target, toolchain and code on one line, as far as they make the place.
pub fn name(place: &PlaceSummary) -> Markup {
    let setup = setup(place);
    html! {
        (parts::device(place.device())) " "
        span.code {
            (cut(&setup.target.brief(), 160)) " " (parts::toolchain(own_toolchain(place)))
            @if !setup.code.is_empty() { " code " (parts::code(&setup.code)) }
        }
    }
}

/// What tells it from those of `all` that are on the same device. It is empty if there are none.
pub fn difference(place: &PlaceSummary, all: &[PlaceSummary]) -> String {
    let aspects: [fn(&PlaceSummary) -> String; 3] = [
        |place| setup(place).target.brief(),
        |place| own_toolchain(place).into(),
        |place| setup(place).code.clone(),
    ];
    let beside = all.iter().filter(|other| other.device() == place.device());
    let mut words = Vec::new();
    for aspect in aspects {
        let others = beside.clone().map(aspect).collect_vec();
        let own = aspect(place);
        let is_own = |word: &&str| !others.iter().all(|other| words_of(other).contains(word));
        words.extend(words_of(&own).filter(is_own).map(str::to_owned));
    }
    words.join(" ")
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', ',', ';']).filter(|word| !word.is_empty())
}

/// The page of its trials. A place has no id, so any of its series names it.
pub fn trials_url(place: &PlaceSummary) -> Url {
    let path = format!("/workloads/{}/trials", setup(place).workload.id);
    Url::new(path).with("series", place.series[0].seq)
}

/// The command that times the place's leading configs again.
pub fn confirm_command(place: &PlaceSummary, commands: &Commands) -> String {
    // With no device, it would choose every named device's place and pass over this one.
    let start = match place.device() {
        Some(_) => "jobs confirm",
        None => "jobs confirm --unnamed",
    };
    command_line(place, commands, start)
}

/// A command with the flags that name this place.
pub fn command_line(place: &PlaceSummary, commands: &Commands, start: &str) -> String {
    let setup = setup(place);
    let workload_id = setup.workload.id.to_string();
    let flags = [
        ("workload", workload_id.as_str()),
        ("target", setup.target.text().trim()),
        ("device", place.device().map_or("", Device::name)),
        ("toolchain", own_toolchain(place)),
        ("code", &setup.code),
    ];
    commands.line(start, &flags)
}
