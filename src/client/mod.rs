//! The API's clients, over a network or straight into a service in this process.

use std::{error::Error, time::Duration};

use tonic::{Status, body::Body, service::Routes, transport::Endpoint};
use tower::{ServiceExt, util::BoxCloneSyncService};

use crate::wire::pb::{
    admin_service_client::AdminServiceClient, catalog_service_client::CatalogServiceClient,
    record_service_client::RecordServiceClient,
};

pub type Transport = BoxCloneSyncService<http::Request<Body>, http::Response<Body>, Status>;

/// Cheap to clone.
#[derive(Clone)]
pub struct Client(Transport);

#[derive(Debug, thiserror::Error)]
#[error("cannot reach a server at {address}: {cause}")]
pub struct Unreachable {
    address: String,
    cause: String,
}

impl Client {
    /// `address` is `host:port`, with or without `http://`.
    pub async fn connect(address: &str) -> Result<Self, Unreachable> {
        let unreachable = |error: tonic::transport::Error| {
            let root = std::iter::successors(Some(&error as &dyn Error), |error| Error::source(*error)).last();
            Unreachable { address: address.into(), cause: root.map(ToString::to_string).unwrap_or_default() }
        };
        let url = if address.contains("://") { address.to_owned() } else { format!("http://{address}") };
        let endpoint = Endpoint::from_shared(url)
            .map_err(unreachable)?
            .connect_timeout(Duration::from_secs(10))
            .http2_keep_alive_interval(Duration::from_secs(60));
        let channel = endpoint.connect().await.map_err(unreachable)?;
        Ok(Self(Transport::new(channel.map_err(|error| Status::from_error(error.into())))))
    }

    pub fn in_process(routes: Routes) -> Self {
        Self(Transport::new(ServiceExt::<http::Request<Body>>::map_err(routes.prepare(), |never| -> Status {
            match never {}
        })))
    }

    pub fn records(&self) -> RecordServiceClient<Transport> {
        RecordServiceClient::new(self.0.clone())
    }

    pub fn catalog(&self) -> CatalogServiceClient<Transport> {
        CatalogServiceClient::new(self.0.clone())
    }

    pub fn admin(&self) -> AdminServiceClient<Transport> {
        AdminServiceClient::new(self.0.clone())
    }
}
