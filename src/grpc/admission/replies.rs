//! Counts a reply until its last byte has been written, and can take it back from a stalled client.
//!
//! hyper stops polling a body that its client does not read. So a stream or a large reply belongs
//! to a task of its own, which hands hyper a few small pieces at a time.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::HeaderMap;
use http_body::Frame;
use http_body_util::{BodyExt, BodyStream, StreamBody};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Status, body::Body};

use super::{Response, call::Call, ledger::UNSENT_BYTES, pace::Event, terms::Terms};
use crate::service::Error;

const PIECE_BYTES: usize = 16 << 10;
/// A stream's large messages are counted in steps of this size. They vary a little, and one that
/// asked for a few bytes more could be refused half way through an export.
const GROWTH_BYTES: usize = 256 << 10;

/// A handler's response, of which nothing has been sent yet.
pub struct Answer {
    response: Response,
    call: Arc<Call>,
    content: Content,
}

enum Content {
    /// An error, which is all in the headers.
    Nothing,
    /// The only message, which has been taken from the body.
    Message(Bytes),
    Stream {
        slot: Option<OwnedSemaphorePermit>,
        may_be_quiet: bool,
    },
}

impl Answer {
    pub(super) async fn new(
        mut response: Response,
        terms: &Terms,
        call: Arc<Call>,
        slot: Option<OwnedSemaphorePermit>,
    ) -> Result<Self, Status> {
        let content = if response.headers().contains_key(Status::GRPC_STATUS) {
            // All that a handler knows of an ended call is that its request broke off.
            call.check()?;
            if slot.is_some() {
                call.note_outcome(response.headers());
            }
            Content::Nothing
        } else if terms.streams_replies {
            let may_be_quiet = terms.may_be_quiet;
            Content::Stream { slot, may_be_quiet }
        } else {
            if slot.is_some() {
                call.release_handler();
            }
            let frame = response.body_mut().frame().await.transpose()?;
            let Some(Ok(message)) = frame.map(Frame::into_data) else {
                return Err(Error::Internal("the reply could not be encoded".into()).into());
            };
            call.hold_only_reply(with_pieces(message.len()))?;
            Content::Message(message)
        };
        Ok(Self {
            response,
            call,
            content,
        })
    }

    /// If `cut_off` gives an error, a stream ends with it after the message that is being sent.
    pub fn send(self, cut_off: impl Future<Output = Error> + Send + 'static) -> Response {
        let Self {
            response,
            call,
            content,
        } = self;
        response.map(|source| match content {
            Content::Nothing => source,
            Content::Message(message) if message.len() <= PIECE_BYTES => {
                let only_piece = Ok(Piece::frame(message, &call, None));
                let frames = stream::iter([only_piece]).chain(BodyStream::new(source));
                Body::new(StreamBody::new(frames))
            }
            Content::Message(message) => {
                let (pump, body) = Pump::new(call, message, false);
                tokio::spawn(pump.run(source, None, cut_off));
                body
            }
            Content::Stream { slot, may_be_quiet } => {
                let (pump, body) = Pump::new(call, Bytes::new(), may_be_quiet);
                tokio::spawn(pump.run(source, slot, cut_off));
                body
            }
        })
    }
}

/// What a message holds together with the copies of it that the connection has.
fn with_pieces(bytes: usize) -> usize {
    if bytes <= PIECE_BYTES {
        bytes
    } else {
        bytes + bytes.min(UNSENT_BYTES)
    }
}

/// Moves a reply from its handler to the connection, no faster than the client reads.
struct Pump {
    call: Arc<Call>,
    /// What is left of the messages that are being sent.
    rest: Bytes,
    may_be_quiet: bool,
    /// A permit for each piece that the connection may hold. It also bounds `frames`.
    room: Arc<Semaphore>,
    frames: mpsc::UnboundedSender<Frame<Bytes>>,
}

impl Pump {
    /// Also gives the body that hyper is to read.
    fn new(call: Arc<Call>, first: Bytes, may_be_quiet: bool) -> (Self, Body) {
        let (frames, received) = mpsc::unbounded_channel();
        let received = UnboundedReceiverStream::new(received).map(Ok::<_, Status>);
        let pump = Self {
            call,
            rest: first,
            may_be_quiet,
            room: Arc::new(Semaphore::new(UNSENT_BYTES / PIECE_BYTES)),
            frames,
        };
        (pump, Body::new(StreamBody::new(received)))
    }

    async fn run(
        mut self,
        source: Body,
        slot: Option<OwnedSemaphorePermit>,
        cut_off: impl Future<Output = Error>,
    ) {
        let (call, frames) = (self.call.clone(), self.frames.clone());
        let outcome = tokio::select! {
            biased;
            () = frames.closed() => return,
            error = cut_off => Err(error.into()),
            error = call.ended() => Err(error.into()),
            outcome = self.send_all(source) => outcome,
        };
        if let (Some(_), Ok(trailers)) = (&slot, &outcome) {
            call.note_outcome(trailers);
        }
        // The source is gone, so whoever gets the slot finds the service's own slot free too.
        call.release_handler();
        drop(slot);
        call.note(Event::Quiet(false));

        // After half a message, some clients report only that, and not the error.
        tokio::select! {
            biased;
            () = frames.closed() => return,
            () = call.evicted() => {}
            () = self.send_rest() => {}
        }
        drop(self);
        call.release_reply();
        let trailers = outcome.unwrap_or_else(trailers);
        frames.send(Frame::trailers(trailers)).ok();
    }

    /// Sends every message, and gives the trailers that follow them.
    async fn send_all(&mut self, mut source: Body) -> Result<HeaderMap, Status> {
        loop {
            self.send_rest().await;
            let gives_way = self.may_be_quiet && self.call.gives_way_when_quiet();
            self.call.note(Event::Quiet(gives_way));
            let frame = source.frame().await.transpose()?;
            self.call.note(Event::Quiet(false));

            match frame.map(Frame::into_data) {
                Some(Ok(messages)) => {
                    self.hold(messages.len())?;
                    self.rest = messages;
                }
                Some(Err(last)) => return Ok(last.into_trailers().unwrap_or_default()),
                None => return Ok(HeaderMap::new()),
            }
        }
    }

    fn hold(&self, bytes: usize) -> Result<(), Error> {
        let bytes = with_pieces(bytes);
        if bytes < GROWTH_BYTES {
            return self.call.hold_reply(bytes);
        }
        self.call.hold_reply(bytes.next_multiple_of(GROWTH_BYTES))
    }

    /// If this is dropped, `rest` is still exactly what has not been handed over.
    async fn send_rest(&mut self) {
        while !self.rest.is_empty() {
            let room = self.room.clone().acquire_owned().await.ok();
            let piece = self.rest.split_to(self.rest.len().min(PIECE_BYTES));
            // A slice would keep the whole message alive.
            let copy = Bytes::copy_from_slice(&piece);
            self.frames.send(Piece::frame(copy, &self.call, room)).ok();
        }
        // An empty slice would too, and tonic could not use its buffer again.
        self.rest = Bytes::new();
    }
}

fn trailers(status: Status) -> HeaderMap {
    let mut headers = HeaderMap::new();
    // It fails only for text that is not a valid header, and it escapes the text first.
    status.add_header(&mut headers).ok();
    headers
}

/// Bytes that the connection has been handed. It drops them once they are written.
struct Piece {
    data: Bytes,
    call: Arc<Call>,
    _room: Option<OwnedSemaphorePermit>,
}

impl Piece {
    fn frame(data: Bytes, call: &Arc<Call>, room: Option<OwnedSemaphorePermit>) -> Frame<Bytes> {
        call.note(Event::Queued(data.len()));
        Frame::data(Bytes::from_owner(Self {
            data,
            call: call.clone(),
            _room: room,
        }))
    }
}

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        self.call.note(Event::Sent(self.data.len()));
    }
}
