//! Binds the gRPC port and the HTTP port, serves both, and stops cleanly.

mod allocator;
mod connections;
mod grpc_port;
mod health;
mod http_port;
mod tls;

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use anyhow::Context;
use axum::{Router, serve::ListenerExt};
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::{
    net::{TcpListener, TcpSocket, lookup_host},
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

pub use self::tls::Tls;
use crate::{
    model::limits::GRPC_CONNECTIONS,
    service::Service,
    web::{self, ApiAddress},
};

/// How long calls in progress may take to end once the server is told to stop.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);
const USUAL_HTTP_PORT: u16 = 8051;
/// The limit on open files to ask for where the system sets no maximum.
const OPEN_FILES: u64 = 10_240;

/// Ports that are bound but not yet served.
pub struct Server {
    grpc: TcpListener,
    http: Option<TcpListener>,
    tls: Option<Tls>,
}

impl Server {
    /// `http` is an address, or `off`. Without it, the usual or else a free port on loopback.
    pub async fn bind(grpc: &str, http: Option<&str>, tls: Option<Tls>) -> anyhow::Result<Self> {
        raise_open_file_limit();
        allocator::return_freed_memory();
        Ok(Self {
            grpc: listen(grpc).await?,
            http: match http {
                Some("off") => None,
                Some(address) => Some(listen(address).await?),
                None => Some(listen_on_loopback(grpc).await?),
            },
            tls,
        })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.grpc.local_addr()
    }

    pub fn http_address(&self) -> io::Result<Option<SocketAddr>> {
        self.http.as_ref().map(TcpListener::local_addr).transpose()
    }

    /// An address of this server that other machines may reach.
    pub fn exposed_address(&self) -> io::Result<Option<SocketAddr>> {
        let mut addresses = vec![self.address()?];
        addresses.extend(self.http_address()?);
        Ok(addresses.into_iter().find(|address| !is_loopback(*address)))
    }

    /// Serves until `stop` is cancelled and the calls in progress have ended.
    pub async fn run(self, service: &Service, stop: CancellationToken) -> anyhow::Result<()> {
        let api = ApiAddress {
            address: self.address()?,
            uses_tls: self.tls.is_some(),
        };
        let on_loopback = self.http_address()?.is_some_and(is_loopback);
        let site = web::router(service, api, on_loopback);

        let tls = self.tls.as_ref();
        let serving = futures_util::future::try_join(
            run_grpc_port(self.grpc, tls, service, &stop),
            run_http_port(self.http, tls, site, &stop),
        );
        let stop_timed_out = async {
            stop.cancelled().await;
            // A watch never ends by itself.
            service.watches.end_all();
            tokio::time::sleep(STOP_TIMEOUT).await;
        };
        tokio::select! {
            served = serving => served.map(drop)?,
            () = stop_timed_out => tracing::warn!("cutting off the calls that are still open"),
        }
        Ok(())
    }
}

/// A token that SIGTERM or SIGINT cancels.
pub fn stop_on_signal() -> io::Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let mut signals = signal(kind)?;
        let stop = stop.clone();
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}

async fn listen(address: &str) -> anyhow::Result<TcpListener> {
    let listening = async {
        let mut outcome = Err(io::Error::other("the name has no address"));
        for candidate in lookup_host(address).await? {
            outcome = outcome.or_else(|_| listen_on(candidate));
        }
        outcome
    };
    let listening = listening.await;
    listening.with_context(|| format!("cannot listen on {address}"))
}

/// With the usual queue of 128, most of a fleet that starts at once would retry for seconds.
fn listen_on(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(GRPC_CONNECTIONS as u32)
}

/// Takes the usual HTTP port if it is free, unless the gRPC port was left to the system too.
async fn listen_on_loopback(grpc_address: &str) -> anyhow::Result<TcpListener> {
    let usual_port = SocketAddr::from((Ipv4Addr::LOCALHOST, USUAL_HTTP_PORT));
    let any_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
    let choices: &[SocketAddr] = if grpc_address.ends_with(":0") {
        &[any_port]
    } else {
        &[usual_port, any_port]
    };
    TcpListener::bind(choices)
        .await
        .context("cannot listen for HTTP on loopback")
}

fn is_loopback(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

async fn run_grpc_port(
    tcp: TcpListener,
    tls: Option<&Tls>,
    service: &Service,
    stop: &CancellationToken,
) -> anyhow::Result<()> {
    match tls {
        Some(tls) => grpc_port::serve(tls.listener(tcp, "h2"), service, stop).await,
        None => {
            let listener = tcp.tap_io(|stream| _ = stream.set_nodelay(true));
            grpc_port::serve(listener, service, stop).await
        }
    }
}

async fn run_http_port(
    tcp: Option<TcpListener>,
    tls: Option<&Tls>,
    site: Router,
    stop: &CancellationToken,
) -> anyhow::Result<()> {
    let Some(tcp) = tcp else {
        return Ok(());
    };
    match tls {
        Some(tls) => http_port::serve(tls.listener(tcp, "http/1.1"), site, stop).await,
        None => http_port::serve(tcp, site, stop).await,
    }
    Ok(())
}

/// Each worker holds a connection, and the usual soft limit is 1,024 files.
fn raise_open_file_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(OPEN_FILES);
    limit.current = limit.current.map(|current| current.max(wanted));
    // If the system refuses, the server still works for fewer workers.
    setrlimit(Resource::Nofile, limit).ok();
}
