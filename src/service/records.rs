//! Reading records as they are: history, the top k, and which configs have been tried.

use std::collections::HashMap;

use super::{RecordQuery, Result, Service};
use crate::{
    model::{ConfigId, Invalid, Record, Revision, Status},
    store::{Order, Placed, Selection},
};

/// What a selection holds of one config.
#[derive(Debug, Clone, Copy, Default)]
pub struct Measured {
    pub records: u64,
    pub timed: u64,
    pub failed: u64,
    pub lowest_cost: Option<f64>,
}

pub struct RecordPage {
    /// Each with its place, and with why it was retracted if that was asked for.
    pub records: Vec<(Placed, Record, String)>,
    pub has_more: bool,
}

impl Service {
    /// Up to `limit` records in `order`. A ranked list leaves out failed records.
    pub async fn records(
        &self,
        query: RecordQuery,
        revision: Revision,
        order: Order,
        limit: usize,
    ) -> Result<RecordPage> {
        let retracted = query.filter.retracted;
        let mut placed = self.store.placed(&self.select(query, revision).await?, order, limit + 1).await?;
        if let Order::Ranked { .. } = order {
            placed.retain(|placed| placed.status != Status::Failed);
        }
        let whole = self.store.records(&placed[..placed.len().min(limit)]).await?;
        let has_more = whole.len() < placed.len();

        let (mut records, mut reasons) = (Vec::with_capacity(whole.len()), HashMap::new());
        for (placed, record) in placed.into_iter().zip(whole) {
            if retracted && !reasons.contains_key(&placed.since) {
                reasons.insert(placed.since, self.store.retraction_reason(placed.since).await?);
            }
            records.push((placed, record, reasons.get(&placed.since).cloned().unwrap_or_default()));
        }
        Ok(RecordPage { records, has_more })
    }

    /// What the one workload of `query` has of each config, given as JSON text.
    pub async fn find_measured(
        &self,
        query: RecordQuery,
        configs: &[String],
        revision: Revision,
    ) -> Result<Vec<Measured>> {
        let RecordQuery { workload, mut filter } = query;
        let workloads = self.named_workloads(&workload.ok_or_else(|| Invalid::new("workload", "is required"))?).await?;
        let tuner = workloads.first().map_or("", |workload| &workload.tuner);
        let id = |(index, config): (usize, &String)| {
            ConfigId::of(tuner, config).map_err(|invalid| Invalid::new(format!("configs_json[{index}]"), invalid.cause))
        };
        let configs = configs.iter().enumerate().map(id).collect::<std::result::Result<Vec<_>, _>>()?;
        filter.workloads = Some(workloads.iter().map(|workload| workload.id).collect());
        let found = self.measured(self.store.select(filter, revision).await?, &configs).await?;
        Ok(configs.iter().map(|config| found.get(config).copied().unwrap_or_default()).collect())
    }

    pub(super) async fn measured(
        &self,
        selection: Selection,
        configs: &[ConfigId],
    ) -> Result<HashMap<ConfigId, Measured>> {
        let mut found: HashMap<ConfigId, Measured> = HashMap::new();
        let count = |placed: Placed| {
            let measured = found.entry(placed.config).or_default();
            measured.records += 1;
            measured.failed += u64::from(placed.status == Status::Failed);
            if placed.status == Status::Timed {
                measured.timed += 1;
                measured.lowest_cost = Some(measured.lowest_cost.map_or(placed.cost, |cost| cost.min(placed.cost)));
            }
        };
        self.store.for_each_placed(&selection.with_configs(configs.iter().copied()), count).await?;
        Ok(found)
    }
}
