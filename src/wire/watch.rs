//! Watches and their events.

use super::{filter::query_of, pb, record::record};
use crate::{
    model::Invalid,
    service::{At, BestChange, RecordQuery, WatchEvent},
};

/// What to watch, after which revision, and until which.
pub fn request(request: pb::WatchBestRequest) -> Result<(RecordQuery, At, At), Invalid> {
    let pb::WatchBestRequest {
        workload,
        tuner,
        name,
        target,
        device,
        toolchain,
        after,
        until,
        ..
    } = request;
    let query = query_of(&pb::RecordFilter {
        workload,
        tuner,
        name,
        target,
        device,
        toolchain,
        ..Default::default()
    })?;
    let at = |field, text| At::parse(text).map_err(|invalid| Invalid::new(field, invalid.cause));
    Ok((query, at("after", &after)?, at("until", &until)?))
}

pub fn response(
    WatchEvent {
        change,
        resume_after,
    }: WatchEvent,
    include_original: bool,
) -> pb::WatchBestResponse {
    let change = change.map(
        |BestChange {
             revision,
             record: best,
             previous,
         }| pb::BestChange {
            revision: revision as u64,
            record: best.map(|best| record(&best, include_original)),
            previous: previous.map(|previous| record(&previous, false)),
        },
    );
    pb::WatchBestResponse {
        change,
        resume_after: Some(resume_after as u64),
    }
}
