//! The winners of one side, kept in a temporary file and found again by their workload.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{
    learning::noise,
    model::{
        Device, Record, Rules, Target, WorkloadId,
        memory::{KEPT, Share},
        shorten,
    },
    service::{
        Error, Rank, Result,
        winners::{ContenderPages, WinnerTimings},
    },
    store::{Selection, Store},
    text::spill::SpillList,
    tuners,
};

const ARGUMENTS_BYTES: usize = 300;

/// The winner of one place, with all that a comparison shows of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SideWinner {
    pub workload_id: String,
    pub tuner: String,
    pub name: String,
    pub key_json: String,
    /// What tells the workload from others of its name, for people.
    pub arguments: String,
    /// Empty if none is named.
    pub device: String,
    pub target: String,
    pub toolchain: String,
    pub code: String,
    pub record_id: String,
    pub config_json: String,
    /// The seconds that it won by: its mean cost, or its config's median.
    pub cost: Option<f64>,
    /// How many timed trials of its config counted.
    pub measurements: u64,
    /// The spread of those trials or of its own repeats, whichever is wider, as a share.
    pub spread: Option<f64>,
    /// `workload_id` as a number.
    pub(super) stored_id: u64,
    /// The config's id, which is equal however it is spelt.
    pub(super) config: u64,
    pub(super) place: FoldedPlace,
}

/// What tells a side's places of one workload apart, each in the spelling that is compared.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct FoldedPlace {
    pub device: String,
    pub target: String,
    /// Empty if the tuner lets toolchains compete.
    pub toolchain: String,
}

pub(super) struct Listed {
    pub position: u32,
    pub winner: SideWinner,
}

pub(super) struct WinnerList {
    winners: SpillList,
    /// Each winner's workload and position, sorted.
    index: Vec<(WorkloadId, u32)>,
    memory: Share,
}

impl WinnerList {
    /// The winners of the code that each device stored last. `rules` only name the devices.
    pub async fn read(
        store: &Store,
        selection: &Selection,
        rank: Rank,
        rules: &Rules,
    ) -> Result<Self> {
        let mut list = Self {
            winners: SpillList::default(),
            index: Vec::new(),
            memory: KEPT.share(),
        };
        let mut pages = ContenderPages::new(store, selection);
        while let Some(contenders) = pages.next().await? {
            let contenders = contenders.latest_code_only();
            let found = contenders.winner_timings(store, rank).await?;
            list.add_page(store, &found, rules).await?;
        }
        list.index.sort_unstable();
        Ok(list)
    }

    /// The workloads that either list has, in order of id.
    pub fn workloads_of_both<'a>(
        one: &'a Self,
        other: &'a Self,
    ) -> impl Iterator<Item = WorkloadId> + 'a {
        let entries = one.index.iter().merge(&other.index);
        entries.map(|entry| entry.0).dedup()
    }

    pub fn of_workload(&self, workload: WorkloadId) -> Result<Vec<Listed>> {
        let start = self.index.partition_point(|&(id, _)| id < workload);
        let end = self.index.partition_point(|&(id, _)| id <= workload);
        let mut found = Vec::with_capacity(end - start);
        for &(_, position) in &self.index[start..end] {
            let winner = self.get(position)?;
            found.push(Listed { position, winner });
        }
        // Winners are found in no promised order, and ties must fall the same way each time.
        found.sort_by(|a, b| a.winner.place.cmp(&b.winner.place));
        Ok(found)
    }

    pub fn get(&self, position: u32) -> Result<SideWinner> {
        let bytes = self.winners.get(position as usize)?;
        serde_json::from_slice(&bytes).map_err(internal)
    }

    /// The page's workspace also covers these records, since each is of another of its series.
    async fn add_page(
        &mut self,
        store: &Store,
        mut unread: &[WinnerTimings],
        rules: &Rules,
    ) -> Result<()> {
        while !unread.is_empty() {
            let references = unread.iter().map(|found| found.winner.record).collect_vec();
            let records = store.records(&references).await?;
            for (found, record) in unread.iter().zip(&records) {
                let winner = SideWinner::new(found, record, rules)?;
                let position = self.winners.len() as u32;
                self.index.push((joined_id(record), position));
                let bytes = serde_json::to_vec(&winner).map_err(internal)?;
                self.winners.push(&[&bytes])?;
            }
            unread = &unread[records.len()..];
        }
        Ok(self.memory.resize(size_of_val(&self.index[..]))?)
    }
}

impl SideWinner {
    fn new(found: &WinnerTimings, record: &Record, rules: &Rules) -> Result<Self> {
        let setup = &record.setup;
        let workload = &setup.workload;
        let tensors = workload.tensors.iter();
        let tensors = tensors.map(|tensor| (tensor.dtype.as_str(), tensor.shape.as_slice()));
        let arguments = tuners::brief_arguments(&workload.name, workload.key.json(), tensors);

        let cost = found.winner.median_cost.or(found.winner.cost());
        let spreads = [&found.costs, &record.trial.costs].map(|costs| noise::spread(costs));
        let spread = spreads.into_iter().flatten().reduce(f64::max);
        let device = record.device.as_ref().map(|device| rules.device(device));
        Ok(Self {
            workload_id: workload.id.to_string(),
            tuner: workload.tuner.clone(),
            name: workload.name.clone(),
            key_json: workload.key.json().into(),
            arguments: shorten(&arguments, ARGUMENTS_BYTES).into(),
            device: device
                .as_ref()
                .map_or("", |own| own.names()[0].name())
                .into(),
            target: setup.target.text().into(),
            toolchain: setup.toolchain.clone(),
            code: setup.code.clone(),
            record_id: record.id.to_string(),
            config_json: record.trial.config.clone(),
            cost,
            measurements: found.costs.len() as u64,
            spread: spread.filter(|_| cost.is_some()),
            stored_id: workload.id.0,
            config: record.config_id.0,
            place: FoldedPlace::of(record, device.as_ref())?,
        })
    }
}

impl FoldedPlace {
    fn of(record: &Record, device: Option<&Device>) -> Result<Self> {
        let setup = &record.setup;
        let needs = tuners::named(&setup.workload.tuner).needs();
        Ok(Self {
            device: device.map_or("", Device::folded).into(),
            // Release 1 read some targets differently, so each is read afresh.
            target: Target::parse_cached(setup.target.text())?.brief(),
            toolchain: if needs.same_toolchain {
                setup.toolchain.clone()
            } else {
                String::new()
            },
        })
    }
}

/// The id that the workload's spellings share, also at a revision that did not join them.
fn joined_id(record: &Record) -> WorkloadId {
    let workload = &record.setup.workload;
    let spellings = WorkloadId::of_spellings(&workload.tuner, &workload.key, &workload.variant);
    spellings.map_or(workload.id, |[plain, _]| plain)
}

fn internal(error: serde_json::Error) -> Error {
    Error::Internal(format!("a comparison's temporary file: {error}"))
}
