//! What the dashboard asks: what is tuned where, and whether more tuning is worth it.

mod improvements;
mod matrix;
mod progress;
mod workloads;

use std::sync::Arc;

pub use self::{
    matrix::{Cell, Operator},
    progress::Progress,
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
