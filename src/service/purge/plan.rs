//! Chooses the records that a purge deletes. It only reads, so it holds up no write.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use super::{Kept, PurgeQuery, Unwanted};
use crate::{
    model::{DeviceFilter, Invalid, RecordRef, Revision, Rules, RunList, RunSet, WorkloadId},
    service::{
        Rank, Result, naming, now,
        scan::PAGE,
        winners::{Group, GroupReader, ReadGroup, Ruling, Sparing},
    },
    store::{ScanOrder, Selection, Store},
};

/// How many workloads have their series read together.
const WORKLOADS_AT_ONCE: usize = 64;

pub struct Plan {
    pub revision: Revision,
    pub records: RunSet,
    pub kept: Kept,
}

/// The ids of each workload's spellings.
type Workloads = BTreeMap<WorkloadId, Vec<WorkloadId>>;

impl Plan {
    pub async fn make(store: Store, query: PurgeQuery) -> Result<Self> {
        let revision = store.head().await?;
        let mut filter = naming::filter(&store, query.records).await?;
        match query.unwanted {
            Unwanted::Retracted => filter.retracted = true,
            Unwanted::OlderThan { seconds } => {
                let until = filter.until.unwrap_or(f64::INFINITY);
                filter.until = Some(until.min(now() - seconds));
            }
        }
        let selection = store.select(filter, revision).await?;
        check_one_source(&selection)?;

        let mut plan = Self {
            revision,
            records: RunSet::default(),
            kept: Kept::default(),
        };
        let workloads = plan.choose(&store, &selection).await?;
        // A retracted record is nobody's best, and no evidence.
        if query.unwanted != Unwanted::Retracted {
            let mut doomed = Vec::new();
            let rules = store.rules(revision).await?;
            let everything = Selection::everything(revision);
            let workloads = workloads.into_values().collect_vec();
            for some in workloads.chunks(WORKLOADS_AT_ONCE) {
                let groups = groups_of(&store, some, revision).await?;
                let mut reader = GroupReader::new(&store, &everything, groups, Rank::Stable);
                while let Some(workload) = reader.next().await? {
                    let sparing = plan.spare(&store, &workload, &rules, query.keep_top);
                    doomed.push(sparing.await?);
                }
            }
            plan.records = RunSet::of(&doomed);
        }
        Ok(plan)
    }

    /// Takes the selection's records that no snapshot needs, and gives their workloads.
    async fn choose(&mut self, store: &Store, selection: &Selection) -> Result<Workloads> {
        let mut chosen = RunList::default();
        let mut workloads = Workloads::new();
        let mut rest = Some(ScanOrder::STORED);
        while let Some(order) = rest {
            let mut page = store.record_refs(selection, order, PAGE).await?;
            rest = order.after_page(&page, PAGE);

            let seqs = page.iter().map(|record| record.seq).collect_vec();
            let needed = store.needed_by_snapshots(&seqs).await?;
            self.kept.for_snapshots += needed.len() as u64;
            page.retain(|record| !needed.contains(&record.seq));

            page.iter().for_each(|record| chosen.push(record.seq));
            for series in store.series_for(&page).await?.values() {
                let workload = &series.setup.workload;
                let spellings = || workload.ids().collect();
                workloads
                    .entry(workload.joined_id())
                    .or_insert_with(spellings);
            }
        }
        self.records = RunSet::of([&chosen]);
        Ok(workloads)
    }

    /// The chosen records of one workload that are neither among its best nor needed as evidence.
    async fn spare(
        &mut self,
        store: &Store,
        workload: &ReadGroup,
        rules: &Rules,
        keep_top: usize,
    ) -> Result<RunList> {
        let records = workload.records();
        let sparing = Sparing::new(&workload.series, records, rules);
        let seqs = records.iter().map(|record| record.seq);
        let mut doomed: HashSet<i64> = seqs.filter(|&seq| self.records.contains(seq)).collect();

        if keep_top > 0 {
            let (places, ruling) = (workload.places(), Ruling::of(rules.clone()));
            let lowest = winning_records(store, &places, &ruling, &[Rank::Lowest]).await?;
            let mut by_median = Vec::new();
            if sparing.has_repeats() {
                let ranks = [Rank::Median, Rank::Stable];
                by_median = winning_records(store, &places, &ruling, &ranks).await?;
            }
            for seq in sparing.best(keep_top, &lowest, &by_median) {
                self.kept.as_best += u64::from(doomed.remove(&seq));
            }
        }
        let count_before = doomed.len();
        sparing.spare_evidence(&mut doomed);
        self.kept.as_evidence += (count_before - doomed.len()) as u64;
        Ok(doomed.into_iter().sorted().collect())
    }
}

/// The series of each workload that has records, given the ids of its spellings.
async fn groups_of(
    store: &Store,
    workloads: &[Vec<WorkloadId>],
    revision: Revision,
) -> Result<Vec<Group>> {
    let ids = workloads.concat();
    let counts = store.series_counts(&ids, &DeviceFilter::Any, revision);
    let counts = counts.await?.into_iter();
    let by_workload = counts.into_group_map_by(|counts| counts.series.setup.workload.joined_id());
    let groups = by_workload.into_values().map(|all| Group {
        count: all.iter().map(|counts| counts.records).sum(),
        series: all.into_iter().map(|counts| counts.series).collect(),
        records: None,
    });
    Ok(groups.collect())
}

/// The winner of each place under each of the ranks.
async fn winning_records(
    store: &Store,
    places: &[ReadGroup],
    ruling: &Ruling,
    ranks: &[Rank],
) -> Result<Vec<RecordRef>> {
    let mut records = Vec::new();
    for &rank in ranks {
        for place in places {
            let assessment = place.assess(store, ruling, rank).await?;
            records.extend(assessment.map(|found| found.winner.record));
        }
    }
    Ok(records)
}

fn check_one_source(selection: &Selection) -> Result<(), Invalid> {
    let count = selection.partly_named_sources().len();
    if count > 1 {
        let cause = format!("fits {count} sources; give more of the path");
        return Err(Invalid::new("filter.source", cause));
    }
    Ok(())
}
