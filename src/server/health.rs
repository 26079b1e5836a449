//! Adds the cause to each reply of gRPC's health service.

use std::task::{Context, Poll};

use futures_util::{TryFutureExt, future::BoxFuture};
use http::{HeaderMap, HeaderValue, Request, Response};
use tonic::{body::Body, server::NamedService};

use crate::{
    model::shorten,
    service::Service,
    wire::health::{CAUSE_HEADER, FAULT_HEADER, READ_ONLY_HEADER},
};

const HEADER_BYTES: usize = 1000;

#[derive(Clone)]
pub struct WithCause<S> {
    inner: S,
    service: Service,
}

pub fn with_cause<S>(inner: S, service: &Service) -> WithCause<S> {
    let service = service.clone();
    WithCause { inner, service }
}

impl<S: NamedService> NamedService for WithCause<S> {
    const NAME: &'static str = S::NAME;
}

impl<S> tower::Service<Request<Body>> for WithCause<S>
where
    S: tower::Service<Request<Body>, Response = Response<Body>, Future: Send + 'static>,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Response<Body>, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let headers = cause_headers(&self.service);
        Box::pin(self.inner.call(request).map_ok(|mut response| {
            response.headers_mut().extend(headers);
            response
        }))
    }
}

fn cause_headers(service: &Service) -> HeaderMap {
    let mut headers = HeaderMap::new();
    if let Some(fault) = service.health.fault() {
        headers.insert(FAULT_HEADER, header_value(fault.kind.name()));
        headers.insert(CAUSE_HEADER, header_value(&fault.cause));
    }
    if let Some(cause) = service.health.read_only_cause() {
        headers.insert(READ_ONLY_HEADER, header_value(&cause));
    }
    headers
}

/// A database's message may be in any language, and a header holds only ASCII.
fn header_value(text: &str) -> HeaderValue {
    let is_unfit = |letter: char| letter != ' ' && !letter.is_ascii_graphic();
    let ascii = shorten(text, HEADER_BYTES).replace(is_unfit, "?");
    HeaderValue::try_from(ascii.trim()).expect("printable ASCII is a valid header")
}
