//! Walks through the records of a selection a page at a time, so that memory stays bounded.

use std::collections::HashMap;

use super::{Error, Result};
use crate::{
    model::{ConfigId, Record, RecordRef, Status},
    store::{ScanOrder, Selection, Store},
};

/// How many records are read at a time.
pub const PAGE: usize = 1024;
/// About how much memory a page of whole records takes.
pub const PAGE_BYTES: usize = 1 << 20;

/// What a selection holds of one config.
#[derive(Debug, Clone, Copy, Default)]
pub struct Measured {
    pub records: u64,
    pub timed: u64,
    pub failed: u64,
    pub lowest_cost: Option<f64>,
}

impl Measured {
    fn add(&mut self, record: &RecordRef) {
        self.records += 1;
        match record.status {
            Status::Timed => {
                self.timed += 1;
                let lowest_before = self.lowest_cost.unwrap_or(f64::INFINITY);
                self.lowest_cost = Some(lowest_before.min(record.cost));
            }
            Status::Untimed => {}
            Status::Failed => self.failed += 1,
        }
    }
}

/// Counts the selection's records of each of `configs`. A config that has none is left out.
pub async fn measured(
    store: &Store,
    selection: Selection,
    configs: &[ConfigId],
) -> Result<HashMap<ConfigId, Measured>> {
    let selection = selection.with_configs(configs.iter().copied());
    let mut by_config: HashMap<ConfigId, Measured> = HashMap::new();
    let count = |record: RecordRef| by_config.entry(record.config).or_default().add(&record);
    store.for_each_ref(&selection, count).await?;
    Ok(by_config)
}

/// Reads the whole of one record.
pub async fn whole_record(store: &Store, reference: RecordRef) -> Result<Record> {
    let record = store.records(&[reference]).await?.pop();
    record.ok_or_else(|| Error::Internal(format!("record {} has vanished", reference.seq)))
}

/// Folds the first `limit` records of a scan into `state`.
pub async fn fold_selection<State: Send + 'static>(
    store: &Store,
    selection: &Selection,
    mut order: ScanOrder,
    limit: usize,
    mut state: State,
    add: fn(&mut State, Record) -> Result<()>,
) -> Result<State> {
    let mut remaining = limit;
    while remaining > 0 {
        let page = store
            .record_refs(selection, order, PAGE.min(remaining))
            .await?;
        state = fold_records(store, &page, state, add).await?;

        let Some(rest) = order.after_page(&page, PAGE) else {
            break;
        };
        order = rest;
        remaining -= PAGE;
    }
    Ok(state)
}

/// Reads the whole records and folds them into `state`.
///
/// If there are many, the caller must be bulk work, since `add` runs on its thread.
pub async fn fold_records<State: Send + 'static>(
    store: &Store,
    references: &[RecordRef],
    mut state: State,
    add: fn(&mut State, Record) -> Result<()>,
) -> Result<State> {
    let mut unread = references;
    while !unread.is_empty() {
        let records = store.records_within(unread, PAGE_BYTES).await?;
        unread = &unread[records.len()..];
        for record in records {
            add(&mut state, record)?;
        }
    }
    Ok(state)
}
