//! A limit on how many calls of one kind run at once.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Error, Result};

/// Clones share the limit.
#[derive(Clone)]
pub struct Slots {
    /// What the calls are, as a refusal names them.
    what: &'static str,
    limit: usize,
    free: Arc<Semaphore>,
}

impl Slots {
    pub fn new(what: &'static str, limit: usize) -> Self {
        Self {
            what,
            limit,
            free: Arc::new(Semaphore::new(limit)),
        }
    }

    /// Takes a slot until the permit is dropped. If none is free, it refuses at once.
    pub fn take(&self) -> Result<OwnedSemaphorePermit> {
        let permit = self.free.clone().try_acquire_owned();
        permit.map_err(|_| Error::Overloaded {
            what: self.what,
            limit: self.limit,
        })
    }
}
