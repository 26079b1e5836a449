//! A limit on how many calls of one kind run at once.

use std::{sync::Arc, time::Duration};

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
        permit.map_err(|_| self.refusal())
    }

    /// As `take`, for a slot that is about to be given up. Nobody who comes later gets it first.
    pub async fn wait(&self, timeout: Duration) -> Result<OwnedSemaphorePermit> {
        match tokio::time::timeout(timeout, self.free.clone().acquire_owned()).await {
            Ok(Ok(permit)) => Ok(permit),
            _ => Err(self.refusal()),
        }
    }

    pub fn refusal(&self) -> Error {
        Error::Overloaded {
            what: self.what,
            limit: self.limit,
        }
    }
}

/// Only clones are equal.
impl PartialEq for Slots {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.free, &other.free)
    }
}
