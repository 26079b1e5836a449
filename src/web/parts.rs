//! Pieces that several pages share. maud escapes all that is spliced in, so users' text stays text.

use maud::{Markup, html};

use super::request::{NO_DEVICE, Url};
use crate::{
    model::{Device, Workload, shorten},
    text::display,
};

/// The rows of one page of a list.
pub const ROWS: usize = 50;

pub fn number(number: impl TryInto<u64>) -> String {
    let digits = number.try_into().unwrap_or(u64::MAX).to_string();
    let groups: Vec<_> = digits
        .as_bytes()
        .rchunks(3)
        .rev()
        .map(String::from_utf8_lossy)
        .collect();
    groups.join(",")
}

pub fn count(things: impl TryInto<u64>, noun: &str) -> String {
    let things = number(things);
    format!("{things} {noun}{}", if things == "1" { "" } else { "s" })
}

/// How much slower `cost` is than `best`.
pub fn slower(cost: f64, best: f64) -> String {
    match cost / best {
        ratio @ ..2.0 => format!("{:.1}%", 100.0 * (ratio - 1.0)),
        ratio => format!("{ratio:.1}×"),
    }
}

pub fn ago(time: f64, now: f64) -> Markup {
    let units = [(86_400.0, "day"), (3600.0, "hour"), (60.0, "minute")];
    let words = match units
        .into_iter()
        .find(|(seconds, _)| now - time >= *seconds)
    {
        _ if now - time > 60.0 * 86_400.0 || time > now + 60.0 => {
            display::date(time).split(' ').take(1).collect()
        }
        Some((seconds, unit)) => count(((now - time) / seconds) as u64, unit) + " ago",
        None => "just now".into(),
    };
    html! { span.time title=(display::date(time)) { (words) } }
}

/// The start of a text, with more of it on hover.
pub fn cut(text: &str, bytes: usize) -> Markup {
    html! { span title=[(text.len() > bytes).then(|| shorten(text, 2000))] { (shorten(text, bytes)) } }
}

pub fn device(device: Option<&Device>) -> Markup {
    html! { @match device { Some(device) => (device), None => i.pair { "no device" } } }
}

/// `tone` is a class: good, bad, warn, busy or plain.
pub fn badge(tone: &str, text: &str) -> Markup {
    html! { span class={ "badge " (tone) } { (text) } }
}

pub fn workload_url(workload: &Workload) -> Url {
    Url::new(format!("/workloads/{}", workload.id))
}

/// A workload's name over its arguments.
pub fn workload(workload: &Workload, link: Option<Url>) -> Markup {
    let tensors = workload
        .tensors
        .iter()
        .map(|tensor| (&*tensor.dtype, &*tensor.shape));
    let name = cut(&workload.name, 80);
    html! {
        @match link { Some(link) => a href=(link) { (name) }, None => (name) }
        small.code { (cut(&crate::tuners::brief_arguments(crate::tuners::named(&workload.tuner), &workload.name, workload.key.json(), tensors), 110)) }
    }
}

/// Titles that end in `>` are over numbers.
pub fn table(titles: &[&str], rows: Markup) -> Markup {
    html! { .scroll { table {
        thead { tr { @for title in titles { th.number[title.ends_with('>')] { (title.trim_end_matches('>')) } } } }
        tbody { (rows) }
    } } }
}

/// One click selects it all.
pub fn command(line: &str) -> Markup {
    html! { pre.command tabindex="0" title="Click to select" { (line) } }
}

/// Stands in for a list with no rows. `if_all` says how some come to be.
pub fn empty(url: &Url, if_all: Markup) -> Markup {
    html! { .empty {
        @if url.is_narrowed() {
            p { "Nothing matches. Every word must be part of a name, device or shape, or the start of an id." }
            p { a href=(url.path()) { "Show everything" } }
        } @else if !url.text("page").is_empty() {
            p { "The list ends before this page. " a href=(url.path()) { "Go to its start" } }
        } @else {
            (if_all)
        }
    } }
}

/// A search box, then `choices`.
pub fn search_form(url: &Url, placeholder: &str, choices: Markup) -> Markup {
    html! { form role="search" action=(url.path()) {
        input type="search" name="q" value=(url.text("q")) placeholder=(placeholder) aria-label="Search";
        (choices)
        @if !url.text("operator").is_empty() {
            label {
                input type="checkbox" name="operator" value=(url.text("operator")) checked;
                (cut(url.text("operator"), 40))
            }
        }
        button { "Search" }
    } }
}

/// A drop-down for the parameter `name`. What is chosen is always among its options.
pub fn choice<'a>(url: &'a Url, name: &str, options: impl IntoIterator<Item = &'a str>) -> Markup {
    let (mut options, chosen) = (Vec::from_iter(options), url.text(name));
    let is_chosen = |option: &str| option.to_lowercase() == chosen.to_lowercase();
    if !chosen.is_empty() && !options.iter().any(|option| is_chosen(option)) {
        options.push(chosen);
    }
    html! { select name=(name) aria-label=(name) {
        option value="" { "Any " (name) }
        @for option in options {
            option value=(option) selected[is_chosen(option)] {
                @if (name, option) == ("device", NO_DEVICE) { "no device" } @else { (shorten(option, 40)) }
            }
        }
    } }
}

/// Links to the first page and the next, whose `page` parameter is `next`.
pub fn pager(url: &Url, next: Option<impl ToString>) -> Markup {
    let is_first = url.text("page").is_empty();
    html! { @if !is_first || next.is_some() { nav.pager aria-label="Pages" {
        @if !is_first { a href=(url.clone().with("page", "")) { "First page" } }
        @if let Some(next) = next { a rel="next" href=(url.clone().with("page", next)) { "Next page" } }
    } } }
}

/// Cuts a list that was fetched with one item more than `rows`, and gives its last item if more follow.
pub fn shown<T>(fetched: &[T], rows: usize) -> (&[T], Option<&T>) {
    let page = &fetched[..fetched.len().min(rows)];
    (page, page.last().filter(|_| fetched.len() > rows))
}
