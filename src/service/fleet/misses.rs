//! Ranks the misses that are still untuned, and takes the modules that their jobs will need.

use std::sync::Arc;

use crate::{
    formats::{self, Format, LineReader},
    model::{
        Context, Invalid, Setup, Workload,
        fleet::{Job, Need},
        tuner,
    },
    service::{At, BestQuery, By, Error, MissKind, Policy, Rank, Result, Service, WorkloadRef},
    store::{MissCount, MissFilter, Module},
};

/// How many misses are read at a time.
pub(super) const MISSES_AT_ONCE: usize = 128;
/// A MetaSchedule record with no trace, times or target. Reading it beside a module gives the module's workload.
const BLANK_TRIAL: &str = "[0,[[[],[]],[],null,[]]]";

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
        device: query.label.as_ref().or(query.target.device()).cloned(),
        toolchain: query.toolchain.clone(),
    })
}

fn unstored_workload(WorkloadRef { by, tuner, variant }: &WorkloadRef) -> Result<Workload> {
    let By::Key(key) = by else {
        return Err(Error::NotFound("workload: none with this id is stored or was missed; give its key".into()));
    };
    let variant = variant.as_deref().unwrap_or_default();
    if tuner.is_empty() {
        return Ok(Workload { tuner: String::new(), ..Workload::new("unknown", key.clone(), variant)? });
    }
    // A key that is not of the tuner's usual shape was still asked for.
    Ok(formats::workload(tuner, key.clone(), variant).or_else(|_| Workload::new(tuner, key.clone(), variant))?)
}

/// The query that is answered once a need is met.
fn query_of(Need { workload, target, device, toolchain }: &Need) -> BestQuery {
    let variant = Some(workload.variant.clone()).filter(|variant| !variant.is_empty());
    BestQuery {
        workload: WorkloadRef { by: By::Key(workload.key.clone()), tuner: workload.tuner.clone(), variant },
        target: target.clone(),
        label: device.clone(),
        toolchain: toolchain.clone(),
        policy: Policy::Own,
        rank: Rank::Lowest,
    }
}

impl Service {
    /// Up to `limit` misses, the most frequent first. Those that have been tuned are left out, and forgotten.
    pub async fn misses(&self, filter: &MissFilter, limit: usize, now: f64) -> Result<Vec<MissedLookup>> {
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
        let counts = self.store.fleet(now).await?.misses(&filter, MISSES_AT_ONCE).await?;
        let last = counts.get(MISSES_AT_ONCE - 1);
        let rest = last.map(|last| MissFilter { after: Some((last.lookups, last.need.id())), ..filter });
        let queries: Vec<BestQuery> = counts.iter().map(|count| query_of(&count.need)).collect();
        let queries: Vec<&BestQuery> = queries.iter().collect();
        let answers = self.best_of_many(&queries, self.revision(&At::Latest).await?).await?;

        let (needs, workloads): (Vec<_>, Vec<_>) =
            counts.iter().map(|count| (count.need.id(), count.need.workload.id)).unzip();
        let mut fleet = self.store.fleet(now).await?;
        let (mut jobs, modules) = (fleet.jobs_for(&needs).await?, fleet.modules(&workloads).await?);
        let mut page = Vec::new();
        for ((mut count, answer), need) in counts.into_iter().zip(answers).zip(needs) {
            let Some(miss) = answer?.outcome.err().filter(|miss| miss.kind != MissKind::Ambiguous) else {
                self.fleet.counts.note_tuned(need);
                continue;
            };
            let module = modules.get(&count.need.workload.id);
            if let Some(module) = module {
                Arc::make_mut(&mut count.need.workload).name.clone_from(&module.name);
            }
            let needs_module = count.need.takes_module() && module.is_none();
            page.push(MissedLookup { count, kind: miss.kind, needs_module, job: jobs.remove(&need) });
        }
        Ok((page, rest))
    }

    /// Stores a MetaSchedule workload's module unless `text` is empty, and says whether one is still needed.
    pub async fn offer_module(&self, reference: &WorkloadRef, text: String, now: f64) -> Result<bool> {
        if !["", tuner::META_SCHEDULE].contains(&reference.tuner.as_str()) {
            return Err(Invalid::new("workload.tuner", "only meta_schedule's workloads have modules").into());
        }
        let wanted = unstored_workload(&WorkloadRef { tuner: tuner::META_SCHEDULE.into(), ..reference.clone() })?;
        if text.is_empty() {
            return Ok(self.store.fleet(now).await?.modules(&[wanted.id]).await?.is_empty());
        }
        let _room = self.writes.reserve(2 * text.len())?;
        let (setup, text) = tokio::task::spawn_blocking(move || read_module(&wanted, &text)).await??;
        let module = Module { context: text.id, name: setup.workload.name.clone() };
        self.change_fleet(now, (setup.workload.id, module, text), |fleet, (workload, module, text)| {
            Box::pin(async move {
                fleet.save_module(*workload, module, text.text.as_deref().unwrap_or_default()).await?;
                Ok(false)
            })
        })
        .await
    }
}

fn read_module(wanted: &Workload, text: &str) -> std::result::Result<(Arc<Setup>, Context), Invalid> {
    let context = Context::new(text.trim()).map_err(|invalid| Invalid::new("module", invalid.cause))?;
    let entry = LineReader::new(Some(Format::MetaSchedule), &wanted.variant).read(BLANK_TRIAL, Some(&context));
    let setup = entry.map_err(|cause| Invalid::new("module", cause))?.measurement.setup;
    let Workload { id, key, variant, .. } = &*setup.workload;
    if *id != wanted.id {
        return Err(Invalid::new("module", format!("is another workload's: key {}, variant {variant:?}", key.json())));
    }
    Ok((setup, context))
}
