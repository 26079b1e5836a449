//! Who changed what and when, the newest first.

use axum::extract::State;
use maud::{Markup, html};

use crate::{
    model::{Invalid, Revision, split_page},
    store::{LogEntry, LogFilter, LogKey, Period},
    web::{
        Site,
        layout::{self, PageResult, Tab},
        lists::{self, ROWS},
        parts::{self, Tone, badge, cut, number},
        table,
        url::Url,
        visit::Visit,
    },
    wire::{log_words::describe_entry, pb, undo::ACTIONS},
};

const TITLES: [&str; 6] = ["Revision>", "When", "Token", "Action", "Change", "Effect"];

pub async fn page(State(Site { service, .. }): State<Site>, visit: Visit) -> PageResult {
    let url = &visit.url;
    let action = url.choice("action", &ACTIONS, |word| word)?;
    let filter = LogFilter {
        revisions: 0..=Revision::MAX,
        period: Period::default(),
        token_id: String::new(),
        action: action.unwrap_or_default().into(),
    };
    let fetched = service.undo.log(filter, last_seen(url)?, ROWS + 1).await?;
    let (entries, last) = split_page(&fetched, ROWS);

    let body = html! {
        p.lead {
            "Who changed what, the newest first. " code { "tunedb revert REVISION" } " undoes one."
        }
        form action=(url.path()) { (lists::menu(url, "action", ACTIONS)) button { "Show" } }
        @if entries.is_empty() {
            .empty { p { "There is no such change yet." } }
        } @else {
            (table::plain(&TITLES, entries.iter().map(|entry| row(entry, visit.now))))
        }
        (lists::pager(url, last.map(|last| format_key(&last.key))))
    };
    Ok(layout::page(Tab::Log, "Log", body))
}

/// The parameter `page` holds the key of the last entry on the page before.
fn format_key(key: &LogKey) -> String {
    format!("{}.{}.{}", key.revision, key.token_id, key.action)
}

fn last_seen(url: &Url) -> Result<Option<LogKey>, Invalid> {
    let parts: Vec<&str> = url.checked("page")?.split('.').collect();
    match parts[..] {
        [""] => Ok(None),
        [revision, token_id, action] => Ok(Some(LogKey {
            revision: revision.parse().map_err(|_| url.invalid("page"))?,
            token_id: token_id.into(),
            action: action.into(),
        })),
        _ => Err(url.invalid("page")),
    }
}

fn row(entry: &LogEntry, now: f64) -> Markup {
    let LogKey {
        revision,
        token_id,
        action,
    } = &entry.key;
    let effect = super::compare::url("at", revision - 1, revision);
    html! {
        tr {
            td.number { (number(*revision)) }
            td { @if let Some(time) = entry.time { (parts::ago(time, now)) } }
            td {
                (cut(entry.token_name.as_deref().unwrap_or_default(), 40))
                small.code { (token_id) }
            }
            td { (badge(Tone::Plain, action)) }
            td.wide { (cut(&describe_entry(&pb::LogEntry::from(entry)), 400)) }
            td { @if *revision > 1 { a href=(effect) { "Compare" } } }
        }
    }
}
