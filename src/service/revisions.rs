//! Decides which revision a read sees, and keeps the snapshots that give revisions names.
//!
//! A snapshot never moves to another revision.

use std::{collections::HashMap, sync::Arc};

use super::{
    Error, RecordQuery, Result, freshness::Freshness, loader::Loader, naming, now, writes::Queue,
};
use crate::{
    model::{Invalid, Revision, checked_text, excerpt, limits::NAME_BYTES},
    store::{Snapshot, Store, is_bulk_work},
};

/// The revision that a caller asks for.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum At {
    #[default]
    Latest,
    Revision(Revision),
    Snapshot(String),
}

impl At {
    /// Empty text is the latest revision, digits are a revision, and anything else is a snapshot.
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        let text = checked_text("at", text, NAME_BYTES)?;
        if text.is_empty() {
            return Ok(Self::Latest);
        }
        if !text.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(Self::Snapshot(text.into()));
        }
        let too_large = |_| Invalid::new("at", format!("{text} is too large for a revision"));
        text.parse().map(Self::Revision).map_err(too_large)
    }
}

pub struct Revisions {
    store: Store,
    freshness: Arc<Freshness>,
    writes: Queue,
    head: Loader<(), Revision>,
}

impl Revisions {
    pub fn new(store: &Store, freshness: &Arc<Freshness>, writes: &Queue) -> Self {
        Self {
            store: store.clone(),
            freshness: freshness.clone(),
            writes: writes.clone(),
            head: Loader::new(),
        }
    }

    /// The latest revision that this process knows of. It does not ask the database.
    pub fn latest_seen(&self) -> Revision {
        self.freshness.seen()
    }

    /// The revision to read at. It exists, and the caches know of every change up to it.
    pub async fn resolve(&self, at: &At) -> Result<Revision> {
        let revision = match at {
            // Bulk work may wait long for a connection, so no other caller must share its read.
            At::Latest if is_bulk_work() => self.store.head().await?,
            At::Latest => self.head.load((), |_| self.read_head()).await?,
            At::Revision(asked) => {
                self.check_exists(*asked).await?;
                *asked
            }
            At::Snapshot(name) => self.snapshot(name).await?.revision,
        };
        self.freshness.catch_up(revision).await;
        Ok(revision)
    }

    /// Names a revision. Giving it the same name again, as a retry does, is no error.
    pub async fn create_snapshot(&self, name: &str, at: &At) -> Result<Snapshot> {
        let name = checked_snapshot_name(name)?;
        let revision = self.resolve(at).await?;
        let wanted = Snapshot {
            name,
            revision,
            create_time: now(),
        };
        let stored = self
            .writes
            .run_without_revision(wanted, |writer, wanted| {
                Box::pin(writer.create_snapshot(wanted))
            })
            .await?;
        if stored.revision != revision {
            return Err(Error::AlreadyExists(format!(
                "name: the snapshot {} already stands for revision {}",
                excerpt(&stored.name),
                stored.revision
            )));
        }
        Ok(stored)
    }

    pub async fn delete_snapshot(&self, name: &str) -> Result<Snapshot> {
        let name = checked_snapshot_name(name)?;
        let unknown = format!("name: there is no snapshot named {}", excerpt(&name));
        let deleted = self
            .writes
            .run_without_revision(name, |writer, name| Box::pin(writer.delete_snapshot(name)))
            .await?;
        deleted.ok_or(Error::NotFound(unknown))
    }

    /// Fails if a purge has taken records that the query's winners between two revisions rest on.
    pub async fn check_replayable(
        &self,
        query: &RecordQuery,
        after: &At,
        until: &At,
    ) -> Result<()> {
        if *after == At::Latest {
            return Ok(());
        }
        let (after, until) = (self.resolve(after).await?, self.resolve(until).await?);
        let selection = match naming::select(&self.store, query.clone(), after).await {
            // A watch may name several workloads at once, by a key or a prefix that they share.
            Err(Error::Invalid(_)) => self.store.select(query.filter.clone(), after).await?,
            selection => selection?,
        };
        Ok(self.store.check_no_gap(&selection, until).await?)
    }

    /// Up to `limit` snapshots whose names come after `after`.
    pub async fn snapshots(&self, after: &str, limit: usize) -> Result<Vec<Snapshot>> {
        Ok(self.store.snapshots(after, limit).await?)
    }

    /// Also reads what each caller would read next, so that they share that too.
    async fn read_head(&self) -> Result<HashMap<(), Revision>> {
        let head = self.store.head().await?;
        self.freshness.catch_up(head).await;
        self.store.rules(head).await?;
        Ok(HashMap::from([((), head)]))
    }

    async fn check_exists(&self, asked: Revision) -> Result<()> {
        if asked <= self.latest_seen() {
            return Ok(());
        }
        // Another process may have made it since the last poll.
        let latest = self.store.head().await?;
        if asked > latest {
            return Err(Error::FutureRevision { asked, latest });
        }
        Ok(())
    }

    async fn snapshot(&self, name: &str) -> Result<Snapshot> {
        let unknown =
            || Error::NotFound(format!("at: there is no snapshot named {}", excerpt(name)));
        self.store.snapshot(name).await?.ok_or_else(unknown)
    }
}

/// A name is usable only if [`At::parse`] takes it for a snapshot's.
fn checked_snapshot_name(name: &str) -> Result<String, Invalid> {
    match At::parse(name) {
        Ok(At::Snapshot(name)) => Ok(name),
        Ok(At::Latest | At::Revision(_)) => Err(Invalid::new(
            "name",
            "is required, and may not be all digits like a revision",
        )),
        Err(invalid) => Err(Invalid::new("name", invalid.cause)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_text_that_is_no_revision_can_name_a_snapshot() {
        let cases = [
            ("", Some(At::Latest)),
            (" 007 ", Some(At::Revision(7))),
            ("v1", Some(At::Snapshot("v1".into()))),
            ("-1", Some(At::Snapshot("-1".into()))),
            ("99999999999999999999", None),
        ];
        for (text, wanted) in cases {
            assert_eq!(At::parse(text).ok(), wanted, "{text:?}");
            let is_name = matches!(wanted, Some(At::Snapshot(_)));
            assert_eq!(checked_snapshot_name(text).is_ok(), is_name, "{text:?}");
        }
    }
}
