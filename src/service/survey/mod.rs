//! What people ask of the whole database: what is tuned where, and whether more tuning is worth it.

mod matrix;
mod places;
mod progress;

pub use matrix::{Cell, Operator};
pub use places::{PlaceSummary, Tried};
pub use progress::Progress;

use std::sync::Arc;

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
