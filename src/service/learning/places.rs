//! The places within which datasets and profiles compare times, and the winner of each.

use std::collections::HashMap;

use itertools::Itertools;

use crate::{
    model::{Device, Place, Setup},
    service::{
        Result,
        winners::{Contenders, Rank, Winner, winners},
    },
    store::{Selection, Store},
    tuners,
};

#[derive(Clone, Copy)]
pub struct Places {
    /// Release 1 did so for every tuner, and reads of its revisions keep its results.
    pools_toolchains: bool,
}

impl Places {
    pub async fn of(store: &Store, selection: &Selection) -> Result<Self> {
        let rules = store.rules(selection.revision).await?;
        Ok(Self {
            pools_toolchains: rules.is_release_1(),
        })
    }

    pub fn place(self, setup: &Setup, device: Option<&Device>) -> Place {
        if self.pools_toolchains {
            Place::across_toolchains(setup, device)
        } else {
            tuners::place(setup, device)
        }
    }

    pub async fn winners(
        self,
        store: &Store,
        selection: &Selection,
    ) -> Result<HashMap<Place, Winner>> {
        let contenders = Contenders::of_selection(store, selection).await?;
        let found = winners(store, &contenders, Rank::Lowest).await?;
        let place_of =
            |winner: &Winner| self.place(&winner.series.setup, winner.series.device.as_ref());
        let by_place = found.into_iter().into_grouping_map_by(place_of);
        Ok(by_place.min_by_key(|_, winner| winner.record.rank_key()))
    }
}
