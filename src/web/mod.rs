//! The HTTP port: the dashboard, metrics and health. Once a token has been made, all but health needs one.

mod chart;
mod configs;
mod layout;
mod pages;
mod parts;
mod request;

use std::{net::IpAddr, sync::Arc};

use axum::{
    Router,
    extract::{Request, State},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use http::{
    HeaderValue, StatusCode,
    header::{
        CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, WWW_AUTHENTICATE,
        X_CONTENT_TYPE_OPTIONS,
    },
};
pub use request::Api;
use tokio::sync::Semaphore;

use crate::{
    model::Role,
    service::{Error, Service},
    wire,
};

/// More wait their turn, so that queries always find a connection.
const PAGES_AT_ONCE: usize = 2;
/// No script runs, and nothing is loaded from elsewhere.
const POLICY: &str =
    "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'";

#[derive(Clone)]
struct Site {
    service: Service,
    api: Api,
}

impl Site {
    fn fleet(&self) -> Result<&std::sync::Arc<crate::service::Fleet>, Error> {
        let off = || {
            Error::NotFound(
                "This server runs with --no-fleet, so it has no workers, jobs or misses.".into(),
            )
        };
        Some(&self.service.fleet)
            .filter(|fleet| fleet.is_on())
            .ok_or_else(off)
    }
}

/// `on_loopback` says that only this machine can reach the port.
pub fn router(service: &Service, api: Api, on_loopback: bool) -> Router {
    let asset =
        |kind: &'static str, text: &'static str| get(async move || ([(CONTENT_TYPE, kind)], text));
    Router::new()
        .route("/", get(pages::coverage::page))
        .route("/workloads", get(pages::workloads::page))
        .route("/workloads/{id}", get(pages::workload::page))
        .route("/fleet", get(pages::fleet::page))
        .route("/fleet/workers", get(pages::workers::page))
        .route("/fleet/jobs", get(pages::jobs::page))
        .route("/fleet/misses", get(pages::misses::page))
        // Each layer covers the routes above it, and paths that have none.
        .fallback(pages::missing)
        .layer(middleware::from_fn_with_state(
            Arc::new(Semaphore::new(PAGES_AT_ONCE)),
            in_turn,
        ))
        .layer(middleware::from_fn_with_state(
            (service.clone(), on_loopback),
            own_name_only,
        ))
        .route(
            "/style.css",
            asset("text/css; charset=utf-8", include_str!("style.css")),
        )
        .route(
            "/icon.svg",
            asset("image/svg+xml", include_str!("icon.svg")),
        )
        .route("/metrics", get(metrics))
        .layer(middleware::from_fn_with_state(service.clone(), guard))
        .route("/healthz", get(health))
        .with_state(Site {
            service: service.clone(),
            api,
        })
}

async fn guard(State(service): State<Service>, request: Request, next: Next) -> Response {
    let page = async {
        service
            .access
            .authorize(wire::token::presented(request.headers()), Role::Read)
            .await?;
        Ok(next.run(request).await)
    };
    let page = tokio::select! {
        page = page => page,
        error = service.health.database_lost() => Err(error),
    };
    let mut response = page.unwrap_or_else(|error| match error {
        Error::NoToken | Error::UnknownToken => (
            StatusCode::UNAUTHORIZED,
            [(WWW_AUTHENTICATE, r#"Basic realm="tunedb: any name, and a token as the password""#)],
            "This server needs a valid token: as a bearer token, or as the password under any name.\n",
        )
            .into_response(),
        error => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")).into_response(),
    });
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-cache"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// A web page elsewhere can point its own name at 127.0.0.1, and would then read an open server through its visitor.
async fn own_name_only(
    State((service, on_loopback)): State<(Service, bool)>,
    request: Request,
    next: Next,
) -> Response {
    let is_own =
        |host: &str| host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    if on_loopback
        && service.access.is_open()
        && request::host(request.headers()).is_some_and(|host| !is_own(&host))
    {
        let why = "Until a token has been made, the dashboard answers only as localhost or by its IP address.\n";
        return (StatusCode::FORBIDDEN, why).into_response();
    }
    next.run(request).await
}

async fn in_turn(State(turns): State<Arc<Semaphore>>, request: Request, next: Next) -> Response {
    let _turn = turns.acquire().await;
    next.run(request).await
}

async fn metrics(State(site): State<Site>) -> impl IntoResponse {
    (
        [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
        site.service.scraper.scrape().await,
    )
}

async fn health(State(site): State<Site>) -> (StatusCode, &'static str) {
    match *site.service.health.subscribe().borrow() {
        true => (StatusCode::OK, "serving\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "not serving\n"),
    }
}
