//! One call's handle on its entry in the ledger.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use http::HeaderMap;
use tokio::sync::watch;

use super::{
    Peer,
    ledger::{CALL_BYTES, CallId, Fate, Holding, Ledger, UNSENT_BYTES},
    pace::Event,
    terms::Kind,
};
use crate::{
    model::limits::SMALL_CALL_BYTES,
    service::{Error, Slots},
    wire::status,
};

/// A request or reply this short is part of `CALL_BYTES`, so it needs no visit to the ledger.
const SHORT_BYTES: usize = 4 << 10;

/// The call counts until this is dropped. Whatever holds memory for the call shares it.
pub struct Call {
    ledger: Arc<Ledger>,
    id: CallId,
    kind: Kind,
    fate: watch::Receiver<Fate>,
}

impl Call {
    pub fn enter(
        ledger: &Arc<Ledger>,
        kind: Kind,
        peer: Peer,
        header_bytes: usize,
    ) -> Result<Arc<Self>, Error> {
        let base = CALL_BYTES + header_bytes;
        let (id, fate) = ledger.lock().add(kind, peer, base, Instant::now())?;
        Ok(Arc::new(Self {
            ledger: ledger.clone(),
            id,
            kind,
            fate,
        }))
    }

    /// Makes room for the request to take `bytes`. The most that was asked for stays counted, since
    /// tonic never shrinks a stream's buffer.
    pub fn hold_request(&self, bytes: usize) -> Result<(), Error> {
        if bytes <= SHORT_BYTES {
            return Ok(());
        }
        self.resize(|holding| holding.request = holding.request.max(bytes))
    }

    pub fn hold_more(&self, bytes: usize) -> Result<(), Error> {
        self.resize(|holding| holding.request += bytes)
    }

    /// As `hold_request`, for a message of a stream of replies.
    pub fn hold_reply(&self, bytes: usize) -> Result<(), Error> {
        if bytes <= SHORT_BYTES {
            return Ok(());
        }
        self.resize(|holding| holding.reply = holding.reply.max(bytes))
    }

    /// Counts a call's only reply in place of its request.
    pub fn hold_only_reply(&self, bytes: usize) -> Result<(), Error> {
        self.resize(|holding| {
            holding.request = 0;
            holding.reply = if bytes <= SHORT_BYTES { 0 } else { bytes };
        })
    }

    /// The handler and its stream have been dropped, and with them any slot.
    pub fn release_handler(&self) {
        self.ledger.lock().note_slot(self.id, None);
        self.resize(|holding| holding.request = 0).ok();
    }

    /// Nothing is left of the reply but what the connection has been handed.
    pub fn release_reply(&self) {
        self.resize(|holding| holding.reply = holding.reply.min(UNSENT_BYTES))
            .ok();
    }

    pub fn note_slot(&self, slots: &Slots) {
        self.ledger.lock().note_slot(self.id, Some(slots));
    }

    /// If `headers` say that the service had no room for this stream, a stalled one gives way, so
    /// that another try finds room.
    pub fn note_outcome(&self, headers: &HeaderMap) {
        if let Some(refusal) = status::overload_in(headers) {
            let mut entries = self.ledger.lock();
            entries.relieve_the_service(refusal.message(), Instant::now());
        }
    }

    pub fn note(&self, event: Event) {
        self.ledger.lock().note(self.id, event, Instant::now());
    }

    /// The call counts as waiting for its client until the result is dropped.
    pub fn start_receiving(&self, patience: Duration) -> Receiving<'_> {
        self.note(Event::Receiving(patience));
        Receiving {
            call: self,
            bytes: 0,
        }
    }

    /// Whether it is to count as stalled while it has nothing to say. A small watch never does.
    pub fn gives_way_when_quiet(&self) -> bool {
        let bytes = self.ledger.lock().holding(self.id).total();
        self.kind == Kind::Public || bytes > SMALL_CALL_BYTES
    }

    /// Fails if the call has been ended.
    pub fn check(&self) -> Result<(), Error> {
        self.fate.borrow().error().cloned().map_or(Ok(()), Err)
    }

    /// Waits until the call is ended, and gives the reason.
    pub async fn ended(&self) -> Error {
        let mut fate = self.fate.clone();
        loop {
            if let Err(error) = self.check() {
                return error;
            }
            // The sender is in the call's entry, so it outlives `self`.
            fate.changed().await.ok();
        }
    }

    pub async fn evicted(&self) {
        let is_evicted = |fate: &Fate| matches!(fate, Fate::Evicted(_));
        self.fate.clone().wait_for(is_evicted).await.ok();
    }

    fn resize(&self, change: impl FnOnce(&mut Holding)) -> Result<(), Error> {
        let mut entries = self.ledger.lock();
        let mut holding = entries.holding(self.id);
        change(&mut holding);
        entries.resize(self.id, holding, Instant::now())
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.ledger.lock().remove(self.id, Instant::now());
    }
}

/// A wait for more of the request.
pub struct Receiving<'a> {
    call: &'a Call,
    bytes: usize,
}

impl Receiving<'_> {
    pub fn finish(mut self, bytes: usize) {
        self.bytes = bytes;
    }
}

impl Drop for Receiving<'_> {
    fn drop(&mut self) {
        self.call.note(Event::Received(self.bytes));
    }
}
