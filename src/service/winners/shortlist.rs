//! The few configs among which the lowest and its runner-up are nearly always found.
//!
//! With a shortlist, a winner costs the same however many records its place has.

use std::{collections::HashSet, sync::Arc};

use super::table::Table;
use crate::{
    model::{ConfigId, RankKey, SeriesBest, Status},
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
        for series in series {
            // The index is in the order of rank only within one series.
            let own = selection.within_series([series.as_ref()]);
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
