//! Bounds what calls from the network hold, from their first byte in until their last byte out.
//!
//! A handler cannot do this: tonic has unpacked and decoded the request before it runs, and hyper
//! keeps the reply for as long as the client does not read it.
//!
//! Each call has an entry in the `ledger`, and asks there before it takes more memory. If there is
//! none, calls whose clients have stalled are ended to make room. If that is not enough, the call
//! is refused at once.

mod call;
mod ledger;
#[cfg(test)]
mod ledger_tests;
mod pace;
mod peer;
mod replies;
mod requests;
mod terms;

use std::{
    convert::Infallible,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use tokio::sync::OwnedSemaphorePermit;
use tonic::{Status, body::Body};
use tower::ServiceExt;

pub use self::peer::Peer;
use self::{
    call::Call,
    ledger::Ledger,
    replies::Answer,
    requests::Reader,
    terms::{Terms, TermsByPath},
};
use crate::service::{Error, Slots};

type Request = http::Request<Body>;
type Response = http::Response<Body>;

const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// How long a new stream waits for a stalled one to wind up and leave its slot.
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(5);
/// What a header holds in memory beyond its text.
const HEADER_BYTES: usize = 128;

/// The handlers behind admission.
pub trait Handlers:
    tower::Service<Request, Response = Response, Error = Infallible, Future: Send>
    + Clone
    + Send
    + 'static
{
}

impl<S> Handlers for S where
    S: tower::Service<Request, Response = Response, Error = Infallible, Future: Send>
        + Clone
        + Send
        + 'static
{
}

/// Shared by all connections.
pub struct Admission {
    ledger: Arc<Ledger>,
    terms: TermsByPath,
}

impl Admission {
    /// Also starts the task that ends silent calls.
    pub fn start() -> Self {
        let ledger = Arc::default();
        tokio::spawn(keep_ending_silent_calls(Arc::downgrade(&ledger)));
        Self {
            ledger,
            terms: TermsByPath::new(),
        }
    }

    /// Passes a call to its handler, if there is room for it.
    pub async fn answer(
        &self,
        handlers: impl Handlers,
        request: Request,
    ) -> Result<Answer, Status> {
        let (mut head, body) = request.into_parts();
        let terms = self.terms.of(head.uri.path());
        let peer = head.extensions.get::<Peer>().cloned().unwrap_or_default();
        let call = Call::enter(&self.ledger, terms.kind, peer, header_bytes(&head))?;
        let body = Reader::new(&head.headers, body, terms, &call)
            .start()
            .await?;

        // These come after the request, so that one that never arrives keeps nobody out.
        let slot = self.take_slot(terms, &call).await?;
        let _turn = match &terms.turns {
            Some(turns) => turns.acquire().await.ok(),
            None => None,
        };

        if terms.streams_replies {
            head.extensions.insert(call.clone());
        }
        let Ok(response) = handlers.oneshot(Request::from_parts(head, body)).await;
        Answer::new(response, terms, call, slot).await
    }

    /// Takes a free slot, or else that of the stream that has stalled the most.
    async fn take_slot(
        &self,
        terms: &Terms,
        call: &Call,
    ) -> Result<Option<OwnedSemaphorePermit>, Error> {
        let Some(slots) = &terms.slots else {
            return Ok(None);
        };
        let slot = match slots.take() {
            Err(_) if self.end_a_stalled_holder(slots) => slots.wait(HANDOVER_TIMEOUT).await?,
            taken => taken?,
        };
        call.note_slot(slots);
        Ok(Some(slot))
    }

    fn end_a_stalled_holder(&self, slots: &Slots) -> bool {
        self.ledger.lock().free_a_slot(slots, Instant::now())
    }
}

/// Counts what the handler of a stream is about to load, until the stream ends.
pub fn hold<T>(request: &tonic::Request<T>, bytes: usize) -> Result<(), Error> {
    // A command that opened the database itself has no other callers to share memory with.
    match request.extensions().get::<Arc<Call>>() {
        Some(call) => call.hold_more(bytes),
        None => Ok(()),
    }
}

fn header_bytes(head: &http::request::Parts) -> usize {
    let headers = head.headers.iter();
    let sizes = headers.map(|(name, value)| HEADER_BYTES + name.as_str().len() + value.len());
    head.uri.path().len() + sizes.sum::<usize>()
}

async fn keep_ending_silent_calls(ledger: Weak<Ledger>) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let Some(ledger) = ledger.upgrade() else {
            return;
        };
        ledger.lock().end_silent_calls(Instant::now());
    }
}
