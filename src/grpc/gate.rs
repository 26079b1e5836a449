//! What every call from the network passes: its token is checked before its body is read, and it is counted.
//!
//! A call is cut off if the connections to the database are given up, and a stream also if its token is revoked.

use std::{
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll},
    time::Instant,
};

use bytes::Bytes;
use futures_util::{FutureExt, future::BoxFuture};
use http_body::{Body as HttpBody, Frame};
use tonic::{Code, Status, body::Body};
use tower::ServiceExt;

use super::methods::{Method, method};
use crate::{
    model::{Role, TokenHash},
    service::{Error, Service},
    wire,
};

type Request = http::Request<Body>;
type Response = http::Response<Body>;

/// The id of the token that a write was let in with. Empty on an open server, and for a command on the database itself.
pub fn token_id<T>(request: &tonic::Request<T>) -> String {
    request
        .extensions()
        .get()
        .map(TokenHash::id)
        .unwrap_or_default()
}

#[derive(Clone)]
pub struct Gate<S> {
    inner: S,
    service: Arc<Service>,
}

pub fn layer<S>(service: &Service) -> impl tower::Layer<S, Service = Gate<S>> + Clone + use<S> {
    let service = Arc::new(service.clone());
    tower::layer::layer_fn(move |inner| Gate {
        inner,
        service: service.clone(),
    })
}

impl<S> tower::Service<Request> for Gate<S>
where
    S: tower::Service<Request, Response = Response, Future: Send, Error: Send>
        + Clone
        + Send
        + 'static,
{
    type Response = Response;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Response, S::Error>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request) -> Self::Future {
        let Self { inner, service } = self.clone();
        let Some(method) = method(request.uri().path()) else {
            return inner.oneshot(request).boxed();
        };
        Box::pin(async move {
            let mut tally = SeriesCounts {
                service: &service,
                method,
                started: Instant::now(),
                code: Code::Cancelled,
            };
            let presented = wire::token::presented(request.headers());
            let response = match service.access.authorize(presented, method.needs).await {
                Ok(token) => {
                    if let Some(token) = token.filter(|_| method.needs > Role::Read) {
                        request.extensions_mut().insert(token);
                    }
                    answer(
                        inner.oneshot(request),
                        method,
                        cut_off(&service, method, presented),
                    )
                    .await?
                }
                Err(refusal) => Status::from(refusal).into_http(),
            };
            let code = response.headers().get(Status::GRPC_STATUS);
            tally.code = code.map_or(Code::Ok, |code| Code::from_bytes(code.as_bytes()));
            Ok(response)
        })
    }
}

/// Ends when the call has to.
fn cut_off(
    service: &Service,
    method: &Method,
    presented: Option<TokenHash>,
) -> impl Future<Output = Error> + use<> {
    let database_lost = service.health.database_lost();
    let shut_out = (method.streams_requests || method.streams_replies)
        .then(|| service.access.until_refused(presented));
    async move {
        let Some(shut_out) = shut_out else {
            return database_lost.await;
        };
        tokio::select! {
            error = database_lost => error,
            error = shut_out => error,
        }
    }
}

async fn answer<E>(
    call: impl Future<Output = Result<Response, E>>,
    method: &Method,
    cut_off: impl Future<Output = Error> + Send + 'static,
) -> Result<Response, E> {
    if !method.streams_replies {
        return unless(call, pin!(cut_off)).await;
    }
    let mut cut_off = cut_off.boxed();
    let response = unless(call, &mut cut_off).await?;
    if response.headers().contains_key(Status::GRPC_STATUS) {
        return Ok(response);
    }
    Ok(response.map(|body| Body::new(Replies(Some((body, cut_off))))))
}

async fn unless<E>(
    call: impl Future<Output = Result<Response, E>>,
    cut_off: impl Future<Output = Error>,
) -> Result<Response, E> {
    tokio::select! {
        biased;
        response = call => response,
        error = cut_off => Ok(Status::from(error).into_http()),
    }
}

/// A stream of replies, and what ends it early. `None` once it has ended so.
struct Replies(Option<(Body, BoxFuture<'static, Error>)>);

impl HttpBody for Replies {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let Some((body, cut_off)) = &mut self.0 else {
            return Poll::Ready(None);
        };
        let Poll::Ready(error) = cut_off.poll_unpin(context) else {
            return Pin::new(body).poll_frame(context);
        };
        self.0 = None;
        let mut trailers = http::HeaderMap::new();
        Poll::Ready(Some(
            Status::from(error)
                .add_header(&mut trailers)
                .map(|()| Frame::trailers(trailers)),
        ))
    }
}

/// Counts a call when it is dropped, which is how a caller's going away shows.
struct SeriesCounts<'a> {
    service: &'a Service,
    method: &'static Method,
    started: Instant,
    code: Code,
}

impl Drop for SeriesCounts<'_> {
    fn drop(&mut self) {
        const CODES: [&str; 17] = [
            "ok",
            "cancelled",
            "unknown",
            "invalid_argument",
            "deadline_exceeded",
            "not_found",
            "already_exists",
            "permission_denied",
            "resource_exhausted",
            "failed_precondition",
            "aborted",
            "out_of_range",
            "unimplemented",
            "internal",
            "unavailable",
            "data_loss",
            "unauthenticated",
        ];
        let (method, code, took) = (
            self.method.name.as_str(),
            CODES[self.code as usize],
            self.started.elapsed(),
        );
        self.service.metrics.called(method, code, took);
        tracing::debug!(method, code, seconds = took.as_secs_f64(), "call");
    }
}
