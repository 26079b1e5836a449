//! Bounds the memory that all imports, exports, datasets and profiles of a process hold together.
//!
//! Memory is of three kinds, by what happens when there is none:
//!
//! - A [`Workspace`] is waited for. Nobody holds one while waiting for a caller, or for a second
//!   one, so each is soon free again and no caller can keep it from the others.
//! - A share of [`BUFFERS`] only saves time, so the work goes on without it.
//! - A share of [`KEPT`] is needed until the stream ends, so the stream is refused.

use std::{
    io,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll, Wake, Waker},
    thread::{self, Thread},
};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::limits::{BUFFERED_BYTES, KEPT_BYTES, PARSING_BYTES, READING_BYTES};

/// What a share holds without being counted. So ordinary files are never refused.
const UNCOUNTED_BYTES: usize = 512 << 10;
/// Shares are counted in steps, so that most changes of size touch nothing that is shared.
const STEP_BYTES: usize = 64 << 10;

/// For turning text into records.
pub static PARSING: Workspaces = Workspaces::new(PARSING_BYTES);
/// For what a large read works on at one time.
pub static READING: Workspaces = Workspaces::new(READING_BYTES);
/// For the batches and caches of imports.
pub static BUFFERS: Budget = Budget::new(BUFFERED_BYTES);
/// For what a stream must remember: a header, a listing, ids or winners.
pub static KEPT: Budget = Budget::new(KEPT_BYTES);

/// Memory that is handed out in the order of asking.
pub struct Workspaces {
    free: Semaphore,
    limit: usize,
}

#[must_use]
pub struct Workspace {
    _bytes: SemaphorePermit<'static>,
}

impl Workspaces {
    const fn new(limit: usize) -> Self {
        let free = Semaphore::const_new(limit);
        Self { free, limit }
    }

    /// Work that needs more than there is gets all of it, and so runs alone.
    pub async fn take(&'static self, bytes: usize) -> Workspace {
        let permit = self.free.acquire_many(bytes.min(self.limit) as u32).await;
        Workspace {
            _bytes: permit.expect("the semaphore is never closed"),
        }
    }

    /// As [`Self::take`], for a thread that may block.
    pub fn take_blocking(&'static self, bytes: usize) -> Workspace {
        thread_local! {
            static WAKER: Waker = Arc::new(Unpark(thread::current())).into();
        }
        let mut taking = pin!(tokio::task::unconstrained(self.take(bytes)));
        loop {
            match WAKER.with(|waker| taking.as_mut().poll(&mut Context::from_waker(waker))) {
                Poll::Ready(workspace) => return workspace,
                Poll::Pending => thread::park(),
            }
        }
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Memory that is given at once or not at all.
#[derive(Debug)]
pub struct Budget {
    used: AtomicUsize,
    limit: usize,
}

/// One holder's part of a budget. Dropping it gives the part back.
#[derive(Debug)]
pub struct Share {
    budget: &'static Budget,
    counted: usize,
}

#[derive(Debug, Clone, Copy, thiserror::Error)]
#[error("the server is at its limit of {limit} {}", Self::WHAT)]
pub struct OverLimit {
    pub limit: usize,
}

impl OverLimit {
    pub const WHAT: &str = "bytes kept for imports and exports";
}

impl From<OverLimit> for io::Error {
    fn from(error: OverLimit) -> Self {
        Self::other(error)
    }
}

impl Budget {
    const fn new(limit: usize) -> Self {
        let used = AtomicUsize::new(0);
        Self { used, limit }
    }

    pub fn share(&'static self) -> Share {
        Share {
            budget: self,
            counted: 0,
        }
    }
}

impl Share {
    /// Makes it this large if there is room, and says whether there was.
    pub fn try_resize(&mut self, bytes: usize) -> bool {
        let limit = self.budget.limit;
        self.resize_if(bytes, |others, own| others + own <= limit)
    }

    /// Makes it this large. While the others hold little, one share may pass the limit.
    ///
    /// So whatever is refused works when it is tried again on a quiet server.
    pub fn resize(&mut self, bytes: usize) -> Result<(), OverLimit> {
        let limit = self.budget.limit;
        let has_room = |others, own| others + own <= limit || others <= limit / 8;
        if self.resize_if(bytes, has_room) {
            return Ok(());
        }
        Err(OverLimit { limit })
    }

    fn resize_if(&mut self, bytes: usize, has_room: impl Fn(usize, usize) -> bool) -> bool {
        let wanted = bytes.saturating_sub(UNCOUNTED_BYTES);
        let wanted = wanted.next_multiple_of(STEP_BYTES);
        if wanted == self.counted {
            return true;
        }
        let resized = self.budget.used.fetch_update(Relaxed, Relaxed, |used| {
            let others = used - self.counted;
            (wanted < self.counted || has_room(others, wanted)).then_some(others + wanted)
        });
        if resized.is_ok() {
            self.counted = wanted;
        }
        resized.is_ok()
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.counted, Relaxed);
    }
}

/// About the memory of a hash table that has room for this many entries.
pub fn table_bytes<Entry>(capacity: usize) -> usize {
    // It has a byte of its own for each entry, and is at most seven eighths full.
    capacity * (size_of::<Entry>() + 1) * 8 / 7
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn shares_are_bounded_together_and_a_small_one_is_never_refused() {
        static BUDGET: Budget = Budget::new(16 * MIB);
        let [mut first, mut second] = [BUDGET.share(), BUDGET.share()];

        first.resize(12 * MIB).unwrap();
        let refusal = second.resize(6 * MIB).unwrap_err().to_string();
        assert!(refusal.contains("limit of 16777216 bytes"), "{refusal}");

        assert!(!first.try_resize(40 * MIB));
        first.resize(40 * MIB).unwrap();
        second.resize(UNCOUNTED_BYTES).unwrap();
        assert!(second.resize(MIB).is_err());

        drop(first);
        assert!(second.try_resize(16 * MIB));
    }

    #[test]
    fn a_large_workspace_is_not_overtaken_by_small_ones() {
        static WORKSPACES: Workspaces = Workspaces::new(100);
        let small = WORKSPACES.take_blocking(10);
        let mut large = pin!(WORKSPACES.take(1000));
        assert!(large.as_mut().now_or_never().is_none());
        assert!(WORKSPACES.take(10).now_or_never().is_none());
        let later = thread::spawn(|| drop(WORKSPACES.take_blocking(10)));

        drop(small);

        assert!(large.now_or_never().is_some());
        later.join().unwrap();
    }
}
