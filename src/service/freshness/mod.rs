//! Knows, without asking the database, whether something that was read earlier still holds.
//!
//! Invariant: every change up to the revision `seen` is in the marks. This process's own commits
//! are marked before they are acknowledged. Those of other processes are found by polling.

mod marks;

use tokio::sync::watch;

pub use self::marks::Basis;
use self::marks::ChangeMarks;
use super::poll::with_poll_timeout;
use crate::{
    model::{LookupHash, Revision},
    store::{Commit, Store},
};

/// With this many changed workloads to catch up on, all workloads are taken to have changed.
const CATCH_UP_LOOKUPS: usize = 4096;

pub struct Freshness {
    store: Store,
    seen: watch::Sender<Revision>,
    marks: ChangeMarks,
}

impl Freshness {
    pub fn new(store: &Store, head: Revision) -> Self {
        Self {
            store: store.clone(),
            seen: watch::Sender::new(head),
            marks: ChangeMarks::new(head),
        }
    }

    /// The latest revision that this process knows of.
    pub fn seen(&self) -> Revision {
        *self.seen.borrow()
    }

    /// Follows [`Self::seen`] as it grows.
    pub fn subscribe(&self) -> watch::Receiver<Revision> {
        self.seen.subscribe()
    }

    /// The latest revision at which what was read of a workload at `read_at` is known to hold.
    ///
    /// It is `None` if the workload may have changed since.
    pub fn holds_until(&self, lookup: LookupHash, read_at: Revision) -> Option<Revision> {
        self.basis_holds_until(&Basis::of_workload(lookup), read_at)
    }

    /// As [`Self::holds_until`], for whatever was worked out from `basis`.
    pub fn basis_holds_until(&self, basis: &Basis, read_at: Revision) -> Option<Revision> {
        // Read after the marks, `seen` could cover a change that they did not yet show.
        let seen = self.seen();
        if self.marks.last_change(basis) > read_at {
            return None;
        }
        Some(seen.max(read_at))
    }

    /// Learns of a write of this process, and of what other processes wrote before it.
    pub async fn committed(&self, commit: &Commit) {
        let revision_before = if commit.changed {
            commit.revision - 1
        } else {
            commit.revision
        };
        self.catch_up(revision_before).await;
        for lookup in &commit.changed_lookups {
            self.marks.mark(*lookup, commit.revision);
        }
        match &commit.only_added_to {
            _ if !commit.changed => {}
            Some(devices) => {
                for device in devices {
                    self.marks.mark_device(device.as_ref(), commit.revision);
                }
                self.store.note_same_rules(commit.revision);
            }
            None => self.marks.mark_all_devices(commit.revision),
        }
        self.advance_to(commit.revision);
    }

    /// Learns what other processes changed up to `head`.
    pub async fn catch_up(&self, head: Revision) {
        let seen = self.seen();
        if head <= seen {
            return;
        }
        let changed = self.store.changed_lookups(seen, head, CATCH_UP_LOOKUPS);
        match with_poll_timeout(changed).await {
            Ok(lookups) if lookups.len() < CATCH_UP_LOOKUPS => {
                for lookup in lookups {
                    self.marks.mark(lookup, head);
                }
            }
            // The list is missing or may be incomplete, so anything may have changed.
            _ => self.marks.mark_all(head),
        }
        self.marks.mark_all_devices(head);
        self.advance_to(head);
    }

    /// Every change up to `revision` must be marked first. Subscribers wake only if it is new.
    fn advance_to(&self, revision: Revision) {
        self.seen.send_if_modified(|seen| {
            let is_new = revision > *seen;
            if is_new {
                *seen = revision;
            }
            is_new
        });
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::{marks::MARKS, *};
    use crate::{
        model::Key,
        store::{
            Location, NewRecord,
            tests::{open, trial},
        },
    };

    async fn empty_database() -> (Store, TempDir) {
        let folder = tempfile::tempdir().unwrap();
        let store = open(Location::File(folder.path().join("test.sqlite"))).await;
        (store, folder)
    }

    fn key(size: usize) -> String {
        format!(r#"["gemm", {size}]"#)
    }

    fn lookup(size: usize) -> LookupHash {
        Key::parse(&key(size)).unwrap().lookup_hash()
    }

    /// Stores a record of the workload of each size, without telling any `Freshness`.
    async fn commit(store: &Store, sizes: impl IntoIterator<Item = usize>) -> Commit {
        let record = |size| {
            let mut builder = trial(1.0);
            builder.key = key(size);
            builder.build()
        };
        let records: Vec<NewRecord> = sizes.into_iter().map(record).collect();
        let records: Vec<&NewRecord> = records.iter().collect();
        let (_, commit) = store.writer().ingest(&records, 0.0, false).await.unwrap();
        commit
    }

    #[test]
    fn a_mark_may_be_too_late_but_is_never_too_early() {
        let marks = ChangeMarks::new(0);
        marks.mark(LookupHash(1), 7);
        marks.mark(LookupHash(1), 5);
        marks.mark(LookupHash(2), 2);
        marks.mark_all(3);
        marks.mark_all(1);

        let cases = [
            ("its latest change counts, whatever the order", 1, 7),
            ("a later change to all counts", 2, 3),
            ("a change to all needs no mark of its own", 3, 3),
            ("it shares a mark", 1 + MARKS as u64, 7),
        ];
        for (case, hash, wanted) in cases {
            assert_eq!(
                marks.last_change(&Basis::of_workload(LookupHash(hash))),
                wanted,
                "{case}"
            );
        }
    }

    #[tokio::test]
    async fn a_commit_outdates_only_earlier_reads_of_its_own_workloads() {
        let (store, _folder) = empty_database().await;
        let freshness = Freshness::new(&store, 0);
        freshness.committed(&commit(&store, [1]).await).await;
        freshness.committed(&commit(&store, [2]).await).await;

        // The workload, the revision at which it was read, and until when that holds.
        let cases = [
            (1, 0, None),
            (1, 1, Some(2)),
            (2, 1, None),
            (2, 2, Some(2)),
            (3, 0, Some(2)),
            // A read can be ahead of the poll.
            (1, 5, Some(5)),
        ];
        for (size, read_at, wanted) in cases {
            let holds_until = freshness.holds_until(lookup(size), read_at);
            assert_eq!(holds_until, wanted, "workload {size}, read at {read_at}");
        }
    }

    #[tokio::test]
    async fn a_commit_also_marks_what_another_process_wrote_before_it() {
        // The own write adds a record in one case, and is a resend in the other.
        for (own_size, head) in [(2, 2), (1, 1)] {
            let (store, _folder) = empty_database().await;
            let freshness = Freshness::new(&store, 0);
            commit(&store, [1]).await;

            freshness.committed(&commit(&store, [own_size]).await).await;

            assert_eq!(freshness.holds_until(lookup(1), 0), None);
            assert_eq!(freshness.holds_until(lookup(3), 0), Some(head));
        }
    }

    #[tokio::test]
    async fn everything_is_outdated_if_too_much_has_changed() {
        let (store, _folder) = empty_database().await;
        let freshness = Freshness::new(&store, 0);
        commit(&store, 0..CATCH_UP_LOOKUPS).await;

        freshness.catch_up(1).await;

        let mut every_mark = (0..MARKS as u64).map(LookupHash);
        assert!(every_mark.all(|lookup| freshness.holds_until(lookup, 0).is_none()));
        assert_eq!(freshness.holds_until(lookup(0), 1), Some(1));
    }

    #[tokio::test]
    async fn everything_is_outdated_if_the_changes_cannot_be_read() {
        let (store, _folder) = empty_database().await;
        let freshness = Freshness::new(&store, 0);
        commit(&store, [1]).await;
        store.close().await;

        freshness.catch_up(1).await;

        assert_eq!(freshness.holds_until(lookup(2), 0), None);
        assert_eq!(freshness.seen(), 1);
    }

    #[tokio::test]
    async fn subscribers_wake_only_for_a_later_revision() {
        let (store, _folder) = empty_database().await;
        let freshness = Freshness::new(&store, 0);
        let mut subscriber = freshness.subscribe();
        let first = commit(&store, [1]).await;
        commit(&store, [2]).await;

        freshness.catch_up(2).await;
        assert!(subscriber.has_changed().unwrap());
        subscriber.mark_unchanged();

        // The poll was quicker than the writer.
        freshness.committed(&first).await;
        assert!(!subscriber.has_changed().unwrap());
        assert_eq!(freshness.seen(), 2);
    }
}
