//! Polls the database, to learn whether it answers and what other processes have written.

use std::{sync::Arc, time::Duration};

use tokio::sync::{SetOnce, watch};
use tokio_util::sync::CancellationToken;

use super::{Error, freshness::Freshness, poll::with_poll_timeout};
use crate::{
    model::Revision,
    store::{self, Store},
};

/// Another process's write shows in cached answers after this long, plus two queries.
const POLL_EVERY: Duration = Duration::from_millis(50);

pub struct Health {
    store: Store,
    freshness: Arc<Freshness>,
    is_up: watch::Sender<bool>,
    went_back: CancellationToken,
    newer_schema: SetOnce<store::Error>,
}

impl Health {
    pub fn new(store: &Store, freshness: &Arc<Freshness>) -> Self {
        Self {
            store: store.clone(),
            freshness: freshness.clone(),
            is_up: watch::Sender::new(true),
            went_back: CancellationToken::new(),
            newer_schema: SetOnce::new(),
        }
    }

    /// Whether the database answered when it was last polled.
    pub fn is_up(&self) -> bool {
        *self.is_up.borrow()
    }

    /// Follows [`Self::is_up`] as it changes.
    pub fn subscribe(&self) -> watch::Receiver<bool> {
        self.is_up.subscribe()
    }

    /// Ends when the connections to the database are next given up as dead.
    ///
    /// A call that is waiting on one of them would wait for ever, so it should race this.
    pub fn database_lost(&self) -> impl Future<Output = Error> + use<> {
        let mut reconnections = self.store.reconnections();
        async move {
            match reconnections.changed().await {
                Ok(()) => store::Error::silent().into(),
                Err(_) => Error::Stopping,
            }
        }
    }

    /// Ends if the database is found at an earlier revision than before, as after a restore.
    ///
    /// Nothing that is cached can be trusted then.
    pub async fn database_went_back(&self) {
        self.went_back.cancelled().await;
    }

    /// Ends if a newer build upgrades the database, after which this one cannot use it.
    pub async fn database_upgraded(&self) -> Error {
        self.newer_schema.wait().await.clone().into()
    }

    /// Polls until the database goes back or is upgraded.
    pub(super) async fn poll(self: Arc<Self>) {
        loop {
            tokio::time::sleep(POLL_EVERY).await;
            let seen = self.freshness.seen();
            let head = with_poll_timeout(self.store.probe_head()).await;
            self.note_outcome(&head);
            match head {
                Ok(head) if head < seen => {
                    self.went_back.cancel();
                    return;
                }
                Ok(head) => self.freshness.catch_up(head).await,
                Err(error @ store::Error::NewerSchema { .. }) => {
                    self.newer_schema.set(error).ok();
                    return;
                }
                // What broke this connection has most likely broken the others.
                Err(_) => self.store.reconnect(),
            }
        }
    }

    /// Only a change is announced and logged, since polls are frequent.
    fn note_outcome(&self, head: &store::Result<Revision>) {
        if self.is_up() == head.is_ok() {
            return;
        }
        self.is_up.send_replace(head.is_ok());
        match head {
            Ok(_) => tracing::info!("the database answers again"),
            Err(error) => tracing::error!("{error}"),
        }
    }
}
