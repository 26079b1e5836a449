//! Takes the modules of workloads that have missed, so that a worker can be sent the code to tune.
//!
//! A module is stored only if it is the code of the workload that it is offered for.

use itertools::Itertools;

use super::{Fleet, needs::unstored_workload};
use crate::{
    model::{Context, Invalid, Workload, WorkloadId},
    service::{Result, WorkloadRef},
    store::{FleetTransaction, StoredModule},
    tuners::{self, Tuner},
};

/// A module that has been read, and the workload that it is the code of.
struct CheckedModule {
    workload: Workload,
    context: Context,
}

impl Fleet {
    /// Stores a workload's module unless `text` is empty, and says whether one is still needed.
    pub async fn offer_module(
        &self,
        reference: &WorkloadRef,
        text: String,
        now: f64,
    ) -> Result<bool> {
        let tuner = tuner_with_modules(&reference.tuner)?;
        let wanted = unstored_workload(&WorkloadRef {
            tuner: tuner.name().into(),
            ..reference.clone()
        })?;
        if text.is_empty() {
            let mut fleet = self.store.fleet(now).await?;
            let stored = module_of(&mut fleet, wanted.id).await?;
            return Ok(stored.is_none());
        }

        // The text is copied once, and can be megabytes.
        let permit = self.writes.reserve(2 * text.len())?;
        // The permit goes with the text, which outlives this call if that is cancelled.
        let check = move || (check_module(tuner, &wanted, &text), permit);
        let (checked, permit) = tokio::task::spawn_blocking(check).await?;
        self.change(now, (checked?, permit), |fleet, (checked, _)| {
            Box::pin(save(fleet, checked))
        })
        .await?;
        Ok(false)
    }
}

/// The module that was offered for a workload, or else one that came with its records.
pub(super) async fn module_of(
    fleet: &mut FleetTransaction<'_>,
    workload: WorkloadId,
) -> Result<Option<StoredModule>> {
    let mut modules = fleet.modules(&[workload]).await?;
    Ok(modules.remove(&workload))
}

async fn save(fleet: &mut FleetTransaction<'_>, checked: &CheckedModule) -> Result<()> {
    let CheckedModule { workload, context } = checked;
    let module = StoredModule {
        context: context.id,
        name: workload.name.clone(),
    };
    let text = context.text.as_deref().unwrap_or_default();
    Ok(fleet.save_module(workload.id, &module, text).await?)
}

fn check_module(
    tuner: &dyn Tuner,
    wanted: &Workload,
    text: &str,
) -> Result<CheckedModule, Invalid> {
    let context =
        Context::new(text.trim()).map_err(|invalid| Invalid::new("module", invalid.cause))?;
    let workload = tuner
        .describe_module(&context, &wanted.variant)
        .map_err(|error| Invalid::new("module", error.0))?;
    if workload.id != wanted.id {
        let cause = format!(
            "is another workload's: key {}, variant {:?}",
            workload.key.json(),
            workload.variant
        );
        return Err(Invalid::new("module", cause));
    }
    Ok(CheckedModule { workload, context })
}

/// The tuner that a module is offered for. With no name, it is the first that has modules.
fn tuner_with_modules(name: &str) -> Result<&'static dyn Tuner, Invalid> {
    let with_modules = || tuners::all().filter(|tuner| tuner.needs().module);
    if let Some(tuner) = with_modules().find(|tuner| name.is_empty() || tuner.name() == name) {
        return Ok(tuner);
    }
    let names = with_modules().map(|tuner| tuner.name()).join(" and ");
    let cause = format!("only {names}'s workloads have modules");
    Err(Invalid::new("workload.tuner", cause))
}
