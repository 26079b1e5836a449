//! The configs of a place that are worth timing again, and the toolchain to time them under.

use std::sync::Arc;

use itertools::{Itertools, chain};

use super::{
    Assessment, Caveat, Rank, ReadGroup, Ruling, Wanted, standing::replaces_winners,
    tally::tally_outlined,
};
use crate::{
    model::{RecordRef, SeriesBest},
    service::Result,
    store::{Selection, Series, SeriesOutline, Store},
};

/// Those of the outlined series that have a record of the selection.
pub async fn chosen_series(
    store: &Store,
    selection: &Selection,
    outlines: &[SeriesOutline],
) -> Result<Vec<Arc<Series>>> {
    let tallies = tally_outlined(store, selection, outlines).await?;
    let tallied = tallies.with_series(store).await?;
    Ok(tallied.into_iter().map(|(series, _)| series).collect())
}

/// The winners of one place under the ranks `Stable` and `Lowest`.
pub struct PlaceWinners {
    /// At least one. A winner that is in doubt comes before one that is not.
    winners: Vec<Assessment>,
    place: ReadGroup,
    ruling: Ruling,
    /// Those of their caveats that timing them again would lift.
    pub doubts: Vec<Caveat>,
    /// The toolchain that last measured the workload on the machine. It may be empty.
    pub latest_toolchain: String,
}

impl PlaceWinners {
    /// `None` if no config can win. `all_series` has every series of the workload on the device.
    pub async fn of_place(
        store: &Store,
        ruling: Ruling,
        place: ReadGroup,
        all_series: &[&SeriesBest],
    ) -> Result<Option<Self>> {
        let mut winners = Vec::new();
        for rank in [Rank::Stable, Rank::Lowest] {
            winners.extend(place.assess(store, &ruling, rank).await?);
        }
        let doubts_of = |winner: &Assessment| {
            let mut caveats = winner.caveats(all_series, Wanted::default(), &ruling);
            caveats.retain(Caveat::is_doubt);
            caveats
        };
        winners.sort_by_key(|winner| doubts_of(winner).is_empty());
        let Some(first) = winners.first() else {
            return Ok(None);
        };

        let own_toolchain = &first.winner.series.setup.toolchain;
        let latest_toolchain = first.later_toolchain(all_series).unwrap_or(own_toolchain);
        let doubts = winners.iter().flat_map(doubts_of);
        Ok(Some(Self {
            doubts: doubts.unique_by(Caveat::word).collect(),
            latest_toolchain: latest_toolchain.to_owned(),
            place,
            winners,
            ruling,
        }))
    }

    /// The series of the first winner.
    pub fn leading_series(&self) -> &Series {
        &self.winners[0].winner.series
    }

    /// One record for each of up to `top` configs: the winners, and then the lowest medians.
    pub async fn leaders(&self, store: &Store, top: usize) -> Result<Vec<RecordRef>> {
        // Where the last record wins, timing another config would make it the winner.
        let has_rivals = !replaces_winners(self.leading_series());
        let rivals = if has_rivals && top > 1 {
            let contest = self.place.contest(store, &self.ruling);
            contest.lowest_medians(top).await?
        } else {
            Vec::new()
        };
        let winners = self.winners.iter().map(|first| first.winner.record);
        let leaders = chain(winners, rivals).unique_by(|record| record.config);
        Ok(leaders.take(top).collect())
    }
}
