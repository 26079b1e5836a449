//! The gRPC handlers. Each parses its request, calls the service and converts the result.

mod admin;
pub mod admission;
mod best;
mod catalog;
mod fleet;
pub mod gate;
mod learning;
pub mod methods;
mod records;

use futures_util::stream::BoxStream;
use tonic::{Response, Status, codec::CompressionEncoding, service::Routes};

use crate::{model::limits::REQUEST_BYTES, service::Service, wire::pb};

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

#[derive(Clone)]
struct Api {
    service: Service,
}

/// tunedb's own services. Health and reflection belong to the server.
pub fn routes(service: &Service) -> Routes {
    macro_rules! serve {
        ($server:ty) => {
            <$server>::new(Api {
                service: service.clone(),
            })
            .max_decoding_message_size(REQUEST_BYTES)
            .accept_compressed(CompressionEncoding::Gzip)
        };
    }
    Routes::new(serve!(pb::record_service_server::RecordServiceServer<Api>))
        .add_service(serve!(
            pb::catalog_service_server::CatalogServiceServer<Api>
        ))
        .add_service(serve!(
            pb::learning_service_server::LearningServiceServer<Api>
        ))
        .add_service(serve!(pb::fleet_service_server::FleetServiceServer<Api>))
        .add_service(serve!(pb::admin_service_server::AdminServiceServer<Api>))
}
