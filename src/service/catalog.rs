//! What is stored: workloads, where they were tuned, devices, and what is attached to them.

use super::{best::Best, slots::Slots, writes::Queue};
use crate::store::Store;
use std::{collections::HashMap, sync::Arc};

use super::{Error, IdOrKey, Result, WorkloadRef, naming::unknown_workload};
use crate::{
    model::{
        ContextId, Device, DeviceFilter, Filter, Revision, Setup, Status, Workload, WorkloadId,
    },
    store::{DeviceCounts, SeriesCounts, StoredWorkload},
};

pub struct WorkloadSummary {
    /// Its place in the order in which workloads were first stored.
    pub seq: i64,
    pub workload: Workload,
    pub records: u64,
    pub failures: u64,
    pub devices: Vec<Device>,
}

/// A workload's records for one target, device and toolchain, however the target was spelt.
pub struct Coverage {
    pub setup: Arc<Setup>,
    pub device: Option<Device>,
    pub records: u64,
    pub failures: u64,
    pub lowest_cost: Option<f64>,
}

impl WorkloadSummary {
    fn new(seq: i64, workload: Workload, tallies: &[SeriesCounts]) -> Self {
        let mut devices: Vec<Device> = tallies
            .iter()
            .filter_map(|tally| tally.series.device.clone())
            .collect();
        devices.sort_by(|a, b| a.folded().cmp(b.folded()));
        devices.dedup();
        let records = tallies.iter().map(|tally| tally.records).sum();
        Self {
            seq,
            workload,
            records,
            failures: tallies.iter().map(|tally| tally.failures).sum(),
            devices,
        }
    }
}

pub struct Catalog {
    store: Store,
    best: Arc<Best>,
    writes: Queue,
    outgoing_streams: Slots,
}

impl Catalog {
    pub fn new(store: &Store, best: &Arc<Best>, writes: &Queue, outgoing_streams: &Slots) -> Self {
        Self {
            store: store.clone(),
            best: best.clone(),
            writes: writes.clone(),
            outgoing_streams: outgoing_streams.clone(),
        }
    }

    /// Up to `limit` workloads after the place `after`, chosen by the filter's tuner, name and device.
    pub async fn workloads(
        &self,
        filter: &Filter,
        revision: Revision,
        after: i64,
        limit: usize,
    ) -> Result<Vec<WorkloadSummary>> {
        let workloads = self.store.workloads(filter, revision, after, limit).await?;
        let ids: Vec<_> = workloads.iter().map(|stored| stored.workload.id).collect();
        let mut tallies: HashMap<WorkloadId, Vec<SeriesCounts>> = HashMap::new();
        for tally in self
            .store
            .series_counts(&ids, &filter.device, revision)
            .await?
        {
            tallies
                .entry(tally.series.setup.workload.id)
                .or_default()
                .push(tally);
        }
        let summary = |StoredWorkload { seq, workload }| {
            let tallies = tallies.remove(&workload.id).unwrap_or_default();
            WorkloadSummary::new(seq, workload, &tallies)
        };
        Ok(workloads.into_iter().map(summary).collect())
    }

    pub async fn workload(
        &self,
        reference: &WorkloadRef,
        revision: Revision,
    ) -> Result<(WorkloadSummary, Vec<Coverage>)> {
        let workload = self.stored_or_new_workload(reference).await?;
        let tallies = self
            .store
            .series_counts(&[workload.id], &DeviceFilter::Any, revision)
            .await?;
        if tallies.is_empty() && self.attachment(workload.id, revision).await?.is_none() {
            return Err(unknown_workload());
        }
        let lookup = workload.key.lookup_hash();
        let cached = self.best.workload_bests(&[lookup], revision).await?;
        let standings = &cached[&lookup].bests;

        let mut coverage: Vec<Coverage> = Vec::new();
        for SeriesCounts {
            series,
            records,
            failures,
        } in &tallies
        {
            let (setup, device) = (series.setup.clone(), series.device.clone());
            let same = |known: &Coverage| {
                known.device == device
                    && known.setup.toolchain == setup.toolchain
                    && known.setup.target.same_options(&setup.target)
            };
            let index = coverage.iter().position(same).unwrap_or_else(|| {
                coverage.push(Coverage {
                    setup,
                    device,
                    records: 0,
                    failures: 0,
                    lowest_cost: None,
                });
                coverage.len() - 1
            });
            let leader = standings
                .series_bests
                .iter()
                .find(|leader| leader.reference.series == series.seq);
            let cost = leader
                .filter(|leader| leader.reference.status == Status::Timed)
                .map(|leader| leader.reference.cost);
            let row = &mut coverage[index];
            row.records += records;
            row.failures += failures;
            row.lowest_cost = row.lowest_cost.into_iter().chain(cost).reduce(f64::min);
        }
        Ok((WorkloadSummary::new(0, workload, &tallies), coverage))
    }

    pub async fn devices(
        &self,
        revision: Revision,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<DeviceCounts>> {
        Ok(self.store.devices(revision, after, limit).await?)
    }

    /// A context's text, and a slot to hold for as long as the text is.
    pub async fn context(&self, id: ContextId) -> Result<(String, impl Send + use<>)> {
        let slot = self.outgoing_streams.take()?;
        let text = self
            .store
            .context(id)
            .await?
            .ok_or_else(|| Error::NotFound(format!("id: there is no context {id}")))?;
        Ok((text, slot))
    }

    /// Attaches a worker's own tensors, as it encoded them, to a workload that need not have records yet.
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

    pub async fn attachment(
        &self,
        workload: WorkloadId,
        revision: Revision,
    ) -> Result<Option<Vec<u8>>> {
        Ok(self
            .store
            .attachment(workload, revision)
            .await?
            .filter(|tensors| !tensors.is_empty()))
    }

    /// The stored workload that is named, or else the one that a key and a tuner would make.
    async fn stored_or_new_workload(&self, reference: &WorkloadRef) -> Result<Workload> {
        match (
            crate::service::naming::named_workload(&self.store, reference).await,
            reference,
        ) {
            (
                Err(Error::NotFound(_)),
                WorkloadRef {
                    by: IdOrKey::Key(key),
                    tuner,
                    variant,
                },
            ) if !tuner.is_empty() => Ok(crate::tuners::workload(
                tuner,
                key.clone(),
                variant.as_deref().unwrap_or_default(),
            )?),
            (found, _) => found,
        }
    }
}
