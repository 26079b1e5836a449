//! Keeps answers for as long as what they were worked out from has not changed, in bounded memory.
//!
//! An answer is given for a revision only if a fresh read of that revision would give the same.

use std::{
    hash::{BuildHasher, Hash, RandomState},
    sync::{Arc, LazyLock},
};

use quick_cache::{Weighter, sync::Cache};

use super::freshness::{Basis, Freshness};
use crate::model::Revision;

/// A guess of the memory that an entry takes beside its answer.
const ENTRY_BYTES: usize = 256;
/// The cache's table is made ready for entries of this size, but for no more than this many.
const USUAL_ENTRY_BYTES: u64 = 1024;
const EXPECTED_ENTRIES: u64 = 1 << 16;

/// Stands for a question as it was spelt. Its 128 bits are keyed, so no caller can make two alike.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Spelling([u64; 2]);

impl Spelling {
    pub fn of(question: impl Hash) -> Self {
        static HASHERS: LazyLock<[RandomState; 2]> = LazyLock::new(Default::default);
        Self(HASHERS.each_ref().map(|hasher| hasher.hash_one(&question)))
    }
}

/// An answer that has just been worked out.
pub struct Fresh<Answer> {
    pub answer: Answer,
    /// About how much memory it holds.
    pub bytes: usize,
    pub basis: Basis,
    pub revision: Revision,
    /// What [`Remembered::seen`] gave before the work began.
    pub seen_before: Revision,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    /// It holds from the revision at which it was read until its basis changes.
    Latest(Spelling),
    /// It holds at one revision, after which its basis may have changed.
    Earlier(Spelling, Revision),
}

struct Entry<Answer> {
    answer: Answer,
    bytes: usize,
    basis: Basis,
    read_at: Revision,
}

#[derive(Clone)]
struct ByMemory;

impl<Answer> Weighter<Key, Arc<Entry<Answer>>> for ByMemory {
    fn weight(&self, _: &Key, entry: &Arc<Entry<Answer>>) -> u64 {
        (ENTRY_BYTES + entry.bytes + entry.basis.bytes()) as u64
    }
}

pub struct Remembered<Answer> {
    freshness: Arc<Freshness>,
    entries: Cache<Key, Arc<Entry<Answer>>, ByMemory>,
}

impl<Answer: Clone> Remembered<Answer> {
    pub fn new(freshness: &Arc<Freshness>, bytes: u64) -> Self {
        let expected_entries = (bytes / USUAL_ENTRY_BYTES).min(EXPECTED_ENTRIES);
        Self {
            freshness: freshness.clone(),
            entries: Cache::with_weighter(expected_entries as usize, bytes, ByMemory),
        }
    }

    /// The latest revision that this process knows of.
    pub fn seen(&self) -> Revision {
        self.freshness.seen()
    }

    /// The latest answer, and the latest revision at which it is known to hold.
    pub fn latest(&self, spelling: Spelling) -> Option<(Answer, Revision)> {
        let (entry, until) = self.holding(Key::Latest(spelling))?;
        Some((entry.answer.clone(), until))
    }

    pub fn at(&self, spelling: Spelling, revision: Revision) -> Option<Answer> {
        let latest = self.holding(Key::Latest(spelling));
        let (entry, _) = latest
            .filter(|(entry, until)| (entry.read_at..=*until).contains(&revision))
            .or_else(|| self.holding(Key::Earlier(spelling, revision)))?;
        Some(entry.answer.clone())
    }

    pub fn keep(&self, spelling: Spelling, fresh: Fresh<Answer>) {
        let Fresh {
            answer,
            bytes,
            basis,
            revision,
            seen_before,
        } = fresh;
        let (key, basis, read_at) = match self.freshness.basis_holds_until(&basis, revision) {
            Some(_) => (Key::Latest(spelling), basis, revision),
            // Only a purge changes what a past revision shows.
            None => {
                let purges = Basis::of_devices([]);
                (Key::Earlier(spelling, revision), purges, seen_before)
            }
        };
        let entry = Entry {
            answer,
            bytes,
            basis,
            read_at,
        };
        self.entries.insert(key, Arc::new(entry));
    }

    /// The entry, if its basis has not changed, and until which revision that is known.
    fn holding(&self, key: Key) -> Option<(Arc<Entry<Answer>>, Revision)> {
        let entry = self.entries.get(&key)?;
        let freshness = &self.freshness;
        let until = freshness.basis_holds_until(&entry.basis, entry.read_at)?;
        Some((entry, until))
    }
}
