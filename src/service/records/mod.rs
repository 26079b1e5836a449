//! Reads records as they are: their history, the fastest few, and which configs have been tried.
//!
//! Each read is pinned to a revision, so the pages of one list agree with each other.

mod amend;
mod bans;

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;

pub(super) use self::amend::ambiguous_source;
pub use self::bans::{BanQuery, Banned, BannedWorkloads};
use super::{
    RecordQuery, Result, naming,
    scan::{self, Measured},
    selections::Selections,
    spelling,
    writes::Queue,
};
use crate::{
    model::{ConfigId, Invalid, Record, RecordRef, Revision, Status},
    store::{ScanOrder, Store},
};

/// About the most memory that a page takes. A reply is smaller still, so it is usually full.
const LISTED_BYTES: usize = 4 << 20;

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
    selections: Arc<Selections>,
    writes: Queue,
}

impl Records {
    pub fn new(store: &Store, selections: &Arc<Selections>, writes: &Queue) -> Self {
        Self {
            store: store.clone(),
            selections: selections.clone(),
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
        let are_retracted = query.filter.retracted;
        let is_first_page = [ScanOrder::STORED, ScanOrder::RANKED].contains(&order);
        let selecting = self.selections.for_page(&query, revision, is_first_page);
        let selection = selecting.await?;
        // One more than is wanted shows whether another page follows.
        let mut references = self.store.record_refs(&selection, order, limit + 1).await?;
        if let ScanOrder::Ranked { .. } = order {
            references.retain(|reference| reference.status != Status::Failed);
        }

        // The store gives fewer records than are wanted if they are large.
        let wanted = &references[..references.len().min(limit)];
        let records = self.store.records_within(wanted, LISTED_BYTES).await?;
        let has_more = records.len() < references.len();
        references.truncate(records.len());

        let reasons = if are_retracted {
            self.retraction_reasons(&references).await?
        } else {
            HashMap::new()
        };
        let listed = |(reference, record): (RecordRef, Record)| ListedRecord {
            reference,
            record,
            retraction_reason: reasons.get(&reference.since).cloned().unwrap_or_default(),
        };
        Ok(RecordPage {
            records: references.into_iter().zip(records).map(listed).collect(),
            has_more,
        })
    }

    /// Says why a query chooses no record.
    pub async fn why_empty(&self, query: RecordQuery, revision: Revision) -> Result<String> {
        let rules = self.store.rules(revision).await?;
        let filter = naming::filter_under(&self.store, query, &rules).await?;
        spelling::why_empty(&self.store, &filter, revision).await
    }

    /// What the one workload of `query` has of each config. The configs are JSON text.
    pub async fn find_measured(
        &self,
        query: RecordQuery,
        configs: &[String],
        revision: Revision,
    ) -> Result<Vec<Measured>> {
        let Some(reference) = query.workload else {
            return Err(Invalid::new("workload", "is required").into());
        };
        let rules = self.store.rules(revision).await?;
        let workloads = naming::named_under(&self.store, &reference, &rules).await?;
        let tuner = workloads.first().map_or("", |workload| &workload.tuner);
        let configs = config_ids(tuner, configs)?;

        let mut filter = query.filter;
        filter.workloads = Some(naming::ids_of(&workloads));
        let selection = self.store.select(filter, revision).await?;
        let by_config = scan::measured(&self.store, selection, &configs).await?;

        let measured = |config| by_config.get(config).copied().unwrap_or_default();
        Ok(configs.iter().map(measured).collect())
    }

    /// The reason for each revision that retracted one of these records.
    async fn retraction_reasons(
        &self,
        retracted: &[RecordRef],
    ) -> Result<HashMap<Revision, String>> {
        let revisions = retracted
            .iter()
            .map(|record| record.since)
            .unique()
            .collect_vec();
        let mut reasons = HashMap::new();
        for revision in revisions {
            reasons.insert(revision, self.store.retraction_reason(revision).await?);
        }
        Ok(reasons)
    }
}

fn config_ids(tuner: &str, configs: &[String]) -> Result<Vec<ConfigId>, Invalid> {
    let mut ids = Vec::with_capacity(configs.len());
    for (index, config) in configs.iter().enumerate() {
        let id = ConfigId::of(tuner, config)
            .map_err(|invalid| Invalid::new(format!("configs_json[{index}]"), invalid.cause))?;
        ids.push(id);
    }
    Ok(ids)
}
