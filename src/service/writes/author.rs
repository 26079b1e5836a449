//! Carries a call's token and action to the queue.
//!
//! They go with the call's task and not through its handler, so no write can leave them out.

use crate::store::Author;

tokio::task_local! {
    static AUTHOR: Author;
}

/// Runs `call`, and gives `author` every write that it queues.
pub fn writing_as<F: Future>(author: Author, call: F) -> impl Future<Output = F::Output> {
    AUTHOR.scope(author, call)
}

/// The author of the call that is running. It is empty outside a call.
pub(super) fn current() -> Author {
    AUTHOR.try_with(Author::clone).unwrap_or_default()
}
