//! What is stored: workloads, where they were tuned, devices, and what is attached to them.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;

use super::{
    Error, IdOrKey, Result, WorkloadRef,
    best::Best,
    naming::{named_workload, unknown_workload},
    place_summary::{PlaceSummary, summarize_places},
    winners::{ContenderPages, Rank, place_of},
    writes::Queue,
};
use crate::{
    model::{
        ContextId, Device, DeviceFilter, Filter, Place, Revision, Setup, Workload, WorkloadId,
        limits::ALIASED_NAMES,
    },
    store::{AliasOutcome, DeviceCounts, Series, SeriesCounts, Store, StoredWorkload},
    tuners,
};

/// A workload's records in all its places.
pub struct WorkloadSummary {
    /// Its number in the order in which workloads were first stored.
    pub seq: i64,
    pub workload: Workload,
    pub records: u64,
    pub failures: u64,
    /// Each under its main name, and sorted by that.
    pub devices: Vec<Device>,
    /// `None` if it was not asked for, or no winner is timed.
    pub fastest: Option<FastestWinner>,
}

/// The fastest of a workload's winners, of the code that each device stored last.
pub struct FastestWinner {
    pub cost: f64,
    pub device: Option<Device>,
}

impl WorkloadSummary {
    fn new(seq: i64, workload: Workload, counts: &[SeriesCounts]) -> Self {
        let named_devices = counts
            .iter()
            .filter_map(|count| count.series.device.as_ref());
        let mut devices = named_devices.map(Device::under_main_name).collect_vec();
        devices.sort_by(|a, b| a.folded().cmp(b.folded()));
        devices.dedup();
        Self {
            seq,
            workload,
            records: counts.iter().map(|count| count.records).sum(),
            failures: counts.iter().map(|count| count.failures).sum(),
            devices,
            fastest: None,
        }
    }
}

/// A workload's records in one place, under one toolchain.
pub struct Coverage {
    pub setup: Arc<Setup>,
    pub device: Option<Device>,
    pub records: u64,
    pub failures: u64,
    pub lowest_cost: Option<f64>,
}

impl From<PlaceSummary> for Coverage {
    fn from(place: PlaceSummary) -> Self {
        Self {
            setup: place.series[0].setup.clone(),
            device: place.device().map(Device::under_main_name),
            records: place.records,
            failures: place.failures,
            lowest_cost: place.best_cost(),
        }
    }
}

/// Coverage tells toolchains apart for every tuner, also where they compete.
fn place_and_toolchain(series: &Series) -> Place {
    place_of(series).under_toolchain(&series.setup.toolchain)
}

/// What a call that joins or parts names has left.
pub struct Renaming {
    /// The device that the call named, under its main name.
    pub device: Device,
    pub changed: bool,
    pub revision: Revision,
}

pub struct Catalog {
    store: Store,
    best: Arc<Best>,
    writes: Queue,
}

impl Catalog {
    pub fn new(store: &Store, best: &Arc<Best>, writes: &Queue) -> Self {
        Self {
            store: store.clone(),
            best: best.clone(),
            writes: writes.clone(),
        }
    }

    /// Up to `limit` workloads after the number `after`.
    ///
    /// Only the filter's tuner, name and device count.
    pub async fn workloads(
        &self,
        filter: &Filter,
        revision: Revision,
        after: i64,
        limit: usize,
        with_fastest: bool,
    ) -> Result<Vec<WorkloadSummary>> {
        let workloads = self.store.workloads(filter, revision, after, limit).await?;
        let ids = workloads
            .iter()
            .map(|stored| stored.workload.id)
            .collect_vec();
        let mut counts_by_workload = self
            .store
            .series_by_workload(&ids, &filter.device, revision)
            .await?;

        let mut summaries = Vec::with_capacity(workloads.len());
        for StoredWorkload { seq, workload } in workloads {
            let counts = counts_by_workload.remove(&workload.id).unwrap_or_default();
            summaries.push(WorkloadSummary::new(seq, workload, &counts));
        }
        if with_fastest {
            let found = self.find_fastest(&mut summaries, &filter.device, revision);
            match found.await {
                // The counts of a revision outlast its purged records, so the list does too.
                Err(error) if error.is_purged() => {}
                outcome => outcome?,
            }
        }
        Ok(summaries)
    }

    async fn find_fastest(
        &self,
        summaries: &mut [WorkloadSummary],
        device: &DeviceFilter,
        revision: Revision,
    ) -> Result<()> {
        let ids = summaries.iter().flat_map(|summary| summary.workload.ids());
        let filter = Filter {
            workloads: Some(ids.collect()),
            device: device.clone(),
            ..Filter::default()
        };
        let selection = self.store.select(filter, revision).await?;
        let mut fastest: HashMap<WorkloadId, FastestWinner> = HashMap::new();
        let mut pages = ContenderPages::new(&self.store, &selection);
        while let Some(contenders) = pages.next().await? {
            let contenders = contenders.latest_code_only();
            for found in contenders.winner_timings(&self.store, Rank::Lowest).await? {
                let series = &found.winner.series;
                let Some(cost) = found.winner.cost() else {
                    continue;
                };
                for id in series.setup.workload.ids() {
                    if fastest.get(&id).is_none_or(|other| cost < other.cost) {
                        let device = series.device.as_ref().map(Device::under_main_name);
                        fastest.insert(id, FastestWinner { cost, device });
                    }
                }
            }
        }
        for summary in summaries {
            summary.fastest = fastest.remove(&summary.workload.id);
        }
        Ok(())
    }

    /// One workload, and where it was tried. It must have records or attached tensors.
    pub async fn workload(
        &self,
        reference: &WorkloadRef,
        revision: Revision,
    ) -> Result<(WorkloadSummary, Vec<Coverage>)> {
        let workload = self.stored_or_new_workload(reference).await?;
        let workload = workload.seen_by(&self.store.rules(revision).await?);
        let counts = self
            .store
            .series_counts(&workload.ids().collect_vec(), &DeviceFilter::Any, revision)
            .await?;
        if counts.is_empty() && self.attachment(workload.id, revision).await?.is_none() {
            return Err(unknown_workload());
        }

        let lookup = workload.key.lookup_hash();
        let cached = self.best.workload_bests(&[lookup], revision).await?;
        let bests = &cached[&lookup].bests;
        let places = summarize_places(&self.store, bests, &counts, place_and_toolchain).await?;
        let coverage = places.into_iter().map(Coverage::from).collect();
        // The number only serves to page through a list, so it is not looked up here.
        Ok((WorkloadSummary::new(0, workload, &counts), coverage))
    }

    /// Up to `limit` devices, by name, after the name `after`.
    pub async fn devices(
        &self,
        revision: Revision,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<DeviceCounts>> {
        Ok(self.store.devices(revision, after, limit).await?)
    }

    /// Makes `alias` another name of `device`, from a new revision on.
    pub async fn alias_devices(&self, device: Device, alias: Device) -> Result<Renaming> {
        let names = (device.clone(), alias);
        let written = self.writes.run(names, |writer, (device, alias)| {
            Box::pin(writer.alias_devices(device, alias))
        });
        let (outcome, revision) = written.await?;
        self.renaming(&device, outcome, revision).await
    }

    /// Makes a name a device of its own again, from a new revision on.
    pub async fn unalias_device(&self, device: Device) -> Result<Renaming> {
        let written = self.writes.run(device.clone(), |writer, device| {
            Box::pin(writer.unalias_device(device))
        });
        let (outcome, revision) = written.await?;
        self.renaming(&device, outcome, revision).await
    }

    async fn renaming(
        &self,
        device: &Device,
        outcome: AliasOutcome,
        revision: Revision,
    ) -> Result<Renaming> {
        if outcome == AliasOutcome::TooMany {
            return Err(Error::Precondition(format!(
                "alias: at most {ALIASED_NAMES} names may have an alias; unalias some"
            )));
        }
        let rules = self.store.rules(revision).await?;
        Ok(Renaming {
            device: rules.device(device).under_main_name(),
            changed: outcome == AliasOutcome::Changed,
            revision,
        })
    }

    /// The length of a context's text, so that a caller can make room before it loads it.
    pub async fn context_bytes(&self, id: ContextId) -> Result<usize> {
        let bytes = self.store.context_bytes(id).await?;
        bytes.ok_or_else(|| unknown_context(id))
    }

    pub async fn context(&self, id: ContextId) -> Result<String> {
        let text = self.store.context(id).await?;
        text.ok_or_else(|| unknown_context(id))
    }

    /// Attaches a worker's own encoded tensors to a workload, which need not have records yet.
    pub async fn attach(
        &self,
        reference: &WorkloadRef,
        tensors: Vec<u8>,
    ) -> Result<(WorkloadId, Revision)> {
        let id = self.stored_or_new_workload(reference).await?.id;
        self.writes
            .run(tensors, move |writer, tensors| {
                Box::pin(async move { Ok((id, writer.attach(id, tensors).await?)) })
            })
            .await
    }

    /// The encoded tensors that are attached to a workload, if any are.
    pub async fn attachment(
        &self,
        workload: WorkloadId,
        revision: Revision,
    ) -> Result<Option<Vec<u8>>> {
        let attached = self.store.attachment(workload, revision).await?;
        // Attaching an empty list is how tensors are detached.
        Ok(attached.filter(|tensors| !tensors.is_empty()))
    }

    /// The stored workload that is named, or else the one that a key and a tuner would make.
    async fn stored_or_new_workload(&self, reference: &WorkloadRef) -> Result<Workload> {
        let stored = named_workload(&self.store, reference).await;
        if let Err(Error::NotFound(_)) = stored
            && let IdOrKey::Key(key) = &reference.by
            && !reference.tuner.is_empty()
        {
            let variant = reference.variant.as_deref().unwrap_or_default();
            return Ok(tuners::workload(&reference.tuner, key.clone(), variant)?);
        }
        stored
    }
}

fn unknown_context(id: ContextId) -> Error {
    Error::NotFound(format!("id: there is no context {id}"))
}
