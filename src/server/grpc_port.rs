//! Serves the API with health and reflection beside it.
//!
//! Health says "not serving" before the port closes, so that a load balancer hears of a stop.

use std::{convert::Infallible, time::Duration};

use axum::serve::Listener;
use futures_util::stream;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tonic::transport::Server;
use tonic_health::{
    ServingStatus,
    server::{HealthReporter, health_reporter},
};
use tonic_reflection::server::Builder as ReflectionBuilder;

use super::connections::{Connections, Rules};
use crate::{
    grpc,
    model::limits::{CALLS_PER_CONNECTION, GRPC_CONNECTIONS, STREAM_WINDOW_BYTES},
    service::Service,
    wire::DESCRIPTORS,
};

const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(30);
/// On a slow link, a ping waits behind all that is in the socket's buffers.
const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(60);
/// HTTP/2's preface. Pings start only after it, so until then a timer has to watch the connection.
const GREETING_BYTES: usize = 24;
/// With more than a stream's window, a busy import leaves room for the calls beside it.
const CONNECTION_WINDOW_BYTES: usize = 4 * STREAM_WINDOW_BYTES;

/// Serves until `stop` is cancelled and the calls in progress have ended.
pub async fn serve(
    listener: impl Listener,
    service: &Service,
    stop: &CancellationToken,
) -> anyhow::Result<()> {
    let (reporter, health_service) = health_reporter();
    let routes = grpc::routes(service)
        .add_service(super::health::with_cause(health_service, service))
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?);

    let mut health = HealthRelay::new(service, reporter);
    health.report_current().await;

    let listener = Connections::new(listener, Rules::new(GRPC_CONNECTIONS, GREETING_BYTES));
    let connections = stream::unfold(listener, async |mut listener| {
        let connection = listener.accept().await;
        Some((Ok::<_, Infallible>(connection), listener))
    });
    Server::builder()
        .max_concurrent_streams(CALLS_PER_CONNECTION as u32)
        .http2_keepalive_interval(Some(KEEPALIVE_INTERVAL))
        .http2_keepalive_timeout(Some(KEEPALIVE_TIMEOUT))
        .initial_stream_window_size(STREAM_WINDOW_BYTES as u32)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES as u32)
        .layer(grpc::gate::layer(service))
        .add_routes(routes)
        .serve_with_incoming_shutdown(connections, health.report_until(stop))
        .await?;
    Ok(())
}

fn reflection() -> ReflectionBuilder<'static> {
    ReflectionBuilder::configure()
        .register_encoded_file_descriptor_set(DESCRIPTORS)
        .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
}

/// Passes the service's health on to gRPC's health checks.
struct HealthRelay {
    is_healthy: watch::Receiver<bool>,
    reporter: HealthReporter,
    /// What a check may ask about: each service, and the server as a whole under the empty name.
    names: Vec<String>,
}

impl HealthRelay {
    fn new(service: &Service, reporter: HealthReporter) -> Self {
        let mut names: Vec<String> = grpc::methods::service_names().collect();
        names.push(String::new());
        Self {
            is_healthy: service.health.subscribe(),
            reporter,
            names,
        }
    }

    /// Reports each change until `stop` is cancelled, and then that the server is not serving.
    async fn report_until(mut self, stop: &CancellationToken) {
        while let Some(Ok(())) = stop.run_until_cancelled(self.is_healthy.changed()).await {
            self.report_current().await;
        }
        tracing::info!("stopping");
        self.report(ServingStatus::NotServing).await;
    }

    async fn report_current(&mut self) {
        let status = if *self.is_healthy.borrow_and_update() {
            ServingStatus::Serving
        } else {
            ServingStatus::NotServing
        };
        self.report(status).await;
    }

    async fn report(&self, status: ServingStatus) {
        for name in &self.names {
            self.reporter.set_service_status(name, status).await;
        }
    }
}
