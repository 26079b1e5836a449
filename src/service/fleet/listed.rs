//! Misses as tuners' lists of untuned shapes: storing those of a list, and writing such lists.

use std::collections::HashSet;

use itertools::Itertools;

use super::{Fleet, crowding};
use crate::{
    model::{
        fleet::Need,
        limits::{MISS_BYTES, MISSES},
    },
    service::{Error, Result},
    store::{self, MissCount, MissFilter, StoreWriter},
    tuners::{UntunedList, UntunedWriter},
};

/// What a lookup gets that is the only miss of its second. Each shape of a sweep gets far less.
const LISTED_WEIGHT: f64 = 2.0;
/// The lists must fit one reply to a client that has the default limit of 4 MiB.
const LISTS_BYTES: usize = 3 << 20;

pub struct MissListQuery {
    pub filter: MissFilter,
    pub top: usize,
    pub write: UntunedWriter,
}

pub struct MissLists {
    pub lists: Vec<UntunedList>,
    pub warnings: Vec<String>,
}

impl Fleet {
    /// Makes each need a miss, unless it is one. They must be distinct, and fit the table.
    ///
    /// Somebody chose these, so they pass none of the guards against a sweep. It gives the number
    /// of other misses that had to make room.
    pub async fn store_listed(&self, needs: Vec<Need>, now: f64) -> Result<usize> {
        // A miss that is about to be forgotten may be among them.
        self.counter.flush(now).await;
        let miss = |need| MissCount {
            need,
            lookups: 1,
            borrowed: 0,
            last_time: now,
            weight: LISTED_WEIGHT,
        };
        let misses = needs.into_iter().map(miss).collect_vec();
        let storing = self
            .writes
            .run_without_revision(misses, move |writer, misses| {
                Box::pin(write_listed(writer, misses, now))
            });
        storing.await
    }

    /// The misses that are still untuned, as their tuner's input.
    pub async fn export_misses(&self, query: MissListQuery, now: f64) -> Result<MissLists> {
        let misses = self.misses(&query.filter, query.top, now).await?;
        let needs = misses.iter().map(|miss| &miss.count.need).collect_vec();
        let workloads = needs.iter().map(|need| &*need.workload).collect_vec();
        let written = (query.write)(&workloads).map_err(|error| Error::Precondition(error.0))?;

        let bytes: usize = written.lists.iter().map(|list| list.text().len()).sum();
        if bytes > LISTS_BYTES {
            return Err(Error::Precondition(format!(
                "the lists have {bytes} bytes, over the limit of {LISTS_BYTES}; \
                 choose fewer with --device, --name or --top"
            )));
        }
        let mut warnings = Vec::from_iter(written.warning());
        let devices = needs.iter().flat_map(|need| &need.device).unique().count();
        if devices > 1 {
            warnings.push(format!(
                "the shapes were missed on {devices} devices, and the tuner will tune each on its \
                 own GPU; choose one with --device"
            ));
        }
        Ok(MissLists {
            lists: written.lists,
            warnings,
        })
    }
}

async fn write_listed(
    writer: &mut StoreWriter,
    misses: &[MissCount],
    now: f64,
) -> store::Result<usize> {
    let mut fleet = writer.fleet_counts(now).await?;
    fleet.keep_misses(misses).await?;
    let mut forgotten = 0;
    if fleet.misses_exceed(MISSES, MISS_BYTES).await? {
        let listed: HashSet<_> = misses.iter().map(|miss| miss.need.id()).collect();
        let surplus = crowding::surplus_sparing(fleet.miss_weights().await?, &listed);
        fleet.forget_misses(&surplus).await?;
        forgotten = surplus.len();
    }
    fleet.commit().await?;
    Ok(forgotten)
}
