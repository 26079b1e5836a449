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
    /// What has been read from `source`. It is emptied once that is too much to keep.
    kept: Vec<Bytes>,
    bytes_read: usize,
    has_ended: bool,
    /// Only this attempt may go on reading. An earlier one's connection may still ask for more.
    latest_attempt: usize,
}

impl Recording {
    fn is_whole(&self) -> bool {
        self.bytes_read <= KEPT_BYTES
    }

    fn keep(&mut self, data: &Bytes) {
        self.bytes_read += data.len();
        if self.is_whole() {
            self.kept.push(data.clone());
        } else {
            self.kept.clear();
        }
    }
}

#[derive(Clone)]
pub struct Replay(Arc<Mutex<Recording>>);

impl Replay {
    pub fn new(source: Body) -> Self {
        Self(Arc::new(Mutex::new(Recording {
            source,
            kept: Vec::new(),
            bytes_read: 0,
            has_ended: false,
            latest_attempt: 0,
        })))
    }

    /// Starts another attempt, which ends the one before. `None` if the body was too large to keep.
    pub fn body_from_start(&self) -> Option<Body> {
        let mut recording = self.lock();
        recording.latest_attempt += 1;
        if !recording.is_whole() {
            return None;
        }
        Some(Body::new(Attempt {
            replay: self.clone(),
            number: recording.latest_attempt,
            frames_sent: 0,
        }))
    }

    fn lock(&self) -> MutexGuard<'_, Recording> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The body as one server is sent it: first what was kept, and then the rest of the source.
struct Attempt {
    replay: Replay,
    number: usize,
    frames_sent: usize,
}

impl HttpBody for Attempt {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let attempt = self.get_mut();
        let mut recording = attempt.replay.lock();
        if attempt.number != recording.latest_attempt {
            let status = Status::cancelled("the call went to another server");
            return Poll::Ready(Some(Err(status)));
        }
        if let Some(data) = recording.kept.get(attempt.frames_sent) {
            attempt.frames_sent += 1;
            return Poll::Ready(Some(Ok(Frame::data(data.clone()))));
        }
        if recording.has_ended {
            return Poll::Ready(None);
        }

        let next = ready!(Pin::new(&mut recording.source).poll_frame(context));
        recording.has_ended = next.is_none();
        if let Some(Ok(frame)) = &next
            && let Some(data) = frame.data_ref()
        {
            attempt.frames_sent += 1;
            recording.keep(data);
        }
        Poll::Ready(next)
    }
}
