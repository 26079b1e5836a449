//! Gathers the records that [`crate::learning`] works on, and keeps its arithmetic off the threads that serve calls.

mod dataset;
mod profile;
mod sites;
mod subject;
mod suggest;

use std::sync::Arc;

pub use dataset::DatasetQuery;
pub use profile::{knobs_of, near_best_profile};
pub use subject::Subject;
pub use suggest::{SuggestQuery, Suggestions};
use tokio::sync::Semaphore;

use super::{likeness::Distances, revisions::Revisions, scan::PAGE, slots::Slots};
use crate::store::Store;

/// Each holds its evidence in memory. More wait their turn.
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
