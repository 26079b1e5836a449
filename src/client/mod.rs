//! The API's clients, over a network or straight into a service in this process.

mod outage;
pub mod pem;
mod remote;
mod replay;

use std::sync::Arc;

pub use outage::{CallFailure, is_outage};
pub use remote::{Credentials, addresses};
use tonic::{Status, body::Body, service::Routes};
use tonic_health::pb::health_client::HealthClient;
use tower::{ServiceExt, util::BoxCloneSyncService};

use crate::wire::pb::{
    admin_service_client::AdminServiceClient, catalog_service_client::CatalogServiceClient,
    fleet_service_client::FleetServiceClient, learning_service_client::LearningServiceClient,
    record_service_client::RecordServiceClient,
};

pub type Transport = BoxCloneSyncService<http::Request<Body>, http::Response<Body>, Status>;

/// Cheap to clone.
#[derive(Clone)]
pub struct Client(Transport);

impl Client {
    /// `addresses` is `host:port`, with or without `http://` or `https://`; or several, with commas between.
    pub async fn connect(addresses: &str, credentials: &Credentials) -> anyhow::Result<Self> {
        let remote = Arc::new(remote::Remote::connect(addresses, credentials).await?);
        Ok(Self(Transport::new(tower::service_fn(move |request| {
            let remote = remote.clone();
            async move { remote.call(request).await }
        }))))
    }

    pub fn in_process(routes: Routes) -> Self {
        Self(Transport::new(ServiceExt::<http::Request<Body>>::map_err(
            routes.prepare(),
            |never| -> Status { match never {} },
        )))
    }

    pub fn health(&self) -> HealthClient<Transport> {
        HealthClient::new(self.0.clone())
    }

    pub fn records(&self) -> RecordServiceClient<Transport> {
        RecordServiceClient::new(self.0.clone())
    }

    pub fn catalog(&self) -> CatalogServiceClient<Transport> {
        CatalogServiceClient::new(self.0.clone())
    }

    pub fn fleet(&self) -> FleetServiceClient<Transport> {
        FleetServiceClient::new(self.0.clone())
    }

    pub fn learning(&self) -> LearningServiceClient<Transport> {
        LearningServiceClient::new(self.0.clone())
    }

    pub fn admin(&self) -> AdminServiceClient<Transport> {
        AdminServiceClient::new(self.0.clone())
    }
}
