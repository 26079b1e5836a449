//! Lists the sources and the toolchains that have records.

use super::{RecordQuery, Result, naming, spelling::toolchains_named};
use crate::{
    model::Revision,
    store::{SourceCounts, Store, ToolchainCounts},
};

/// How many toolchains are counted at a time, while some are sought among them.
const TOOLCHAINS_AT_ONCE: usize = 1000;

pub struct Inventory {
    store: Store,
}

impl Inventory {
    pub fn new(store: &Store) -> Self {
        Self {
            store: store.clone(),
        }
    }

    /// Up to `limit` sources that have chosen records, by name, after the name `after`.
    pub async fn sources(
        &self,
        query: RecordQuery,
        revision: Revision,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<SourceCounts>> {
        let selection = naming::select(&self.store, query, revision).await?;
        Ok(self.store.source_counts(&selection, after, limit).await?)
    }

    /// As [`Self::sources`], for toolchains. The records that name none come first.
    pub async fn toolchains(
        &self,
        query: RecordQuery,
        revision: Revision,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<ToolchainCounts>> {
        let selection = naming::select(&self.store, query, revision).await?;
        let counts = self.store.toolchain_counts(&selection, after, limit);
        Ok(counts.await?)
    }

    /// As [`Self::toolchains`], for those that `typed` names, whether they have records or not.
    pub async fn toolchains_named(
        &self,
        typed: &str,
        query: RecordQuery,
        revision: Revision,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<ToolchainCounts>> {
        let mut names = toolchains_named(&self.store, typed).await?;
        names.sort_unstable();
        names.retain(|name| after.is_none_or(|after| name.as_str() > after));
        let uncounted = |name| ToolchainCounts {
            name,
            ..ToolchainCounts::default()
        };
        let mut found: Vec<_> = names.into_iter().take(limit).map(uncounted).collect();
        if found.is_empty() {
            return Ok(found);
        }

        let selection = naming::select(&self.store, query, revision).await?;
        let mut counted_until = None;
        loop {
            let after = counted_until.as_deref();
            let page = self
                .store
                .toolchain_counts(&selection, after, TOOLCHAINS_AT_ONCE);
            let page = page.await?;
            let last = page.get(TOOLCHAINS_AT_ONCE - 1);
            counted_until = last.map(|last| last.name.clone());
            for counts in page {
                if let Ok(position) = found.binary_search_by(|own| own.name.cmp(&counts.name)) {
                    found[position] = counts;
                }
            }
            if counted_until.is_none() {
                return Ok(found);
            }
        }
    }
}
