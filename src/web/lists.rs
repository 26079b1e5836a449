//! What surrounds every list: its search form, its links to other pages, and what stands in for it
//! when it is empty. All of it works without scripts.

use maud::{Markup, html};

use super::{
    parts::{self, cut},
    url::{NO_DEVICE, Url, device_parameter},
    visit::Visit,
};
use crate::{
    model::shorten,
    service::{Result, Service},
};

/// The rows on one page of a list.
pub const ROWS: usize = 50;

/// A search box, and after it `controls`.
pub fn search_form(url: &Url, placeholder: &str, controls: Markup) -> Markup {
    let operator = url.text("operator");
    html! {
        form role="search" action=(url.path()) {
            input type="search" name="q" value=(url.text("q")) placeholder=(placeholder)
                aria-label="Search";
            (controls)
            // Only a link chooses an operator. This box keeps the choice, and can clear it.
            @if !operator.is_empty() {
                label {
                    input type="checkbox" name="operator" value=(operator) checked;
                    (cut(operator, 40))
                }
            }
            button { "Search" }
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
