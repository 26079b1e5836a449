//! The gRPC handlers. Each parses its request, calls the service and converts the result.

mod admin;
pub mod admission;
mod best;
mod catalog;
mod confirm;
mod describe;
mod fleet;
pub mod gate;
mod learning;
pub mod methods;
mod purged;
mod records;
mod suites;

use futures_util::stream::BoxStream;
use tonic::{Response, Status, codec::CompressionEncoding, service::Routes};

pub use self::describe::describe_tensor;
use crate::{
    model::{Revision, Workload, limits::REQUEST_BYTES},
    service::{self, At, Service, bulk},
    wire::{
        attachment,
        page::{PageKey, Paging},
        pb::{
            self, admin_service_server::AdminServiceServer,
            catalog_service_server::CatalogServiceServer, fleet_service_server::FleetServiceServer,
            learning_service_server::LearningServiceServer,
            record_service_server::RecordServiceServer, suite_service_server::SuiteServiceServer,
        },
    },
};

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

/// tunedb's own services. Health and reflection belong to the server.
pub fn routes(service: &Service) -> Routes {
    let api = Api {
        service: service.clone(),
    };
    // The generated servers share no trait, so only a macro can set them all up alike.
    macro_rules! configured {
        ($server:ident) => {
            $server::new(api.clone())
                .max_decoding_message_size(REQUEST_BYTES)
                .accept_compressed(CompressionEncoding::Gzip)
        };
    }
    Routes::new(configured!(RecordServiceServer))
        .add_service(configured!(CatalogServiceServer))
        .add_service(configured!(LearningServiceServer))
        .add_service(configured!(FleetServiceServer))
        .add_service(configured!(SuiteServiceServer))
        .add_service(configured!(AdminServiceServer))
}

/// Implements every service of the API, each in a file of its own.
#[derive(Clone)]
struct Api {
    service: Service,
}

impl Api {
    /// Runs a call to the service that may read or compute a lot, apart from lookups.
    async fn in_bulk<T, Work>(&self, call: impl FnOnce(Service) -> Work) -> Result<T, Status>
    where
        T: Send + 'static,
        Work: Future<Output = service::Result<T>> + Send + 'static,
    {
        Ok(bulk::run(call(self.service.clone())).await??)
    }

    /// The revision that a request's `at` names.
    async fn revision_at(&self, at: &str) -> Result<Revision, Status> {
        let at = At::parse(at)?;
        Ok(self.service.revisions.resolve(&at).await?)
    }

    /// The revision at which this page of a list is read, and all the pages after it.
    async fn pin_revision(
        &self,
        paging: &mut Paging<impl PageKey>,
        at: &str,
    ) -> Result<Revision, Status> {
        let at = paging.at(at)?;
        let revision = self.service.revisions.resolve(&at).await?;
        paging.pin(revision);
        Ok(revision)
    }

    /// A workload's tensors with their descriptors.
    async fn tensors(
        &self,
        workload: &Workload,
        revision: Revision,
    ) -> Result<Vec<pb::Tensor>, Status> {
        let catalog = &self.service.catalog;
        let stored = catalog.attachment(workload.id, revision).await?;
        Ok(attachment::messages(workload, stored.as_deref())?)
    }
}
