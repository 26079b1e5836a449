//! Which revision a read sees, and the snapshots that give revisions names.

use super::{Error, Result};
use super::{freshness::Freshness, writes::Queue};
use crate::store::Store;
use crate::{
    model::{Invalid, Revision, checked_text, excerpt, limits::NAME_BYTES},
    store::Snapshot,
};
use std::sync::Arc;

#[derive(Debug, Clone, Default, PartialEq)]
pub enum At {
    #[default]
    Latest,
    Revision(Revision),
    Snapshot(String),
}

impl At {
    pub fn parse(text: &str) -> std::result::Result<Self, Invalid> {
        let text = checked_text("at", text, NAME_BYTES)?;
        if text.is_empty() {
            Ok(Self::Latest)
        } else if text.bytes().all(|byte| byte.is_ascii_digit()) {
            text.parse()
                .map(Self::Revision)
                .map_err(|_| Invalid::new("at", format!("{text} is too large for a revision")))
        } else {
            Ok(Self::Snapshot(text.into()))
        }
    }
}

pub struct Revisions {
    store: Store,
    freshness: Arc<Freshness>,
    writes: Queue,
}

impl Revisions {
    pub fn new(store: &Store, freshness: &Arc<Freshness>, writes: &Queue) -> Self {
        Self {
            store: store.clone(),
            freshness: freshness.clone(),
            writes: writes.clone(),
        }
    }

    /// The latest revision that this process knows of. It does not ask the database.
    pub fn latest_seen(&self) -> Revision {
        self.freshness.seen()
    }

    /// The revision to read at. It exists, and the cache knows of every change up to it.
    pub async fn resolve(&self, at: &At) -> Result<Revision> {
        let revision = match at {
            At::Latest => self.store.head().await?,
            At::Revision(asked) if *asked <= self.freshness.seen() => *asked,
            At::Revision(asked) => match self.store.head().await? {
                latest if latest < *asked => {
                    return Err(Error::FutureRevision {
                        asked: *asked,
                        latest,
                    });
                }
                _ => *asked,
            },
            At::Snapshot(name) => match self.store.snapshot(name).await? {
                Some(snapshot) => snapshot.revision,
                None => {
                    return Err(Error::NotFound(format!(
                        "at: there is no snapshot named {}",
                        excerpt(name)
                    )));
                }
            },
        };
        self.freshness.catch_up(revision).await;
        Ok(revision)
    }

    /// Making a snapshot again for the same revision, as a retry does, is no error.
    pub async fn create_snapshot(&self, name: &str, at: &At) -> Result<Snapshot> {
        let At::Snapshot(name) =
            At::parse(name).map_err(|invalid| Invalid::new("name", invalid.cause))?
        else {
            return Err(Invalid::new(
                "name",
                "is required, and may not be all digits like a revision",
            )
            .into());
        };
        let revision = self.resolve(at).await?;
        let new = Snapshot {
            name,
            revision,
            create_time: super::now(),
        };
        let stored = self
            .writes
            .run_without_revision(new, |writer, new| Box::pin(writer.create_snapshot(new)))
            .await?;
        if stored.revision != revision {
            let (name, taken) = (excerpt(&stored.name), stored.revision);
            return Err(Error::AlreadyExists(format!(
                "name: the snapshot {name} already stands for revision {taken}"
            )));
        }
        Ok(stored)
    }

    pub async fn snapshots(&self, after: &str, limit: usize) -> Result<Vec<Snapshot>> {
        Ok(self.store.snapshots(after, limit).await?)
    }
}
