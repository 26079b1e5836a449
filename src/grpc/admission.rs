//! Bounds the memory that requests hold, from their first byte until their reply.
//!
//! A handler cannot do this: tonic has buffered the whole message before it runs.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use futures_util::{FutureExt, future::BoxFuture};
use http_body::{Body as HttpBody, Frame};
use tonic::{Status, body::Body};

use crate::{model::limits::IN_FLIGHT_BYTES, service::Error};

/// A request this small is always let in, so queries are answered while large writes are refused.
const FREE_BYTES: usize = 4096;

#[derive(Clone)]
pub struct Admission<S> {
    inner: S,
    in_flight: Arc<AtomicUsize>,
}

/// One count of bytes in flight, shared by every connection that the layer wraps.
pub fn layer<S>() -> impl tower::Layer<S, Service = Admission<S>> + Clone {
    let in_flight = Arc::new(AtomicUsize::new(0));
    tower::layer::layer_fn(move |inner| Admission {
        inner,
        in_flight: in_flight.clone(),
    })
}

impl<S> tower::Service<http::Request<Body>> for Admission<S>
where
    S: tower::Service<http::Request<Body>, Future: Send + 'static>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<S::Response, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        // An import holds one message at a time however long it is, and imports have a limit of their own.
        if request.uri().path().ends_with("/ImportLog") {
            return self.inner.call(request).boxed();
        }
        let share = Arc::new(Share {
            in_flight: self.in_flight.clone(),
            bytes: AtomicUsize::new(0),
        });
        let reply = self.inner.call(request.map(|body| {
            Body::new(Counted {
                body,
                share: share.clone(),
            })
        }));
        reply.inspect(move |_| drop(share)).boxed()
    }
}

/// What one request has received, given back when it is dropped.
struct Share {
    in_flight: Arc<AtomicUsize>,
    bytes: AtomicUsize,
}

impl Drop for Share {
    fn drop(&mut self) {
        self.in_flight.fetch_sub(*self.bytes.get_mut(), Relaxed);
    }
}

struct Counted {
    body: Body,
    share: Arc<Share>,
}

impl HttpBody for Counted {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        if let Some(bytes) = frame
            .iter()
            .flatten()
            .find_map(Frame::data_ref)
            .map(Bytes::len)
        {
            let own = self.share.bytes.fetch_add(bytes, Relaxed) + bytes;
            if self.share.in_flight.fetch_add(bytes, Relaxed) + bytes > IN_FLIGHT_BYTES
                && own > FREE_BYTES
            {
                return Poll::Ready(Some(Err(Error::Overloaded {
                    what: "bytes in flight",
                    limit: IN_FLIGHT_BYTES,
                }
                .into())));
            }
        }
        Poll::Ready(frame)
    }
}
