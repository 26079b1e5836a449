//! The connection to one server. Every failure to reach it is UNAVAILABLE, with a hint at the cure.

use std::{error::Error, io, iter, time::Duration};

use anyhow::{Context, anyhow, bail};
use tonic::{
    Status,
    body::Body,
    transport::{self, Channel, Endpoint},
};
use tower::ServiceExt;

use super::{Credentials, capabilities::Listed};

const LONGEST_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Clones share the connection.
#[derive(Clone)]
pub struct Connection {
    pub address: String,
    pub capabilities: Listed,
    endpoint: Endpoint,
    channel: Channel,
}

impl Connection {
    /// Connects only when it is first used. A server that is silent for `timeout` counts as gone.
    pub fn new(
        address: &str,
        credentials: &Credentials,
        timeout: Duration,
    ) -> anyhow::Result<Self> {
        let endpoint = endpoint(address, credentials, timeout)?;
        Ok(Self {
            address: address.into(),
            capabilities: Listed::default(),
            channel: endpoint.connect_lazy(),
            endpoint,
        })
    }

    /// Connects at once. The error is a sentence for the user.
    pub async fn open(&mut self) -> Result<(), String> {
        let connected = self.endpoint.connect().await;
        self.channel = connected.map_err(|error| self.explain(&error))?;
        Ok(())
    }

    /// tonic would give a broken connection one of four codes, depending on when it broke.
    pub async fn call(&self, request: http::Request<Body>) -> Result<http::Response<Body>, Status> {
        let response = self.channel.clone().oneshot(request).await;
        if response.is_err() {
            self.capabilities.forget();
        }
        response.map_err(|error| Status::unavailable(self.explain(&error)))
    }

    fn explain(&self, error: &transport::Error) -> String {
        let cause = root_cause(error);
        let never_got_through =
            is_refused(error) || cause.contains("lookup") || cause.contains("time");
        let hint = if never_got_through {
            ""
        } else {
            self.tls_hint(&cause)
        };
        format!("cannot reach a server at {}: {cause}{hint}", self.address)
    }

    /// A server that takes a connection and then drops it most likely disagrees about TLS.
    fn tls_hint(&self, cause: &str) -> &'static str {
        let uses_tls = self.endpoint.uri().scheme_str() == Some("https");
        if !uses_tls {
            " (if it uses TLS, write https://)"
        } else if cause.contains("UnknownIssuer") {
            " (--ca-cert names the authority to trust)"
        } else if cause.contains("CaUsedAsEndEntity") {
            " (its certificate is an authority's; make it with `openssl req -x509 -addext \
             basicConstraints=critical,CA:FALSE`)"
        } else if cause.contains("not valid for") {
            " (its certificate's subjectAltName must list the name in the address)"
        } else if cause.contains("corrupt message") {
            " (it may not use TLS)"
        } else if cause.contains("peer certificate") {
            // The cause itself says what is wrong with the server's certificate.
            ""
        } else {
            " (it may want a client certificate that it trusts)"
        }
    }
}

fn endpoint(
    address: &str,
    credentials: &Credentials,
    timeout: Duration,
) -> anyhow::Result<Endpoint> {
    let (scheme, authority) = match address.split_once("://") {
        Some(parts) => parts,
        None if credentials.has_certificates() => ("https", address),
        None => ("http", address),
    };
    let connect_timeout = timeout.min(LONGEST_CONNECT_TIMEOUT);
    let endpoint = Endpoint::from_shared(format!("{scheme}://{authority}"))
        .map_err(|_| anyhow!("{address:?} is not an address; write HOST:PORT"))?
        .connect_timeout(connect_timeout)
        .http2_keep_alive_interval(timeout)
        .keep_alive_timeout(timeout);
    match scheme {
        "http" => Ok(endpoint),
        "https" => endpoint
            .tls_config(credentials.tls_config()?.timeout(connect_timeout))
            .map_err(|error| anyhow!(root_cause(&error)))
            .context("cannot set up TLS"),
        _ => bail!("{address:?} is not an address; write HOST:PORT, or https://HOST:PORT for TLS"),
    }
}

fn is_refused(error: &transport::Error) -> bool {
    causes(error)
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| cause.kind() == io::ErrorKind::ConnectionRefused)
}

fn root_cause(error: &transport::Error) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

/// The error itself, then what caused it, and so on.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |error| Error::source(*error))
}
