//! Makes a suite's entries from a caller's list, whose workloads need not be stored.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;

use super::{Suites, memory_for};
use crate::{
    model::{
        Invalid, LookupHash, RepeatedCount, SuiteEntries, SuiteEntry, Target, Workload, WorkloadId,
        memory::KEPT,
    },
    service::{
        Error, IdOrKey, Result, WorkloadRef,
        fleet::{needs_module, unstored_workload},
        now,
    },
    store::{Store, StoredModule},
};

/// How many workloads are looked up in one statement.
const LOOKED_UP_AT_ONCE: usize = 256;

/// An entry as a caller gives it.
#[derive(Debug)]
pub struct NewSuiteEntry {
    pub workload: WorkloadRef,
    pub count: u64,
    pub target: Arc<Target>,
    pub code: String,
    /// What to call a workload that is not stored. It may be empty.
    pub name: String,
    /// Where the caller has it, for errors: `line 3` or `entries[2]`.
    pub position: String,
}

impl Suites {
    pub(super) async fn read_list(
        &self,
        list: &[NewSuiteEntry],
        repeated: RepeatedCount,
    ) -> Result<Vec<SuiteEntry>> {
        let mut entries = SuiteEntries::default();
        let mut memory = KEPT.share();
        for page in list.chunks(LOOKED_UP_AT_ONCE) {
            let stored = Candidates::read(&self.store, page).await?;
            for new in page {
                let entry = self.entry_for(new, &stored).await;
                let added = entry.and_then(|entry| Ok(entries.add(entry, repeated)?));
                added.map_err(|error| at_position(error, &new.position))?;
            }
            memory.resize(memory_for(list.len(), entries.text_bytes()))?;
        }
        let mut entries = entries.into_list();
        for page in entries.chunks_mut(LOOKED_UP_AT_ONCE) {
            self.name_by_modules(page).await?;
        }
        Ok(entries)
    }

    async fn entry_for(&self, new: &NewSuiteEntry, stored: &Candidates) -> Result<SuiteEntry> {
        let reference = &new.workload;
        let known = match (reference.one_among(stored.of(reference))?, &reference.by) {
            (Some(workload), _) => Some(Arc::new(workload)),
            // It may be the start of an id, or the id of a miss.
            (None, IdOrKey::Id(_)) => self.fleet.known_workload(reference, now()).await?,
            (None, IdOrKey::Key(_)) => None,
        };
        let any_variant = known.is_none() && reference.variant.is_none();
        let workload = match known {
            Some(workload) => workload,
            None => Arc::new(unstored_workload(reference)?.named(&new.name)),
        };
        Ok(SuiteEntry {
            workload,
            any_variant,
            count: new.count,
            target: new.target.clone(),
            code: new.code.clone(),
        })
    }

    /// Where a key is only a hash, the workload's module says what to call it.
    async fn name_by_modules(&self, entries: &mut [SuiteEntry]) -> Result<()> {
        // A workload that nobody has named is called after its key.
        let is_nameless = |workload: &Workload| {
            needs_module(workload) && workload.key.json().contains(workload.name.as_str())
        };
        let workloads = entries.iter().map(|entry| &entry.workload);
        let nameless = workloads.filter(|workload| is_nameless(workload));
        let ids = nameless.map(|workload| workload.id).collect_vec();
        if ids.is_empty() {
            return Ok(());
        }
        let modules = self.store.fleet(now()).await?.modules(&ids).await?;
        for entry in entries {
            if let Some(StoredModule { name, .. }) = modules.get(&entry.workload.id) {
                Arc::make_mut(&mut entry.workload).name.clone_from(name);
            }
        }
        Ok(())
    }
}

/// The stored workloads that some keys and whole ids may mean.
struct Candidates {
    by_lookup: HashMap<LookupHash, Vec<Workload>>,
    by_id: HashMap<WorkloadId, Workload>,
}

impl Candidates {
    async fn read(store: &Store, entries: &[NewSuiteEntry]) -> Result<Self> {
        let mut lookups = Vec::new();
        let mut ids = Vec::new();
        for entry in entries {
            match &entry.workload.by {
                IdOrKey::Key(key) => lookups.push(key.lookup_hash()),
                IdOrKey::Id(range) => ids.push(WorkloadId(*range.start())),
            }
        }
        let stored = store.workloads_among(&lookups, &ids).await?;
        let by_id = stored
            .iter()
            .map(|workload| (workload.id, workload.clone()));
        Ok(Self {
            by_id: by_id.collect(),
            by_lookup: stored
                .into_iter()
                .into_group_map_by(|workload| workload.key.lookup_hash()),
        })
    }

    /// There are none for a mere prefix of an id.
    fn of(&self, reference: &WorkloadRef) -> Vec<Workload> {
        match &reference.by {
            IdOrKey::Key(key) => {
                let found = self.by_lookup.get(&key.lookup_hash());
                found.cloned().unwrap_or_default()
            }
            IdOrKey::Id(range) if range.start() == range.end() => {
                Vec::from_iter(self.by_id.get(&WorkloadId(*range.start())).cloned())
            }
            IdOrKey::Id(_) => Vec::new(),
        }
    }
}

fn at_position(error: Error, position: &str) -> Error {
    match error {
        Error::Invalid(invalid) => Invalid::new(position, invalid).into(),
        Error::NotFound(cause) => Error::NotFound(format!("{position}: {cause}")),
        other => other,
    }
}
