//! Runs a profiler over a selection: once for each series' best cost, then for the records.

use super::Learning;

use crate::service::winners::{Contenders, Rank, winners};
use crate::{
    learning::profile::{Options, Profiler},
    model::Revision,
    service::{RecordQuery, Result},
    store::ScanOrder,
};

impl Learning {
    pub async fn profile(
        &self,
        query: RecordQuery,
        options: Options,
        revision: Revision,
    ) -> Result<Profiler> {
        let _slot = self.outgoing_streams.take()?;
        let selection = crate::service::naming::select(&self.store, query, revision).await?;
        let contenders = Contenders::of_selection(&self.store, &selection).await?;
        let mut profiler = Profiler::new(options);
        for winner in winners(&self.store, &contenders, Rank::Lowest).await? {
            if let Some(cost) = winner.cost() {
                profiler.note_best(&winner.series.setup, &winner.series.device, cost);
            }
        }
        crate::service::scan::fold_selection(
            &self.store,
            &selection,
            ScanOrder::STORED,
            usize::MAX,
            profiler,
            |profiler, record| Ok(profiler.add(&record)?),
        )
        .await
    }
}
