//! Works out the workload that suggestions are asked for, which need not be stored.

use itertools::Itertools;

use super::other_hashes::under_other_hashes;
use crate::{
    model::{Context, Invalid, Key, Tensor, Workload},
    service::{Error, IdOrKey, Result, WorkloadRef, naming},
    store::Store,
    tuners,
};

/// If no tuner is named, only this many of those that have records are tried.
const SEARCHED_TUNERS: usize = 100;
/// An error names at most this many tuners.
const NAMED_TUNERS: usize = 6;

/// A workload as the caller describes it. Each field that is not empty overrides what its key says.
pub struct Subject {
    pub reference: WorkloadRef,
    pub family: String,
    pub tensors: Vec<Tensor>,
    /// The workload's module, for a tuner whose keys are only hashes.
    pub context: String,
}

impl Subject {
    /// `None` if it is not stored, names no tuner, and no tuner has records of its operator.
    pub(super) async fn workload(&self, store: &Store) -> Result<Option<Workload>> {
        let stored = naming::named_workload(store, &self.reference).await;
        match (stored, &self.reference.by) {
            (Ok(workload), _) => Ok(Some(self.described(workload)?)),
            (Err(Error::NotFound(_)), IdOrKey::Key(key)) => self.unstored(store, key).await,
            (Err(error), _) => Err(error),
        }
    }

    async fn unstored(&self, store: &Store, key: &Key) -> Result<Option<Workload>> {
        if !self.reference.tuner.is_empty() {
            return Ok(Some(self.under_tuner(&self.reference.tuner, key)?));
        }

        // The tuner that is meant has other shapes of this operator, or these under another hash.
        let mut possible = Vec::new();
        for tuner in store.tuners(SEARCHED_TUNERS).await? {
            let workload = self.under_tuner(&tuner, key)?;
            let other_shapes = store.family(&tuner, &workload.family, 1).await?;
            if !other_shapes.is_empty() || !under_other_hashes(store, &workload).await?.is_empty() {
                possible.push(workload);
            }
        }
        if possible.len() > 1 {
            return Err(several_tuners(&possible).into());
        }
        Ok(possible.pop())
    }

    fn under_tuner(&self, tuner: &str, key: &Key) -> Result<Workload> {
        let variant = self.reference.variant.as_deref().unwrap_or_default();
        self.described(tuners::workload(tuner, key.clone(), variant)?)
    }

    fn described(&self, mut workload: Workload) -> Result<Workload> {
        let tuner = tuners::named(&workload.tuner);
        if !self.context.is_empty() && tuner.needs().module {
            let module = Context::new(self.context.trim())?;
            let of_module = tuner
                .describe_module(&module, "")
                .map_err(|error| Invalid::new("context", error.0))?;
            // A ban by name is for a new shape too.
            workload.name = of_module.name;
            workload.family = of_module.family;
            workload.tensors = of_module.tensors;
        }
        if !self.family.is_empty() {
            workload.family = self.family.clone();
        }
        if !self.tensors.is_empty() {
            workload = workload.with_tensors(self.tensors.clone())?;
        }
        Ok(workload)
    }
}

fn several_tuners(possible: &[Workload]) -> Invalid {
    let tuners = possible.iter().map(|workload| &workload.tuner);
    let tuners = tuners.take(NAMED_TUNERS).join(", ");
    let cause = format!("is required, since the key fits several: {tuners}");
    Invalid::new("workload.tuner", cause)
}
