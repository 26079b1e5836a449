//! Every call from the network passes here: its token is checked before its body is read, and it is
//! counted in the metrics.
//!
//! A call is cut off if the database is lost, and a stream also if its token is revoked.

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
    service::{Error, Service, writing_as},
    wire,
};

type Request = http::Request<Body>;
type Response = http::Response<Body>;

/// The id of the token that a write came with. Empty on a server that has no tokens, and for a
/// command that opened the database itself.
pub fn token_id<T>(request: &tonic::Request<T>) -> String {
    let token = request.extensions().get::<TokenHash>();
    token.map(TokenHash::id).unwrap_or_default()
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

    fn call(&mut self, request: Request) -> Self::Future {
        let Self { inner, service } = self.clone();
        let Some(method) = method(request.uri().path()) else {
            return inner.oneshot(request).boxed();
        };
        Box::pin(async move {
            let mut timer = CallTimer::start(&service, method);
            let response = call_if_allowed(inner, &service, method, request).await?;
            timer.code = opening_code(&response);
            Ok(response)
        })
    }
}

async fn call_if_allowed<S: tower::Service<Request, Response = Response>>(
    inner: S,
    service: &Service,
    method: &Method,
    mut request: Request,
) -> Result<Response, S::Error> {
    let presented = wire::token::presented(request.headers());
    let token = match service.access.authorize(presented, method.needs).await {
        Ok(token) => token,
        Err(refusal) => return Ok(Status::from(refusal).into_http()),
    };
    // Only writes have an author, so a read is spared the allocations.
    if method.needs <= Role::Read {
        return call_until_cut_off(inner, service, method, presented, request).await;
    }
    let author = wire::author::of_call(request.uri().path(), token.as_ref());
    if let Some(token) = token {
        request.extensions_mut().insert(token);
    }
    let call = call_until_cut_off(inner, service, method, presented, request);
    writing_as(author, call).await
}

async fn call_until_cut_off<S: tower::Service<Request, Response = Response>>(
    inner: S,
    service: &Service,
    method: &Method,
    presented: Option<TokenHash>,
    request: Request,
) -> Result<Response, S::Error> {
    let call = inner.oneshot(request);
    let cut_off = cut_off(service, method, presented);
    if method.streams_replies {
        stream_until_cut_off(call, cut_off.boxed()).await
    } else {
        unless_cut_off(call, pin!(cut_off)).await
    }
}

/// Waits until the call may not go on, and gives the reason.
fn cut_off(
    service: &Service,
    method: &Method,
    presented: Option<TokenHash>,
) -> impl Future<Output = Error> + use<> {
    let database_lost = service.health.database_lost();
    let is_stream = method.streams_requests || method.streams_replies;
    let token_refused = is_stream.then(|| service.access.until_refused(presented));
    async move {
        let Some(token_refused) = token_refused else {
            return database_lost.await;
        };
        tokio::select! {
            error = database_lost => error,
            error = token_refused => error,
        }
    }
}

/// The call's response, or an error response if `cut_off` ends first.
async fn unless_cut_off<E>(
    call: impl Future<Output = Result<Response, E>>,
    cut_off: impl Future<Output = Error>,
) -> Result<Response, E> {
    tokio::select! {
        biased;
        response = call => response,
        error = cut_off => Ok(Status::from(error).into_http()),
    }
}

/// As `unless_cut_off`, and `cut_off` also ends the stream of replies that follows.
async fn stream_until_cut_off<E>(
    call: impl Future<Output = Result<Response, E>>,
    mut cut_off: BoxFuture<'static, Error>,
) -> Result<Response, E> {
    let response = unless_cut_off(call, &mut cut_off).await?;
    // A status in the headers means that the call has already ended.
    if response.headers().contains_key(Status::GRPC_STATUS) {
        return Ok(response);
    }
    Ok(response.map(|body| Body::new(ReplyBody::Open { body, cut_off })))
}

/// A stream of replies that ends with an error as soon as `cut_off` gives one.
enum ReplyBody {
    Open {
        body: Body,
        cut_off: BoxFuture<'static, Error>,
    },
    CutOff,
}

impl HttpBody for ReplyBody {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let Self::Open { body, cut_off } = &mut *self else {
            return Poll::Ready(None);
        };
        let Poll::Ready(error) = cut_off.poll_unpin(context) else {
            return Pin::new(body).poll_frame(context);
        };
        *self = Self::CutOff;
        Poll::Ready(Some(trailers(error.into())))
    }
}

fn trailers(status: Status) -> Result<Frame<Bytes>, Status> {
    let mut headers = http::HeaderMap::new();
    status.add_header(&mut headers)?;
    Ok(Frame::trailers(headers))
}

/// The code that a response begins with. A stream may still end with another.
fn opening_code(response: &Response) -> Code {
    match response.headers().get(Status::GRPC_STATUS) {
        Some(code) => Code::from_bytes(code.as_bytes()),
        None => Code::Ok,
    }
}

/// Counts a call when it is dropped, so that a call whose caller went away is counted too.
struct CallTimer<'a> {
    service: &'a Service,
    method: &'static Method,
    started: Instant,
    /// It stays `Cancelled` unless a response is made.
    code: Code,
}

impl<'a> CallTimer<'a> {
    fn start(service: &'a Service, method: &'static Method) -> Self {
        Self {
            service,
            method,
            started: Instant::now(),
            code: Code::Cancelled,
        }
    }
}

impl Drop for CallTimer<'_> {
    fn drop(&mut self) {
        let method = self.method.name.as_str();
        let code = code_label(self.code);
        let took = self.started.elapsed();
        self.service.metrics.called(method, code, took);
        tracing::debug!(method, code, seconds = took.as_secs_f64(), "call");
    }
}

fn code_label(code: Code) -> &'static str {
    match code {
        Code::Ok => "ok",
        Code::Cancelled => "cancelled",
        Code::Unknown => "unknown",
        Code::InvalidArgument => "invalid_argument",
        Code::DeadlineExceeded => "deadline_exceeded",
        Code::NotFound => "not_found",
        Code::AlreadyExists => "already_exists",
        Code::PermissionDenied => "permission_denied",
        Code::ResourceExhausted => "resource_exhausted",
        Code::FailedPrecondition => "failed_precondition",
        Code::Aborted => "aborted",
        Code::OutOfRange => "out_of_range",
        Code::Unimplemented => "unimplemented",
        Code::Internal => "internal",
        Code::Unavailable => "unavailable",
        Code::DataLoss => "data_loss",
        Code::Unauthenticated => "unauthenticated",
    }
}
