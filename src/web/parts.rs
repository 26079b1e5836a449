//! Small pieces that several pages share: numbers, times, badges, workloads and tables.
//!
//! maud escapes everything that is put into a template, so a user's text stays text.

use itertools::Itertools;
use maud::{Markup, html};

use super::url::Url;
use crate::{
    model::{Device, Workload, json::compact, shorten},
    text::display,
    tuners,
};

const MINUTE: f64 = 60.0;
const HOUR: f64 = 60.0 * MINUTE;
const DAY: f64 = 24.0 * HOUR;
/// How much of a text that was cut is shown on hover.
const HOVER_BYTES: usize = 2000;
/// How much of a key or a config is shown where it is shown whole.
const JSON_BYTES: usize = 20_000;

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

/// The colour of a badge.
#[derive(Clone, Copy)]
pub enum Tone {
    Good,
    Bad,
    Warn,
    Busy,
    Plain,
}

impl Tone {
    /// The classes that `style.css` has for a badge of this colour.
    pub fn badge_classes(self) -> &'static str {
        match self {
            Self::Good => "badge good",
            Self::Bad => "badge bad",
            Self::Warn => "badge warn",
            Self::Busy => "badge busy",
            Self::Plain => "badge plain",
        }
    }
}

pub fn badge(tone: Tone, text: &str) -> Markup {
    html! { span class=(tone.badge_classes()) { (text) } }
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

/// A workload's name, with its arguments below it.
pub fn workload(workload: &Workload, link: Option<Url>) -> Markup {
    let name = cut(&workload.name, 80);
    html! {
        @match link {
            Some(link) => a href=(link) { (name) },
            None => (name),
        }
        small.code { (cut(&arguments(workload), 110)) }
    }
}

fn arguments(workload: &Workload) -> String {
    let tensors = workload.tensors.iter();
    let tensors = tensors.map(|tensor| (&*tensor.dtype, &*tensor.shape));
    tuners::brief_arguments(&workload.name, workload.key.json(), tensors)
}

/// A title that ends in `>` heads a column of numbers, and is set to the right without that mark.
pub fn table(titles: &[&str], rows: impl IntoIterator<Item = Markup>) -> Markup {
    html! {
        .scroll {
            table {
                thead {
                    tr {
                        @for title in titles {
                            th.number[title.ends_with('>')] { (title.trim_end_matches('>')) }
                        }
                    }
                }
                tbody {
                    @for row in rows { (row) }
                }
            }
        }
    }
}
