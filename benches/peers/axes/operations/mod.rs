//! The operations. Each checks its reply, so that no figure comes from an error or an empty answer.
//!
//! A row's title starts with its RPC. A test in `tests/it/structure` fails if an RPC has no row.

mod changes;
mod fleet;
mod lists;
mod lookups;
mod pages;
mod scans;
mod undo;

use anyhow::Result;
use tonic::{Response, Streaming};

use super::{storage::Engine, turns::Turns};

/// Reads that ask about every workload are here too. The cache would hold all the answers of the
/// usual database but not of a larger one, and the ratio would show only that.
pub async fn without_cache(turns: &mut Turns) {
    lookups::uncached(turns).await;
    scans::closest_export(turns).await;
    pages::of_suite(turns).await;
}

/// The reads come first, so that they see the databases exactly as they were filled.
pub async fn with_cache(turns: &mut Turns, engine: &Engine) {
    lookups::cached(turns).await;
    lists::measure(turns).await;
    scans::measure(turns, engine).await;
    pages::measure(turns).await;
    fleet::reads(turns).await;

    lookups::after_writes(turns).await;
    changes::measure(turns).await;
    undo::measure(turns).await;
    fleet::writes(turns).await;
}

/// Reads a stream to its end, and adds up what `count` gives for each message.
async fn total<T>(reply: Response<Streaming<T>>, count: impl Fn(T) -> u64) -> Result<u64> {
    let mut stream = reply.into_inner();
    let mut sum = 0;
    while let Some(message) = stream.message().await? {
        sum += count(message);
    }
    Ok(sum)
}
