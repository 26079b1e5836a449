//! The HTTP port. Once a token has been made, everything on it but the health check needs one.

use axum::{
    Router,
    extract::{Request, State},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use http::{
    StatusCode,
    header::{CONTENT_TYPE, WWW_AUTHENTICATE},
};

use crate::{
    model::Role,
    service::{Error, Service},
    wire,
};

pub fn router(service: &Service) -> Router {
    Router::new()
        .route("/metrics", get(metrics))
        // It guards the routes above it, and paths that have none.
        .layer(middleware::from_fn_with_state(service.clone(), guard))
        .route("/healthz", get(health))
        .with_state(service.clone())
}

async fn guard(State(service): State<Service>, request: Request, next: Next) -> Response {
    let page = async {
        service.authorize(wire::token::presented(request.headers()), Role::Read).await?;
        Ok(next.run(request).await)
    };
    let page = tokio::select! {
        page = page => page,
        error = service.database_lost() => Err(error),
    };
    page.unwrap_or_else(|error| match error {
        Error::NoToken | Error::UnknownToken => (
            StatusCode::UNAUTHORIZED,
            [(WWW_AUTHENTICATE, r#"Basic realm="tunedb: any name, and a token as the password""#)],
            "This server needs a valid token: as a bearer token, or as the password under any name.\n",
        )
            .into_response(),
        error => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")).into_response(),
    })
}

async fn metrics(State(service): State<Service>) -> impl IntoResponse {
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], service.scrape().await)
}

async fn health(State(service): State<Service>) -> (StatusCode, &'static str) {
    match *service.health().borrow() {
        true => (StatusCode::OK, "serving\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "not serving\n"),
    }
}
