//! What tunedb does, in the model's terms: which record answers, what a write means, and who waits.
//!
//! The work is done by parts, each of which owns its state. This file only wires them together. A
//! part is given the parts that it uses, and those are made before it, so none can use a later one.

mod access;
mod best;
mod best_changes;
pub mod bulk;
mod catalog;
mod clock;
mod compare;
mod error;
mod fleet;
mod freshness;
mod health;
mod inventory;
mod leaders;
mod learning;
mod likeness;
mod loader;
mod measured;
mod metrics;
mod naming;
#[cfg(test)]
mod paging_tests;
mod place_summary;
mod poll;
mod purge;
mod recent;
mod records;
mod remembered;
mod revisions;
mod scan;
mod scrape;
mod selections;
mod slots;
mod spelling;
mod suites;
mod survey;
mod transfer;
#[cfg(test)]
mod tuner_tests;
mod undo;
mod watch;
mod winners;
mod writes;

use std::sync::Arc;

use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::compare::Comparisons;
use self::inventory::Inventory;
use self::measured::MeasuredConfigs;
use self::selections::Selections;
use self::undo::Undo;
use self::{
    access::Access, best::Best, catalog::Catalog, fleet::FleetCounter, freshness::Freshness,
    health::Health, leaders::Leaders, learning::Learning, likeness::Distances, metrics::Metrics,
    records::Records, revisions::Revisions, scrape::Scraper, survey::Survey, transfer::Transfer,
    watch::Watches, writes::Queue,
};
pub use self::{
    best::{Answer, BestQuery, Choice, Match, MissKind, Policy},
    best_changes::BestChange,
    catalog::{Coverage, Renaming, WorkloadSummary},
    clock::now,
    compare::{
        Axis, Change, CompareQuery, ComparedRow, Comparison, ComparisonSummary, DEFAULT_THRESHOLD,
        SideWinner,
    },
    error::{Error, Result},
    fleet::{ConfirmJobs, Fleet, Lease, MissListQuery, MissLists, MissedLookup, WorkerStatus},
    leaders::{LeadersPage, LeadersQuery, PlaceLeaders, PlacePosition},
    learning::{
        DatasetPart, DatasetQuery, GroupName, Subject, SuggestQuery, Suggestions, knobs_of,
    },
    naming::{IdOrKey, RecordQuery, WorkloadRef},
    place_summary::PlaceSummary,
    purge::{PurgeQuery, Purged, Purges, Unwanted},
    records::{BanQuery, Banned, BannedWorkloads, RecordPage},
    remembered::Spelling,
    revisions::At,
    scan::Measured,
    slots::Slots,
    spelling::only_toolchain,
    suites::{NewSuiteEntry, SuiteAnswer, SuiteJobs, SuiteOrigin, SuiteQuery, SuiteTotals, Suites},
    survey::{
        Cell, Dimension, FleetTroubles, Matrix, Operator, PlaceTrial, Progress, TrialDetails,
        Trials, Tried,
    },
    transfer::{
        BestOptions, ExportChunk, ExportOptions, Fields, FolderPart, ImportChunk, ImportOptions,
        ImportReport, Item, ItemOutcome, Submission,
    },
    undo::revert_warnings,
    watch::WatchEvent,
    winners::{Caveat, Rank, STABLE_TIMINGS},
    writes::writing_as,
};
use crate::{model::limits::EXPORT_STREAMS, store::Store};

/// The memory for cached best answers unless the operator says otherwise.
pub const DEFAULT_CACHE_MIB: u64 = 32;

/// The parts that serve one database. Cheap to clone.
#[derive(Clone)]
pub struct Service {
    pub access: Arc<Access>,
    pub best: Arc<Best>,
    pub catalog: Arc<Catalog>,
    pub comparisons: Arc<Comparisons>,
    pub fleet: Arc<Fleet>,
    pub health: Arc<Health>,
    pub leaders: Arc<Leaders>,
    pub inventory: Arc<Inventory>,
    pub learning: Arc<Learning>,
    pub measured: Arc<MeasuredConfigs>,
    pub metrics: Arc<Metrics>,
    pub purges: Arc<Purges>,
    pub records: Arc<Records>,
    pub revisions: Arc<Revisions>,
    pub scraper: Arc<Scraper>,
    pub suites: Arc<Suites>,
    pub survey: Arc<Survey>,
    pub transfer: Arc<Transfer>,
    pub undo: Arc<Undo>,
    pub watches: Arc<Watches>,
    fleet_counter: Arc<FleetCounter>,
    store: Store,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

impl Service {
    /// Makes the parts, and starts the writer and the background tasks.
    pub async fn start(store: Store, cache_mib: u64) -> Result<Self> {
        let stopping = CancellationToken::new();
        let metrics = Arc::new(Metrics::default());
        let freshness = Arc::new(Freshness::new(&store, store.head().await?));
        let (writes, writer) = Queue::new(&store, &freshness, &metrics);
        let health = Arc::new(Health::new(&store, &freshness, &writes).await);
        // Exports, datasets, profiles, comparisons and backups share one limit.
        let streams = Slots::new("outgoing streams", EXPORT_STREAMS);

        let access = Arc::new(Access::load(&store, &writes).await?);
        let revisions = Arc::new(Revisions::new(&store, &freshness, &writes));
        let distances = Arc::new(Distances::new(&store, &freshness));
        let cache_bytes = cache_mib.saturating_mul(1 << 20);
        let measured_bytes = cache_bytes / 16;
        let best = Arc::new(Best::new(
            &store,
            &freshness,
            &revisions,
            &distances,
            cache_bytes - measured_bytes,
        ));
        let purges = Arc::new(Purges::new(&store, &writes));
        let selections = Arc::new(Selections::new(&store));
        let records = Arc::new(Records::new(&store, &selections, &writes));
        let measured = MeasuredConfigs::new(&records, &revisions, &freshness, measured_bytes);
        let catalog = Arc::new(Catalog::new(&store, &best, &writes));
        let comparisons = Arc::new(Comparisons::new(&store, &revisions, &streams));
        let inventory = Arc::new(Inventory::new(&store, &selections));
        let undo = Arc::new(Undo::new(&store, &writes));
        let fleet_counter = Arc::new(FleetCounter::new(&health, &writes));
        let fleet = Arc::new(Fleet::new(
            &store,
            &writes,
            &revisions,
            &best,
            &fleet_counter,
        ));
        let suites = Arc::new(Suites::new(&store, &writes, &revisions, &best, &fleet));
        let transfer = Arc::new(Transfer::new(
            &store,
            &writes,
            &revisions,
            &best,
            &fleet,
            &fleet_counter,
            &streams,
        ));
        let leaders = Arc::new(Leaders::new(&store, &selections, &best));
        let learning = Arc::new(Learning::new(&store, &revisions, &distances, &streams));
        let watches = Arc::new(Watches::new(
            &store, &freshness, &health, &revisions, &stopping,
        ));
        let survey = Arc::new(Survey::new(&store, &best, &fleet));
        let scraper = Arc::new(Scraper::new(&store, &metrics, &health, &writes, &revisions));

        let service = Self {
            access,
            best,
            catalog,
            comparisons,
            fleet,
            health,
            leaders,
            inventory,
            learning,
            measured: Arc::new(measured),
            metrics,
            purges,
            records,
            revisions,
            scraper,
            suites,
            survey,
            transfer,
            undo,
            watches,
            fleet_counter,
            store,
            stopping,
            tasks: TaskTracker::new(),
        };
        writer.start(service.stopping.clone(), &service.tasks)?;
        service.run_until_stopped(service.access.clone().poll());
        service.run_until_stopped(service.purges.clone().keep_resuming());
        service.run_until_stopped(service.health.clone().poll());
        service.run_until_stopped(service.fleet_counter.clone().keep_flushing());
        Ok(service)
    }

    /// Finishes the writes that are waiting, refuses later ones, and closes the database.
    pub async fn stop(&self) {
        self.fleet_counter.flush(now()).await;
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        self.store.close().await;
    }

    fn run_until_stopped(&self, task: impl Future<Output = ()> + Send + 'static) {
        #[cfg(test)]
        let task = crate::store::tests::recording::in_background(task);
        self.tasks
            .spawn(self.stopping.clone().run_until_cancelled_owned(task));
    }
}
