//! The places within which datasets and profiles compare times, and the winner of each.

use std::collections::HashMap;

use itertools::Itertools;

use crate::{
    model::{
        Device, Place, PlaceHash, SetAside, SetAsideRecords, Setup,
        memory::{KEPT, table_bytes},
    },
    service::{
        Result,
        winners::{ContenderPages, Rank, Winner, winners},
    },
    store::{Selection, Store},
    tuners,
};

#[derive(Clone, Copy)]
pub struct Places {
    /// Release 1 did so for every tuner, and reads of its revisions keep its results.
    pools_toolchains: bool,
}

/// What the rules make of a selection. It has only numbers, since there may be very many places.
#[derive(Default)]
pub struct Judgement {
    /// The winner of each place, where that winner is timed.
    pub winners: HashMap<PlaceHash, TimedWinner>,
    pub set_aside: SetAsideRecords,
}

impl Judgement {
    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        table_bytes::<(PlaceHash, TimedWinner)>(self.winners.capacity())
            + table_bytes::<(i64, SetAside)>(self.set_aside.capacity())
    }
}

pub struct TimedWinner {
    pub seq: i64,
    pub cost: f64,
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

    pub async fn judge(self, store: &Store, selection: &Selection) -> Result<Judgement> {
        let place_of =
            |winner: &Winner| self.place(&winner.series.setup, winner.series.device.as_ref());
        let mut judgement = Judgement::default();
        let mut memory = KEPT.share();
        let mut pages = ContenderPages::new(store, selection);
        while let Some(contenders) = pages.next().await? {
            let found = winners(store, &contenders, Rank::Lowest).await?;
            let by_place = found.into_iter().into_grouping_map_by(place_of);
            for (place, winner) in by_place.min_by_key(|_, winner| winner.record.rank_key()) {
                if let Some(cost) = winner.cost() {
                    let seq = winner.record.seq;
                    judgement
                        .winners
                        .insert(place.hashed(), TimedWinner { seq, cost });
                }
            }
            judgement
                .set_aside
                .extend(contenders.set_aside(store).await?);
            memory.resize(judgement.bytes())?;
        }
        Ok(judgement)
    }
}
