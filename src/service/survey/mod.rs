//! What the dashboard asks: what is tuned where, how tuning went, and what needs attention.

mod dimensions;
mod fleet;
mod improvements;
mod matrix;
mod names;
mod progress;
mod trials;
mod workloads;

use std::sync::Arc;

pub use self::{
    dimensions::Dimension,
    fleet::FleetTroubles,
    matrix::{Cell, Matrix, Operator},
    progress::Progress,
    trials::{PlaceTrial, TrialDetails, Trials},
    workloads::Tried,
};
use super::{best::Best, fleet::Fleet};
use crate::store::Store;

pub struct Survey {
    store: Store,
    best: Arc<Best>,
    fleet: Arc<Fleet>,
}

impl Survey {
    pub fn new(store: &Store, best: &Arc<Best>, fleet: &Arc<Fleet>) -> Self {
        Self {
            store: store.clone(),
            best: best.clone(),
            fleet: fleet.clone(),
        }
    }
}
