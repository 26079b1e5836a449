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
use super::{best::Best, fleet::Fleet, recent::Recent};
use crate::store::{OperatorCounts, Store};

/// How many searches keep their counts, for as long as no revision is made.
const SEARCHES: usize = 2;

pub struct Survey {
    store: Store,
    best: Arc<Best>,
    fleet: Arc<Fleet>,
    operator_counts: Recent<Vec<OperatorCounts>>,
}

impl Survey {
    pub fn new(store: &Store, best: &Arc<Best>, fleet: &Arc<Fleet>) -> Self {
        Self {
            store: store.clone(),
            best: best.clone(),
            fleet: fleet.clone(),
            operator_counts: Recent::new(SEARCHES),
        }
    }
}
