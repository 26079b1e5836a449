//! Reads the whole records of an export, a few at a time.

use std::collections::VecDeque;

use super::pages::Pages;
use crate::{
    model::{Record, RecordRef},
    service::Result,
    store::Store,
};

/// About how much memory the records take that are read at one time.
const PAGE_BYTES: usize = 512 << 10;

pub struct Loader {
    pages: Pages,
    /// The records to give next.
    loaded: VecDeque<Record>,
    /// Those that follow them.
    pending: VecDeque<RecordRef>,
}

impl Loader {
    pub fn new(pages: Pages) -> Self {
        Self {
            pages,
            loaded: VecDeque::new(),
            pending: VecDeque::new(),
        }
    }

    /// About how much memory it holds beside a page.
    pub fn bytes(&self) -> usize {
        self.pages.bytes()
    }

    pub async fn has_more(&mut self, store: &Store) -> Result<bool> {
        if self.loaded.is_empty() && self.pending.is_empty() {
            self.pending = self.pages.next(store).await?.into();
        }
        Ok(!self.loaded.is_empty() || !self.pending.is_empty())
    }

    pub async fn next(&mut self, store: &Store) -> Result<Option<Record>> {
        if self.loaded.is_empty() && self.has_more(store).await? {
            let pending = self.pending.make_contiguous();
            self.loaded = store.records_within(pending, PAGE_BYTES).await?.into();
            self.pending.drain(..self.loaded.len());
        }
        Ok(self.loaded.pop_front())
    }
}
