//! What every call holds, and who gives way when memory or a slot is short.
//!
//! A call that is ended for its memory stops counting at once. Its task frees the memory as soon as
//! it next runs, so the call that needed the room does not wait.

use std::{
    collections::{BinaryHeap, HashMap},
    fmt::Display,
    mem,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use tokio::sync::watch;

use super::{
    Peer,
    pace::{Event, Pace},
    terms::Kind,
};
use crate::{
    model::limits::{
        ALL_CALLS_BYTES, IN_FLIGHT_BYTES, LARGE_LOOKUPS_BYTES, SMALL_CALL_BYTES, SMALL_CALLS_BYTES,
        STALLED_SECONDS, STEADY_BYTES_PER_SECOND,
    },
    service::{Error, Slots},
};

/// What any call holds: its task, tonic's two buffers, and a short request and reply.
pub const CALL_BYTES: usize = 16 << 10;
/// The most of one reply that is handed to the connection, from where it cannot be taken back.
pub const UNSENT_BYTES: usize = 64 << 10;
/// What an ended call still holds while its client does not read.
const STUCK_BYTES: usize = CALL_BYTES + UNSENT_BYTES;
/// This lag is enough to give way to a small urgent call, and for a public call to give way to any.
const BRIEF_LAG_SECONDS: f64 = 0.2;

pub type CallId = u64;

/// Bytes of memory.
#[derive(Debug, Clone, Copy, Default)]
pub struct Holding {
    pub base: usize,
    /// The request in all its forms, and what a handler loads for it.
    pub request: usize,
    pub reply: usize,
}

impl Holding {
    pub fn total(self) -> usize {
        self.base + self.request + self.reply
    }
}

#[derive(Debug, Clone)]
pub enum Fate {
    Open,
    /// The call must stop, but may finish the message that it is sending.
    Ended(Error),
    /// The call must stop, and drop all that it holds.
    Evicted(Error),
}

impl Fate {
    pub fn error(&self) -> Option<&Error> {
        match self {
            Self::Open => None,
            Self::Ended(error) | Self::Evicted(error) => Some(error),
        }
    }
}

struct Entry {
    kind: Kind,
    holding: Holding,
    slots: Option<Slots>,
    pace: Pace,
    peer: Peer,
    fate: watch::Sender<Fate>,
}

impl Entry {
    fn is_open(&self) -> bool {
        matches!(*self.fate.borrow(), Fate::Open)
    }

    fn end(&self, error: Error) {
        if self.is_open() {
            self.fate.send_replace(Fate::Ended(error));
        }
    }

    /// What it would hold after `evict`.
    fn bytes_after_eviction(&self) -> usize {
        let is_worth_a_first_step = self.holding.total() > STUCK_BYTES;
        if self.pace.has_unsent_bytes() && is_worth_a_first_step {
            STUCK_BYTES
        } else {
            0
        }
    }

    fn evictable_bytes(&self) -> usize {
        self.holding.total() - self.bytes_after_eviction()
    }

    fn evict(&mut self, error: Error) {
        let base = self.bytes_after_eviction();
        if base == 0 && self.pace.has_unsent_bytes() {
            // Nothing else frees what the connection has been handed.
            self.peer.close();
        }
        self.holding = Holding {
            base,
            ..Holding::default()
        };
        self.fate.send_replace(Fate::Evicted(error));
    }
}

#[derive(Default)]
pub struct Ledger(Mutex<Entries>);

impl Ledger {
    pub fn lock(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
pub struct Entries {
    by_id: HashMap<CallId, Entry>,
    last_id: CallId,
    /// The sum of all holdings.
    bytes: usize,
}

impl Entries {
    /// Adds a call that holds `base` bytes, if there is room. It has to be removed in the end.
    pub fn add(
        &mut self,
        kind: Kind,
        peer: Peer,
        base: usize,
        now: Instant,
    ) -> Result<(CallId, watch::Receiver<Fate>), Error> {
        self.last_id += 1;
        let id = self.last_id;
        self.make_room(id, base, ceiling(kind, base), now)?;

        peer.call_began(now);
        let (fate, told) = watch::channel(Fate::Open);
        let entry = Entry {
            kind,
            holding: Holding {
                base,
                ..Holding::default()
            },
            slots: None,
            pace: Pace::new(now),
            peer,
            fate,
        };
        self.by_id.insert(id, entry);
        self.bytes += base;
        Ok((id, told))
    }

    pub fn remove(&mut self, id: CallId, now: Instant) {
        if let Some(entry) = self.by_id.remove(&id) {
            self.bytes -= entry.holding.total();
            entry.peer.call_ended(now);
        }
    }

    pub fn holding(&self, id: CallId) -> Holding {
        self.by_id[&id].holding
    }

    /// Changes what a call holds. If that is more than there is room for, the call is ended.
    pub fn resize(&mut self, id: CallId, holding: Holding, now: Instant) -> Result<(), Error> {
        let entry = &self.by_id[&id];
        let (before, after) = (entry.holding.total(), holding.total());
        if after > before {
            if let Some(error) = entry.fate.borrow().error() {
                return Err(error.clone());
            }
            let ceiling = ceiling(entry.kind, after);
            self.make_room(id, after - before, ceiling, now)
                .inspect_err(|refusal| self.refuse(id, refusal.clone()))?;
        }
        self.entry(id).holding = holding;
        self.bytes = self.bytes + after - before;
        Ok(())
    }

    pub fn note(&mut self, id: CallId, event: Event, now: Instant) {
        self.entry(id).pace.note(event, now);
    }

    pub fn note_slot(&mut self, id: CallId, slots: Option<&Slots>) {
        self.entry(id).slots = slots.cloned();
    }

    /// Ends the stream in one of `slots` that has stalled the most. False if none has stalled.
    pub fn free_a_slot(&mut self, slots: &Slots, now: Instant) -> bool {
        let holder = self.most_stalled(|entry| entry.slots.as_ref() == Some(slots), now);
        let ended = holder.inspect(|holder| holder.end(gave_way(slots.refusal())));
        ended.is_some()
    }

    /// Ends the large stream that has stalled the most, after the service has refused another.
    ///
    /// What a stream holds inside the service is not known here, so each refusal ends one more.
    pub fn relieve_the_service(&mut self, refusal: &str, now: Instant) {
        let is_large_stream =
            |entry: &Entry| entry.slots.is_some() && entry.holding.total() > SMALL_CALL_BYTES;
        if let Some(stream) = self.most_stalled(is_large_stream, now) {
            stream.end(gave_way(refusal));
        }
    }

    fn most_stalled(&self, is_wanted: impl Fn(&Entry) -> bool, now: Instant) -> Option<&Entry> {
        let entries = self.by_id.values();
        let stalled = entries
            .filter(|entry| is_wanted(entry) && entry.is_open())
            .filter_map(|entry| Some((entry.pace.lag(now)?, entry)))
            .filter(|(lag, _)| *lag >= STALLED_SECONDS as f64);
        let (_, entry) = stalled.max_by(|(one, _), (other, _)| one.total_cmp(other))?;
        Some(entry)
    }

    /// Ends the calls whose clients have passed a limit on silence.
    pub fn end_silent_calls(&mut self, now: Instant) {
        for entry in self.by_id.values_mut() {
            let Some(limit) = entry.pace.take_timeout(now) else {
                continue;
            };
            if !entry.is_open() {
                // The client has not even read why the call was ended.
                entry.peer.close();
                continue;
            }
            let verb = if entry.pace.has_unsent_bytes() {
                "read"
            } else {
                "sent"
            };
            let seconds = limit.as_secs();
            let cause = format!("its client {verb} nothing for the limit of {seconds} seconds");
            entry.end(Error::Stalled(cause));
        }
    }

    fn entry(&mut self, id: CallId) -> &mut Entry {
        let entry = self.by_id.get_mut(&id);
        entry.expect("a call is in the ledger until it is dropped")
    }

    /// Its request stops counting at once. Otherwise calls that grow side by side could all be
    /// refused, though the first refusal has made room for the rest.
    fn refuse(&mut self, id: CallId, refusal: Error) {
        let entry = self.entry(id);
        entry.end(refusal);
        let freed = mem::take(&mut entry.holding.request);
        self.bytes -= freed;
    }

    /// Sees to it that `more` bytes fit under `ceiling`. It evicts nobody unless that is enough.
    fn make_room(
        &mut self,
        asker: CallId,
        more: usize,
        ceiling: usize,
        now: Instant,
    ) -> Result<(), Error> {
        if self.bytes + more <= ceiling {
            return Ok(());
        }
        let refusal = Error::Overloaded {
            what: "bytes in flight",
            limit: ceiling,
        };
        let mut candidates = self.candidates(asker, ceiling == ALL_CALLS_BYTES, now);
        let mut chosen = Vec::new();
        let mut bytes_left = self.bytes;
        while bytes_left + more > ceiling {
            let Some(candidate) = candidates.pop() else {
                return Err(refusal);
            };
            bytes_left -= candidate.bytes;
            chosen.push(candidate.id);
        }

        for id in chosen {
            self.entry(id).evict(gave_way(&refusal));
        }
        self.bytes = bytes_left;
        Ok(())
    }

    /// The calls that may be evicted.
    fn candidates(&self, asker: CallId, is_pressing: bool, now: Instant) -> BinaryHeap<Candidate> {
        let candidate = |(&id, entry): (&CallId, &Entry)| {
            let lag = entry.pace.lag(now)?;
            let is_stalled = lag >= STALLED_SECONDS as f64;
            let gives_way_soon = is_pressing || entry.kind == Kind::Public;
            let gives_way = is_stalled || (gives_way_soon && lag >= BRIEF_LAG_SECONDS);
            let bytes = entry.evictable_bytes();
            (gives_way && bytes > 0 && id != asker).then_some(Candidate {
                is_stalled,
                bytes,
                lag_seconds: lag as u64,
                id,
            })
        };
        self.by_id.iter().filter_map(candidate).collect()
    }
}

/// The greatest goes first: of those that have stalled, the largest, so that few are needed.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    is_stalled: bool,
    bytes: usize,
    lag_seconds: u64,
    id: CallId,
}

/// The most that all calls may hold, once a call of this kind has grown to `bytes`.
fn ceiling(kind: Kind, bytes: usize) -> usize {
    let is_small = bytes <= SMALL_CALL_BYTES;
    match (kind, is_small) {
        (Kind::Ordinary, false) => IN_FLIGHT_BYTES,
        (Kind::Urgent | Kind::Public, false) => LARGE_LOOKUPS_BYTES,
        (Kind::Ordinary | Kind::Public, true) => SMALL_CALLS_BYTES,
        (Kind::Urgent, true) => ALL_CALLS_BYTES,
    }
}

/// The error for a call that is ended so that another need not get `refusal`.
fn gave_way(refusal: impl Display) -> Error {
    let rate = STEADY_BYTES_PER_SECOND;
    Error::Stalled(format!(
        "it was moving less than {rate} bytes a second, and {refusal}"
    ))
}
