//! What surrounds every list: its search form, its links to other pages, and what stands in for it
//! when it is empty. All of it works without scripts.

use maud::{Markup, Render, html};

use super::{
    parts::{self, cut, number},
    url::{NO_DEVICE, RANKS, Url, device_parameter},
    visit::Visit,
};
use crate::{
    model::shorten,
    service::{Result, Service},
};

/// The rows on one page of a list.
pub const ROWS: usize = 50;
/// How many rows are sorted of a list that the database cannot sort.
pub const SORTED_ROWS: usize = 1000;

/// A search box, and after it `controls`.
pub fn search_form(url: &Url, placeholder: &str, controls: Markup) -> Markup {
    html! {
        form role="search" action=(url.path()) {
            input type="search" name="q" value=(url.text("q")) placeholder=(placeholder)
                aria-label="Search";
            (controls)
            // Only a link chooses these. A box keeps the choice, and can clear it.
            @for name in ["operator", "source", "toolchain"] {
                @if !url.text(name).is_empty() {
                    (checkbox(url, name, url.text(name), cut(url.text(name), 90)))
                }
            }
            (kept(url, &["sort", "refresh"]))
            button { "Search" }
        }
    }
}

/// A box that gives the parameter `name` this value.
pub fn checkbox(url: &Url, name: &str, value: &str, label: impl Render) -> Markup {
    html! {
        label {
            input type="checkbox" name=(name) value=(value) checked[url.text(name) == value];
            (label)
        }
    }
}

/// Makes a form send these parameters on as they are.
pub fn kept(url: &Url, names: &[&str]) -> Markup {
    html! {
        @for name in names {
            @if !url.text(name).is_empty() {
                input type="hidden" name=(name) value=(url.text(name));
            }
        }
    }
}

/// Drop-downs of the stored tuners and devices.
pub async fn tuner_and_device_menus(service: &Service, url: &Url) -> Result<Markup> {
    let (tuners, devices) = service.survey.tuners_and_devices().await?;
    let tuners = tuners.iter().map(String::as_str);
    let devices = devices.iter().map(Option::as_ref).map(device_parameter);
    Ok(html! {
        (menu(url, "tuner", tuners))
        (menu(url, "device", devices))
    })
}

/// A drop-down for the parameter `name`. What is chosen is always among its options.
pub fn menu<'a>(url: &'a Url, name: &str, options: impl IntoIterator<Item = &'a str>) -> Markup {
    let chosen = url.text(name);
    let is_chosen = |option: &str| option.to_lowercase() == chosen.to_lowercase();
    let mut options = Vec::from_iter(options);
    if !chosen.is_empty() && !options.iter().any(|option| is_chosen(option)) {
        options.push(chosen);
    }
    html! {
        select name=(name) aria-label=(name) {
            option value="" { "Any " (name) }
            @for option in options {
                option value=(option) selected[is_chosen(option)] {
                    @if name == "device" && option == NO_DEVICE {
                        "no device"
                    } @else {
                        (shorten(option, 40))
                    }
                }
            }
        }
    }
}

/// A drop-down that always has a rank chosen.
pub fn rank_menu(url: &Url) -> Markup {
    html! {
        select name="rank" aria-label="rank" {
            @for (word, _) in RANKS {
                option value=(word) selected[url.text("rank") == word] { "Rank: " (word) }
            }
        }
    }
}

/// A text box for the parameter `name`. The browser offers `suggestions`, but any text will do.
pub fn text_box(url: &Url, name: &str, label: &str, suggestions: &[String]) -> Markup {
    html! {
        input type="text" name=(name) value=(url.text(name)) placeholder=(label) aria-label=(label)
            list={ (name) "-list" } autocomplete="off";
        datalist id={ (name) "-list" } {
            @for suggestion in suggestions { option value=(suggestion) {} }
        }
    }
}

/// Whether each word of a search is part of the text, in any letter case.
pub fn has_words(text: &str, words: &[String]) -> bool {
    let text = text.to_lowercase();
    words.iter().all(|word| text.contains(&word.to_lowercase()))
}

/// Links to the first page and to the next, whose parameter `page` is `next`.
pub fn pager(url: &Url, next: Option<impl ToString>) -> Markup {
    if url.is_first_page() && next.is_none() {
        return html! {};
    }
    html! {
        nav.pager aria-label="Pages" {
            @if !url.is_first_page() {
                a href=(url.first_page()) { "First page" }
            }
            @if let Some(next) = next {
                a rel="next" href=(url.with("page", next)) { "Next page" }
            }
        }
    }
}

/// Keeps the first [`SORTED_ROWS`] rows. If there were more, it says that only `which` are sorted.
pub fn keep_sortable<Row>(rows: &mut Vec<Row>, which: &str) -> Markup {
    let has_more = rows.len() > SORTED_ROWS;
    rows.truncate(SORTED_ROWS);
    html! {
        @if has_more {
            p.note {
                "Only the " (number(SORTED_ROWS)) " " (which) " are sorted and listed. "
                "Narrow the search to see the others."
            }
        }
    }
}

/// Stands in for a list with no rows. `how_to_fill` is shown if the whole list is empty.
pub fn empty(url: &Url, how_to_fill: Markup) -> Markup {
    html! {
        .empty {
            @if url.is_narrowed() {
                p {
                    "Nothing matches. "
                    "Every word must be part of a name, device or shape, or the start of an id."
                }
                p { a href=(url.path()) { "Show everything" } }
            } @else if !url.is_first_page() {
                p { "The list ends before this page. " a href=(url.path()) { "Go to its start" } }
            } @else {
                (how_to_fill)
            }
        }
    }
}

/// Stands in for a list of workloads or operators that has no rows.
pub fn no_records(visit: &Visit) -> Markup {
    let import = visit
        .commands
        .line("import tuning.log", &[("device", "my-gpu")]);
    let how_to_fill = html! {
        p {
            "No records are stored yet. "
            "Import a tuner's log, or a folder of them, and name the hardware:"
        }
        (parts::command(&import))
    };
    empty(&visit.url, how_to_fill)
}
