//! Moves records in and out in bulk: submissions, imports, exports and backups.
//!
//! Each holds a bounded amount of memory, and only a limited number run at once.

mod arrivals;
mod backup;
mod batch;
mod export;
mod import;
mod items;
mod report;
mod retracted;
mod submit;
mod untuned;
mod upload;

use std::sync::Arc;

use tokio::{
    runtime::Handle,
    sync::{Mutex, Semaphore},
};

pub(super) use self::export::entries_of;
pub use self::{
    export::{BestOptions, ExportChunk, ExportOptions, FolderPart},
    import::ImportOptions,
    items::{Fields, Item, ItemOutcome, Submission},
    report::ImportReport,
    upload::ImportChunk,
};
use super::{
    best::Best,
    fleet::{Fleet, FleetCounter},
    revisions::Revisions,
    slots::Slots,
    writes::Queue,
};
use crate::{model::limits::IMPORT_STREAMS, store::Store};

pub struct Transfer {
    store: Store,
    writes: Queue,
    revisions: Arc<Revisions>,
    best: Arc<Best>,
    fleet: Arc<Fleet>,
    fleet_counter: Arc<FleetCounter>,
    /// One permit for each core. More parsing threads would only take the cores from reads.
    parsers: Arc<Semaphore>,
    /// Held while a backup is copied, which keeps a connection for a long time.
    copying: Arc<Mutex<()>>,
    imports: Slots,
    outgoing_streams: Slots,
}

impl Transfer {
    pub fn new(
        store: &Store,
        writes: &Queue,
        revisions: &Arc<Revisions>,
        best: &Arc<Best>,
        fleet: &Arc<Fleet>,
        fleet_counter: &Arc<FleetCounter>,
        outgoing_streams: &Slots,
    ) -> Self {
        let cores = Handle::current().metrics().num_workers();
        Self {
            store: store.clone(),
            writes: writes.clone(),
            revisions: revisions.clone(),
            best: best.clone(),
            fleet: fleet.clone(),
            fleet_counter: fleet_counter.clone(),
            parsers: Arc::new(Semaphore::new(cores)),
            copying: Arc::default(),
            imports: Slots::new("imports", IMPORT_STREAMS),
            outgoing_streams: outgoing_streams.clone(),
        }
    }
}
