//! The listeners: gRPC with health and reflection beside the API, the HTTP port, and a clean stop.

mod tls;

use std::{
    convert::Infallible,
    io,
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use anyhow::Context;
use axum::serve::{Listener, ListenerExt};
pub use tls::Tls;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;
use tonic::transport::server::Connected;
use tonic_health::{ServingStatus, server::HealthReporter};

use crate::{grpc, model::limits::CALLS_PER_CONNECTION, service::Service, web, wire::DESCRIPTORS};

/// How long calls in progress may take to end once the server is told to stop.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);
const USUAL_HTTP_PORT: u16 = 8051;

/// Ports that are bound but not yet served.
pub struct Server {
    grpc: TcpListener,
    http: Option<TcpListener>,
    tls: Option<Tls>,
}

impl Server {
    /// `http` is an address, or `off`. Without it the HTTP port is on loopback, and never clashes with anything.
    pub async fn bind(grpc: &str, http: Option<&str>, tls: Option<Tls>) -> anyhow::Result<Self> {
        raise_open_file_limit();
        let bind = async |address| {
            TcpListener::bind(address)
                .await
                .with_context(|| format!("cannot listen on {address}"))
        };
        let usual_port = if grpc.ends_with(":0") {
            0
        } else {
            USUAL_HTTP_PORT
        };
        let on_loopback = [usual_port, 0].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
        let grpc = bind(grpc).await?;
        let http = match http {
            Some("off") => None,
            Some(address) => Some(bind(address).await?),
            None => Some(
                TcpListener::bind(&on_loopback[..])
                    .await
                    .context("cannot listen for HTTP on loopback")?,
            ),
        };
        Ok(Self { grpc, http, tls })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.grpc.local_addr()
    }

    pub fn http_address(&self) -> io::Result<Option<SocketAddr>> {
        self.http.as_ref().map(TcpListener::local_addr).transpose()
    }

    /// An address of this server that other machines may reach.
    pub fn exposed_address(&self) -> io::Result<Option<SocketAddr>> {
        let mut addresses = [self.address()?].into_iter().chain(self.http_address()?);
        Ok(addresses.find(|address| !address.ip().to_canonical().is_loopback()))
    }

    /// Serves until `stop` is cancelled and the calls in progress have ended.
    pub async fn run(self, service: &Service, stop: CancellationToken) -> anyhow::Result<()> {
        let api = web::Api {
            address: self.address()?,
            uses_tls: self.tls.is_some(),
        };
        let on_loopback = self
            .http_address()?
            .is_some_and(|address| address.ip().to_canonical().is_loopback());
        let Self { grpc, http, tls } = self;
        let grpc = async {
            match &tls {
                Some(tls) => serve_grpc(tls.listener(grpc, "h2"), service, &stop).await,
                None => {
                    serve_grpc(
                        grpc.tap_io(|stream| _ = stream.set_nodelay(true)),
                        service,
                        &stop,
                    )
                    .await
                }
            }
        };
        let http = async {
            let site = web::router(service, api, on_loopback);
            match (http, &tls) {
                (Some(http), Some(tls)) => {
                    serve_http(tls.listener(http, "http/1.1"), site, &stop).await
                }
                (Some(http), None) => serve_http(http, site, &stop).await,
                (None, _) => Ok(()),
            }
        };
        let out_of_patience = async {
            stop.cancelled().await;
            service.watches.end_all();
            tokio::time::sleep(STOP_TIMEOUT).await;
        };
        tokio::select! {
            served = futures_util::future::try_join(grpc, http) => served.map(drop)?,
            () = out_of_patience => tracing::warn!("cutting off the calls that are still open"),
        }
        Ok(())
    }
}

async fn serve_grpc(
    listener: impl Listener<Io: Connected>,
    service: &Service,
    stop: &CancellationToken,
) -> anyhow::Result<()> {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
    };
    let (reporter, health) = tonic_health::server::health_reporter();
    let routes = grpc::routes(service)
        .add_service(health)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?);
    // A health check may ask about each service, or with the empty name about the server as a whole.
    let names: Vec<String> = grpc::methods::services()
        .map(|(name, _)| name)
        .chain([String::new()])
        .collect();
    let mut healthy = service.health.subscribe();
    let serving = *healthy.borrow_and_update();
    report(&reporter, &names, serving).await;

    // Health says "not serving" before the listener closes.
    let stopped = async {
        while let Some(Ok(())) = stop.run_until_cancelled(healthy.changed()).await {
            let serving = *healthy.borrow_and_update();
            report(&reporter, &names, serving).await;
        }
        tracing::info!("stopping");
        report(&reporter, &names, false).await;
    };
    let connections = futures_util::stream::unfold(listener, async |mut listener| {
        Some((Ok::<_, Infallible>(listener.accept().await.0), listener))
    });
    tonic::transport::Server::builder()
        .max_concurrent_streams(CALLS_PER_CONNECTION as u32)
        .http2_keepalive_interval(Some(Duration::from_secs(60)))
        .layer(grpc::gate::layer(service))
        .layer(grpc::admission::layer())
        .add_routes(routes)
        .serve_with_incoming_shutdown(connections, stopped)
        .await?;
    Ok(())
}

async fn serve_http(
    listener: impl Listener<Addr = SocketAddr>,
    site: axum::Router,
    stop: &CancellationToken,
) -> anyhow::Result<()> {
    Ok(axum::serve(listener, site)
        .with_graceful_shutdown(stop.clone().cancelled_owned())
        .await?)
}

/// A token that SIGTERM or SIGINT cancels.
pub fn stop_on_signal() -> io::Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}

async fn report(reporter: &HealthReporter, names: &[String], serving: bool) {
    for name in names {
        reporter
            .set_service_status(
                name,
                if serving {
                    ServingStatus::Serving
                } else {
                    ServingStatus::NotServing
                },
            )
            .await;
    }
}

/// Each worker holds a connection, and the usual soft limit is 1,024 files.
fn raise_open_file_limit() {
    use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Nofile);
    setrlimit(
        Nofile,
        Rlimit {
            current: limit.maximum.or(Some(10_240)),
            ..limit
        },
    )
    .ok();
}
