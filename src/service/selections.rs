//! Works out what a list's query chooses once, and not again for each page.
//!
//! That may take a read of a whole suite, or of every source or series.

use std::sync::Arc;

use super::{
    RecordQuery, Result, naming,
    recent::{Question, Recent},
};
use crate::{
    model::Revision,
    store::{Selection, Store},
};

/// How many lists can be paged through at once without being worked out again.
const LISTS: usize = 8;

pub struct Selections {
    store: Store,
    recent: Recent<Selection>,
}

impl Selections {
    pub fn new(store: &Store) -> Self {
        Self {
            store: store.clone(),
            recent: Recent::new(LISTS),
        }
    }

    /// Most lists have one page, and those must not push out the long ones.
    pub async fn for_page(
        &self,
        query: &RecordQuery,
        revision: Revision,
        is_first_page: bool,
    ) -> Result<Arc<Selection>> {
        let select = || naming::select(&self.store, query.clone(), revision);
        if is_first_page {
            return Ok(select().await?.into());
        }
        let question = self.question(query, revision).await?;
        if let Some(selection) = self.recent.get(question) {
            return Ok(selection);
        }
        let selection = Arc::new(select().await?);
        self.recent.keep(question, selection.clone());
        Ok(selection)
    }

    /// It is the same only for as long as the query chooses the same records.
    pub async fn question(&self, query: &RecordQuery, revision: Revision) -> Result<Question> {
        // A suite is replaced without a revision. Each version has its own id and time.
        let suite = match query.suite.as_str() {
            "" => None,
            name => Some(naming::named_suite(&self.store, name).await?),
        };
        Ok(Question::of((query, revision, suite)))
    }
}
