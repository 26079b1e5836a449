//! Small pieces that several pages share: numbers, times, badges, targets and workloads.
//!
//! maud escapes everything that is put into a template, so a user's text stays text.

use std::collections::BTreeSet;

use itertools::Itertools;
use maud::{Markup, Render, html};

use super::url::Url;
use crate::{
    model::{Device, Target, Workload, json::compact, shorten},
    text::display,
    tuners,
};

pub const MINUTE: f64 = 60.0;
pub const HOUR: f64 = 60.0 * MINUTE;
pub const DAY: f64 = 24.0 * HOUR;
/// How much of a text that was cut is shown on hover.
const HOVER_BYTES: usize = 2000;
/// How much of a key or a config is shown where it is shown whole.
const JSON_BYTES: usize = 20_000;
/// How much of a workload's arguments a list shows. Long keys often differ only at their ends.
const ARGUMENTS_BYTES: usize = 360;
/// How many names a cell lists.
const NAMES: usize = 3;

/// A number with commas between its thousands.
pub fn number(number: impl TryInto<u64>) -> String {
    let digits = number.try_into().unwrap_or(u64::MAX).to_string();
    let groups = digits.as_bytes().rchunks(3).rev();
    groups.map(String::from_utf8_lossy).join(",")
}

/// A number with its noun, such as `1 trial` or `2,000 trials`.
pub fn count(things: impl TryInto<u64>, noun: &str) -> String {
    let things = number(things);
    let plural = if things == "1" { "" } else { "s" };
    format!("{things} {noun}{plural}")
}

/// How much slower `cost` is than `best`: a percentage, or a factor from twice as slow on.
pub fn slower(cost: f64, best: f64) -> String {
    let ratio = cost / best;
    if ratio < 2.0 {
        format!("{:.1}%", 100.0 * (ratio - 1.0))
    } else {
        format!("{ratio:.1}×")
    }
}

/// How long ago `time` was, with the exact time on hover.
pub fn ago(time: f64, now: f64) -> Markup {
    let exact = display::date(time);
    let day = exact.split(' ').next().unwrap_or_default();
    let words = age_in_words(now - time).unwrap_or_else(|| day.into());
    html! { span.time title=(exact) { (words) } }
}

/// `None` if a date says it better.
fn age_in_words(seconds: f64) -> Option<String> {
    let is_long_past = seconds > 60.0 * DAY;
    let is_in_future = seconds < -MINUTE;
    if is_long_past || is_in_future {
        return None;
    }
    for (length, unit) in [(DAY, "day"), (HOUR, "hour"), (MINUTE, "minute")] {
        if seconds >= length {
            let units = (seconds / length) as u64;
            return Some(format!("{} ago", count(units, unit)));
        }
    }
    Some("just now".into())
}

/// The start of a text, with more of it on hover.
pub fn cut(text: &str, bytes: usize) -> Markup {
    let hover = (text.len() > bytes).then(|| shorten(text, HOVER_BYTES));
    html! { span title=[hover] { (shorten(text, bytes)) } }
}

pub fn json_block(json: &str) -> Markup {
    html! { pre { (shorten(&compact(json), JSON_BYTES)) } }
}

/// A command line, which one click selects whole.
pub fn command(line: &str) -> Markup {
    html! { pre.command tabindex="0" title="Click to select" { (line) } }
}

/// Says how many of `total` things were left out, if only `shown` fit.
pub fn left_out(total: usize, shown: usize, noun: &str) -> Markup {
    html! {
        @if total > shown {
            p.note { "And " (count(total - shown, noun)) "." }
        }
    }
}

/// A figure in a box, with its meaning below it.
pub fn tile(tone: Tone, figure: &str, meaning: impl Render) -> Markup {
    html! { .tile { b class=(tone.class()) { (figure) } small { (meaning) } } }
}

/// The first few of some names, and how many others there are.
pub fn first_names(names: &BTreeSet<String>) -> Markup {
    html! {
        @for name in names.iter().take(NAMES) { div { (cut(name, 60)) } }
        @if names.len() > NAMES { small { "and " (number(names.len() - NAMES)) " more" } }
    }
}

/// The colour of a badge or a figure.
#[derive(Clone, Copy)]
pub enum Tone {
    Good,
    Bad,
    Warn,
    Busy,
    Plain,
}

impl Tone {
    /// The class that `style.css` has for this colour.
    pub fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Bad => "bad",
            Self::Warn => "warn",
            Self::Busy => "busy",
            Self::Plain => "plain",
        }
    }

    /// This colour if there is something to count, and otherwise none.
    pub fn if_any(self, things: u64) -> Self {
        if things > 0 { self } else { Self::Plain }
    }
}

pub fn badge(tone: Tone, text: &str) -> Markup {
    html! { span.badge.(tone.class()) { (text) } }
}

pub fn device(device: Option<&Device>) -> Markup {
    let Some(device) = device.map(Device::under_main_name) else {
        return html! { i.pair { "no device" } };
    };
    let aliases = device.aliases().join(", ");
    let note = format!("(also {})", shorten(&aliases, 40));
    html! {
        (device)
        @if !aliases.is_empty() { " " span title=(aliases) { (note) } }
    }
}

pub fn workload_url(workload: &Workload) -> Url {
    Url::new(format!("/workloads/{}", workload.id))
}

/// A workload's name, with whatever its tuner adds to tell it from others.
pub fn title(workload: &Workload) -> String {
    let title = tuners::named(&workload.tuner).title(workload);
    title.unwrap_or_else(|| workload.name.clone())
}

pub fn arguments(workload: &Workload) -> String {
    tuners::arguments_of(tuners::named(&workload.tuner), workload)
}

/// A workload's title, with its arguments below it.
pub fn workload(workload: &Workload, link: Option<Url>) -> Markup {
    let title = cut(&title(workload), 80);
    // Two modules may agree in all that is shown, so only their ids tell them apart.
    let has_module = tuners::named(&workload.tuner).needs().module;
    html! {
        @match link {
            Some(link) => a href=(link) { (title) },
            None => (title),
        }
        @if has_module { " " span.id { (workload.id.to_string()[..6]) } }
        small.code { (cut(&arguments(workload), ARGUMENTS_BYTES)) }
    }
}

/// What a workload sorts by: the text that is shown for it.
pub fn workload_text(workload: &Workload) -> String {
    let text = format!("{} {}", title(workload), arguments(workload));
    shorten(&text, ARGUMENTS_BYTES).into()
}

/// What a device sorts by. No device comes first.
pub fn device_text(device: Option<&Device>) -> String {
    device.map_or("", Device::folded).into()
}

/// A target's kind and options, on a line of their own. It is never shown as JSON.
pub fn target(target: &Target) -> Markup {
    let brief = target.brief();
    html! {
        @if !brief.is_empty() {
            small.code.target title=(shorten(target.text(), HOVER_BYTES)) {
                @for word in shorten(&brief, 240).split(' ') { span { (word) } " " }
            }
        }
    }
}

/// A toolchain is shown nearly whole, since two long ones may differ only at their ends.
pub fn toolchain(toolchain: &str) -> Markup {
    html! { span.code { (cut(toolchain, 240)) } }
}

pub fn code(code: &str) -> Markup {
    html! { span.code { (cut(code, 24)) } }
}

/// The last parts of a source's path, with all of it on hover.
pub fn source_name(name: &str) -> Markup {
    let start = name.rmatch_indices('/').nth(1).map_or(0, |(at, _)| at + 1);
    html! { span title=(shorten(name, HOVER_BYTES)) { (shorten(&name[start..], 120)) } }
}
