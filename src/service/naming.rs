//! From the way a caller names a workload to the stored ones that are meant.

use std::ops::RangeInclusive;

use super::{Error, Result};
use crate::{
    model::{Filter, Invalid, Key, Revision, Workload, WorkloadId, excerpt},
    store::{Selection, Store},
};

/// How many of the workloads that fit are named in a message.
const LISTED: usize = 10;

#[derive(Debug, Clone)]
pub enum IdOrKey {
    /// The ids that start with some hex digits.
    Id(RangeInclusive<u64>),
    Key(Key),
}

impl IdOrKey {
    pub fn id_prefix(text: &str) -> std::result::Result<Self, Invalid> {
        let ids = WorkloadId::starting_with(text.trim()).map(Self::Id);
        ids.ok_or_else(|| {
            Invalid::new(
                "id",
                format!(
                    "{} is not a workload id, which is 1 to 16 hex digits",
                    excerpt(text)
                ),
            )
        })
    }
}

#[derive(Debug, Clone)]
pub struct WorkloadRef {
    pub by: IdOrKey,
    /// Empty for any.
    pub tuner: String,
    pub variant: Option<String>,
}

impl WorkloadRef {
    /// Whether this names `workload`, which was found by its id or by the key's lookup hash.
    pub(super) fn names(&self, workload: &Workload) -> bool {
        let fits = match &self.by {
            IdOrKey::Id(ids) => ids.contains(&workload.id.0),
            IdOrKey::Key(key) => workload.answers_to(key),
        };
        fits && (self.tuner.is_empty() || self.tuner == workload.tuner)
            && self
                .variant
                .as_ref()
                .is_none_or(|variant| *variant == workload.variant)
    }
}

/// Whether two workloads that one key names are rivals, not two spellings of one.
pub(super) fn are_different_workloads(a: &Workload, b: &Workload) -> bool {
    a.tuner != b.tuner || a.variant != b.variant
}

/// A filter whose workload is not yet looked up.
#[derive(Debug, Clone, Default)]
pub struct RecordQuery {
    pub workload: Option<WorkloadRef>,
    pub filter: Filter,
}

/// The stored workloads that `reference` means: none, one, or several spellings of one.
pub async fn named_workloads(store: &Store, reference: &WorkloadRef) -> Result<Vec<Workload>> {
    let mut found = match &reference.by {
        IdOrKey::Id(ids) => store.workloads_by_id(ids.clone(), 100).await?,
        IdOrKey::Key(key) => store.workloads_by_lookup(key.lookup_hash()).await?,
    };
    found.retain(|workload| reference.names(workload));
    let by_id = matches!(reference.by, IdOrKey::Id(_));
    if found
        .iter()
        .skip(1)
        .any(|other| by_id || are_different_workloads(&found[0], other))
    {
        let ids: Vec<String> = found.iter().take(LISTED).map(Workload::cited).collect();
        return Err(Invalid::new(
            "workload",
            format!("fits several; name one by its id: {}", ids.join(", ")),
        )
        .into());
    }
    Ok(found)
}

/// As [`named_workloads`], where there must be one.
pub async fn named_workload(store: &Store, reference: &WorkloadRef) -> Result<Workload> {
    let mut found = named_workloads(store, reference).await?;
    // Of several spellings, the one that was asked for.
    found.sort_by_key(
        |workload| !matches!(&reference.by, IdOrKey::Key(key) if *key == workload.key),
    );
    found.into_iter().next().ok_or_else(unknown_workload)
}

pub async fn filter(store: &Store, query: RecordQuery) -> Result<Filter> {
    let RecordQuery {
        workload,
        mut filter,
    } = query;
    if let Some(mut reference) = workload {
        if reference.tuner.is_empty() {
            reference.tuner.clone_from(&filter.tuner);
        }
        filter.workloads = Some(
            named_workloads(store, &reference)
                .await?
                .iter()
                .map(|found| found.id)
                .collect(),
        );
    }
    Ok(filter)
}

pub async fn select(store: &Store, query: RecordQuery, revision: Revision) -> Result<Selection> {
    Ok(store.select(filter(store, query).await?, revision).await?)
}

pub(super) fn unknown_workload() -> Error {
    Error::NotFound(
        "workload: none is stored with this id or key; `tunedb workloads` lists them".into(),
    )
}
