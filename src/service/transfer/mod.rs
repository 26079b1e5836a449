//! Moves records in and out in bulk: submissions, imports, exports and backups.

mod backup;
mod export;
mod import;
mod submit;

use std::sync::Arc;

use tokio::{runtime::Handle, sync::Semaphore};

pub use self::{
    export::{ExportChunk, ExportOptions},
    import::{ImportChunk, ImportOptions, ImportReport},
    submit::{Fields, Item, ItemOutcome, Submission},
};
use super::{fleet::FleetCounter, revisions::Revisions, slots::Slots, writes::Queue};
use crate::{model::limits::IMPORT_STREAMS, store::Store};

pub struct Transfer {
    store: Store,
    writes: Queue,
    revisions: Arc<Revisions>,
    fleet_counter: Arc<FleetCounter>,
    /// One permit for each core: more parsing threads would only take the cores from reads.
    parsers: Semaphore,
    imports: Slots,
    outgoing_streams: Slots,
}

impl Transfer {
    pub fn new(
        store: &Store,
        writes: &Queue,
        revisions: &Arc<Revisions>,
        fleet_counter: &Arc<FleetCounter>,
        outgoing_streams: &Slots,
    ) -> Self {
        Self {
            store: store.clone(),
            writes: writes.clone(),
            revisions: revisions.clone(),
            fleet_counter: fleet_counter.clone(),
            parsers: Semaphore::new(Handle::current().metrics().num_workers()),
            imports: Slots::new("imports", IMPORT_STREAMS),
            outgoing_streams: outgoing_streams.clone(),
        }
    }
}
