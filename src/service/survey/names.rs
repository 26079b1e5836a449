//! Finds sources, codes and devices cheaply, for searches, links and forms.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::Survey;
use crate::{
    model::{Device, Filter, Revision, SuiteEntry},
    service::{Result, scan::PAGE, transfer::entries_of},
    store::ScanOrder,
};

/// How many of a source's records are read to find its series, and how many series are kept.
const SOURCE_RECORDS: usize = 300_000;
const SOURCE_SERIES: usize = 20_000;

impl Survey {
    /// Up to `limit` names of sources that have all the words, in order.
    pub async fn search_sources(&self, words: &[String], limit: usize) -> Result<Vec<String>> {
        Ok(self.store.search_sources(words, limit).await?)
    }

    /// The numbers of the series of a source's entries, and whether some entries went unread.
    pub async fn series_of_source(
        &self,
        source: &str,
        revision: Revision,
    ) -> Result<(Vec<i64>, bool)> {
        let filter = Filter {
            source: source.into(),
            ..Filter::default()
        };
        let selection = self.store.select(filter, revision).await?;
        let selection = entries_of(&self.store, selection).await?.selection;

        let mut series = BTreeSet::new();
        let mut read = 0;
        let mut rest = Some(ScanOrder::STORED);
        while let Some(order) = rest
            && read < SOURCE_RECORDS
            && series.len() < SOURCE_SERIES
        {
            let page = self.store.record_refs(&selection, order, PAGE).await?;
            series.extend(page.iter().map(|record| record.series));
            read += page.len();
            rest = order.after_page(&page, PAGE);
        }
        Ok((series.into_iter().collect(), rest.is_some()))
    }

    pub async fn recent_codes(&self, limit: usize) -> Result<Vec<String>> {
        Ok(self.store.recent_codes(limit).await?)
    }

    /// How many records name no device.
    pub async fn unlabelled_records(&self) -> Result<u64> {
        Ok(self.store.unlabelled_count().await?)
    }

    /// Up to `limit` devices on which some of the entries have worked, those with the most first.
    pub async fn devices_of(
        &self,
        entries: &[SuiteEntry],
        limit: usize,
    ) -> Result<Vec<Option<Device>>> {
        let keys = entries.iter().map(|entry| entry.workload.key.lookup_hash());
        let lookups = keys.collect_vec();
        Ok(self.store.devices_with_keys(&lookups, limit).await?)
    }
}
