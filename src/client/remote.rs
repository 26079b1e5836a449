//! Calls over the network. Given several servers, a call that one cannot answer goes to the next.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use anyhow::{bail, ensure};
use http::{HeaderValue, Request, Response, header::AUTHORIZATION};
use tonic::{Status, body::Body};

use super::{
    CallFailure, Credentials, Transport, capabilities::needs_of, connection::Connection, is_outage,
    replay::Replay,
};
use crate::wire::{
    capabilities::Needs,
    pb::{self, catalog_service_client::CatalogServiceClient},
};

/// How long the only server may be silent before it counts as gone.
const TIMEOUT_ALONE: Duration = Duration::from_secs(60);
/// The same when there is another server to try.
const TIMEOUT_AMONG_OTHERS: Duration = Duration::from_secs(4);

/// Splits a list of addresses at its commas.
pub fn addresses(list: &str) -> anyhow::Result<Vec<&str>> {
    // A database's URL may hold a password, so this error does not repeat the text.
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

pub struct Remote {
    servers: Vec<Connection>,
    /// The index of the server to try first.
    current: AtomicUsize,
    authorization: Option<HeaderValue>,
}

impl Remote {
    /// Fails unless one of the servers takes a connection.
    pub async fn connect(list: &str, credentials: &Credentials) -> anyhow::Result<Self> {
        let addresses = addresses(list)?;
        let authorization = credentials.authorization()?;
        let timeout = if addresses.len() > 1 {
            TIMEOUT_AMONG_OTHERS
        } else {
            TIMEOUT_ALONE
        };
        let mut servers = addresses
            .into_iter()
            .map(|address| Connection::new(address, credentials, timeout))
            .collect::<anyhow::Result<Vec<_>>>()?;
        let current = open_first(&mut servers).await?;
        Ok(Self {
            servers,
            current: AtomicUsize::new(current),
            authorization,
        })
    }

    pub async fn call(&self, mut request: Request<Body>) -> Result<Response<Body>, Status> {
        if let Some(header) = &self.authorization {
            request.headers_mut().insert(AUTHORIZATION, header.clone());
        }
        let (needs, request) = needs_of(request).await?;
        match &self.servers[..] {
            [only] => call_if_able(only, &needs, request).await,
            _ => self.call_each_in_turn(&needs, request).await,
        }
    }

    async fn call_each_in_turn(
        &self,
        needs: &Needs,
        request: Request<Body>,
    ) -> Result<Response<Body>, Status> {
        let (head, body) = request.into_parts();
        let replay = Replay::new(body);
        let first = self.current.load(Relaxed);
        let mut failures = Vec::new();
        for index in (first..self.servers.len()).chain(0..first) {
            let Some(body) = replay.body_from_start() else {
                break;
            };
            let request = Request::from_parts(head.clone(), body);
            match try_server(&self.servers[index], needs, request).await {
                Ok(response) => return Ok(response),
                Err(failure) => failures.push(failure),
            }
            let next = (index + 1) % self.servers.len();
            self.current.store(next, Relaxed);
        }
        Err(Status::unavailable(failures.join("; ")))
    }
}

/// Connects to the first server that takes a connection, and gives its index.
async fn open_first(servers: &mut [Connection]) -> anyhow::Result<usize> {
    let mut failures = Vec::new();
    for (index, server) in servers.iter_mut().enumerate() {
        match server.open().await {
            Ok(()) => return Ok(index),
            Err(failure) => failures.push(failure),
        }
    }
    bail!(failures.join("; "))
}

/// The server's response, or else why the call has to go to another server.
async fn try_server(
    server: &Connection,
    needs: &Needs,
    request: Request<Body>,
) -> Result<Response<Body>, String> {
    let response = call_if_able(server, needs, request).await;
    let response = response.map_err(|status| status.message().to_owned())?;
    match Status::from_header_map(response.headers()) {
        Some(status) if CallFailure::of(&status) == CallFailure::Unavailable => {
            Err(format!("{}: {}", server.address, status.message()))
        }
        _ => Ok(response),
    }
}

/// Sends the request unless the server lacks a capability. An error means that it is unavailable.
async fn call_if_able(
    server: &Connection,
    needs: &Needs,
    request: Request<Body>,
) -> Result<Response<Body>, Status> {
    let authorization = request.headers().get(AUTHORIZATION).cloned();
    let ask = ask_capabilities(server, authorization);
    match server.capabilities.check(&server.address, needs, ask).await {
        Ok(()) => server.call(request).await,
        Err(status) if is_outage(&status) => Err(Status::unavailable(status.message())),
        Err(refusal) => Ok(refusal.into_http()),
    }
}

async fn ask_capabilities(
    server: &Connection,
    authorization: Option<HeaderValue>,
) -> Result<Vec<String>, Status> {
    let server = server.clone();
    let transport = tower::service_fn(move |mut request: Request<Body>| {
        if let Some(header) = &authorization {
            request.headers_mut().insert(AUTHORIZATION, header.clone());
        }
        let server = server.clone();
        async move { server.call(request).await }
    });
    let mut catalog = CatalogServiceClient::new(Transport::new(transport));
    let info = catalog.get_server_info(pb::GetServerInfoRequest {}).await?;
    Ok(info.into_inner().capabilities)
}
