//! The API's clients, over a network or straight into a service in this process.
//!
//! Both ways go through the same handlers, so a command behaves the same on either.

mod capabilities;
mod connection;
mod credentials;
mod outage;
pub mod pem;
mod remote;
mod replay;

use std::{convert::Infallible, sync::Arc};

use tonic::{Status, body::Body, service::Routes};
use tonic_health::pb::health_client::HealthClient;
use tower::{ServiceExt, util::BoxCloneSyncService};

use self::remote::Remote;
pub use self::{
    credentials::Credentials,
    outage::{CallFailure, is_outage},
    remote::addresses,
};
use crate::{
    service::writing_as,
    wire::{
        author,
        pb::{
            admin_service_client::AdminServiceClient, catalog_service_client::CatalogServiceClient,
            fleet_service_client::FleetServiceClient,
            learning_service_client::LearningServiceClient,
            record_service_client::RecordServiceClient, suite_service_client::SuiteServiceClient,
        },
    },
};

pub type Transport = BoxCloneSyncService<http::Request<Body>, http::Response<Body>, Status>;

/// Cheap to clone.
#[derive(Clone)]
pub struct Client(Transport);

impl Client {
    /// `addresses` is one `host:port`, or several with commas between them. Each may start with
    /// `http://` or `https://`.
    pub async fn connect(addresses: &str, credentials: &Credentials) -> anyhow::Result<Self> {
        let remote = Arc::new(Remote::connect(addresses, credentials).await?);
        let transport = tower::service_fn(move |request| {
            let remote = remote.clone();
            async move { remote.call(request).await }
        });
        Ok(Self(Transport::new(transport)))
    }

    pub fn in_process(routes: Routes) -> Self {
        let routes = routes.prepare();
        let transport = tower::service_fn(move |request: http::Request<Body>| {
            let author = author::of_call(request.uri().path(), None);
            writing_as(author, routes.clone().oneshot(request))
        });
        // Routes never fail, but their error type has to be that of a remote transport.
        let transport = transport.map_err(|never: Infallible| -> Status { match never {} });
        Self(Transport::new(transport))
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

    pub fn suites(&self) -> SuiteServiceClient<Transport> {
        SuiteServiceClient::new(self.0.clone())
    }

    pub fn learning(&self) -> LearningServiceClient<Transport> {
        LearningServiceClient::new(self.0.clone())
    }

    pub fn admin(&self) -> AdminServiceClient<Transport> {
        AdminServiceClient::new(self.0.clone())
    }
}
