//! Finds the workloads that have the same shapes as one, under another hash.
//!
//! Some tuners name an operator by a hash of its computation, which any change to operator fusion
//! changes. What was tuned under the old hash is then the best start that there is.

use itertools::Itertools;

use crate::{
    model::{Workload, WorkloadId},
    service::{Result, scan::PAGE},
    store::Store,
    tuners,
};

/// Only this many of a tuner's hashes are searched.
const SEARCHED_FAMILIES: usize = 20_000;

/// The one that was stored last comes first. It is empty unless the workload's family is a hash.
pub async fn under_other_hashes(store: &Store, workload: &Workload) -> Result<Vec<WorkloadId>> {
    let tuner = tuners::named(&workload.tuner);
    if tuner.key_under_hash(workload, &workload.family).is_none() {
        return Ok(Vec::new());
    }
    let mut families = store.families(&workload.tuner, SEARCHED_FAMILIES).await?;
    families.retain(|family| *family != workload.family && *family != workload.name);
    let keys = families
        .iter()
        .filter_map(|family| tuner.key_under_hash(workload, family));
    let lookups = keys.map(|key| key.lookup_hash()).collect_vec();

    let mut found = Vec::new();
    for page in lookups.chunks(PAGE) {
        found.extend(store.ids_by_lookup(&workload.tuner, page).await?);
    }
    found.sort_unstable();
    Ok(found.into_iter().rev().map(|(_, id)| id).collect())
}
