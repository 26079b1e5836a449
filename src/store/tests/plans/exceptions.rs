//! The reads that break a rule and are allowed to, each with its reason.

use super::rules::{Fault, Read};
use crate::store::location::Engine;

#[derive(Debug, Clone, Copy)]
pub struct Exception {
    /// As complaints name them, such as `jobs(state)`. The engines may differ in which they make.
    pub reads: &'static [&'static str],
    pub is_for_sqlite_too: bool,
    pub reason: &'static str,
}

impl Exception {
    pub fn covers(&self, read: &Read, fault: Fault, engine: Engine) -> bool {
        fault != Fault::AutomaticIndex
            && (self.is_for_sqlite_too || engine == Engine::Postgres)
            && self.reads.contains(&read.to_string().as_str())
    }
}

const fn on_both(reads: &'static [&'static str], reason: &'static str) -> Exception {
    Exception {
        reads,
        is_for_sqlite_too: true,
        reason,
    }
}

const fn on_postgres(reads: &'static [&'static str], reason: &'static str) -> Exception {
    Exception {
        reads,
        is_for_sqlite_too: false,
        reason,
    }
}

pub const SERIES_OF_FILTER: Exception = on_both(
    &["series()", "setups()", "workloads()", "workloads(tuner)"],
    "a filter's series are looked for once, and not for each page",
);
pub const SOURCES_OF_FILTER: Exception = on_both(
    &["sources()"],
    "a name may be a folder's, and its sources are looked for once",
);
pub const SERIES_OF_EARLIER_PAGE: Exception = on_both(
    &["series()"],
    "they are all read only if one on the page has changed since the list began",
);
pub const TOTALS_OF_SERIES: Exception = on_both(
    &["series()", "setups()", "workloads()"],
    "the list gives totals over every series",
);
pub const TOTALS_OF_SOURCES: Exception = on_postgres(
    &["sources()", "records()"],
    "names have only a hash index, and the list gives totals over the sources' records",
);
pub const EVERY_GAP: Exception = on_both(
    &["gaps()"],
    "a purge of any series counts, and only purges add rows",
);
pub const OPEN_JOBS: Exception = on_both(
    &["jobs(state)", "jobs()"],
    "open jobs are counted for their limit",
);
pub const EVERY_MISS: Exception = on_both(&["misses()"], "misses are counted for their limit");
pub const DEVICES_OF_MISSES: Exception = on_both(
    &["misses(device_folded)"],
    "each step seeks the next device",
);
pub const END_OF_STRETCH: Exception = on_both(&["records(seq)"], "it seeks the next record");
pub const SWEEP: Exception = on_both(
    &["setups()", "modules()", "records()", "records(series)"],
    "a purge looks once for what nothing uses, and for the room that it has freed",
);

pub const FEW_ROWS: Exception = on_postgres(
    &[
        "listings()",
        "listings(revision)",
        "modules()",
        "purged_stays()",
        "renewals(revision)",
        "revisions()",
    ],
    "the test's database has so few of these that any way is cheap",
);
pub const RUNNING_JOBS: Exception = on_postgres(
    &["jobs(state)"],
    "the index has only running jobs, so there are no more than workers",
);
