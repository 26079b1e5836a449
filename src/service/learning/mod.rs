//! Gathers the records that [`crate::learning`] works on, and keeps its arithmetic off the threads that serve calls.

mod dataset;
mod likeness;
mod profile;
mod sites;
mod subject;
mod suggest;

use std::sync::Arc;

pub use dataset::DatasetQuery;
use sites::Machine;
pub use subject::Subject;
pub use suggest::{SuggestQuery, Suggestions};
use tokio::sync::Semaphore;

use super::{Result, Service};
use crate::{
    model::Record,
    store::{Order, Selection},
};

const PAGE: usize = 1024;
/// Each holds its evidence in memory. More wait their turn.
const SUGGESTING_AT_ONCE: usize = 4;

pub struct Shared {
    distances: likeness::Cache,
    suggesting: Arc<Semaphore>,
}

impl Default for Shared {
    fn default() -> Self {
        Self { distances: likeness::Cache::new(4096), suggesting: Arc::new(Semaphore::new(SUGGESTING_AT_ONCE)) }
    }
}

impl Service {
    /// Folds the first `limit` records of a scan into `state`, a page at a time and on a blocking thread.
    pub(super) async fn fold_records<State: Send + 'static>(
        &self,
        selection: &Selection,
        (mut order, mut limit): (Order, usize),
        mut state: State,
        add: fn(&mut State, Record) -> Result<()>,
    ) -> Result<State> {
        while limit > 0 {
            let placed = self.store.placed(selection, order, PAGE.min(limit)).await?;
            let mut rest = &placed[..];
            while !rest.is_empty() {
                let records = self.store.records(rest).await?;
                rest = &rest[records.len()..];
                let fold = move || records.into_iter().try_for_each(|record| add(&mut state, record)).map(|()| state);
                state = tokio::task::spawn_blocking(fold).await??;
            }
            let Some(last) = placed.get(PAGE - 1) else { break };
            (order, limit) = (order.after(last), limit - PAGE);
        }
        Ok(state)
    }
}
