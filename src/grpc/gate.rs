//! Every call from the network passes here: its token is checked before its body is read, it is
//! counted in the metrics, and it goes to its handler by way of admission.
//!
//! A call is cut off if the database is lost, and a stream also if its token is revoked.

use std::{
    convert::Infallible,
    future::pending,
    sync::Arc,
    task::{Context, Poll},
    time::Instant,
};

use futures_util::{FutureExt, future::BoxFuture};
use tonic::{Code, Status, body::Body};

use super::{
    admission::{Admission, Handlers},
    methods::{Method, method},
};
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
    handlers: S,
    shared: Arc<Shared>,
}

/// What the gates of all connections share.
struct Shared {
    service: Service,
    admission: Admission,
}

pub fn layer<S>(service: &Service) -> impl tower::Layer<S, Service = Gate<S>> + Clone + use<S> {
    let shared = Arc::new(Shared {
        service: service.clone(),
        admission: Admission::start(),
    });
    tower::layer::layer_fn(move |handlers| Gate {
        handlers,
        shared: shared.clone(),
    })
}

impl<S: Handlers> tower::Service<Request> for Gate<S> {
    type Response = Response;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let Self { handlers, shared } = self.clone();
        let Some(method) = method(request.uri().path()) else {
            return Box::pin(async move {
                let answer = shared.admission.answer(handlers, request).await;
                Ok(answer.map_or_else(Status::into_http, |answer| answer.send(pending())))
            });
        };
        Box::pin(async move {
            let mut timer = CallTimer::start(&shared.service, method);
            let outcome = call_if_allowed(handlers, &shared, method, request).await;
            let response = outcome.unwrap_or_else(Status::into_http);
            timer.code = opening_code(&response);
            Ok(response)
        })
    }
}

async fn call_if_allowed(
    handlers: impl Handlers,
    shared: &Shared,
    method: &Method,
    mut request: Request,
) -> Result<Response, Status> {
    let presented = wire::token::presented(request.headers());
    let access = &shared.service.access;
    let token = access.authorize(presented, method.needs).await?;
    // Only writes have an author, so a read is spared the allocations.
    if method.needs <= Role::Read {
        return call_until_cut_off(handlers, shared, method, presented, request).await;
    }
    let author = wire::author::of_call(request.uri().path(), token.as_ref());
    if let Some(token) = token {
        request.extensions_mut().insert(token);
    }
    // Boxing keeps a second copy of this future out of every read's.
    let call = call_until_cut_off(handlers, shared, method, presented, request).boxed();
    writing_as(author, call).await
}

async fn call_until_cut_off(
    handlers: impl Handlers,
    shared: &Shared,
    method: &Method,
    presented: Option<TokenHash>,
    request: Request,
) -> Result<Response, Status> {
    let cut_off = || cut_off(&shared.service, method, presented);
    let answer = tokio::select! {
        biased;
        answer = shared.admission.answer(handlers, request) => answer?,
        error = cut_off() => return Err(error.into()),
    };
    if method.streams_replies {
        Ok(answer.send(cut_off()))
    } else {
        Ok(answer.send(pending()))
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
