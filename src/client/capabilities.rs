//! Refuses a call that its server would misread. Every call over the network passes here.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::{Context, Poll},
};

use bytes::{Bytes, BytesMut};
use http::Request;
use http_body::{Body as HttpBody, Frame};
use tonic::{Status, body::Body};

use crate::wire::capabilities::{Needs, needed_by};

/// Each message of a call starts with a flag and its length.
const PREFIX_BYTES: usize = 5;

/// The capabilities that a server has listed. `None` until it has been asked.
#[derive(Clone, Default)]
pub struct Listed(Arc<Mutex<Option<Vec<String>>>>);

impl Listed {
    /// Refuses unless the server at `address` has all of `needs`. `ask` asks it, at most once.
    pub async fn check(
        &self,
        address: &str,
        needs: &Needs,
        ask: impl Future<Output = Result<Vec<String>, Status>>,
    ) -> Result<(), Status> {
        if needs.is_empty() {
            return Ok(());
        }
        let known = self.lock().clone();
        let listed = match known {
            Some(listed) => listed,
            None => ask.await?,
        };
        *self.lock() = Some(listed.clone());

        for (capability, needed_by) in needs {
            if !listed.iter().any(|listed| listed == capability) {
                return Err(Status::unimplemented(format!(
                    "the server at {address} is too old for `{needed_by}`: it lacks the \
                     capability \"{capability}\", so the call was not sent; upgrade the server"
                )));
            }
        }
        Ok(())
    }

    /// After a lost connection, another release may answer at the same address.
    pub fn forget(&self) {
        *self.lock() = None;
    }

    fn lock(&self) -> MutexGuard<'_, Option<Vec<String>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What a request needs, and the request as it was.
///
/// Only a stream's first message is read, since that one has the options.
pub async fn needs_of(request: Request<Body>) -> Result<(Needs, Request<Body>), Status> {
    let (head, mut rest) = request.into_parts();
    let mut start = BytesMut::new();
    while first_message(&start).is_none() {
        let Some(frame) = poll_fn(|context| Pin::new(&mut rest).poll_frame(context)).await else {
            rest = Body::empty();
            break;
        };
        start.extend_from_slice(&frame?.into_data().unwrap_or_default());
    }
    let needs = needed_by(head.uri.path(), first_message(&start).unwrap_or_default());
    let start = Some(start.freeze());
    let body = Body::new(Rejoined { start, rest });
    Ok((needs, Request::from_parts(head, body)))
}

/// `None` until the whole message has been read.
fn first_message(bytes: &[u8]) -> Option<&[u8]> {
    let ([_is_compressed, length @ ..], rest) = bytes.split_first_chunk::<PREFIX_BYTES>()?;
    rest.get(..u32::from_be_bytes(*length) as usize)
}

/// A body whose start has been read already.
struct Rejoined {
    start: Option<Bytes>,
    rest: Body,
}

impl HttpBody for Rejoined {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        match self.start.take() {
            Some(start) => Poll::Ready(Some(Ok(Frame::data(start)))),
            None => Pin::new(&mut self.rest).poll_frame(context),
        }
    }
}
