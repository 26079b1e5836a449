//! What a page needs to know about the request that it answers.

use std::convert::Infallible;

use axum::extract::FromRequestParts;
use http::{HeaderMap, header::HOST, request::Parts, uri::Authority};

use super::{Site, command::Commands, url::Url};
use crate::service::now;

pub struct Visit {
    pub url: Url,
    pub commands: Commands,
    /// In Unix seconds. It is read once, so that all parts of a page agree.
    pub now: f64,
}

impl FromRequestParts<Site> for Visit {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Result<Self, Infallible> {
        let host = host(&parts.headers);
        Ok(Self {
            url: Url::requested(&parts.uri),
            commands: Commands::new(site.api, host.as_deref()),
            now: now(),
        })
    }
}

/// The name that the browser knows this machine by, in lower case and without a port.
pub fn host(headers: &HeaderMap) -> Option<String> {
    let header = headers.get(HOST)?;
    let authority = Authority::try_from(header.as_bytes()).ok()?;
    Some(authority.host().to_lowercase())
}
