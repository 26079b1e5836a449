//! The winner among the series that a policy chose, and how often its config was measured there.

use std::{collections::HashMap, sync::Arc};

use super::{Rank, cache::Entry};
use crate::{
    model::{ConfigId, Record, Status},
    service::{Error, Result, Service},
    store::{Leader, Placed, Selection},
};

/// An entry's weight does not count these, so there are few.
const REMEMBERED_WINNERS: usize = 16;

#[derive(Clone)]
pub struct Winner {
    pub record: Arc<Record>,
    pub measurements: u64,
    pub failures: u64,
    pub median_cost: Option<f64>,
}

impl Service {
    /// `group` holds a leader that has not failed.
    pub(super) async fn winner(&self, entry: &Entry, group: &[&Leader], rank: Rank) -> Result<Winner> {
        let lowest =
            group.iter().min_by(|a, b| a.rank(b)).ok_or_else(|| Error::Internal("a policy chose no series".into()))?;
        let rank = if lowest.status == Status::Timed { rank } else { Rank::Lowest };
        if let (Rank::Lowest, [_], Some((measurements, failures))) = (rank, group, lowest.repeats) {
            return Ok(Winner { record: lowest.record.clone(), measurements, failures, median_cost: None });
        }

        let key = (rank, group.iter().map(|leader| leader.series.seq).collect());
        let winners = || entry.winners.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some(known) = winners().get(&key) {
            return Ok(known.clone());
        }
        let selection = Selection::of_series(group.iter().map(|leader| &*leader.series), entry.revision);
        let (record, median_cost) = match rank {
            Rank::Lowest => (lowest.record.clone(), None),
            Rank::Median => {
                Box::pin(self.lowest_median(&selection)).await.map(|(record, median)| (record, Some(median)))?
            }
        };
        let measured = Box::pin(self.measured(selection, &[record.config_id]))
            .await?
            .remove(&record.config_id)
            .unwrap_or_default();
        let winner = Winner { record, measurements: measured.timed, failures: measured.failed, median_cost };
        let mut winners = winners();
        if winners.len() < REMEMBERED_WINNERS {
            winners.insert(key, winner.clone());
        }
        Ok(winner)
    }

    /// The lowest median of any config, and that config's record nearest to it. The first stored keeps a tie.
    async fn lowest_median(&self, selection: &Selection) -> Result<(Arc<Record>, f64)> {
        let mut by_config: HashMap<ConfigId, Vec<Placed>> = HashMap::new();
        let collect = |placed: Placed| {
            if placed.status == Status::Timed {
                by_config.entry(placed.config).or_insert_with(|| Vec::with_capacity(1)).push(placed);
            }
        };
        self.store.for_each_placed(selection, collect).await?;
        let medians = by_config.into_values().map(|mut timings| {
            let first_stored = timings[0].seq;
            timings.sort_by(Placed::rank);
            let (lower, upper) = (timings[(timings.len() - 1) / 2], timings[timings.len() / 2]);
            let nearest = timings[timings.partition_point(|timing| timing.cost < lower.cost)];
            (lower.cost.midpoint(upper.cost), first_stored, nearest)
        });
        let vanished = || Error::Internal("a timed series has no timed record".into());
        let (median, _, nearest) =
            medians.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))).ok_or_else(vanished)?;
        Ok((self.store.records(&[nearest]).await?.pop().ok_or_else(vanished)?.into(), median))
    }
}
