//! The workload that suggestions are asked for, which need not be stored.

use super::Learning;
use crate::{
    model::{Context, Invalid, Key, Tensor, Workload},
    service::{Error, IdOrKey, Result, WorkloadRef},
    tuners,
};

const TUNERS: usize = 100;

pub struct Subject {
    pub reference: WorkloadRef,
    /// Each of these, if not empty, takes the place of what the key says.
    pub family: String,
    pub tensors: Vec<Tensor>,
    /// A MetaSchedule module.
    pub context: String,
}

impl Subject {
    fn describe(&self, mut workload: Workload) -> Result<Workload> {
        let tuner = tuners::named(&workload.tuner);
        if !self.context.is_empty() && tuner.needs().module {
            let module = tuner.describe_module(&Context::new(self.context.trim())?, "");
            let module = module.map_err(|error| Invalid::new("context", error.0))?;
            (workload.family, workload.tensors) = (module.family.clone(), module.tensors.clone());
        }
        if !self.family.is_empty() {
            workload.family.clone_from(&self.family);
        }
        Ok(if self.tensors.is_empty() {
            workload
        } else {
            workload.with_tensors(self.tensors.clone())?
        })
    }

    fn new_workload(&self, tuner: &str, key: &Key) -> Result<Workload> {
        self.describe(tuners::workload(
            tuner,
            key.clone(),
            self.reference.variant.as_deref().unwrap_or_default(),
        )?)
    }
}

impl Learning {
    /// `None` if no tuner is named and none has the operator.
    pub(super) async fn subject(&self, subject: &Subject) -> Result<Option<Workload>> {
        let key = match (
            crate::service::naming::named_workload(&self.store, &subject.reference).await,
            &subject.reference.by,
        ) {
            (Err(Error::NotFound(_)), IdOrKey::Key(key)) => key,
            (stored, _) => return subject.describe(stored?).map(Some),
        };
        if !subject.reference.tuner.is_empty() {
            return subject
                .new_workload(&subject.reference.tuner, key)
                .map(Some);
        }
        let mut fitting = Vec::new();
        for tuner in self.store.tuners(TUNERS).await? {
            let workload = subject.new_workload(&tuner, key)?;
            if !self
                .store
                .family(&tuner, &workload.family, 1)
                .await?
                .is_empty()
            {
                fitting.push(workload);
            }
        }
        if fitting.len() > 1 {
            let tuners: Vec<&str> = fitting
                .iter()
                .take(6)
                .map(|workload| &*workload.tuner)
                .collect();
            let cause = format!(
                "is required, since the key fits several: {}",
                tuners.join(", ")
            );
            return Err(Invalid::new("workload.tuner", cause).into());
        }
        Ok(fitting.pop())
    }
}
