//! The list of suites, by name.

use axum::extract::State;
use maud::{Markup, html};

use super::suite;
use crate::{
    model::{Suite, limits::SUITES},
    web::{
        Site, found,
        layout::{self, PageResult, Tab},
        lists,
        parts::{self, cut, number},
        table::{Column, Table},
        visit::Visit,
    },
};

const TABLE: Table<Suite> = Table(&[
    Column::text("Suite", |suite| suite.name.clone()),
    Column::number("Workloads>", |suite: &Suite| Some(suite.workloads as f64)).highest_first(),
    Column::number("Calls>", |suite: &Suite| Some(suite.calls as f64)).highest_first(),
    Column::text("Made from", |suite| suite.source.clone()),
    Column::number("Made", |suite: &Suite| Some(suite.create_time)).highest_first(),
]);

pub async fn page(State(Site { service, .. }): State<Site>, visit: Visit) -> PageResult {
    let url = &visit.url;
    let words = url.search()?.words;
    let mut suites = service.suites.list("", SUITES).await?;
    suites.retain(|suite| lists::has_words(&format!("{} {}", suite.name, suite.source), &words));

    let create = visit
        .commands
        .line("suite create my-network", &[("source", "my-network.log")]);
    let how_to_fill = html! {
        p { "There are none. This makes one from the workloads of a file that has been imported:" }
        (parts::command(&create))
    };
    let body = html! {
        p.lead { "A suite is a set of workloads with counts, such as the kernels of one network." }
        (lists::search_form(url, "Name or source", html! {}))
        @if suites.is_empty() {
            (lists::empty(url, how_to_fill))
        } @else {
            (TABLE.paged(suites, url, |suite| row(suite, visit.now))?)
        }
    };
    Ok(layout::page(Tab::Suites, "Suites", body))
}

fn row(suite: &Suite, now: f64) -> Markup {
    html! {
        tr {
            td.wide { a href=(suite::url(suite)) { (cut(&suite.name, 120)) } }
            td.number { (number(suite.workloads)) }
            td.number { (number(suite.calls)) }
            td.wide {
                @if !suite.source.is_empty() {
                    a href=(found::workloads_of(&suite.source)) {
                        (parts::source_name(&suite.source))
                    }
                }
            }
            td { (parts::ago(suite.create_time, now)) }
        }
    }
}
