//! Ranks the misses that are still untuned, and takes the modules that their jobs will need.

use super::Fleet;
use std::sync::Arc;

use crate::{
    model::{
        Context, Invalid, Workload,
        fleet::{Job, Need},
    },
    service::{At, BestQuery, Error, IdOrKey, MissKind, Policy, Rank, Result, WorkloadRef},
    store::{MissCount, MissFilter, StoredModule},
    tuners::{self, Tuner},
};

/// How many misses are read at a time.
pub(super) const MISSES_AT_ONCE: usize = 128;

#[derive(Debug)]
pub struct MissedLookup {
    pub count: MissCount,
    /// Why the lookup misses now.
    pub kind: MissKind,
    pub needs_module: bool,
    /// Its open job, or else its newest.
    pub job: Option<Job>,
}

/// What a query is about. `stored` is its workload, if that is known.
pub(super) fn need_of(query: &BestQuery, stored: Option<Arc<Workload>>) -> Result<Need> {
    Ok(Need {
        workload: stored.map_or_else(|| unstored_workload(&query.workload).map(Arc::new), Ok)?,
        target: query.target.clone(),
        device: query.device().cloned(),
        toolchain: query.toolchain.clone(),
    })
}

fn unstored_workload(WorkloadRef { by, tuner, variant }: &WorkloadRef) -> Result<Workload> {
    let IdOrKey::Key(key) = by else {
        return Err(Error::NotFound(
            "workload: none with this id is stored or was missed; give its key".into(),
        ));
    };
    let variant = variant.as_deref().unwrap_or_default();
    if tuner.is_empty() {
        return Ok(Workload {
            tuner: String::new(),
            ..Workload::new("unknown", key.clone(), variant)?
        });
    }
    // A key that is not of the tuner's usual shape was still asked for.
    Ok(tuners::workload(tuner, key.clone(), variant)
        .or_else(|_| Workload::new(tuner, key.clone(), variant))?)
}

/// The query that is answered once a need is met.
fn query_of(
    Need {
        workload,
        target,
        device,
        toolchain,
    }: &Need,
) -> BestQuery {
    let variant = Some(workload.variant.clone()).filter(|variant| !variant.is_empty());
    BestQuery {
        workload: WorkloadRef {
            by: IdOrKey::Key(workload.key.clone()),
            tuner: workload.tuner.clone(),
            variant,
        },
        target: target.clone(),
        label: device.clone(),
        toolchain: toolchain.clone(),
        policy: Policy::Own,
        rank: Rank::Lowest,
    }
}

impl Fleet {
    /// Up to `limit` misses, the most frequent first. Those that have been tuned are left out, and forgotten.
    pub async fn misses(
        self: &std::sync::Arc<Self>,
        filter: &MissFilter,
        limit: usize,
        now: f64,
    ) -> Result<Vec<MissedLookup>> {
        self.settle_counts(now).await;
        let (mut found, mut rest) = (Vec::new(), Some(filter.clone()));
        while let Some(filter) = rest.take().filter(|_| found.len() < limit) {
            let page;
            (page, rest) = self.page_of_misses(filter, now).await?;
            found.extend(page);
        }
        found.truncate(limit);
        Ok(found)
    }

    /// Some of the filter's misses, and the filter for the rest if there may be more.
    pub(super) async fn page_of_misses(
        &self,
        filter: MissFilter,
        now: f64,
    ) -> Result<(Vec<MissedLookup>, Option<MissFilter>)> {
        let counts = self
            .store
            .fleet(now)
            .await?
            .misses(&filter, MISSES_AT_ONCE)
            .await?;
        let last = counts.get(MISSES_AT_ONCE - 1);
        let rest = last.map(|last| MissFilter {
            after: Some(last.rank()),
            ..filter
        });
        let queries: Vec<BestQuery> = counts.iter().map(|count| query_of(&count.need)).collect();
        let queries: Vec<&BestQuery> = queries.iter().collect();
        let answers = self
            .best
            .answer_many(&queries, self.revisions.resolve(&At::Latest).await?)
            .await?;

        let (needs, workloads): (Vec<_>, Vec<_>) = counts
            .iter()
            .map(|count| (count.need.id(), count.need.workload.id))
            .unzip();
        let mut fleet = self.store.fleet(now).await?;
        let (mut jobs, modules) = (
            fleet.jobs_for(&needs).await?,
            fleet.modules(&workloads).await?,
        );
        let mut page = Vec::new();
        for ((mut count, answer), need) in counts.into_iter().zip(answers).zip(needs) {
            let Some(miss) = answer?
                .outcome
                .err()
                .filter(|miss| miss.kind != MissKind::Ambiguous)
            else {
                self.counts.note_tuned(need);
                continue;
            };
            let module = modules.get(&count.need.workload.id);
            if let Some(module) = module {
                Arc::make_mut(&mut count.need.workload)
                    .name
                    .clone_from(&module.name);
            }
            let needs_module = crate::tuners::named(&count.need.workload.tuner)
                .needs()
                .module
                && module.is_none();
            page.push(MissedLookup {
                count,
                kind: miss.kind,
                needs_module,
                job: jobs.remove(&need),
            });
        }
        Ok((page, rest))
    }

    /// Stores a MetaSchedule workload's module unless `text` is empty, and says whether one is still needed.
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
            return Ok(self
                .store
                .fleet(now)
                .await?
                .modules(&[wanted.id])
                .await?
                .is_empty());
        }
        let _room = self.writes.reserve(2 * text.len())?;
        let (workload, text) =
            tokio::task::spawn_blocking(move || read_module(&wanted, &text)).await??;
        let module = StoredModule {
            context: text.id,
            name: workload.name,
        };
        self.change_fleet(
            now,
            (workload.id, module, text),
            |fleet, (workload, module, text)| {
                Box::pin(async move {
                    fleet
                        .save_module(*workload, module, text.text.as_deref().unwrap_or_default())
                        .await?;
                    Ok(false)
                })
            },
        )
        .await
    }
}

fn read_module(wanted: &Workload, text: &str) -> std::result::Result<(Workload, Context), Invalid> {
    let context =
        Context::new(text.trim()).map_err(|invalid| Invalid::new("module", invalid.cause))?;
    let described = tuners::named(&wanted.tuner).describe_module(&context, &wanted.variant);
    let workload = described.map_err(|error| Invalid::new("module", error.0))?;
    let Workload {
        id, key, variant, ..
    } = &workload;
    if *id != wanted.id {
        return Err(Invalid::new(
            "module",
            format!(
                "is another workload's: key {}, variant {variant:?}",
                key.json()
            ),
        ));
    }
    Ok((workload, context))
}

/// The tuner that a module is offered for. With no name, it is the first that has modules.
fn tuner_with_modules(name: &str) -> Result<&'static dyn Tuner> {
    let with_modules = || tuners::all().filter(|tuner| tuner.needs().module);
    if let Some(tuner) = with_modules().find(|tuner| name.is_empty() || tuner.name() == name) {
        return Ok(tuner);
    }
    let names = itertools::join(with_modules().map(|tuner| tuner.name()), " and ");
    Err(Invalid::new(
        "workload.tuner",
        format!("only {names}'s workloads have modules"),
    )
    .into())
}
