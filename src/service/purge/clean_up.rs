//! Deletes what purges have hidden, and gives its room back.
//!
//! Each write is short, so heartbeats and other writes run in between.

use std::time::Duration;

use super::Purges;
use crate::{
    service::{Result, winners::STABLE_TIMINGS},
    store::{Location, Sweep, as_bulk_work},
};

const SETUPS_AT_ONCE: usize = 256;
/// A context can be megabytes.
const CONTEXTS_AT_ONCE: usize = 16;
/// SQLite's lock has no queue, so another process gets it only if it is left free for a moment.
const PAUSE: Duration = Duration::from_millis(8);
/// A reader that outlasts these tries leaves the WAL to a later checkpoint.
const WAL_TRIES: usize = 100;

const CANNOT_SHRINK: &str = "the room is used again, but this file cannot shrink; to change that, \
     stop its servers and run `PRAGMA auto_vacuum = INCREMENTAL; VACUUM` on it with sqlite3";

impl Purges {
    /// Does whatever is due after any purge so far, and gives warnings.
    pub(super) async fn clean_up(&self) -> Result<Vec<String>> {
        let Some(mut sweep) = self.store.due_sweep(STABLE_TIMINGS).await? else {
            return Ok(Vec::new());
        };
        as_bulk_work(async {
            self.delete_records(&mut sweep).await?;
            self.delete_unused_text().await?;
            let warnings = match self.store.location() {
                Location::File(_) => self.shrink_file().await?,
                Location::Postgres(_) => self.shrink_tables().await?,
            };
            self.writes
                .run_without_revision(sweep.purge, |writer, purge| {
                    Box::pin(writer.end_sweep(*purge))
                })
                .await?;
            if let Location::File(_) = self.store.location() {
                self.truncate_wal().await?;
            }
            Ok(warnings)
        })
        .await
    }

    async fn delete_records(&self, sweep: &mut Sweep) -> Result<()> {
        while let Some(page) = sweep.next_page(&self.store).await? {
            self.writes
                .run_without_revision(page, |writer, page| Box::pin(writer.delete_hidden(page)))
                .await?;
            tokio::time::sleep(PAUSE).await;
        }
        Ok(())
    }

    async fn delete_unused_text(&self) -> Result<()> {
        for setups in self.store.unused_setups().await?.chunks(SETUPS_AT_ONCE) {
            self.writes
                .run_without_revision(setups.to_vec(), |writer, setups| {
                    Box::pin(writer.retire_setups(setups))
                })
                .await?;
            tokio::time::sleep(PAUSE).await;
        }
        for contexts in self.store.unused_contexts().await?.chunks(CONTEXTS_AT_ONCE) {
            self.writes
                .run_without_revision(contexts.to_vec(), |writer, contexts| {
                    Box::pin(writer.delete_contexts(contexts))
                })
                .await?;
            tokio::time::sleep(PAUSE).await;
        }
        Ok(())
    }

    async fn shrink_file(&self) -> Result<Vec<String>> {
        if !self.store.can_shrink_file().await? {
            return Ok(vec![CANNOT_SHRINK.into()]);
        }
        while self
            .writes
            .run_without_revision((), |writer, ()| Box::pin(writer.shrink_file()))
            .await?
        {
            tokio::time::sleep(PAUSE).await;
        }
        Ok(Vec::new())
    }

    async fn truncate_wal(&self) -> Result<()> {
        for _ in 0..WAL_TRIES {
            let is_empty = self
                .writes
                .run_without_revision((), |writer, ()| Box::pin(writer.truncate_wal()))
                .await?;
            if is_empty {
                break;
            }
            tokio::time::sleep(PAUSE).await;
        }
        Ok(())
    }

    async fn shrink_tables(&self) -> Result<Vec<String>> {
        let surplus = self.store.surplus_pages().await?;
        self.store.vacuum().await?;
        if surplus.is_empty() {
            return Ok(Vec::new());
        }
        // The vacuum may have cut off many of those pages.
        for pages in self.store.surplus_pages().await? {
            let were_moved = self
                .writes
                .run_without_revision(pages, |writer, pages| Box::pin(writer.vacate_pages(pages)))
                .await?;
            if !were_moved {
                break;
            }
        }
        self.store.vacuum().await?;
        // It waits for every older transaction, so a long dump makes it fail.
        let rebuilt = self.store.rebuild_indexes().await;
        let warning = |error| format!("the indexes keep their size until a later purge: {error}");
        Ok(Vec::from_iter(rebuilt.err().map(warning)))
    }
}
