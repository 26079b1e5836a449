//! Keeps the last few results of a costly read for a short time, for the pages that follow.
//!
//! Nothing here notices a change. So a question must name all that its result depends on, above
//! all the revision.

use std::{
    collections::VecDeque,
    fmt::Debug,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio_util::task::AbortOnDropHandle;

use crate::model::Digest;

/// A result may hold much memory or a temporary file, so an idle server lets go of it.
const KEPT_FOR: Duration = Duration::from_secs(120);

/// What a result is kept under.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Question([u8; 16]);

impl Question {
    /// The derived `Debug` text has every field as it was written, also one that is added later.
    pub fn of(parts: impl Debug) -> Self {
        Self(Digest::new("question").field(format!("{parts:?}")).finish())
    }
}

pub struct Recent<T> {
    /// The oldest first.
    entries: Arc<Entries<T>>,
    capacity: usize,
    kept_for: Duration,
}

type Entries<T> = Mutex<VecDeque<Entry<T>>>;

struct Entry<T> {
    question: Question,
    result: Arc<T>,
    _expiry: AbortOnDropHandle<()>,
}

impl<T: Send + Sync + 'static> Recent<T> {
    pub fn new(capacity: usize) -> Self {
        Self {
            entries: Arc::default(),
            capacity,
            kept_for: KEPT_FOR,
        }
    }

    pub fn get(&self, question: Question) -> Option<Arc<T>> {
        let entries = lock(&self.entries);
        let entry = entries.iter().find(|entry| entry.question == question)?;
        Some(entry.result.clone())
    }

    /// If there is no room, the oldest result goes.
    pub fn keep(&self, question: Question, result: Arc<T>) {
        let is_other = move |entry: &Entry<T>| entry.question != question;
        let (shared, kept_for) = (Arc::downgrade(&self.entries), self.kept_for);
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(kept_for).await;
            if let Some(entries) = shared.upgrade() {
                lock(&entries).retain(is_other);
            }
        });

        let mut entries = lock(&self.entries);
        entries.retain(is_other);
        if entries.len() == self.capacity {
            entries.pop_front();
        }
        entries.push_back(Entry {
            question,
            result,
            _expiry: AbortOnDropHandle::new(expiry),
        });
    }
}

fn lock<T>(entries: &Entries<T>) -> MutexGuard<'_, VecDeque<Entry<T>>> {
    entries.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(recent: &Recent<u32>) -> Vec<u32> {
        let result_of = |number| recent.get(Question::of(number)).map(|result| *result);
        (1..=3).filter_map(result_of).collect()
    }

    #[tokio::test]
    async fn the_oldest_result_makes_room() {
        let recent = Recent::new(2);
        for (number, result) in [(1, 10), (2, 20), (3, 30), (3, 31)] {
            recent.keep(Question::of(number), Arc::new(result));
        }
        assert_eq!(kept(&recent), [20, 31]);
    }

    #[tokio::test]
    async fn a_result_is_dropped_when_its_time_is_up() {
        let recent = Recent {
            kept_for: Duration::from_millis(1),
            ..Recent::new(2)
        };
        let (result, dropped) = tokio::sync::oneshot::channel::<()>();
        recent.keep(Question::of(1), Arc::new(result));

        let ended = tokio::time::timeout(Duration::from_secs(60), dropped).await;
        assert!(matches!(ended, Ok(Err(_))));
    }
}
