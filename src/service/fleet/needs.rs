//! Turns a query into the need that it stands for, and back. These are pure functions.
//!
//! A need's workload may have no records yet, so it cannot always be looked up in the store.

use std::sync::Arc;

use itertools::Itertools;

use crate::{
    model::{Invalid, Target, Workload, excerpt, fleet::Need},
    service::{BestQuery, Error, IdOrKey, Policy, Rank, Result, WorkloadRef},
    tuners,
};

/// It stands in for the tuner in the id of a workload whose tuner nobody has named.
const UNKNOWN_TUNER: &str = "unknown";
/// How many of a workload's targets a message lists.
const LISTED_TARGETS: usize = 5;

/// What a query is about. `known` is its workload, if that is stored or has been missed.
pub fn need_of(query: &BestQuery, known: Option<Arc<Workload>>) -> Result<Need> {
    let workload = match known {
        Some(workload) => workload,
        None => Arc::new(unstored_workload(&query.workload)?),
    };
    Ok(Need {
        workload,
        target: query.target.clone(),
        device: query.device().cloned(),
        toolchain: query.toolchain.clone(),
        code: query.code.clone(),
    })
}

/// The query that has an answer once the need is met.
pub fn query_of(need: &Need) -> BestQuery {
    let workload = &need.workload;
    let variant = if workload.variant.is_empty() {
        None
    } else {
        Some(workload.variant.clone())
    };
    BestQuery {
        workload: WorkloadRef {
            by: IdOrKey::Key(workload.key.clone()),
            tuner: workload.tuner.clone(),
            variant,
        },
        target: need.target.clone(),
        label: need.device.clone(),
        toolchain: need.toolchain.clone(),
        code: need.code.clone(),
        policy: Policy::Own,
        rank: Rank::Lowest,
    }
}

/// The workload as far as the reference alone describes it.
pub fn unstored_workload(reference: &WorkloadRef) -> Result<Workload> {
    let IdOrKey::Key(key) = &reference.by else {
        return Err(Error::NotFound(
            "workload: none with this id is stored or was missed; give its key".into(),
        ));
    };
    let tuner = &reference.tuner;
    let variant = reference.variant.as_deref().unwrap_or_default();
    if tuner.is_empty() {
        let mut workload = Workload::new(UNKNOWN_TUNER, key.clone(), variant)?;
        workload.tuner.clear();
        return Ok(workload);
    }
    match tuners::workload(tuner, key.clone(), variant) {
        Ok(described) => Ok(described),
        // The tuner does not understand the key, but somebody still asked for it.
        Err(_) => Ok(Workload::new(tuner, key.clone(), variant)?),
    }
}

/// The target for a job that needs one and names none, given all that its workload is known on.
pub fn only_target(workload: &Workload, known: Vec<Arc<Target>>) -> Result<Arc<Target>, Invalid> {
    let named = known.into_iter().filter(|target| !target.is_empty());
    let identity = |target: &Arc<Target>| {
        let model = target.device().map(|device| device.lowercase().to_owned());
        (target.options_digest(), model)
    };
    let distinct = named.unique_by(identity).collect_vec();
    let found = match distinct.as_slice() {
        [only] => return Ok(only.clone()),
        [] => "none".to_owned(),
        several => {
            let listed = several.iter().take(LISTED_TARGETS);
            let listed = listed.map(|target| excerpt(&target.brief())).join(", ");
            format!("{}, such as {listed}", several.len())
        }
    };
    let tuner = &workload.tuner;
    let cause = format!("is required by {tuner}, and this workload has {found}");
    Err(Invalid::new("target", cause))
}

/// Whether `reference` names a workload that need not be stored.
pub fn is_named(reference: &WorkloadRef, workload: &Workload) -> bool {
    let has_lookup = || match &reference.by {
        IdOrKey::Key(key) => key.lookup_hash() == workload.key.lookup_hash(),
        IdOrKey::Id(_) => true,
    };
    reference.names(workload) && has_lookup()
}

/// The one workload that `reference` names among those of some misses.
///
/// Workloads with no tuner are passed over, since they cannot be tuned.
pub fn named_among_missed(
    reference: &WorkloadRef,
    missed: impl Iterator<Item = Arc<Workload>>,
) -> Result<Option<Arc<Workload>>, Invalid> {
    missed
        .filter(|workload| !workload.tuner.is_empty())
        .filter(|workload| is_named(reference, workload))
        .unique_by(|workload| workload.joined_id())
        .at_most_one()
        .map_err(|_| Invalid::new("workload", "fits several misses; name one by its whole id"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::fleet::samples::{need, query};

    fn reference(tuner: &str, size: usize) -> WorkloadRef {
        WorkloadRef {
            tuner: tuner.into(),
            ..query(size).workload
        }
    }

    #[test]
    fn the_query_of_a_need_is_about_that_need() {
        let need = need(8);
        assert_eq!(need_of(&query_of(&need), None).unwrap().id(), need.id());
    }

    #[test]
    fn a_reference_must_name_one_missed_workload_that_has_a_tuner() {
        let missed = [
            ("mine", 1),
            // The same workload has missed in two places.
            ("mine", 1),
            ("", 1),
            ("mine", 2),
            ("yours", 2),
            ("", 3),
            // This tuner's workloads answer to any key that has their lookup hash.
            ("auto_scheduler", 4),
        ];
        let missed = missed.map(|(tuner, size)| unstored_workload(&reference(tuner, size)));
        let missed = missed.map(|workload| Arc::new(workload.unwrap()));

        // The tuner and size that are asked for, and the tuner of the workload that is found.
        let cases = [
            ("", 1, "mine"),
            ("yours", 1, "none"),
            ("", 2, "ambiguous"),
            ("yours", 2, "yours"),
            ("", 3, "none"),
            ("", 4, "auto_scheduler"),
            ("", 5, "none"),
        ];
        for (tuner, size, wanted) in cases {
            let named = named_among_missed(&reference(tuner, size), missed.iter().cloned());
            let found = match &named {
                Ok(Some(workload)) => workload.tuner.as_str(),
                Ok(None) => "none",
                Err(_) => "ambiguous",
            };
            assert_eq!(found, wanted, "{tuner:?}, {size}");
        }
    }
}
