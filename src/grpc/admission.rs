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
const SMALL_REQUEST_BYTES: usize = 4096;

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
        // An import holds only one message at a time, and imports have a limit of their own.
        if request.uri().path().ends_with("/ImportLog") {
            return self.inner.call(request).boxed();
        }
        let held = Arc::new(HeldBytes {
            in_flight: self.in_flight.clone(),
            own: AtomicUsize::new(0),
        });
        let request = request.map(|body| {
            let held = held.clone();
            Body::new(CountedBody { body, held })
        });
        // The decoded message outlives the body, so its bytes count until the reply is ready.
        let reply = self.inner.call(request);
        reply.inspect(move |_| drop(held)).boxed()
    }
}

/// The bytes that one request has received. They count as in flight until this is dropped.
struct HeldBytes {
    in_flight: Arc<AtomicUsize>,
    own: AtomicUsize,
}

impl HeldBytes {
    fn add(&self, bytes: usize) -> Result<(), Error> {
        let own = self.own.fetch_add(bytes, Relaxed) + bytes;
        let in_flight = self.in_flight.fetch_add(bytes, Relaxed) + bytes;
        if in_flight > IN_FLIGHT_BYTES && own > SMALL_REQUEST_BYTES {
            return Err(Error::Overloaded {
                what: "bytes in flight",
                limit: IN_FLIGHT_BYTES,
            });
        }
        Ok(())
    }
}

impl Drop for HeldBytes {
    fn drop(&mut self) {
        self.in_flight.fetch_sub(*self.own.get_mut(), Relaxed);
    }
}

struct CountedBody {
    body: Body,
    held: Arc<HeldBytes>,
}

impl HttpBody for CountedBody {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let next = ready!(Pin::new(&mut self.body).poll_frame(context));
        if let Some(Ok(frame)) = &next
            && let Some(data) = frame.data_ref()
            && let Err(overloaded) = self.held.add(data.len())
        {
            return Poll::Ready(Some(Err(overloaded.into())));
        }
        Poll::Ready(next)
    }
}
