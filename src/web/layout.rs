//! The frame around every page, and the page that an error gives.

use axum::response::{Html, IntoResponse, Response};
use http::StatusCode;
use maud::{DOCTYPE, Markup, html};

use crate::{model::Invalid, service::Error};

pub type PageResult = Result<Html<String>, ErrorPage>;

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Coverage,
    Workloads,
    Fleet,
}

pub fn page(tab: Tab, title: &str, body: Markup) -> Html<String> {
    frame(Some(tab), title, body)
}

fn frame(current: Option<Tab>, title: &str, body: Markup) -> Html<String> {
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
    let link = |tab: Tab, path: &str, name: &str| {
        let marker = (current == Some(tab)).then_some("page");
        html! { a href=(path) aria-current=[marker] { (name) } }
    };
    html! {
        nav {
            a.brand href="/" { img src="/icon.svg" alt="" width="20" height="20"; "tunedb" }
            (link(Tab::Coverage, "/", "Coverage"))
            (link(Tab::Workloads, "/workloads", "Workloads"))
            (link(Tab::Fleet, "/fleet", "Fleet"))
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

impl IntoResponse for ErrorPage {
    fn into_response(self) -> Response {
        let Self(error) = self;
        let status = match error {
            Error::Invalid(_) => StatusCode::BAD_REQUEST,
            Error::NotFound(_) => StatusCode::NOT_FOUND,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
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
        (status, frame(None, title, body)).into_response()
    }
}
