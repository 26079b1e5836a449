//! Suggestions, profiles and datasets.
//!
//! This part reads the records that [`crate::learning`] works on, and asks their tuners how to read
//! them. Its callers run it as bulk work, so that the arithmetic holds up no lookup.

mod asker;
mod dataset;
mod donors;
mod groups;
mod machine_records;
mod other_hashes;
mod places;
mod profile;
mod spool;
mod subject;
mod suggest;

use std::sync::Arc;

use tokio::sync::Semaphore;

pub use self::{
    dataset::{DatasetPart, DatasetQuery},
    groups::GroupName,
    profile::{knobs_of, near_best_profile},
    subject::Subject,
    suggest::{SuggestQuery, Suggestions},
};
use super::{likeness::Distances, revisions::Revisions, slots::Slots};
use crate::store::Store;

/// Each call for suggestions holds its evidence in memory, so further calls wait their turn.
const SUGGESTING_AT_ONCE: usize = 4;

pub struct Learning {
    store: Store,
    revisions: Arc<Revisions>,
    distances: Arc<Distances>,
    outgoing_streams: Slots,
    suggesting: Arc<Semaphore>,
}

impl Learning {
    pub fn new(
        store: &Store,
        revisions: &Arc<Revisions>,
        distances: &Arc<Distances>,
        outgoing_streams: &Slots,
    ) -> Self {
        Self {
            store: store.clone(),
            revisions: revisions.clone(),
            distances: distances.clone(),
            outgoing_streams: outgoing_streams.clone(),
            suggesting: Arc::new(Semaphore::new(SUGGESTING_AT_ONCE)),
        }
    }
}
