//! A time limit for the small reads by which a process follows the database.

use std::time::Duration;

use crate::store;

/// Such a read takes this long only if its connection is dead.
const POLL_TIMEOUT: Duration = Duration::from_secs(5);

/// Runs `read`, and takes the database to be unavailable if it does not end in time.
pub async fn with_poll_timeout<T>(
    read: impl Future<Output = store::Result<T>>,
) -> store::Result<T> {
    match tokio::time::timeout(POLL_TIMEOUT, read).await {
        Ok(outcome) => outcome,
        Err(_elapsed) => Err(store::Error::silent()),
    }
}
