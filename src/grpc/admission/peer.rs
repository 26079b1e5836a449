//! A connection, as the calls on it and the listener see it.

use std::{
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    task::Waker,
    time::Instant,
};

use futures_util::task::AtomicWaker;

/// Clones stand for the same connection.
#[derive(Clone, Default)]
pub struct Peer(Arc<Shared>);

#[derive(Default)]
struct Shared {
    is_closed: AtomicBool,
    /// The task that reads and writes the socket.
    task: AtomicWaker,
    usage: Mutex<Usage>,
}

struct Usage {
    calls: usize,
    /// When a call last began or ended, or else when the connection was made.
    at: Instant,
}

impl Default for Usage {
    fn default() -> Self {
        Self {
            calls: 0,
            at: Instant::now(),
        }
    }
}

impl Peer {
    /// Makes the next read or write of the socket fail, and any that is waiting.
    pub fn close(&self) {
        self.0.is_closed.store(true, Ordering::SeqCst);
        self.0.task.wake();
    }

    pub fn is_closed(&self) -> bool {
        self.0.is_closed.load(Ordering::SeqCst)
    }

    pub fn wake_on_close(&self, task: &Waker) {
        self.0.task.register(task);
    }

    /// Sorts first the connection that would be missed least.
    pub fn need(&self) -> impl Ord + use<> {
        let usage = self.usage();
        (usage.calls > 0, usage.at)
    }

    pub(super) fn call_began(&self, now: Instant) {
        let mut usage = self.usage();
        usage.calls += 1;
        usage.at = now;
    }

    pub(super) fn call_ended(&self, now: Instant) {
        let mut usage = self.usage();
        usage.calls -= 1;
        usage.at = now;
    }

    fn usage(&self) -> MutexGuard<'_, Usage> {
        self.0.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
