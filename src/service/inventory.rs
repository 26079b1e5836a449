//! Lists the sources and the toolchains that have records.

use std::sync::Arc;

use super::{
    RecordQuery, Result, naming, recent::Recent, selections::Selections, spelling::toolchains_named,
};
use crate::{
    model::{
        Revision,
        memory::{KEPT, Share},
    },
    store::{SourceCounts, SourceTally, Store, ToolchainCounts},
};

/// How many lists of sources can be paged through at once without being counted again.
const SOURCE_LISTS: usize = 2;
/// How many toolchains are counted at a time, while some are sought among them.
const TOOLCHAINS_AT_ONCE: usize = 1000;

pub struct Inventory {
    store: Store,
    selections: Arc<Selections>,
    tallies: Recent<KeptTally>,
}

struct KeptTally {
    tally: SourceTally,
    _memory: Share,
}

impl Inventory {
    pub fn new(store: &Store, selections: &Arc<Selections>) -> Self {
        Self {
            store: store.clone(),
            selections: selections.clone(),
            tallies: Recent::new(SOURCE_LISTS),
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
        let question = self.selections.question(&query, revision).await?;
        let selecting = self.selections.for_page(&query, revision, after.is_none());
        let selection = selecting.await?;
        if let Some(kept) = self.tallies.get(question).filter(|_| after.is_some()) {
            let page = self
                .store
                .source_counts(&selection, &kept.tally, after, limit);
            return Ok(page.await?);
        }

        let tally = self.store.tally_sources(&selection).await?;
        let page = self.store.source_counts(&selection, &tally, after, limit);
        let page = page.await?;
        let mut memory = KEPT.share();
        if page.len() == limit && memory.try_resize(tally.bytes()) {
            let kept = KeptTally {
                tally,
                _memory: memory,
            };
            self.tallies.keep(question, kept.into());
        }
        Ok(page)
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
