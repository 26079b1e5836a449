//! Finds the records that some files hold, also those that were first stored from elsewhere.

use std::{collections::HashMap, ops::ControlFlow};

use super::{
    Result, Selection, Store,
    listings::{for_each_own_record, read_listings},
    sql::{Sql, SqlText, sql},
};
use crate::model::{RunList, RunSet};

/// The numbers of the records of the sources that a filter names. Each is in one of the lists.
#[derive(Default)]
pub struct FileRecords {
    /// The listed entries, file after file. They may repeat.
    pub listed: RunList,
    /// What else the sources have added, in stored order.
    pub added: RunList,
    /// What the files once added and no longer held when they were last imported.
    pub dropped: RunList,
    pub is_one_file: bool,
}

#[derive(sqlx::FromRow)]
struct NamedSource {
    seq: i64,
    name: String,
}

impl Store {
    /// `None` if the selection names no source, or those hold just the records that they added.
    pub async fn file_records(&self, selection: &Selection) -> Result<Option<FileRecords>> {
        let Some(chosen) = selection.named_sources() else {
            return Ok(None);
        };
        let connection = &mut *self.reader().await?;
        let any_listing = sql!(
            "SELECT l.source FROM listings l WHERE {is_chosen} LIMIT 1",
            is_chosen = chosen.includes(SqlText("l.source")),
        );
        // Most files have no listing, and then their sources need not be read.
        if any_listing
            .fetch_column::<i64>(connection)
            .await?
            .is_empty()
        {
            return Ok(None);
        }
        let sources = &chosen.seqs(connection).await?;
        let listings = read_listings(connection, sources, selection.revision).await?;
        if listings.is_empty() {
            return Ok(None);
        }

        let query = sql!(
            "SELECT seq, name FROM sources WHERE seq IN {sources}",
            sources = Sql::list(sources.iter().copied()),
        );
        let named: Vec<NamedSource> = query.fetch_all(connection).await?;
        let mut listed_until = HashMap::new();
        for source in &named {
            let listing = listings.get(&source.name);
            listed_until.insert(source.seq, listing.map_or(0, |listing| listing.last_seq));
        }

        let mut found = FileRecords::default();
        for listing in listings.values() {
            found.listed.append(&listing.records);
        }
        let listed = RunSet::of([&found.listed]);
        let is_listed = |source: &&NamedSource| listings.contains_key(&source.name);
        let has_unlisted_source = named.iter().any(|source| !is_listed(&source));
        found.is_one_file = listings.len() == 1 && !has_unlisted_source;

        for_each_own_record(connection, sources, (0, i64::MAX), |own| {
            // A record with no line was submitted under the file's name, so no listing has it.
            let is_added = own.line == 0 || own.seq > listed_until[&own.source];
            if is_added {
                found.added.push(own.seq);
            } else if !listed.contains(own.seq) {
                found.dropped.push(own.seq);
            }
            ControlFlow::Continue(())
        })
        .await?;
        Ok(Some(found))
    }
}
