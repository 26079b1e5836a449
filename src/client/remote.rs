//! Calls over the network. Given several servers, a call that one cannot answer goes to the next.

use std::{
    error::Error,
    io,
    path::PathBuf,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Context, anyhow, bail, ensure};
use http::{HeaderValue, header::AUTHORIZATION};
use tonic::{
    Status,
    body::Body,
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity},
};
use tower::ServiceExt;

use super::replay::Replay;
use super::{CallFailure, pem};
use crate::model::Secret;

/// How long a server may be silent before it is given up: when it is the only one, and when there is another to try.
const TIMEOUT_ALONE: Duration = Duration::from_secs(60);
const TIMEOUT_AMONG_OTHERS: Duration = Duration::from_secs(4);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// How a client proves who it is, and checks who the server is.
#[derive(Default)]
pub struct Credentials {
    pub token: Option<Secret>,
    /// Trusted instead of the system's authorities.
    pub ca_certificate: Option<PathBuf>,
    /// A client certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl Credentials {
    fn tls(&self) -> anyhow::Result<ClientTlsConfig> {
        let config = match &self.ca_certificate {
            Some(path) => ClientTlsConfig::new()
                .ca_certificate(Certificate::from_pem(pem::read_certificates(path)?)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        Ok(match &self.identity {
            Some((certificate, key)) => config.identity(Identity::from_pem(
                pem::read_certificates(certificate)?,
                pem::read_key(key)?,
            )),
            None => config,
        })
    }

    fn header(&self) -> anyhow::Result<Option<HeaderValue>> {
        let Some(token) = self
            .token
            .as_ref()
            .map(Secret::reveal)
            .filter(|token| !token.is_empty())
        else {
            return Ok(None);
        };
        ensure!(
            token.bytes().all(|byte| byte.is_ascii_graphic()),
            "the token holds a character that no token has"
        );
        let mut header = HeaderValue::try_from(format!("Bearer {token}"))?;
        header.set_sensitive(true);
        Ok(Some(header))
    }
}

struct Server {
    address: String,
    channel: Channel,
    uses_tls: bool,
}

pub struct Remote {
    servers: Vec<Server>,
    /// The one that answered last.
    current: AtomicUsize,
    authorization: Option<HeaderValue>,
}

/// The addresses in a list that commas separate.
pub fn addresses(list: &str) -> anyhow::Result<Vec<&str>> {
    // What has an `@` may have a password before it, so it is not repeated.
    ensure!(
        !list.contains(['@', '?']),
        "a server's address is HOST:PORT; a database's URL goes in --db"
    );
    let addresses: Vec<&str> = list
        .split(',')
        .map(str::trim)
        .filter(|address| !address.is_empty())
        .collect();
    ensure!(!addresses.is_empty(), "no server's address was given");
    Ok(addresses)
}

fn endpoint(
    address: &str,
    credentials: &Credentials,
    patience: Duration,
) -> anyhow::Result<Endpoint> {
    let has_certificates = credentials.ca_certificate.is_some() || credentials.identity.is_some();
    let (scheme, place) = address
        .split_once("://")
        .unwrap_or((if has_certificates { "https" } else { "http" }, address));
    let endpoint = Endpoint::from_shared(format!("{scheme}://{place}"))
        .map_err(|_| anyhow!("{address:?} is not an address; write HOST:PORT"))?
        .connect_timeout(patience.min(CONNECT_TIMEOUT))
        .http2_keep_alive_interval(patience)
        .keep_alive_timeout(patience);
    match scheme {
        "http" => Ok(endpoint),
        "https" => {
            let tls = credentials.tls()?.timeout(patience.min(CONNECT_TIMEOUT));
            endpoint
                .tls_config(tls)
                .map_err(|error| anyhow!(root_cause(&error)))
                .context("cannot set up TLS")
        }
        _ => bail!("{address:?} is not an address; write HOST:PORT, or https://HOST:PORT for TLS"),
    }
}

impl Remote {
    /// Fails unless one of the servers takes a connection.
    pub async fn connect(list: &str, credentials: &Credentials) -> anyhow::Result<Self> {
        let (addresses, authorization) = (addresses(list)?, credentials.header()?);
        let patience = if addresses.len() > 1 {
            TIMEOUT_AMONG_OTHERS
        } else {
            TIMEOUT_ALONE
        };
        let (mut servers, mut failures) = (Vec::new(), Vec::new());
        for address in addresses {
            let endpoint = endpoint(address, credentials, patience)?;
            let uses_tls = endpoint.uri().scheme_str() == Some("https");
            let mut server = Server {
                address: address.into(),
                channel: endpoint.connect_lazy(),
                uses_tls,
            };
            if failures.len() == servers.len() {
                match endpoint.connect().await {
                    Ok(channel) => server.channel = channel,
                    Err(error) => failures.push(server.unreachable(&error)),
                }
            }
            servers.push(server);
        }
        ensure!(failures.len() < servers.len(), failures.join("; "));
        Ok(Self {
            servers,
            current: failures.len().into(),
            authorization,
        })
    }

    pub async fn call(&self, request: http::Request<Body>) -> Result<http::Response<Body>, Status> {
        let (mut head, body) = request.into_parts();
        head.headers.extend(
            self.authorization
                .clone()
                .map(|header| (AUTHORIZATION, header)),
        );
        if let [only] = &self.servers[..] {
            return only.call(http::Request::from_parts(head, body)).await;
        }
        let (replay, first, mut failures) =
            (Replay::new(body), self.current.load(Relaxed), Vec::new());
        for index in (first..self.servers.len()).chain(0..first) {
            let (server, Some(body)) = (&self.servers[index], replay.body_from_start()) else {
                break;
            };
            failures.push(
                match server
                    .call(http::Request::from_parts(head.clone(), body))
                    .await
                {
                    Ok(response) => match Status::from_header_map(response.headers()) {
                        Some(status) if CallFailure::of(&status) == CallFailure::Unavailable => {
                            format!("{}: {}", server.address, status.message())
                        }
                        _ => return Ok(response),
                    },
                    Err(status) => status.message().into(),
                },
            );
            self.current
                .store((index + 1) % self.servers.len(), Relaxed);
        }
        Err(Status::unavailable(failures.join("; ")))
    }
}

impl Server {
    /// A connection that breaks is UNAVAILABLE whenever it does, where tonic would give one of four codes.
    async fn call(&self, request: http::Request<Body>) -> Result<http::Response<Body>, Status> {
        self.channel
            .clone()
            .oneshot(request)
            .await
            .map_err(|error| Status::unavailable(self.unreachable(&error)))
    }

    fn unreachable(&self, error: &tonic::transport::Error) -> String {
        let is_refused = causes(error).any(|cause| {
            cause
                .downcast_ref::<io::Error>()
                .is_some_and(|io| io.kind() == io::ErrorKind::ConnectionRefused)
        });
        let cause = root_cause(error);
        let hint = match self.uses_tls {
            _ if is_refused || cause.contains("lookup") || cause.contains("time") => "",
            false => " (if it uses TLS, write https://)",
            true if cause.contains("UnknownIssuer") => " (--ca-cert names the authority to trust)",
            true if cause.contains("corrupt message") => " (it may not use TLS)",
            true if cause.contains("peer certificate") => "",
            true => " (it may want a client certificate that it trusts)",
        };
        format!("cannot reach a server at {}: {cause}{hint}", self.address)
    }
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| Error::source(*error))
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error)
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}
