//! Who gets memory and who gives way, with the time passed in.

use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::{
    Peer,
    ledger::{CALL_BYTES, CallId, Entries, Fate, Holding},
    pace::{Event, IDLE_STREAM},
    terms::Kind::{self, Ordinary, Public, Urgent},
};
use crate::{
    model::limits::{ALL_CALLS_BYTES, IN_FLIGHT_BYTES, STALLED_SECONDS},
    service::{Error, Slots},
};

const MIB: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(30);
const STALL: Duration = Duration::from_secs(STALLED_SECONDS as u64);

struct Server {
    entries: Entries,
    now: Instant,
}

struct Client {
    id: CallId,
    peer: Peer,
    fate: watch::Receiver<Fate>,
}

impl Client {
    fn error(&self) -> Option<String> {
        self.fate.borrow().error().map(Error::to_string)
    }
}

impl Server {
    fn new() -> Self {
        Self {
            entries: Entries::default(),
            now: Instant::now(),
        }
    }

    fn call(&mut self, kind: Kind, request: usize) -> Result<Client, Error> {
        let peer = Peer::default();
        let (id, fate) = self.entries.add(kind, peer.clone(), CALL_BYTES, self.now)?;
        let holding = Holding {
            request,
            ..self.entries.holding(id)
        };
        let resized = self.entries.resize(id, holding, self.now);
        resized.inspect_err(|_| self.entries.remove(id, self.now))?;
        Ok(Client { id, peer, fate })
    }

    /// A call for which the server starts to wait.
    fn waiting_call(&mut self, kind: Kind, bytes: usize, wait: Event) -> Result<Client, Error> {
        let client = self.call(kind, bytes)?;
        self.entries.note(client.id, wait, self.now);
        Ok(client)
    }

    fn half_sent(&mut self, bytes: usize) -> Client {
        let wait = Event::Receiving(PATIENCE);
        self.waiting_call(Ordinary, bytes, wait).unwrap()
    }

    fn unread(&mut self, bytes: usize) -> Client {
        let wait = Event::Queued(100);
        self.waiting_call(Ordinary, bytes, wait).unwrap()
    }

    /// Adds calls until one is refused, and gives their number.
    fn fill(&mut self, kind: Kind, bytes: usize) -> usize {
        std::iter::from_fn(|| self.call(kind, bytes).ok()).count()
    }

    fn pass(&mut self, time: Duration) {
        self.now += time;
        self.entries.end_silent_calls(self.now);
    }
}

#[test]
fn each_kind_of_call_leaves_room_for_the_more_urgent() {
    let mut server = Server::new();
    let mut total = 0;
    for (kind, bytes) in [(Ordinary, MIB), (Urgent, MIB), (Ordinary, 0), (Urgent, 0)] {
        let count = server.fill(kind, bytes);
        assert!(count >= 8, "{count} of {kind:?} with {bytes} bytes");
        total += count * (CALL_BYTES + bytes);
    }
    assert!(total <= ALL_CALLS_BYTES);
}

#[test]
fn a_call_that_has_ended_gives_its_memory_back() {
    let mut server = Server::new();
    let first = server.call(Ordinary, 60 * MIB).unwrap();
    let refusal = server.call(Ordinary, 60 * MIB).err().unwrap().to_string();
    assert!(refusal.contains(&IN_FLIGHT_BYTES.to_string()), "{refusal}");

    server.entries.remove(first.id, server.now);
    assert!(server.call(Ordinary, 99 * MIB).is_ok());
}

#[test]
fn of_two_calls_that_grow_side_by_side_only_one_is_refused() {
    let mut server = Server::new();
    let calls = [(); 2].map(|()| server.call(Ordinary, 45 * MIB).unwrap());

    let has_grown = calls.map(|call| {
        let holding = Holding {
            request: 90 * MIB,
            ..server.entries.holding(call.id)
        };
        server.entries.resize(call.id, holding, server.now).is_ok()
    });

    assert_eq!(has_grown, [false, true]);
}

#[test]
fn only_as_many_stalled_calls_give_way_as_are_needed() {
    let mut server = Server::new();
    let busy = server.call(Ordinary, 50 * MIB).unwrap();
    let large = server.half_sent(30 * MIB);
    let small = server.unread(MIB);
    assert!(server.call(Ordinary, 40 * MIB).is_err());

    server.pass(STALL);
    assert!(server.call(Ordinary, 60 * MIB).is_err());
    assert_eq!(large.error(), None, "it would not have been enough");

    assert!(server.call(Ordinary, 40 * MIB).is_ok());
    let error = large.error().unwrap();
    assert!(error.contains(&IN_FLIGHT_BYTES.to_string()), "{error}");
    assert!(!large.peer.is_closed());
    assert_eq!([busy.error(), small.error()], [None, None]);
}

#[test]
fn a_connection_is_closed_only_for_what_nothing_else_can_free() {
    let mut server = Server::new();
    let unread = server.unread(90 * MIB);
    server.pass(STALL);
    server.call(Ordinary, 90 * MIB).unwrap();
    assert!(unread.error().is_some());
    assert!(!unread.peer.is_closed());

    server.fill(Ordinary, 0);
    assert!(unread.peer.is_closed());
}

#[test]
fn a_flood_of_unfinished_small_calls_keeps_out_no_lookup() {
    let mut server = Server::new();
    let wait = Event::Receiving(PATIENCE);
    while server.waiting_call(Urgent, 0, wait).is_ok() {}

    server.pass(Duration::from_millis(250));
    assert!(server.call(Urgent, 0).is_ok());
}

#[test]
fn calls_without_a_token_keep_out_nobody() {
    let mut server = Server::new();
    while server.waiting_call(Public, 0, Event::Quiet(true)).is_ok() {}

    server.pass(Duration::from_millis(250));
    assert!(server.call(Ordinary, 60 * MIB).is_ok());
}

#[test]
fn a_slot_is_taken_from_the_stream_that_has_stalled_longest() {
    let mut server = Server::new();
    let (imports, exports) = (Slots::new("imports", 2), Slots::new("exports", 1));
    let mut streams = Vec::new();
    for slots in [&exports, &imports, &imports] {
        let stream = server.unread(MIB);
        server.entries.note_slot(stream.id, Some(slots));
        streams.push(stream);
        server.pass(Duration::from_secs(1));
    }
    assert!(!server.entries.free_a_slot(&imports, server.now));

    server.pass(STALL);
    assert!(server.entries.free_a_slot(&imports, server.now));
    assert!(streams[1].error().unwrap().contains("limit of 2 imports"));
    assert_eq!([streams[0].error(), streams[2].error()], [None, None]);

    assert!(server.entries.free_a_slot(&imports, server.now));
    assert!(!server.entries.free_a_slot(&imports, server.now));
}

#[test]
fn a_refusal_by_the_service_ends_a_large_stream_that_has_stalled() {
    let mut server = Server::new();
    let slots = Slots::new("streams", 3);
    let streams = [
        server.unread(0),
        server.call(Ordinary, MIB).unwrap(),
        server.unread(MIB),
    ];
    for stream in &streams {
        server.entries.note_slot(stream.id, Some(&slots));
    }
    server.pass(STALL);

    for _ in 0..3 {
        server.entries.relieve_the_service("it is full", server.now);
    }

    let have_ended = streams.map(|stream| stream.error().is_some());
    assert_eq!(have_ended, [false, false, true]);
}

#[test]
fn silent_clients_time_out_but_quiet_watches_and_slow_handlers_do_not() {
    let mut server = Server::new();
    let half_sent = server.half_sent(MIB);
    let unread = server.unread(MIB);
    let busy = server.call(Ordinary, MIB).unwrap();
    let watch = server.waiting_call(Ordinary, MIB, Event::Quiet(true));

    server.pass(PATIENCE);
    let error = half_sent.error().unwrap();
    assert!(error.contains("sent nothing for the limit of 30 seconds"));
    assert_eq!(unread.error(), None);

    server.pass(IDLE_STREAM);
    assert!(unread.error().unwrap().contains("read nothing"));
    assert!(!unread.peer.is_closed(), "it may still read the error");

    server.pass(IDLE_STREAM);
    assert!(unread.peer.is_closed());
    assert_eq!([busy.error(), watch.unwrap().error()], [None, None]);
}
