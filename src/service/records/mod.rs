//! Reading records as they are: history, the top k, and which configs have been tried.

mod amend;

use super::{
    scan::{self, Measured},
    writes::Queue,
};
use crate::store::Store;
use std::collections::HashMap;

use super::{RecordQuery, Result};
use crate::{
    model::{ConfigId, Invalid, Record, RecordRef, Revision, Status},
    store::ScanOrder,
};

pub struct ListedRecord {
    pub reference: RecordRef,
    pub record: Record,
    /// Empty unless retracted records were asked for.
    pub retraction_reason: String,
}

pub struct RecordPage {
    pub records: Vec<ListedRecord>,
    pub has_more: bool,
}

pub struct Records {
    store: Store,
    writes: Queue,
}

impl Records {
    pub fn new(store: &Store, writes: &Queue) -> Self {
        Self {
            store: store.clone(),
            writes: writes.clone(),
        }
    }

    /// Up to `limit` records in `order`. A ranked list leaves out failed records.
    pub async fn list(
        &self,
        query: RecordQuery,
        revision: Revision,
        order: ScanOrder,
        limit: usize,
    ) -> Result<RecordPage> {
        let retracted = query.filter.retracted;
        let mut placed = self
            .store
            .record_refs(
                &crate::service::naming::select(&self.store, query, revision).await?,
                order,
                limit + 1,
            )
            .await?;
        if let ScanOrder::Ranked { .. } = order {
            placed.retain(|placed| placed.status != Status::Failed);
        }
        let whole = self
            .store
            .records(&placed[..placed.len().min(limit)])
            .await?;
        let has_more = whole.len() < placed.len();

        let (mut records, mut reasons) = (Vec::with_capacity(whole.len()), HashMap::new());
        for (placed, record) in placed.into_iter().zip(whole) {
            if retracted && !reasons.contains_key(&placed.since) {
                reasons.insert(
                    placed.since,
                    self.store.retraction_reason(placed.since).await?,
                );
            }
            records.push(ListedRecord {
                reference: placed,
                record,
                retraction_reason: reasons.get(&placed.since).cloned().unwrap_or_default(),
            });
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
        let RecordQuery {
            workload,
            mut filter,
        } = query;
        let workloads = crate::service::naming::named_workloads(
            &self.store,
            &workload.ok_or_else(|| Invalid::new("workload", "is required"))?,
        )
        .await?;
        let tuner = workloads.first().map_or("", |workload| &workload.tuner);
        let id = |(index, config): (usize, &String)| {
            ConfigId::of(tuner, config)
                .map_err(|invalid| Invalid::new(format!("configs_json[{index}]"), invalid.cause))
        };
        let configs = configs
            .iter()
            .enumerate()
            .map(id)
            .collect::<std::result::Result<Vec<_>, _>>()?;
        filter.workloads = Some(workloads.iter().map(|workload| workload.id).collect());
        let found = scan::measured(
            &self.store,
            self.store.select(filter, revision).await?,
            &configs,
        )
        .await?;
        Ok(configs
            .iter()
            .map(|config| found.get(config).copied().unwrap_or_default())
            .collect())
    }
}
