//! Keeps a request's body as it is sent, so that it can be sent again to another server.

use std::{
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http_body::{Body as HttpBody, Frame};
use tonic::{Status, body::Body};

use crate::model::limits::REQUEST_BYTES;

/// Enough for any single message; only a large import outgrows it.
const KEPT_BYTES: usize = REQUEST_BYTES + 1024;

struct Recording {
    source: Body,
    kept: Vec<Bytes>,
    bytes: usize,
    ended: bool,
    /// Only the latest attempt may read on: an earlier one's connection may still be asking for more.
    attempts: usize,
}

#[derive(Clone)]
pub struct Replay(Arc<Mutex<Recording>>);

impl Replay {
    pub fn new(source: Body) -> Self {
        Self(Arc::new(Mutex::new(Recording {
            source,
            kept: Vec::new(),
            bytes: 0,
            ended: false,
            attempts: 0,
        })))
    }

    /// `None` once more has been sent than is kept.
    pub fn body_from_start(&self) -> Option<Body> {
        let mut recording = self.lock();
        recording.attempts += 1;
        let attempt = Attempt {
            replay: self.clone(),
            number: recording.attempts,
            sent: 0,
        };
        (recording.bytes <= KEPT_BYTES).then(|| Body::new(attempt))
    }

    fn lock(&self) -> MutexGuard<'_, Recording> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Attempt {
    replay: Replay,
    number: usize,
    sent: usize,
}

impl HttpBody for Attempt {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let Self {
            replay,
            number,
            sent,
        } = self.get_mut();
        let mut recording = replay.lock();
        if *number != recording.attempts {
            return Poll::Ready(Some(Err(Status::cancelled(
                "the call went to another server",
            ))));
        }
        if let Some(data) = recording.kept.get(*sent) {
            *sent += 1;
            return Poll::Ready(Some(Ok(Frame::data(data.clone()))));
        }
        if recording.ended {
            return Poll::Ready(None);
        }
        let frame = ready!(Pin::new(&mut recording.source).poll_frame(context));
        recording.ended = frame.is_none();
        if let Some(data) = frame.iter().flatten().find_map(Frame::data_ref) {
            *sent += 1;
            recording.bytes += data.len();
            recording.kept.push(data.clone());
            if recording.bytes > KEPT_BYTES {
                recording.kept.clear();
            }
        }
        Poll::Ready(frame)
    }
}
