//! Reads a request's messages before tonic does, and makes room for each step before it is taken.
//!
//! tonic is given only whole messages that are already unpacked, and that there is room to decode.

use std::{
    io::{self, Write},
    sync::Arc,
    time::Duration,
};

use bytes::{Buf, BufMut, Bytes};
use flate2::write::GzDecoder;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::HeaderMap;
use http_body::{Body as _, Frame};
use http_body_util::{BodyExt, Full, StreamBody};
use tonic::{Status, body::Body};

use super::{call::Call, pace::IDLE_STREAM, terms::Terms};
use crate::{
    model::limits::{SILENT_REQUEST_SECONDS, STREAM_WINDOW_BYTES},
    wire::{footprint::Footprint, status},
};

/// Each message starts with a flag that says whether it is compressed, and its length.
const PREFIX_BYTES: usize = 5;
const COMPRESSED: u8 = 1;
const SILENT_REQUEST: Duration = Duration::from_secs(SILENT_REQUEST_SECONDS as u64);
/// The most gzip that is unpacked in one step. The decoder also bounds what a step gives.
const UNPACK_STEP_BYTES: usize = 4 << 10;

pub struct Reader {
    body: Body,
    /// What is left of the last frame.
    unread: Bytes,
    call: Arc<Call>,
    is_gzip: bool,
    streams_requests: bool,
    streams_replies: bool,
    message_bytes: usize,
    footprint: Option<Footprint>,
    /// The size that tonic's buffer has reached.
    largest_message: usize,
}

impl Reader {
    pub fn new(headers: &HeaderMap, body: Body, terms: &Terms, call: &Arc<Call>) -> Self {
        let encoding = headers.get("grpc-encoding");
        Self {
            body,
            unread: Bytes::new(),
            call: call.clone(),
            is_gzip: encoding.is_some_and(|encoding| encoding == "gzip"),
            streams_requests: terms.streams_requests,
            streams_replies: terms.streams_replies,
            message_bytes: terms.message_bytes,
            footprint: terms.footprint,
            largest_message: 0,
        }
    }

    /// Waits for the first message, and gives the body that tonic is to read.
    pub async fn start(mut self) -> Result<Body, Status> {
        // The client of a two-way stream may wait for the reply to begin before it sends anything.
        if self.streams_requests && self.streams_replies {
            return Ok(self.into_body(None));
        }
        let Some(first) = self.next_message().await? else {
            return Ok(Body::empty());
        };
        if self.streams_requests {
            return Ok(self.into_body(Some(first)));
        }
        let has_ended = self.unread.is_empty() && self.body.is_end_stream();
        if !has_ended && self.fill(SILENT_REQUEST).await? {
            return Err(status::malformed("has more than one message"));
        }
        Ok(Body::new(Full::new(first)))
    }

    fn into_body(self, first: Option<Bytes>) -> Body {
        let rest = stream::try_unfold(self, async |mut reader| {
            let message = reader.next_message().await?;
            Ok::<_, Status>(message.map(|message| (message, reader)))
        });
        let messages = stream::iter(first.map(Ok)).chain(rest);
        Body::new(StreamBody::new(messages.map_ok(Frame::data)))
    }

    /// The next message with its prefix. `None` at the end of the request.
    async fn next_message(&mut self) -> Result<Option<Bytes>, Status> {
        let patience = if self.streams_requests {
            IDLE_STREAM
        } else {
            SILENT_REQUEST
        };
        if !self.fill(patience).await? {
            return Ok(None);
        }

        let mut message = Vec::new();
        self.read_up_to(&mut message, PREFIX_BYTES).await?;
        let flag = message[0];
        let length = (&message[1..]).get_u32() as usize;
        if length > self.message_bytes {
            return Err(status::too_long(length, self.message_bytes));
        }
        self.read_up_to(&mut message, PREFIX_BYTES + length).await?;

        if flag == COMPRESSED && self.is_gzip {
            // Few calls are compressed, and boxing keeps this future out of the others'.
            message = Box::pin(self.unpack(&message[PREFIX_BYTES..])).await?;
        }
        // With any other flag, tonic refuses the message and does not decode it.
        if message[0] == 0 {
            self.make_room_to_decode(&message[PREFIX_BYTES..])?;
        }
        Ok(Some(message.into()))
    }

    /// Reads until `message` is `length` bytes long. Room is made as the bytes come, since stating
    /// a length costs the client nothing.
    async fn read_up_to(&mut self, message: &mut Vec<u8>, length: usize) -> Result<(), Status> {
        while message.len() < length {
            if !self.fill(SILENT_REQUEST).await? {
                return Err(status::malformed("ends in the middle of a message"));
            }
            let count = self.unread.len().min(length - message.len());
            let needed = message.len() + count;
            if needed > message.capacity() {
                let capacity = length.min(2 * needed);
                self.hold(self.largest_message + capacity)?;
                message.reserve_exact(capacity - message.len());
            }
            message.extend_from_slice(&self.unread[..count]);
            self.unread.advance(count);
        }
        Ok(())
    }

    /// Waits until there are unread bytes. False at the end of the request.
    async fn fill(&mut self, patience: Duration) -> Result<bool, Status> {
        if !self.unread.is_empty() {
            return Ok(true);
        }
        self.call.check()?;
        // This lets go of the connection's buffer, which an empty slice would keep alive.
        self.unread = Bytes::new();

        let receiving = self.call.start_receiving(patience);
        self.unread = tokio::select! {
            biased;
            data = next_data(&mut self.body) => data?,
            error = self.call.ended() => return Err(error.into()),
        };
        receiving.finish(self.unread.len());
        Ok(!self.unread.is_empty())
    }

    /// Gives the message that `packed` holds, with its prefix.
    async fn unpack(&mut self, packed: &[u8]) -> Result<Vec<u8>, Status> {
        // gzip ends with the unpacked length. If that is wrong, the data is damaged.
        let stated = packed.last_chunk().copied().map_or(0, u32::from_le_bytes);
        let length = self.message_bytes.min(stated as usize);
        // This includes tonic's copy, so that a refusal comes before the work.
        let other_copy = length.max(packed.len() + self.largest_message);
        self.hold(length + other_copy)?;

        let mut message = Vec::with_capacity(PREFIX_BYTES + length);
        message.push(0);
        message.extend((length as u32).to_be_bytes());
        let unpacked = gunzip(packed, (&mut message).limit(length).writer()).await;

        let is_at_the_limit = message.len() == PREFIX_BYTES + self.message_bytes;
        match unpacked {
            Ok(()) if message.len() == PREFIX_BYTES + length => Ok(message),
            Err(error) if error.kind() == io::ErrorKind::WriteZero && is_at_the_limit => {
                Err(status::too_long_unpacked(self.message_bytes))
            }
            _ => Err(status::malformed("is not valid gzip")),
        }
    }

    /// tonic copies the message into its buffer, drops this copy, and then decodes its own.
    fn make_room_to_decode(&mut self, message: &[u8]) -> Result<(), Status> {
        let decoded = match self.footprint {
            Some(footprint) => footprint.decoded_bytes(message)?,
            None => message.len(),
        };
        self.largest_message = self.largest_message.max(message.len());
        self.hold(self.largest_message + decoded.max(message.len()))
    }

    fn hold(&self, bytes: usize) -> Result<(), Status> {
        // While an import is busy, its client can fill the window that HTTP/2 gives the stream.
        let is_import = self.streams_requests && !self.streams_replies;
        let window = if is_import { STREAM_WINDOW_BYTES } else { 0 };
        Ok(self.call.hold_request(bytes + window)?)
    }
}

/// Other calls get the thread between the steps.
async fn gunzip(mut packed: &[u8], output: impl Write) -> io::Result<()> {
    let mut decoder = GzDecoder::new(output);
    loop {
        let count = decoder.write(&packed[..packed.len().min(UNPACK_STEP_BYTES)])?;
        packed.advance(count);
        if count == 0 || packed.is_empty() {
            return decoder.try_finish();
        }
        tokio::task::yield_now().await;
    }
}

/// The next bytes of a body. They are empty only at its end.
async fn next_data(body: &mut Body) -> Result<Bytes, Status> {
    while let Some(frame) = body.frame().await {
        let data = frame?.into_data().unwrap_or_default();
        if !data.is_empty() {
            return Ok(data);
        }
    }
    Ok(Bytes::new())
}
