//! The frame around every page, and the page that an error gives.

use axum::response::{Html, IntoResponse, Response};
use http::StatusCode;
use maud::{DOCTYPE, Markup, html};

use crate::{model::Invalid, service::Error};

pub type Page = Result<Html<String>, Refusal>;

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Coverage,
    Workloads,
    Fleet,
}

const TABS: [(Tab, &str, &str); 3] = [
    (Tab::Coverage, "/", "Coverage"),
    (Tab::Workloads, "/workloads", "Workloads"),
    (Tab::Fleet, "/fleet", "Fleet"),
];

pub fn page(tab: impl Into<Option<Tab>>, title: &str, body: Markup) -> Html<String> {
    let current = tab.into();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · tunedb" }
                link rel="stylesheet" href="/style.css";
                link rel="icon" href="/icon.svg";
            }
            body {
                header { nav {
                    a.brand href="/" { img src="/icon.svg" alt="" width="20" height="20"; "tunedb" }
                    @for (tab, path, name) in TABS {
                        a href=(path) aria-current=[(current == Some(tab)).then_some("page")] { (name) }
                    }
                } }
                main { h1 { (title) } (body) }
            }
        }
    };
    Html(page.into_string())
}

pub struct Refusal(Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<Invalid> for Refusal {
    fn from(invalid: Invalid) -> Self {
        Self(invalid.into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self.0 {
            Error::Invalid(_) => StatusCode::BAD_REQUEST,
            Error::NotFound(_) => StatusCode::NOT_FOUND,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        if status.is_server_error() {
            tracing::warn!("a page of the dashboard failed: {}", self.0);
        }
        let body = html! { .empty { p { (self.0) } p { a href="/workloads" { "Search the workloads" } } } };
        (
            status,
            page(None, status.canonical_reason().unwrap_or_default(), body),
        )
            .into_response()
    }
}
