//! A purge's request and its reply.

use super::{
    filter::record_query,
    pb::{self, purge_records_request},
};
use crate::{
    model::Invalid,
    service::{PurgeQuery, Purged, Unwanted},
};

pub fn query(request: pb::PurgeRecordsRequest) -> Result<PurgeQuery, Invalid> {
    let pb::PurgeRecordsRequest {
        unwanted: kind,
        filter,
        keep_top,
        dry_run,
    } = request;
    Ok(PurgeQuery {
        unwanted: unwanted(kind)?,
        records: record_query(filter.as_ref())?,
        keep_top: keep_top as usize,
        dry_run,
    })
}

fn unwanted(kind: Option<purge_records_request::Unwanted>) -> Result<Unwanted, Invalid> {
    use purge_records_request::Unwanted::{OlderThan, Retracted};

    match kind {
        Some(Retracted(true)) => Ok(Unwanted::Retracted),
        Some(OlderThan(seconds)) if seconds.is_finite() && seconds >= 0.0 => {
            Ok(Unwanted::OlderThan { seconds })
        }
        Some(OlderThan(seconds)) => {
            let cause = format!("is {seconds}, but must be a number from 0 up");
            Err(Invalid::new("older_than", cause))
        }
        Some(Retracted(false)) | None => {
            let cause = "is required: set retracted or older_than";
            Err(Invalid::new("unwanted", cause))
        }
    }
}

impl From<Purged> for pb::PurgeRecordsResponse {
    fn from(purged: Purged) -> Self {
        Self {
            purged: Some(purged.records),
            kept_for_snapshots: Some(purged.kept.for_snapshots),
            kept_as_best: Some(purged.kept.as_best),
            kept_as_evidence: Some(purged.kept.as_evidence),
            revision: Some(purged.revision as u64),
            bytes_before: Some(purged.bytes_before),
            bytes_after: Some(purged.bytes_after),
            warnings: purged.warnings,
        }
    }
}
