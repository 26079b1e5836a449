//! Requests to watch best configs, and the events that answer them.

use prost::Message;

use super::{best, filter::query_of, pb, record::record};
use crate::{
    model::Invalid,
    service::{At, Rank, RecordQuery, WatchEvent},
};

/// The largest message that a gRPC client takes by default.
const REPLY_BYTES: usize = 4 << 20;

/// What to watch, and between which revisions.
pub struct WatchQuery {
    pub records: RecordQuery,
    pub rank: Rank,
    pub after: At,
    pub until: At,
}

pub fn query(request: pb::WatchBestRequest) -> Result<WatchQuery, Invalid> {
    let filter = pb::RecordFilter {
        workload: request.workload,
        tuner: request.tuner,
        name: request.name,
        target: request.target,
        device: request.device,
        toolchain: request.toolchain,
        code: request.code,
        ..Default::default()
    };
    Ok(WatchQuery {
        records: query_of(&filter)?,
        rank: best::rank(request.rank)?,
        after: revision_field("after", &request.after)?,
        until: revision_field("until", &request.until)?,
    })
}

fn revision_field(field: &str, text: &str) -> Result<At, Invalid> {
    At::parse(text).map_err(|invalid| Invalid::new(field, invalid.cause))
}

/// `include_original` applies to the new best record only.
pub fn response(event: WatchEvent, include_original: bool) -> pb::WatchBestResponse {
    let change = event.change.map(|change| pb::BestChange {
        revision: change.revision as u64,
        record: change
            .record
            .as_ref()
            .map(|best| record(best, include_original)),
        previous: change.previous.as_ref().map(|old| record(old, false)),
    });
    let mut response = pb::WatchBestResponse {
        change,
        resume_after: Some(event.resume_after as u64),
    };
    // Two records at their limits fit a reply only without one's costs. Its mean cost stays.
    if response.encoded_len() > REPLY_BYTES
        && let Some(change) = &mut response.change
        && let Some(previous) = &mut change.previous
    {
        previous.costs.clear();
    }
    response
}
