//! The suites and sources that a search finds, beside the workloads.

use maud::{Markup, html};

use super::{
    lists::has_words,
    pages::suite,
    parts::{self, count, cut},
    url::Url,
    visit::Visit,
};
use crate::{
    model::limits::SUITES,
    service::{Result, Service},
};

/// The most of each kind that are named.
const NAMED: usize = 8;

/// `None` if there are none, and on the later pages of a list.
pub async fn suites_and_sources(service: &Service, visit: &Visit) -> Result<Option<Markup>> {
    let url = &visit.url;
    let words = url.search()?.words;
    if words.is_empty() || !url.is_first_page() {
        return Ok(None);
    }
    let mut suites = service.suites.list("", SUITES).await?;
    suites.retain(|suite| has_words(&suite.name, &words));
    let sources = service.survey.search_sources(&words, NAMED + 1).await?;
    if suites.is_empty() && sources.is_empty() {
        return Ok(None);
    }

    let heading = |title: &str, path: &str, found: usize| {
        let all = Url::new(path).with("q", url.text("q"));
        html! { h2 { (title) " " @if found > NAMED { a.more href=(all) { "All that match" } } } }
    };
    Ok(Some(html! {
        @if !suites.is_empty() {
            (heading("Suites", "/suites", suites.len()))
            ul.found {
                @for found in suites.iter().take(NAMED) {
                    li {
                        a href=(suite::url(found)) { (cut(&found.name, 120)) } " "
                        span.id { (count(found.workloads, "workload")) }
                    }
                }
            }
        }
        @if !sources.is_empty() {
            (heading("Sources", "/sources", sources.len()))
            ul.found {
                @for name in sources.iter().take(NAMED) {
                    li { a href=(workloads_of(name)) { (parts::source_name(name)) } }
                }
            }
        }
    }))
}

pub fn workloads_of(source: &str) -> Url {
    Url::new("/workloads").with("source", source)
}
