//! What a request passes before it reaches a page: its token, its host name and its turn.

use std::{net::IpAddr, sync::Arc};

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use http::{
    HeaderName, HeaderValue, StatusCode,
    header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS},
};
use tokio::sync::Semaphore;

use super::visit::host;
use crate::{
    model::Role,
    service::{Error, Service},
    wire,
};

/// No script runs, and nothing is loaded from elsewhere.
const SECURITY_POLICY: &str =
    "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'";
const RESPONSE_HEADERS: [(HeaderName, &str); 3] = [
    (CONTENT_SECURITY_POLICY, SECURITY_POLICY),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (CACHE_CONTROL, "no-cache"),
];

/// Also cuts the request off if the database is lost, and sets the headers of every response.
pub async fn require_token(
    State(service): State<Service>,
    request: Request,
    next: Next,
) -> Response {
    let token = wire::token::presented(request.headers());
    let page = async {
        service.access.authorize(token, Role::Read).await?;
        Ok(next.run(request).await)
    };
    let outcome = tokio::select! {
        outcome = page => outcome,
        error = service.health.database_lost() => Err(error),
    };

    let mut response = outcome.unwrap_or_else(refusal);
    for (name, value) in RESPONSE_HEADERS {
        let value = HeaderValue::from_static(value);
        response.headers_mut().insert(name, value);
    }
    response
}

/// For a page whose call in the API needs that role.
pub async fn require_admin(
    State(service): State<Service>,
    request: Request,
    next: Next,
) -> Response {
    let token = wire::token::presented(request.headers());
    match service.access.authorize(token, Role::Admin).await {
        Ok(_) => next.run(request).await,
        Err(error) => refusal(error),
    }
}

fn refusal(error: Error) -> Response {
    let why = match error {
        Error::NoToken | Error::UnknownToken => {
            "This server needs a valid token: as a bearer token, or as the password under any \
             name.\n"
                .into()
        }
        // With status 403, a browser would not ask for another token.
        Error::RoleTooLow { .. } => format!("{error}\n"),
        _ => return (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")).into_response(),
    };
    let login = r#"Basic realm="tunedb: any name, and a token as the password""#;
    (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, login)], why).into_response()
}

/// Protects a port on loopback that needs no token from DNS rebinding: another site could point
/// its own name at 127.0.0.1, and read the pages through its visitor's browser.
pub async fn own_name_only(
    State(service): State<Service>,
    request: Request,
    next: Next,
) -> Response {
    let has_other_name = host(request.headers()).is_some_and(|host| !is_own_name(&host));
    if has_other_name && service.access.is_open() {
        let why = "Until a token has been made, the dashboard answers only as localhost or by its \
                   IP address.\n";
        return (StatusCode::FORBIDDEN, why).into_response();
    }
    next.run(request).await
}

fn is_own_name(host: &str) -> bool {
    // An IPv6 address comes in brackets.
    let address = host.trim_matches(['[', ']']);
    host == "localhost" || address.parse::<IpAddr>().is_ok()
}

pub async fn wait_for_turn(
    State(turns): State<Arc<Semaphore>>,
    request: Request,
    next: Next,
) -> Response {
    let _turn = turns.acquire().await;
    next.run(request).await
}
