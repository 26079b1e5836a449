//! The records of an export for one machine: what `best` answers about each workload.

use std::{collections::HashSet, sync::Arc};

use indexmap::IndexSet;
use itertools::Itertools;

use super::{
    adoption::Adoption,
    files,
    scope::{Scope, named_device},
};
use crate::{
    model::{
        DeviceFilter, Filter, Revision, RunList, RunSet, TargetFilter, Workload,
        memory::{KEPT, READING},
    },
    service::{BestQuery, IdOrKey, Policy, Rank, Result, WorkloadRef, best::Hit, winners::Caveat},
    store::{ScanOrder, Selection, Store},
};

/// How many of the devices that have lent are named.
const NAMED_DONORS: usize = 5;
const SCANNED_AT_ONCE: usize = 10_000;
const ASKED_AT_ONCE: usize = 256;
/// About what is remembered for a series: its number, its workload's id and that one's answer.
const SERIES_BYTES: usize = 64;
/// About how much more memory a series takes with its query and its answer.
const COPIES_OF_SERIES: usize = 4;

#[derive(Default)]
pub struct Answers {
    own: RunList,
    borrowed: RunList,
    /// The numbers of both. Two spellings of a workload have one answer.
    seen: HashSet<i64>,
    donors: IndexSet<String>,
    misses: u64,
    first_miss: String,
    doubtful: DoubtfulWinners,
    pub adoption: Adoption,
}

/// How many winners have a caveat about their toolchain, and about their code.
#[derive(Default)]
pub struct DoubtfulWinners {
    old_toolchain: u64,
    other_toolchain: u64,
    other_code: u64,
    unknown_code: u64,
}

/// The filter's device, target, toolchain and code are the query. The rest chooses the workloads.
pub async fn ask(scope: &Scope<'_>, policy: Policy, rank: Rank) -> Result<Answers> {
    let &Scope {
        store,
        best,
        filter,
        revision,
    } = scope;
    let selection = anywhere(store, filter, revision).await?;
    let mut answers = Answers::default();
    let mut seen_series = HashSet::new();
    let mut seen_workloads = HashSet::new();
    let mut memory = KEPT.share();
    let mut rest = Some(ScanOrder::STORED);
    while let Some(order) = rest {
        let mut firsts = store
            .record_refs(&selection, order, SCANNED_AT_ONCE)
            .await?;
        rest = order.after_page(&firsts, SCANNED_AT_ONCE);
        firsts.retain(|record| seen_series.insert(record.series));
        memory.resize(SERIES_BYTES * seen_series.len())?;

        for page in firsts.chunks(ASKED_AT_ONCE) {
            let seqs = page.iter().map(|record| record.series).collect();
            let series_bytes = store.series_bytes(seqs).await?;
            let _workspace = READING.take(COPIES_OF_SERIES * series_bytes).await;
            let series = store.series_for(page).await?;
            let workloads = page
                .iter()
                .map(|record| &series[&record.series].setup.workload);
            let workloads = workloads
                .filter(|workload| seen_workloads.insert(workload.joined_id()))
                .collect_vec();

            let query = |workload: &&Arc<Workload>| query_about(workload, filter, policy, rank);
            let queries = workloads.iter().map(query).collect_vec();
            let answered = best
                .answer_many(&Vec::from_iter(&queries), revision)
                .await?;
            for (workload, answer) in workloads.iter().zip(answered) {
                match answer?.outcome {
                    Ok(hit) => answers.add(&hit),
                    Err(miss) => answers.add_miss(workload, &miss.reason),
                }
            }
        }
    }
    Ok(answers)
}

fn query_about(workload: &Workload, filter: &Filter, policy: Policy, rank: Rank) -> BestQuery {
    BestQuery {
        workload: WorkloadRef {
            by: IdOrKey::Key(workload.key.clone()),
            tuner: workload.tuner.clone(),
            variant: Some(workload.variant.clone()),
        },
        target: match &filter.target {
            Some(TargetFilter::Having(target) | TargetFilter::Exactly(target)) => target.clone(),
            None => Arc::default(),
        },
        label: named_device(filter).cloned(),
        toolchain: filter.toolchain.clone(),
        code: filter.code.clone(),
        policy,
        rank,
    }
}

/// The records that choose the workloads, whichever machine they are from.
async fn anywhere(store: &Store, filter: &Filter, revision: Revision) -> Result<Selection> {
    let anywhere = Filter {
        target: None,
        device: DeviceFilter::Any,
        toolchain: String::new(),
        code: String::new(),
        ..filter.clone()
    };
    let selection = store.select(anywhere, revision).await?;
    Ok(files::entries_of(store, selection).await?.selection)
}

impl Answers {
    fn add(&mut self, hit: &Hit) {
        let record = &hit.record;
        if !self.seen.insert(record.seq) {
            return;
        }
        let is_borrowed = hit.caveats.contains(&Caveat::Borrowed);
        if is_borrowed {
            self.borrowed.push(record.seq);
            let device = record.device.as_ref();
            let donor = device.map_or("a device with no name", |device| device.name());
            self.donors.insert(donor.to_owned());
        } else {
            self.own.push(record.seq);
        }
        self.doubtful.count(&hit.caveats);
        self.adoption.note(record, is_borrowed);
    }

    fn add_miss(&mut self, workload: &Workload, reason: &str) {
        self.misses += 1;
        if self.misses == 1 {
            self.first_miss = format!("{}: {reason}", workload.cited());
        }
    }

    /// The device's own come first, since a file's header is that of its first record.
    pub fn records(&self) -> RunList {
        let mut records = self.own.clone();
        records.append(&self.borrowed);
        records
    }

    pub fn borrowed(&self) -> RunSet {
        RunSet::of([&self.borrowed])
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        let borrowed = self.borrowed.numbers().count();
        if borrowed > 0 {
            let mut donors = self.donors.iter().take(NAMED_DONORS).join(", ");
            if self.donors.len() > NAMED_DONORS {
                donors += " and others";
            }
            warnings.push(format!(
                "{borrowed} of the {} configs are borrowed, from {donors}; \
                 they were not measured on this device",
                self.seen.len()
            ));
        }
        if self.misses > 0 {
            warnings.push(format!(
                "{} workloads have no answer and are left out, such as {}",
                self.misses, self.first_miss
            ));
        }
        warnings.extend(self.doubtful.warning());
        warnings
    }
}

impl DoubtfulWinners {
    pub fn count(&mut self, caveats: &[Caveat]) {
        for caveat in caveats {
            match caveat {
                Caveat::OldToolchain { .. } => self.old_toolchain += 1,
                Caveat::OtherToolchain => self.other_toolchain += 1,
                Caveat::OtherCode => self.other_code += 1,
                Caveat::UnknownCode => self.unknown_code += 1,
                Caveat::Borrowed | Caveat::Unconfirmed => {}
            }
        }
    }

    pub fn warning(&self) -> Option<String> {
        let kinds = [
            (
                self.old_toolchain,
                "never timed under the latest toolchain (old_toolchain)",
            ),
            (
                self.other_toolchain,
                "of another toolchain (other_toolchain)",
            ),
            (self.other_code, "of the last of several codes (other_code)"),
            (self.unknown_code, "of no known code (unknown_code)"),
        ];
        let present = kinds.iter().filter(|(count, _)| *count > 0);
        let counts = present
            .map(|(count, what)| format!("{count} {what}"))
            .join(", ");
        (!counts.is_empty()).then(|| format!("some winners have caveats: {counts}"))
    }
}
