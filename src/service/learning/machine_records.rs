//! Reads what one machine has measured of one workload, as far as it still counts.

use std::{collections::HashSet, sync::Arc};

use itertools::Itertools;

use super::asker::MachineSeries;
use crate::{
    learning::timings::Timings,
    model::{ConfigId, RecordRef, Revision},
    service::{
        Result,
        scan::fold_records,
        winners::{Contenders, Rank, histories, leads_outright, set_aside_among, winners},
    },
    store::{ScanOrder, Store},
};

impl MachineSeries {
    /// The best record of each of its best configs, at most `limit` of them. The winner is first.
    pub async fn fastest(
        &self,
        store: &Store,
        revision: Revision,
        limit: usize,
    ) -> Result<Timings> {
        let selection = self.selection(revision);
        let best = store.record_refs(&selection, ScanOrder::RANKED, limit);
        let best = best.await?;
        let fastest = best.first().map(|record| record.seq);
        let ranked = self.counted_records(store, best, revision, limit).await?;
        let winner = match ranked.first() {
            Some(first) if Some(first.seq) == fastest && leads_outright(first, &self.series[0]) => {
                Some(*first)
            }
            _ => self.winner(store, revision).await?,
        };

        let bests = winner
            .into_iter()
            .chain(ranked)
            .unique_by(|record| record.config);
        let bests = bests.take(limit).collect_vec();

        let empty = Timings::new(winner.and_then(|winner| winner.timed_cost()));
        let add = |timings: &mut Timings, record| {
            timings.add(record);
            Ok(())
        };
        fold_records(store, &bests, empty, add).await
    }

    pub async fn tried_configs(
        &self,
        store: &Store,
        revision: Revision,
    ) -> Result<HashSet<ConfigId>> {
        let mut tried = HashSet::new();
        let add = |record: RecordRef| {
            tried.insert(record.config);
        };
        store.for_each_ref(&self.selection(revision), add).await?;
        Ok(tried)
    }

    async fn winner(&self, store: &Store, revision: Revision) -> Result<Option<RecordRef>> {
        // A machine lends as a whole, so all its target options compete.
        let contenders = Contenders::of_series(store, &self.series, revision).await?;
        let mut found = winners(store, &contenders.pooled(), Rank::Lowest).await?;
        Ok(found.pop().map(|winner| winner.record))
    }

    /// What counts of the configs of `records`, which are its best `limit`. The best is first.
    async fn counted_records(
        &self,
        store: &Store,
        mut records: Vec<RecordRef>,
        revision: Revision,
        limit: usize,
    ) -> Result<Vec<RecordRef>> {
        // A slower trial or a failure, which a full page may lack, can set a fast record aside.
        if records.len() == limit && self.has_failures_or_toolchains() {
            records = histories(store, &self.selection(revision), &records).await?;
            records.sort_by_key(RecordRef::rank_key);
        }
        let rules = store.rules(revision).await?;
        let set_aside = set_aside_among(&self.series, &records, &rules);
        records.retain(|record| !set_aside.contains_key(&record.seq));
        Ok(records)
    }

    fn has_failures_or_toolchains(&self) -> bool {
        let series = self.series.iter().map(Arc::as_ref);
        self.failures > 0 || !series.map(|series| &series.setup.toolchain).all_equal()
    }
}
