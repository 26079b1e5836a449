//! The HTTP port: the dashboard, metrics and health.
//!
//! Once a token has been made, all but health needs one. No page changes anything.

mod attention;
mod bans;
mod chart;
mod command;
mod comparison;
mod configs;
mod coverage;
mod found;
mod guards;
mod layout;
mod lists;
mod pages;
mod parts;
mod place;
mod progress;
mod table;
mod url;
mod visit;

use std::sync::Arc;

use axum::{
    Router,
    extract::{Request, State},
    middleware::{Next, from_fn, from_fn_with_state},
    response::{IntoResponse, Response},
    routing::{MethodRouter, get},
};
use http::{StatusCode, header::CONTENT_TYPE};
use tokio::sync::Semaphore;

pub use self::command::ApiAddress;
use crate::service::{Error, Fleet, Service, bulk};

/// Further pages wait their turn, since each may hold many rows in memory.
const PAGES_AT_ONCE: usize = 2;

/// What every handler is given.
#[derive(Clone)]
struct Site {
    service: Service,
    api: ApiAddress,
}

impl Site {
    fn fleet(&self) -> Result<&Arc<Fleet>, Error> {
        if !self.service.fleet.is_on() {
            let why = "This server runs with --no-fleet, so it has no workers, jobs or misses.";
            return Err(Error::NotFound(why.into()));
        }
        Ok(&self.service.fleet)
    }
}

/// `on_loopback` says that only this machine can reach the port.
pub fn router(service: &Service, api: ApiAddress, on_loopback: bool) -> Router {
    let style = asset("text/css; charset=utf-8", include_str!("style.css"));
    let icon = asset("image/svg+xml", include_str!("icon.svg"));
    // A layer covers only the routes above it, so health needs no token.
    page_routes(service, on_loopback)
        .route("/style.css", style)
        .route("/icon.svg", icon)
        .route("/metrics", get(metrics))
        .layer(from_fn_with_state(service.clone(), guards::require_token))
        .route("/healthz", get(health))
        .route("/healthz/reads", get(health_of_reads))
        .with_state(Site {
            service: service.clone(),
            api,
        })
}

fn page_routes(service: &Service, on_loopback: bool) -> Router<Site> {
    let turns = Arc::new(Semaphore::new(PAGES_AT_ONCE));
    let routes = Router::new()
        .route("/log", get(pages::log::page))
        .route_layer(from_fn_with_state(service.clone(), guards::require_admin))
        .route("/", get(pages::overview::page))
        .route("/workloads", get(pages::workloads::page))
        .route("/workloads/{id}", get(pages::workload::page))
        .route("/workloads/{id}/trials", get(pages::trials::page))
        .route("/workloads/{id}/shapes", get(pages::shapes::page))
        .route("/winners", get(pages::winners::page))
        .route("/suites", get(pages::suites::page))
        .route("/suite", get(pages::suite::page))
        .route("/compare", get(pages::compare::page))
        .route("/sources", get(pages::sources::page))
        .route("/toolchains", get(pages::toolchains::page))
        .route("/snapshots", get(pages::snapshots::page))
        .route("/fleet", get(pages::fleet::page))
        .route("/fleet/workers", get(pages::workers::page))
        .route("/fleet/jobs", get(pages::jobs::page))
        .route("/fleet/misses", get(pages::misses::page))
        .fallback(pages::missing)
        .layer(from_fn(as_bulk_work))
        .layer(from_fn_with_state(turns, guards::wait_for_turn));
    if on_loopback {
        routes.layer(from_fn_with_state(service.clone(), guards::own_name_only))
    } else {
        routes
    }
}

async fn as_bulk_work(request: Request, next: Next) -> Response {
    let failed = |error| (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n")).into_response();
    bulk::run(next.run(request)).await.unwrap_or_else(failed)
}

fn asset(content_type: &'static str, text: &'static str) -> MethodRouter<Site> {
    get(async move || ([(CONTENT_TYPE, content_type)], text))
}

async fn metrics(State(site): State<Site>) -> impl IntoResponse {
    let headers = [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    (headers, site.service.scraper.scrape().await)
}

async fn health(State(site): State<Site>) -> (StatusCode, String) {
    let health = &site.service.health;
    match (health.fault(), health.read_only_cause()) {
        (Some(fault), _) => not_serving(&fault.cause),
        (None, Some(cause)) => (StatusCode::OK, format!("serving\nread-only: {cause}\n")),
        (None, None) => (StatusCode::OK, "serving\n".into()),
    }
}

/// For a load balancer that should go on sending lookups while writes fail.
async fn health_of_reads(State(site): State<Site>) -> (StatusCode, String) {
    let health = &site.service.health;
    match health.fault() {
        Some(fault) if !health.answers_reads() => not_serving(&fault.cause),
        _ => (StatusCode::OK, "serving\n".into()),
    }
}

fn not_serving(cause: &str) -> (StatusCode, String) {
    let text = format!("not serving\n{cause}\n");
    (StatusCode::SERVICE_UNAVAILABLE, text)
}
