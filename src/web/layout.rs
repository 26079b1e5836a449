//! The frame around every page, and the page that an error gives.

use axum::response::{Html, IntoResponse, Response};
use http::StatusCode;
use maud::{DOCTYPE, Markup, html};

use super::url::Url;
use crate::{model::Invalid, service::Error};

pub type PageResult = Result<Html<String>, ErrorPage>;

/// How often a page that refreshes is loaded again.
const REFRESH_SECONDS: u32 = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Overview,
    Workloads,
    Winners,
    Suites,
    Compare,
    Sources,
    Toolchains,
    Fleet,
    Snapshots,
    Log,
}

const TABS: [(Tab, &str, &str); 10] = [
    (Tab::Overview, "/", "Overview"),
    (Tab::Workloads, "/workloads", "Workloads"),
    (Tab::Winners, "/winners", "Winners"),
    (Tab::Suites, "/suites", "Suites"),
    (Tab::Compare, "/compare", "Compare"),
    (Tab::Fleet, "/fleet", "Fleet"),
    (Tab::Sources, "/sources", "Sources"),
    (Tab::Toolchains, "/toolchains", "Toolchains"),
    (Tab::Snapshots, "/snapshots", "Snapshots"),
    (Tab::Log, "/log", "Log"),
];

pub fn page(tab: Tab, title: &str, body: Markup) -> Html<String> {
    frame(Some(tab), title, body, false)
}

/// A page of the fleet. The parameter `refresh` says whether the browser keeps loading it again.
pub fn fleet_page(url: &Url, refreshes_unasked: bool, title: &str, body: Markup) -> PageResult {
    let asked = url.choice("refresh", &["on", "off"], |word| word)?;
    let refreshes = asked.map_or(refreshes_unasked, |word| word == "on");
    let body = html! {
        p.lead {
            @if refreshes {
                "This page refreshes every " (REFRESH_SECONDS) " seconds. "
                a href=(url.with("refresh", "off")) { "Stop refreshing" }
            } @else {
                a href=(url.with("refresh", "on")) { "Refresh every " (REFRESH_SECONDS) " seconds" }
            }
        }
        (body)
    };
    Ok(frame(Some(Tab::Fleet), title, body, refreshes))
}

fn frame(current: Option<Tab>, title: &str, body: Markup, refreshes: bool) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                @if refreshes { meta http-equiv="refresh" content=(REFRESH_SECONDS); }
                title { (title) " · tunedb" }
                link rel="stylesheet" href="/style.css";
                link rel="icon" href="/icon.svg";
            }
            body {
                header { (navigation(current)) }
                main {
                    h1 { (title) }
                    (body)
                }
            }
        }
    };
    Html(page.into_string())
}

fn navigation(current: Option<Tab>) -> Markup {
    html! {
        nav {
            a.brand href="/" { img src="/icon.svg" alt="" width="20" height="20"; "tunedb" }
            @for (tab, path, name) in TABS {
                a href=(path) aria-current=[(current == Some(tab)).then_some("page")] { (name) }
            }
        }
    }
}

pub struct ErrorPage(Error);

impl From<Error> for ErrorPage {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<Invalid> for ErrorPage {
    fn from(invalid: Invalid) -> Self {
        Self(invalid.into())
    }
}

impl ErrorPage {
    pub fn status(&self) -> StatusCode {
        match &self.0 {
            Error::Invalid(_) | Error::Precondition(_) | Error::FutureRevision { .. } => {
                StatusCode::BAD_REQUEST
            }
            Error::NotFound(_) => StatusCode::NOT_FOUND,
            error if error.is_purged() => StatusCode::GONE,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    pub fn message(&self) -> String {
        self.0.to_string()
    }
}

impl IntoResponse for ErrorPage {
    fn into_response(self) -> Response {
        let (status, error) = (self.status(), self.message());
        if status.is_server_error() {
            tracing::warn!("a page of the dashboard failed: {error}");
        }
        let title = status.canonical_reason().unwrap_or_default();
        let body = html! {
            .empty {
                p { (error) }
                p { a href="/workloads" { "Search the workloads" } }
            }
        };
        (status, frame(None, title, body, false)).into_response()
    }
}
