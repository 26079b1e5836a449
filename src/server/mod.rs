//! The listener: the API with health and reflection beside it, and a clean stop.

use std::{io, net::SocketAddr, time::Duration};

use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;
use tonic::transport::server::TcpIncoming;
use tonic_health::{ServingStatus, server::HealthReporter};

use crate::{grpc, model::limits::CALLS_PER_CONNECTION, service::Service, wire::DESCRIPTORS};

/// How long calls in progress may take to end once the server is told to stop.
const STOP_PATIENCE: Duration = Duration::from_secs(5);

/// A port that is bound but not yet served.
pub struct Server {
    listener: TcpListener,
}

impl Server {
    pub async fn bind(address: &str) -> io::Result<Self> {
        raise_open_file_limit();
        Ok(Self { listener: TcpListener::bind(address).await? })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Serves until `stop` is cancelled and the calls in progress have ended.
    pub async fn run(self, service: &Service, stop: CancellationToken) -> anyhow::Result<()> {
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
        let names = service_names()?;
        report(&reporter, &names, true).await;

        // Health says "not serving" before the listener closes.
        let stopped = async {
            let mut healthy = service.health();
            while let Some(Ok(())) = stop.run_until_cancelled(healthy.changed()).await {
                let serving = *healthy.borrow_and_update();
                report(&reporter, &names, serving).await;
            }
            tracing::info!("stopping");
            report(&reporter, &names, false).await;
        };
        let serving = tonic::transport::Server::builder()
            .max_concurrent_streams(CALLS_PER_CONNECTION as u32)
            .http2_keepalive_interval(Some(Duration::from_secs(60)))
            .layer(grpc::admission::layer())
            .add_routes(routes)
            .serve_with_incoming_shutdown(TcpIncoming::from(self.listener).with_nodelay(Some(true)), stopped);
        let out_of_patience = async {
            stop.cancelled().await;
            tokio::time::sleep(STOP_PATIENCE).await;
        };
        tokio::select! {
            served = serving => served?,
            () = out_of_patience => tracing::warn!("cutting off the calls that are still open"),
        }
        Ok(())
    }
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

/// The names that a health check may ask about: the server as a whole, and each service.
fn service_names() -> anyhow::Result<Vec<String>> {
    let files = <prost_types::FileDescriptorSet as prost::Message>::decode(DESCRIPTORS)?.file;
    let names = files
        .iter()
        .flat_map(|file| file.service.iter().map(|service| format!("{}.{}", file.package(), service.name())));
    Ok(names.chain([String::new()]).collect())
}

async fn report(reporter: &HealthReporter, names: &[String], serving: bool) {
    for name in names {
        reporter
            .set_service_status(name, if serving { ServingStatus::Serving } else { ServingStatus::NotServing })
            .await;
    }
}

/// Each worker holds a connection, and the usual soft limit is 1,024 files.
fn raise_open_file_limit() {
    use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Nofile);
    setrlimit(Nofile, Rlimit { current: limit.maximum.or(Some(10_240)), ..limit }).ok();
}
