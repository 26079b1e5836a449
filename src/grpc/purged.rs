//! Keeps a purge from failing the lookups that asked for no revision in particular.

use tonic::Status;

use super::Api;
use crate::{service::At, wire::status::is_purged};

/// Each try after the first needs yet another purge to overtake it.
const TRIES: usize = 10;

impl Api {
    /// Runs a lookup, and again at the latest revision if it is not pinned and a purge overtook it.
    pub(super) async fn despite_purges<T, Lookup: Future<Output = Result<T, Status>>>(
        &self,
        at: &str,
        look_up: impl Fn() -> Lookup,
    ) -> Result<T, Status> {
        let mut tries_left = TRIES;
        loop {
            tries_left -= 1;
            match look_up().await {
                Err(status) if tries_left > 0 && is_purged(&status) && is_latest(at) => {}
                outcome => return outcome,
            }
            // Another process may have purged, so the caches must catch up first.
            Box::pin(self.revision_at(at)).await?;
        }
    }
}

fn is_latest(at: &str) -> bool {
    matches!(At::parse(at), Ok(At::Latest))
}
