//! The few configs among which the lowest and its runner-up are nearly always found.
//!
//! With a shortlist, a winner costs the same however many records its place has.

use std::{collections::HashSet, sync::Arc};

use super::table::Table;
use crate::{
    model::{ConfigId, RankKey, RecordRef, SeriesBest, Status},
    service::Result,
    store::{ScanOrder, Selection, Series, Store},
};

#[derive(Default)]
pub struct Shortlist {
    pub configs: HashSet<ConfigId>,
    /// Every record of another config ranks after this. `None` if all of those have failed.
    bound: Option<RankKey>,
}

impl Shortlist {
    /// The two leading configs of each series, if the cache knows them.
    pub fn of_known(group: &[&SeriesBest]) -> Option<Self> {
        let mut shortlist = Self::default();
        for best in group {
            shortlist.configs.insert(best.reference.config);
            if let Some(rival) = best.lead?.rival {
                shortlist.configs.insert(rival.config);
                shortlist.lower_bound_to(rival.rank);
            }
        }
        Some(shortlist)
    }

    /// The configs of the `depth` best records that `selection` has in each of the series.
    pub async fn read(
        store: &Store,
        selection: &Selection,
        series: &[Arc<Series>],
        depth: usize,
    ) -> Result<Self> {
        let mut shortlist = Self::default();
        let series = series.iter().map(Arc::as_ref);
        let (short, long): (Vec<_>, Vec<_>) =
            series.partition(|series| selection.has_at_most(series.seq, depth as u64));
        if !short.is_empty() {
            let add = |record: RecordRef| {
                if record.status != Status::Failed {
                    shortlist.configs.insert(record.config);
                }
            };
            let whole = selection.within_series(short);
            store.for_each_ref(&whole, add).await?;
        }
        for series in long {
            // The index is in the order of rank only within one series.
            let own = selection.within_series([series]);
            let mut top = store.record_refs(&own, ScanOrder::RANKED, depth).await?;
            top.retain(|record| record.status != Status::Failed);
            if top.len() == depth {
                shortlist.lower_bound_to(top[depth - 1].rank_key());
            }
            shortlist
                .configs
                .extend(top.iter().map(|record| record.config));
        }
        Ok(shortlist)
    }

    /// The records of the listed configs that `selection` has in the series, in stored order.
    pub async fn records(
        &self,
        store: &Store,
        selection: &Selection,
        series: &[Arc<Series>],
    ) -> Result<Vec<RecordRef>> {
        // Each kind is read through the index that suits it.
        let series = series.iter().map(Arc::as_ref);
        let (small, large): (Vec<_>, Vec<_>) =
            series.partition(|series| selection.is_quick_to_search(series.seq));
        let mut records = Vec::new();
        for alike in [small, large] {
            if !alike.is_empty() {
                let within = selection.within_series(alike);
                let listed = within.with_configs(self.configs.iter().copied());
                let add = |record| records.push(record);
                store.for_each_ref(&listed, add).await?;
            }
        }
        records.sort_unstable_by_key(|record| record.seq);
        Ok(records)
    }

    /// Whether a table of just these configs has the true winner and runner-up.
    pub fn settles(&self, table: &Table) -> bool {
        let Some(bound) = self.bound else {
            return true;
        };
        if bound.status != Status::Timed {
            // Every timed config is listed. Untimed ones matter only if none of those can win.
            return table.rows().next().is_some();
        }
        // The winner must be strictly faster, so that all configs that tie with it are listed.
        let mut rows = table.rows();
        rows.next().is_some_and(|winner| winner.cost < bound.cost)
            && rows.next().is_some_and(|second| second.cost <= bound.cost)
    }

    fn lower_bound_to(&mut self, rank: RankKey) {
        self.bound = Some(self.bound.map_or(rank, |bound| bound.min(rank)));
    }
}
