//! Finds the stored workloads that a caller means by an id, a key or a suite.
//!
//! A reference that fits several different workloads is refused, never guessed at. Several stored
//! spellings of one key count as one workload.

use std::{collections::HashMap, ops::RangeInclusive};

use itertools::Itertools;

use super::{Error, Result};
use crate::{
    model::{
        Filter, Invalid, Key, Revision, Rules, Suite, Workload, WorkloadId, excerpt, limits::SUITES,
    },
    store::{Selection, Store},
    text::near::nearest,
};

/// How many of the workloads that fit are listed in a message.
const LISTED: usize = 10;
/// How many workloads are read for the prefix of an id.
const READ_BY_PREFIX: usize = 100;

#[derive(Debug, Clone)]
pub enum IdOrKey {
    /// The ids that start with some hex digits.
    Id(RangeInclusive<u64>),
    Key(Key),
}

impl IdOrKey {
    pub fn id_prefix(text: &str) -> Result<Self, Invalid> {
        let Some(ids) = WorkloadId::starting_with(text.trim()) else {
            let text = excerpt(text);
            let cause = format!("{text} is not a workload id, which is 1 to 16 hex digits");
            return Err(Invalid::new("id", cause));
        };
        Ok(Self::Id(ids))
    }
}

/// How a caller names a workload.
#[derive(Debug, Clone)]
pub struct WorkloadRef {
    pub by: IdOrKey,
    /// Empty for any.
    pub tuner: String,
    /// `None` for any.
    pub variant: Option<String>,
}

impl WorkloadRef {
    /// Whether this names `workload`. If this is a key, the workload must have its lookup hash.
    pub(super) fn names(&self, workload: &Workload) -> bool {
        let has_id_or_key = match &self.by {
            IdOrKey::Id(ids) => workload.ids().any(|id| ids.contains(&id.0)),
            IdOrKey::Key(key) => workload.answers_to(key),
        };
        let has_tuner = self.tuner.is_empty() || self.tuner == workload.tuner;
        let has_variant = match &self.variant {
            Some(variant) => *variant == workload.variant,
            None => true,
        };
        has_id_or_key && has_tuner && has_variant
    }

    /// The one of `candidates` that this names, if any. See [`Self::names`] for what they must be.
    pub(super) fn one_among(&self, candidates: Vec<Workload>) -> Result<Option<Workload>, Invalid> {
        Ok(self.closest_spelling(self.choose(candidates)?))
    }

    /// The candidates that this names: none, one, or several spellings of one.
    fn choose(&self, mut candidates: Vec<Workload>) -> Result<Vec<Workload>, Invalid> {
        candidates.retain(|workload| self.names(workload));
        if self.is_ambiguous_among(&candidates) {
            let listed = candidates
                .iter()
                .take(LISTED)
                .map(Workload::cited)
                .join(", ");
            let cause = format!("fits several; name one by its id: {listed}");
            return Err(Invalid::new("workload", cause));
        }
        Ok(candidates)
    }

    fn is_ambiguous_among(&self, named: &[Workload]) -> bool {
        match &self.by {
            IdOrKey::Id(_) => named.len() > 1,
            IdOrKey::Key(_) => {
                let mut pairs = named.iter().tuple_windows();
                pairs.any(|(one, other)| are_different_workloads(one, other))
            }
        }
    }

    /// The spelling that the caller used if it is stored, or else the first.
    fn closest_spelling(&self, spellings: Vec<Workload>) -> Option<Workload> {
        let is_as_asked = |workload: &Workload| match &self.by {
            IdOrKey::Key(key) => *key == workload.key,
            IdOrKey::Id(_) => true,
        };
        spellings.into_iter().find_or_first(is_as_asked)
    }
}

/// Whether two workloads that one key names are more than two spellings of one.
pub(super) fn are_different_workloads(one: &Workload, other: &Workload) -> bool {
    one.tuner != other.tuner || one.variant != other.variant
}

/// A filter whose workload and suite are not yet looked up.
#[derive(Debug, Clone, Default)]
pub struct RecordQuery {
    pub workload: Option<WorkloadRef>,
    /// Empty for no condition.
    pub suite: String,
    pub filter: Filter,
}

/// The stored workloads that `reference` means: none, one, or several spellings of one.
pub async fn named_workloads(store: &Store, reference: &WorkloadRef) -> Result<Vec<Workload>> {
    named_under(store, reference, &Rules::default()).await
}

/// As [`named_workloads`], by the rules of some revision.
pub async fn named_under(
    store: &Store,
    reference: &WorkloadRef,
    rules: &Rules,
) -> Result<Vec<Workload>> {
    let stored = match &reference.by {
        IdOrKey::Id(ids) => store.workloads_by_id(ids.clone(), READ_BY_PREFIX).await?,
        IdOrKey::Key(key) => store.workloads_by_lookup(key.lookup_hash()).await?,
    };
    let candidates = stored.into_iter().map(|workload| workload.seen_by(rules));
    Ok(reference.choose(candidates.collect())?)
}

/// The one stored workload that `reference` means. It is `NotFound` if there is none.
pub async fn named_workload(store: &Store, reference: &WorkloadRef) -> Result<Workload> {
    let spellings = named_workloads(store, reference).await?;
    reference
        .closest_spelling(spellings)
        .ok_or_else(unknown_workload)
}

/// The query's filter, narrowed to its workload and suite. It chooses nothing if none is stored.
pub async fn filter(store: &Store, query: RecordQuery) -> Result<Filter> {
    filter_under(store, query, &Rules::default()).await
}

/// As [`filter`], by the rules of some revision.
pub async fn filter_under(store: &Store, query: RecordQuery, rules: &Rules) -> Result<Filter> {
    let RecordQuery {
        workload,
        suite,
        mut filter,
    } = query;
    if let Some(mut reference) = workload {
        // The filter's tuner may be what makes the reference unambiguous.
        if reference.tuner.is_empty() {
            reference.tuner.clone_from(&filter.tuner);
        }
        let workloads = named_under(store, &reference, rules).await?;
        filter.workloads = Some(ids_of(&workloads));
    }
    if !suite.is_empty() {
        let in_suite = suite_counts(store, &suite).await?;
        match &mut filter.workloads {
            Some(ids) => ids.retain(|id| in_suite.contains_key(id)),
            None => filter.workloads = Some(in_suite.into_keys().sorted().collect()),
        }
    }
    Ok(filter)
}

/// The count of each stored workload that is in the suite, under each of its stored spellings.
pub async fn suite_counts(store: &Store, name: &str) -> Result<HashMap<WorkloadId, u64>> {
    named_suite(store, name).await?;
    Ok(store.suite_counts(name).await?)
}

pub async fn named_suite(store: &Store, name: &str) -> Result<Suite> {
    match store.suite(name).await? {
        Some(suite) => Ok(suite),
        None => Err(unknown_suite(store, name).await),
    }
}

/// The error for a name that no suite has. It gives the nearest names.
pub(super) async fn unknown_suite(store: &Store, name: &str) -> Error {
    let suites = match store.suites("", SUITES).await {
        Ok(suites) => suites,
        Err(error) => return error.into(),
    };
    let names = suites.iter().map(|suite| suite.name.as_str());
    let hint = match nearest(name, names).as_slice() {
        [] => "`tunedb suite create` makes one".to_owned(),
        names => format!("the nearest are {names:?}, and `tunedb suite list` lists all"),
    };
    let name = excerpt(name);
    Error::NotFound(format!("suite: there is none named {name}; {hint}"))
}

/// The ids under which the records of these workloads may be stored.
pub fn ids_of(workloads: &[Workload]) -> Vec<WorkloadId> {
    workloads.iter().flat_map(Workload::ids).unique().collect()
}

/// The records that a query chooses at a revision.
pub async fn select(store: &Store, query: RecordQuery, revision: Revision) -> Result<Selection> {
    let filter = filter_under(store, query, &store.rules(revision).await?).await?;
    Ok(store.select(filter, revision).await?)
}

pub(super) fn unknown_workload() -> Error {
    Error::NotFound(
        "workload: none is stored with this id or key; `tunedb workloads` lists them".into(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const FLAT: &str = r#"["conv", 1, 2]"#;
    const NESTED: &str = r#"["conv", [1, 2]]"#;

    /// A workload whose id starts with `id`.
    fn workload(id: u8, tuner: &str, key: &str, variant: &str) -> Workload {
        Workload {
            id: WorkloadId(u64::from(id) << 56),
            ..Workload::new(tuner, Key::parse(key).unwrap(), variant).unwrap()
        }
    }

    /// Workloads that share a lookup hash. Only auto_scheduler takes the two keys for one.
    fn stored() -> Vec<Workload> {
        vec![
            workload(0xa1, "mine", FLAT, ""),
            workload(0xa2, "mine", NESTED, ""),
            workload(0xb1, "yours", FLAT, ""),
            workload(0xb2, "yours", FLAT, "v2"),
            workload(0xc1, "auto_scheduler", FLAT, ""),
            workload(0xc2, "auto_scheduler", NESTED, ""),
        ]
    }

    fn reference(id_or_key: &str, tuner: &str, variant: Option<&str>) -> WorkloadRef {
        let key = |_| IdOrKey::Key(Key::parse(id_or_key).unwrap());
        WorkloadRef {
            by: IdOrKey::id_prefix(id_or_key).unwrap_or_else(key),
            tuner: tuner.into(),
            variant: variant.map(Into::into),
        }
    }

    fn short_id(workload: &Workload) -> String {
        workload.id.to_string()[..2].into()
    }

    #[test]
    fn a_reference_names_one_workload_or_is_refused() {
        let cases = [
            ("a1", "", None, "a1"),
            ("a1", "yours", None, ""),
            ("d", "", None, ""),
            ("b", "", None, "ambiguous"),
            ("b", "", Some("v2"), "b2"),
            // An id names one spelling, so a prefix must too.
            ("c", "", None, "ambiguous"),
            (FLAT, "", None, "ambiguous"),
            (FLAT, "mine", None, "a1"),
            (NESTED, "mine", None, "a2"),
            (NESTED, "yours", None, ""),
            (FLAT, "yours", None, "ambiguous"),
            (FLAT, "yours", Some(""), "b1"),
            (FLAT, "", Some("v2"), "b2"),
            (NESTED, "auto_scheduler", None, "c1 c2"),
        ];
        for (id_or_key, tuner, variant, wanted) in cases {
            let named = match reference(id_or_key, tuner, variant).choose(stored()) {
                Ok(workloads) => workloads.iter().map(short_id).join(" "),
                Err(_) => "ambiguous".into(),
            };
            assert_eq!(named, wanted, "{id_or_key}, {tuner:?}, {variant:?}");
        }
    }

    #[test]
    fn of_several_spellings_the_one_that_was_asked_for_is_preferred() {
        let not_stored = r#"["conv", [1], [2]]"#;
        for (key, wanted) in [(FLAT, "c1"), (NESTED, "c2"), (not_stored, "c1")] {
            let reference = reference(key, "auto_scheduler", None);
            let spellings = reference.choose(stored()).unwrap();
            let closest = reference.closest_spelling(spellings).unwrap();
            assert_eq!(short_id(&closest), wanted, "{key}");
        }
    }
}
