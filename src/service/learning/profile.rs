//! Runs a profiler over a selection: once for each series' best cost, then for the records.

use std::collections::HashMap;

use super::PAGE;
use crate::{
    learning::profile::{Options, Profiler},
    model::{Revision, Status},
    service::{RecordQuery, Result, Service},
    store::{Order, Placed},
};

impl Service {
    pub async fn profile(&self, query: RecordQuery, options: Options, revision: Revision) -> Result<Profiler> {
        let _slot = self.exports.take()?;
        let selection = self.select(query, revision).await?;
        let mut fastest: HashMap<i64, Placed> = HashMap::new();
        let note = |placed: Placed| {
            if placed.status == Status::Timed && fastest.get(&placed.series).is_none_or(|best| placed.cost < best.cost)
            {
                fastest.insert(placed.series, placed);
            }
        };
        self.store.for_each_placed(&selection, note).await?;

        let mut profiler = Profiler::new(options);
        for page in fastest.into_values().collect::<Vec<_>>().chunks(PAGE) {
            let series = self.store.series_for(page).await?;
            for best in page {
                profiler.note_best(&series[&best.series].setup, &series[&best.series].device, best.cost);
            }
        }
        self.fold_records(&selection, (Order::STORED, usize::MAX), profiler, |profiler, record| {
            Ok(profiler.add(&record)?)
        })
        .await
    }
}
